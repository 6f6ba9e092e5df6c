"""Repeating the whole analysis on resampled rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psi_edu.arrays import BoolArray, FloatArray, IntArray, Seed
from psi_edu.checks import as_generator, check_choice, check_count, check_flag, check_fraction
from psi_edu.design.values import as_array, listing
from psi_edu.infer.resampling import Draw, Replay
from psi_edu.infer.slopes import add_nonselected, check_selection, slope_result
from psi_edu.progress import track
from psi_edu.results import Inference, Target
from psi_edu.results.inference import COLUMNS
from psi_edu.selection import Selection
from psi_edu.workers import run_tasks, task_size

DEFAULT_RESAMPLES = 1000
_MAX_DRAWS = 10**8  # slopes kept in all: 800 MB
_PROMISE = (
    "none. The intervals show how much the whole analysis varies from one resample to the next. "
    "They can cover far less often than {:.6g}%, above all for a column that only just got in."
)


def bootstrap(
    sel: Selection,
    *,
    level: float = 0.95,
    n_resamples: int | None = None,
    resamples: ArrayLike | None = None,
    target: str = "selected",
    debias: bool = True,
    estimation: str = "in_sample",
    nonselected: str = "ignored",
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = True,
) -> Inference:
    r"""Percentile intervals from running the whole rule again on resampled rows.

    Each resample draws n rows with replacement, and the rule selects a model :math:`M^*` from
    them. Cross-validation is repeated too, with the copies of one row kept in one fold. The draw
    for column j is its unpenalised slope in the model :math:`M^* \cup \{j\}`. The estimate is the
    mean of the draws, and the interval runs between their quantiles. Every resample counts,
    whether or not it selected j.

    This has **no guarantee**. It describes how stable the analysis is. Read as an interval for the
    slope in the full model, it does well for columns that are clearly in or clearly out, and
    badly for one that is reported because it only just got in. The rows must be independent.

    Parameters
    ----------
    sel : Selection
        What `psi_edu.select` returned for a regression.
    level : float
        The confidence level.
    n_resamples : int, optional
        How many resamples to draw; 1000 by default.
    resamples : array_like, optional
        Resamples of your own, one to a row, each holding n row positions. Positions start at 0,
        and are counted after any rows with missing values have been dropped.
    target : {"selected", "all"}
        Report the columns that the original data selected, or every column.
    debias : bool
        With False, a draw is the rule's own coefficient: shrunken by any penalty, and 0 when the
        resample does not select the column.
    estimation : {"in_sample", "out_of_sample"}
        Refit on the resample, or on the rows that it missed. Those are about 37% of the rows, so
        the intervals are longer.
    nonselected : {"ignored", "confident_null", "uncertain_null"}
        With ``target="selected"``: leave out the other columns; report them as exactly 0; or give
        them refitted draws, whatever `debias` says.
    rng : int or Generator, optional
        The source of the resamples, and of any folds or noise that the rule draws on them.
    n_jobs : int
        The number of joblib workers, -1 for all cores. It does not change the output.
    progress : bool
        Show a bar if the work takes more than two seconds.

    Returns
    -------
    Inference
        `draws` has a row for each resample, and `plot_draws` shows it. In `tidy`, `prop_selected`
        is the share of resamples that selected the column. The p-value is twice the share of draws
        on the rarer side of 0, counting 0 on both and adding one draw to each.

        A resample that loses a factor level, or separates the outcome, cannot estimate some
        slopes. Those draws are NaN and are left out: `n_draws` counts the rest, and a note says so.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise("aic"), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> result = psi.infer.bootstrap(sel, n_resamples=200, rng=1)
    >>> result.tidy()["prop_selected"].round(1).to_dict()
    {'cyl': 0.5, 'hp': 0.5, 'wt': 1.0}
    """
    check_selection(sel, "bootstrap")
    if not isinstance(sel, Selection):
        raise ValueError(
            "bootstrap resamples the rows of a regression. For means or counts, use infer.auto."
        )
    check_fraction(level, "level")
    replay = _plan(sel, target, debias, estimation, nonselected)
    count, given = _checked_resamples(n_resamples, resamples, replay)
    draws = _run(replay, count, given, rng, n_jobs, progress)
    result = _summarize(sel, replay, draws, level, _target(debias, replay.out_of_sample))
    if nonselected == "confident_null":
        return add_nonselected(result, sel.design, nonselected)
    if target == "selected" and nonselected == "ignored":
        return result
    selected = np.isin(replay.columns, sel.active)
    added = () if debias or target == "all" else ("Columns that were not selected are refitted.",)
    return replace(result, extra={**result.extra, "selected": selected}, notes=added + result.notes)


def _plan(sel: Selection, target: str, debias: bool, estimation: str, nonselected: str) -> Replay:
    check_choice(target, "target", ("selected", "all"))
    check_choice(estimation, "estimation", ("in_sample", "out_of_sample"))
    check_choice(nonselected, "nonselected", ("ignored", "confident_null", "uncertain_null"))
    debias = check_flag(debias, "debias")
    if target == "all" and nonselected != "ignored":
        raise ValueError('target="all" resamples every column already. Leave out nonselected=.')
    if estimation == "out_of_sample" and not debias:
        raise ValueError('estimation="out_of_sample" refits the model, so it needs debias=True.')
    predictors = sel.design.predictors
    if debias and len(sel.active) > predictors.n - predictors.intercept:
        raise ValueError(
            f"{len(sel.active)} columns cannot be refitted on {predictors.n} rows. Pass "
            "debias=False to resample the rule's own coefficients."
        )
    columns = np.arange(predictors.p) if target == "all" else sel.active
    refitted = np.full(len(columns), debias)
    if nonselected == "uncertain_null":
        columns = np.append(columns, np.setdiff1d(np.arange(predictors.p), columns))
        refitted = np.append(refitted, np.ones(predictors.p - len(refitted), bool))
    # A copy, or the resamples would crowd out what is remembered about the original predictors.
    design = replace(sel.design, predictors=replace(predictors, encode=None))
    return Replay(sel.rule, design, columns, refitted, estimation == "out_of_sample")


def _checked_resamples(
    n_resamples: int | None, resamples: ArrayLike | None, replay: Replay
) -> tuple[int, IntArray | None]:
    """How many resamples there are, and their rows if those were given."""
    if resamples is None:
        wanted = DEFAULT_RESAMPLES if n_resamples is None else n_resamples
        count = check_count(wanted, "n_resamples", minimum=2)
        if count > (most := _MAX_DRAWS // max(len(replay.columns), 100)):
            raise ValueError(f"{count} resamples are too many to keep. Set n_resamples <= {most}.")
        return count, None
    if n_resamples is not None:
        raise ValueError("Give n_resamples or resamples, not both.")
    rows, n = as_array(resamples, "resamples"), len(replay.design.y)
    if rows.ndim != 2 or len(rows) < 2 or rows.shape[1] != n:
        raise ValueError(
            f"resamples needs two or more rows of {n} positions each, not the shape {rows.shape}. "
            "To say how many to draw, use n_resamples."
        )
    if rows.min() < 0 or rows.max() >= n or (rows % 1).any():
        raise ValueError(
            f"resamples must hold whole numbers from 0 to {n - 1}. Subtract 1 from R's row numbers."
        )
    return len(rows), rows.astype(np.intp)


def _run(
    replay: Replay, count: int, given: IntArray | None, rng: Seed, n_jobs: int, progress: bool
) -> list[Draw]:
    seed, size = as_generator(rng).integers(2**32, size=3).tolist(), task_size(count, n_jobs)
    if not len(replay.columns):
        return []
    tasks = [
        (seed, range(count)[at : at + size], None if given is None else given[at : at + size])
        for at in range(0, count, size)
    ]
    done = run_tasks(replay.run, tasks, n_jobs)
    shown = track(done, "resampling", progress=progress, total=len(tasks))
    draws = [draw for task in shown for draw in task]
    if all(draw.failure for draw in draws):
        raise ValueError(f"The analysis failed on every resample. The first: {draws[0].failure}")
    return draws


def _target(debias: bool, out_of_sample: bool) -> Target:
    if not debias:
        how = "the rule's own coefficient in each resample, which is 0 when it is not selected"
    else:
        rows = "the rows that it missed" if out_of_sample else "that resample"
        how = f"its slope beside the columns that each resample selects, refitted on {rows}"
    return Target(f"each slope in the full model, by way of {how}.")


def _summarize(
    sel: Selection, replay: Replay, draws: list[Draw], level: float, target: Target
) -> Inference:
    names = sel.design.predictors.names(replay.columns.tolist())
    slopes = np.reshape([draw.slopes for draw in draws], (len(draws), len(names)))
    finished = [draw.selected for draw in draws if not draw.failure]
    counts = np.isfinite(slopes).sum(axis=0)
    if len(names) and counts.max() < 2:
        raise ValueError(
            "The resamples could not be refitted: their models are too large for their rows, or "
            "separate the outcome. Use a rule that selects fewer columns, or a penalised rule "
            "with debias=False."
        )
    shares = np.mean(finished, axis=0) if finished else np.empty(0)
    return slope_result(
        sel,
        positions=replay.columns,
        target=target,
        method="bootstrap",
        guarantee="none",
        accuracy="approximate",
        promise=_PROMISE.format(100 * level),
        level=level,
        extra={"prop_selected": shares, "n_draws": counts},
        draws=pd.DataFrame(slopes, columns=pd.Index(names, name="term")).rename_axis("resample"),
        notes=_notes(draws, names, counts, level),
        **percentile_rows(slopes, level),
    )


def percentile_rows(draws: FloatArray, level: float) -> dict[str, Any]:
    """The mean, spread, quantiles and p-value of each column's draws, leaving out NaN."""
    counts = np.isfinite(draws).sum(axis=0)
    usable: BoolArray = counts >= 2
    rows = np.full((5, draws.shape[1]), np.nan)
    if usable.any():
        kept, tail = draws[:, usable], (1 - level) / 2
        quantile = np.nanquantile if np.isnan(kept).any() else np.quantile
        rarer = np.minimum((kept <= 0).sum(axis=0), (kept >= 0).sum(axis=0))
        rows[:, usable] = (
            np.nanmean(kept, axis=0),
            np.nanstd(kept, axis=0, ddof=1),
            *quantile(kept, [tail, 1 - tail], axis=0),
            np.minimum(2 * (rarer + 1) / (counts[usable] + 1), 1),
        )
    return dict(zip(COLUMNS, rows, strict=True))


def _notes(draws: list[Draw], names: list[str], counts: IntArray, level: float) -> tuple[str, ...]:
    """What went wrong in some resamples, and whether there were enough of them."""
    failures = [draw.failure for draw in draws if draw.failure]
    separated = sum(draw.separated for draw in draws)
    intact = [draw.slopes for draw in draws if not (draw.failure or draw.separated)]
    gaps = np.isnan(intact).reshape(len(intact), len(names))
    notes, of_all = [], f"of {len(draws)} resamples"
    if failures:
        notes.append(f"{len(failures)} {of_all} failed and are left out. The first: {failures[0]}")
    if separated:
        notes.append(f"In {separated} {of_all} the selected model separates the outcome.")
    if gaps.any():
        notes.append(
            f"{gaps.any(axis=1).sum()} {of_all} cannot estimate some of "
            f"{listing([names[j] for j in np.flatnonzero(gaps.any(axis=0))])}, for a lost factor "
            "level, collinearity or separation."
        )
    if notes:
        notes.append(
            "Only the n_draws finite draws count. The missing ones may have been the most "
            "extreme, and the intervals are then too short."
        )
    if blank := [names[j] for j in np.flatnonzero(counts < 2)]:
        notes.append(f"With fewer than two finite draws, there is no result for {listing(blank)}.")
    if len(names) and (counts[counts > 1].min() + 1) * (1 - level) < 2 - 1e-9:
        notes.append("Too few draws lie in the tails for this level. Raise n_resamples.")
    return tuple(notes)

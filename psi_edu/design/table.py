"""The columns that a model uses, read from a frame and cleared of incomplete rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.design.factors import Factor, read_column
from psi_edu.design.summary import Summary
from psi_edu.design.values import NUMERIC_KINDS, as_names, listing

# Numeric columns are copied this many cells at a time: few calls into pandas, and little memory.
_CHUNK_CELLS = 2**18
_LONG = 10_000  # rows, beyond which a copy costs more than handling the columns one by one
_HEADLESS = re.compile(r"Unnamed: \d+(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of `length` rows: the numeric ones in `columns`, and the rest as `factors`.

    `columns` is a private matrix with a column in each row, or else a list of read-only columns.
    """

    columns: FloatArray | list[FloatArray]
    names: tuple[str, ...]
    factors: Mapping[str, Factor]
    length: int

    def __len__(self) -> int:
        return self.length

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def summary(self) -> Summary:
        """That of a matrix of columns, about their means."""
        return Summary.of(np.asarray(self.columns).T, intercept=True)

    def __getitem__(self, name: str) -> FloatArray | Factor:
        return self.factors[name] if name in self.factors else self.columns[self._places[name]]

    def cells(self, rows: int | slice) -> FloatArray:
        """The values of each numeric column in these rows."""
        if isinstance(self.columns, list):
            return np.array([column[rows] for column in self.columns])
        return self.columns[:, rows]

    def take(self, rows: IntArray, names: Sequence[str] | None = None) -> Table:
        """These rows, of all columns or of those named. Levels left without a row are dropped."""
        names = (*self.names, *self.factors) if names is None else names
        numeric = tuple([name for name in names if name not in self.factors])
        columns = [self.columns[self._places[name]][rows] for name in numeric]
        factors = {name: self.factors[name][rows] for name in names if name in self.factors}
        return Table(columns, numeric, factors, len(rows))

    def shrink(self, kept: BoolArray) -> Table:
        """The rows `kept`, written over this table if it is a matrix. Do not use it again."""
        rows, width = kept.nonzero()[0], len(self.names)
        if isinstance(self.columns, list):
            return self.take(rows)
        packed = self.columns.reshape(-1)[: width * len(rows)].reshape(width, len(rows))
        step = 1 + _CHUNK_CELLS // len(self)
        for first in range(0, width, step):
            packed[first : first + step] = self.columns[first : first + step].take(rows, axis=1)
        return replace(self.take(rows, [*self.factors]), columns=packed, names=self.names)

    def gaps(self) -> dict[str, BoolArray]:
        """The missing rows of each column that has any. Infinities are refused."""
        if isinstance(self.columns, list):
            totals = np.array([np.einsum("i->", column) for column in self.columns])
        else:
            totals = self.summary.spread
        gaps = {name: factor.codes < 0 for name, factor in self.factors.items()}
        for place in (~np.isfinite(totals)).nonzero()[0]:  # a total is finite if every entry is
            name, column = self.names[place], self.columns[place]
            if np.isinf(column).any():
                raise ValueError(
                    f"Column {name!r} has infinite values, first in row number "
                    f"{np.isinf(column).argmax()}. Replace them, with NaN to drop those rows."
                )
            gaps[name] = np.isnan(column)
        return {name: rows for name, rows in gaps.items() if np.count_nonzero(rows)}


def as_frame(data: Any, argument: str) -> pd.DataFrame:
    """A DataFrame from one, or from anything else that has named columns."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    if not has_names(data):
        raise ValueError(
            f"{argument} must be a pandas DataFrame, not {data!r:.40}. Read a file with "
            "pandas.read_csv; give arrays as X= and y=."
        )
    try:
        return pd.DataFrame(data)
    except ValueError:
        raise ValueError(f"The columns of {argument} must be lists of the same length.") from None


def has_names(data: Any) -> bool:
    """Whether the columns of the data have names."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, (pd.DataFrame, pd.Series, Mapping)) or hasattr(data, "to_pandas")


def layout_hint(names: Sequence[str]) -> str:
    """What may have gone wrong in reading a file that gave these column names."""
    if len(names) < 2:
        return (
            " With so few columns, the file may use another separator or have a title above its "
            "header: see sep= and skiprows= in pandas.read_csv."
        )
    if 2 * sum(bool(_HEADLESS.fullmatch(name)) for name in names) >= len(names):
        return " The file may have a title above its header: see skiprows= in pandas.read_csv."
    return ""


def unknown_column(name: str, names: Sequence[str]) -> ValueError:
    """The error for a name that the data lack."""
    folded = {known.casefold(): known for known in names}
    close = get_close_matches(name.casefold(), folded, n=1)
    close = close or [known for known in folded if known.startswith(name.casefold())]
    hint = layout_hint(names)
    if close and not hint:
        match = folded[close[0]]
        quoted = "" if re.fullmatch(r"[\w.]+", match) else f" In a formula, write `{match}`."
        hint = f" Did you mean {match!r}?{quoted}"
    listed = listing((f"{known!r:.60}" for known in names), 12) or "none"
    return ValueError(f"The data have no column {name!r}. Their columns are {listed}.{hint}")


def candidates(frame: pd.DataFrame, names: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that "all of them" means: not the blank ones that spreadsheets leave behind."""
    blank = {
        place
        for place, name in enumerate(names)
        if _is_headless(name) and frame.iloc[:, place].astype("string").str.strip().eq("").all()
    }
    return tuple(name for place, name in enumerate(names) if place not in blank) if blank else names


def _is_headless(name: str) -> bool:
    return not name or (name[0] == "U" and _HEADLESS.fullmatch(name) is not None)


def check_headers(names: Sequence[str]) -> None:
    """Refuse to take a column without a header for a predictor unasked."""
    for name in filter(_is_headless, names):
        raise ValueError(
            f"Column {name!r} has no header, like the row labels that to_csv writes. Drop it, or "
            "read the file with index_col=0. If it is a predictor, give it a name."
        )


def check_totals(table: Table) -> None:
    """Refuse a last row that adds up the others, as it would pass for a huge outlier."""
    row, most = len(table) - 1, max(len(table.names) / 2, 1)
    if np.isnan(table.cells(row)).all():
        filled = reduce(or_, (~np.isnan(one) for one in table.columns), np.arange(row + 1) == 0)
        row = int(np.flatnonzero(filled)[-1])
    if row < 5:  # among fewer rows it happens by chance
        return
    last, largest = table.cells(row), np.fmax.reduce(table.cells(slice(min(row, 50))), axis=1)
    if np.count_nonzero(last > largest) <= most:
        return
    above = np.array([np.nansum(column[:row]) for column in table.columns])
    if np.count_nonzero(np.abs(above - last) < 1e-3 * last) > most:
        raise ValueError("The last row holds the totals of the others. Remove it.")


def read_table(
    frame: pd.DataFrame,
    wanted: Sequence[str],
    names: tuple[str, ...] | None = None,
    *,
    as_matrix: bool = True,
) -> Table:
    """The `wanted` columns, the numeric ones in that order.

    `names` are those of all the frame's columns, if the caller has them at hand. With `as_matrix`,
    and no factor, the numbers are a private copy. Otherwise long columns stay where they are.
    """
    places = _locate(names or as_names(frame.columns), wanted)
    reader = _Reader(frame, frame.dtypes.tolist())
    others = {
        name: read_column(reader.series(place), name)
        for name, place in places.items()
        if reader.dtypes[place].kind not in NUMERIC_KINDS
    }
    factors = {name: column for name, column in others.items() if isinstance(column, Factor)}
    numeric = tuple([name for name in places if name not in factors])
    if len(frame) > _LONG and (factors or not as_matrix):
        found = [others[one] if one in others else reader.column(places[one]) for one in numeric]
        views = [np.broadcast_to(np.asarray(column), len(frame)) for column in found]  # read-only
        return Table(views, numeric, factors, len(frame))
    columns = np.empty((len(numeric), len(frame)))
    reader.copy({j: places[name] for j, name in enumerate(numeric) if name not in others}, columns)
    for name in others.keys() - factors.keys():
        columns[numeric.index(name)] = np.asarray(others[name])
    return Table(columns, numeric, factors, len(frame))


@dataclass(frozen=True, eq=False)
class _Reader:
    """Gets columns out of a frame by position, in whichever way pandas does that fastest."""

    frame: pd.DataFrame
    dtypes: list[Any]

    @cached_property
    def _labels(self) -> list[Any]:
        return self.frame.columns.tolist()

    def series(self, place: int) -> pd.Series[Any]:
        if self.frame.columns.is_unique:
            return self.frame[self._labels[place]]  # type: ignore[no-any-return]
        return self.frame.iloc[:, place]

    def column(self, place: int) -> FloatArray:
        return _floats(self.series(place), [self.dtypes[place]])

    def copy(self, places: dict[int, int], out: FloatArray) -> None:
        """Copy the numeric column at ``places[j]`` to ``out[j]``, for each j."""
        frame, dtypes, targets = self.frame, self.dtypes, [*places]
        rows = out.shape[1]
        if rows * len(dtypes) < _CHUNK_CELLS and all(one.kind in NUMERIC_KINDS for one in dtypes):
            out[targets] = _floats(frame, dtypes).T[[*places.values()]]
            return
        width = 1 + _CHUNK_CELLS // max(rows, 1)
        for first in range(0, len(targets), width):
            chunk = targets[first : first + width]
            if len(chunk) < 12:  # selecting several columns costs as much as a dozen single ones
                for j in chunk:
                    out[j] = self.column(places[j])
                continue
            sources = [places[j] for j in chunk]
            some = frame.iloc[:, _as_slice(sources)]
            out[chunk] = _floats(some, [dtypes[place] for place in sources]).T


def _floats(data: pd.DataFrame | pd.Series[Any], dtypes: list[Any]) -> FloatArray:
    # Looking for pandas.NA is most of the cost, so it is done only where there may be one.
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return data.to_numpy(float)
    return data.to_numpy(float, na_value=np.nan)


def _as_slice(places: list[int]) -> slice | list[int]:
    """Consecutive positions as a slice, which selects without copying."""
    run = range(places[0], places[-1] + 1)
    return slice(run.start, run.stop) if len(run) == len(places) and [*run] == places else places


def _locate(names: tuple[str, ...], wanted: Sequence[str]) -> dict[str, int]:
    places = {name: place for place, name in enumerate(names)}
    repeats = Counter(names) if len(places) < len(names) else {}
    for name in wanted:
        if name not in places:
            raise unknown_column(name, names)
        if repeats and repeats[name] > 1:
            raise ValueError(f"{repeats[name]} columns are named {name!r}. Rename or drop one.")
    return {name: places[name] for name in wanted}


def complete_rows(gaps: Mapping[str, BoolArray]) -> tuple[BoolArray, str]:
    """The rows that have no gap, and a note on the others."""
    counts = Counter({name: int(rows.sum()) for name, rows in gaps.items()})
    complete = ~np.logical_or.reduce(list(gaps.values()))
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    if ranked[0][1] == len(complete):
        # A separator at the end of each row makes pandas shift every column by one, and leaves
        # the last one empty. Dropping that column would give an answer for the wrong data.
        raise ValueError(
            f"Column {ranked[0][0]!r} has no values. Leave it out, unless the rows of the file "
            "end in a separator: then read it with index_col=False."
        )
    culprits = listing(f"{name} ({count})" for name, count in ranked)
    dropped = f"{len(complete) - complete.sum()} of {len(complete)} rows"
    if complete.sum() < 2:
        raise ValueError(
            f"{dropped} have missing values, in {culprits}, which leaves too few. Leave out the "
            "emptiest columns, or fill them in."
        )
    return complete, f"Dropped {dropped} with missing values, in {culprits}."

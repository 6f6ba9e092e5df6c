"""Columns of labels, and how to tell them from numbers, dates and identifiers stored as text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.design.values import NUMERIC_KINDS, as_array, clean, is_number, listing

_DIGIT = re.compile(r"\d")
_DIGITS = r"[-+−–<>≤≥~(='\s]*[$€£¥]?[-\s]*[.,]?\d[\d\s.,'’_]*(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(_DIGITS + r"[-%$€£¥)\s]*")
_MEASUREMENT = re.compile(r"(?:[A-Z]{3} )?" + _DIGITS + r"\D*")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|\d{1,2}:\d\d.*"
    r"|(?:\d{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d{1,2},)[- ]\d{2,4}"
)
_MISSING_MARKS = {"?", ".", "NA", "N/A", "n/a", "n.a.", "#N/A", "nan", "NaN", "NULL", "null"}
# Text with no more levels than this is taken at its word, even if they read "5 mg", "10 mg", ...
_FEW_LEVELS = 10
_SAMPLE = 1000
# A factor with more levels than this is too large to code, so tidying them only delays the error.
_TOO_MANY_LEVELS = 50_000
_ALL_NUMBERS = ("floating", "integer", "mixed-integer-float", "boolean")


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels: row i has ``levels[codes[i]]``, or nothing where its code is -1.

    `declared` says that the user made it a factor, as against text that merely was not numbers.
    `contrasts` is a coding from formulaic, if the formula asked for one.
    """

    codes: IntArray
    levels: tuple[Any, ...]
    declared: bool = False
    contrasts: Any = None

    def __getitem__(self, rows: BoolArray | IntArray) -> Factor:
        """These rows, with only the levels that occur in them."""
        codes = self.codes[rows]
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        moves = np.append(used.cumsum() - 1, -1)
        return replace(self, codes=moves[codes], levels=tuple(compress(self.levels, used.tolist())))

    def recode(self, levels: Sequence[Any]) -> Factor:
        """The same rows coded by these levels. Rows of any other level become missing."""
        if tuple(levels) == self.levels:
            return self
        places = {label(level): place for place, level in enumerate(levels)}
        moves = np.array([*(places.get(label(level), -1) for level in self.levels), -1], np.intp)
        return replace(self, codes=moves[self.codes], levels=tuple(levels))

    def outside(self, levels: Sequence[Any]) -> list[Any]:
        """The levels that are not among those given."""
        known = set(map(label, levels))
        return [level for level in self.levels if label(level) not in known]


def label(level: Any) -> str:
    """A level as it appears in a column's name, the same for 6, 6.0 and "6"."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def quote(levels: Iterable[Any]) -> str:
    """Some levels, for a message."""
    return listing((repr(label(level)) for level in levels), 12)


def as_numbers(column: FloatArray | Factor, name: str) -> FloatArray:
    """New values of a column that was numeric in the fit."""
    if not isinstance(column, Factor):
        return column
    check_text(column, name)
    return np.append(as_array(column.levels, f"Column {name!r}"), np.nan)[column.codes]


def as_factor(values: Any) -> Factor:
    """Any column as a factor. Padding is ignored, and blank text is missing."""
    if isinstance(values, Factor):
        return values
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if declared:
        categorical = getattr(values, "array", values)
        codes, found = categorical.codes.astype(np.intp), categorical.categories.tolist()
    else:
        codes, uniques = pd.factorize(values)
        found = uniques.tolist()
        if len(found) > _TOO_MANY_LEVELS:
            return Factor(codes, tuple(found))
    found = [clean(level) if isinstance(level, str) else level for level in found]
    occurring: Iterable[Any] = found
    if declared:
        occurring = compress(found, np.bincount(codes + 1)[1:].tolist())
    used = {label(level): level for level in occurring}
    used.pop("", None)
    levels = list(used.values()) if declared else sorted(used.values(), key=_alphabetical)
    return Factor(codes, tuple(found), declared).recode(levels)


def _alphabetical(level: Any) -> tuple[Any, ...]:
    if not isinstance(level, str) and is_number(level):
        return (0, level)
    return (1, str(level).casefold(), str(level))


def read_column(values: pd.Series[Any], name: str) -> FloatArray | Factor:
    """A column as floats if it holds numbers or booleans, and otherwise as a factor."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return as_factor(values)
    if values.dtype.kind in NUMERIC_KINDS or pd.api.types.infer_dtype(values) in _ALL_NUMBERS:
        return values.to_numpy(float, na_value=np.nan)
    try:
        factor = as_factor(values)
    except (TypeError, NotImplementedError):
        raise ValueError(f"Column {name!r} must hold one number or label in each cell.") from None
    odd = [level for level in factor.levels if not (isinstance(level, str) or is_number(level))]
    if odd and (values.dtype.kind in "mM" or hasattr(odd[0], "strftime")):
        raise _dates_error(name, odd[0])
    if odd:
        raise ValueError(
            f"Column {name!r} holds {odd[0]!r:.40}, which is neither a real number nor text. "
            "Convert it, with astype('category') if it is a label."
        )
    if any(isinstance(level, str) for level in factor.levels):
        return factor
    return np.array([*factor.levels, np.nan], float)[factor.codes]


def _dates_error(name: str, example: object) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(example)!r}. Turn them into numbers "
        "first, for instance days since the earliest, or leave the column out."
    )


def check_text(factor: Factor, name: str) -> None:
    """Refuse numbers and dates stored as text, which would silently become a factor."""
    if factor.declared:
        return
    if factor.levels and not any(map(_DIGIT.search, map(str, factor.levels))):
        return  # all that follows is about text with digits in it
    counts = np.bincount(factor.codes + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:_SAMPLE].tolist()
    sample = Counter({str(factor.levels[code]): int(counts[code]) for code in commonest})

    def mostly(pattern: re.Pattern[str]) -> bool:
        matched = [count for text, count in sample.items() if pattern.fullmatch(text)]
        return 2 * len(matched) >= len(sample) or 2 * sum(matched) >= sample.total()

    if mostly(_DATE):
        raise _dates_error(name, next(filter(_DATE.fullmatch, sample)))
    if mostly(_NUMBER) or (len(factor.levels) > _FEW_LEVELS and mostly(_MEASUREMENT)):
        texts = pd.Series(factor.levels, dtype=object)
        culprits = texts[pd.to_numeric(texts, errors="coerce").isna()].tolist() or texts.tolist()
        raise ValueError(
            f"Column {name!r} holds numbers stored as text, such as "
            f"{quote(culprits[:3])}. Convert them with pandas.to_numeric, or with "
            "decimal=, thousands= or na_values= in pandas.read_csv. If they are labels, use "
            "astype('category')."
        )


def check_levels(factor: Factor, name: str) -> list[str]:
    """Refuse identifiers and slips of typing, and return notes on what may be such a slip."""
    size, rows = len(factor.levels), len(factor.codes)
    if size == rows > 2 or (not factor.declared and size > max(rows / 2, _FEW_LEVELS)):
        raise ValueError(
            f"Column {name!r} has {size} different labels in {rows} rows, so it looks like an "
            "identifier rather than a factor. Leave it out, or make it the index with set_index."
        )
    if factor.declared:
        return []
    mend = "If that is meant, say so with astype('category')."
    if marks := sorted(_MISSING_MARKS.intersection(factor.levels)):
        raise ValueError(
            f"Column {name!r} has the label {quote(marks)}, which would be a level rather than a "
            f"missing value. Replace it with NaN, or see na_values= in pandas.read_csv. {mend}"
        )
    spellings = defaultdict(list)
    for level in factor.levels:
        spellings[normalize("NFKC", str(level)).casefold().rstrip(".")].append(level)
    notes = []
    for word, levels in spellings.items():
        problem = f"Column {name!r} has the labels {quote(levels)}, each a level of its own."
        if len(levels) > 1 and len(word) > 2:
            raise ValueError(f"{problem} Spell them alike. {mend}")
        if len(levels) > 1:  # case does tell short labels apart, as in the genotypes AA, Aa, aa
            notes.append(problem)
    return notes

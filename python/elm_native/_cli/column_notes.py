"""What the command line remarks on a column, from a sample of its cells."""

import re

import numpy as np

from .._base.arrays import Array
from .._base.labels import listed
from .._data.columns import Category, Column, Number
from .._data.columns.containers import Cells
from .._data.columns.survey import Survey

_FEWEST_VALUES_BESIDE_A_CODE = 5


def _likely_missing_code(numbers: Array) -> float | None:
    """A whole number that recurs far outside a column's other values, or alone below zero."""
    values, counts = np.unique(numbers[np.isfinite(numbers)].astype(np.float64), return_counts=True)
    if len(values) < _FEWEST_VALUES_BESIDE_A_CODE:
        return None
    for end, inner in ((0, 1), (-1, -2)):
        code, gap = float(values[end]), abs(values[inner] - values[end])
        is_nines = re.fullmatch(r"9{2,}(\.9+|\.0)", str(abs(code))) is not None
        is_far = gap > max(values[-2] - values[1], abs(code) / 10)
        stands_out = is_far or (code <= -9 and end == 0 and values[1] >= 0)
        if stands_out and code != 0 and (is_nines or (code % 1 == 0 and counts[end] > 2)):
            return code
    return None


def notes_on_codes(name: str, kind: Column, cells: Cells) -> list[str]:
    if (
        not isinstance(kind, Number)
        or (code := _likely_missing_code(kind.parse(name, cells))) is None
    ):
        return []
    return [
        f"column {name!r} holds {code:.15g}, far from its other values; if that means a missing "
        f"value, pass --na {code:.15g}"
    ]


def notes_on_words(name: str, kind: Column, survey: Survey | None, is_declared: bool) -> list[str]:
    if type(kind) is not Category or survey is None:
        return []
    notes = []
    if 0 < survey.units[""] < survey.n_present and not is_declared:
        words = listed([*survey.words] or [unit for unit in survey.units if unit], 3)
        notes.append(
            f"column {name!r} mixes numbers with words ({words}), and is read as categories"
        )
    if merged := sorted(set(survey.words) - set(kind.labels)):
        notes.append(f"in column {name!r}, letter case is ignored in {listed(merged, 3)}")
    return notes

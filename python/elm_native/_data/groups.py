"""Reading the group of each row."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_array
from .columns.containers import absent, as_strings, is_from


def read_groups(groups: Any, n_rows: int) -> Array | None:
    """(n_rows,) numbers from 0, in the order in which the groups first appear."""
    if groups is None:
        return None
    if isinstance(groups, str):
        raise TypeError(f"groups takes a label for each row, as in X[{groups!r}], not a name.")
    if isinstance(groups, list | tuple):
        groups = np.fromiter(groups, object, len(groups))
    elif not (is_from("pandas", "Series", groups) or is_from("polars", "Series", groups)):
        groups = as_array("groups", groups)
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {groups.shape}, but X has {n_rows} rows. Pass one label a row."
        )
    if isinstance(groups, np.ndarray) and groups.dtype.kind in "biufUSmM":
        codes, is_absent = groups.ravel(), groups.ravel() != groups.ravel()
    else:
        cells = as_strings("groups", groups.ravel() if np.ndim(groups) > 1 else groups)
        codes, is_absent = cells.codes, absent(cells.as_objects())
    if is_absent.any():
        raise ValueError(
            f"groups has a missing value at row {is_absent.argmax()}. Give every row a group."
        )
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[places])

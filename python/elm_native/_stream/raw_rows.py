"""Raw rows, kept until there are enough of them to build the features from."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array, Selection
from .._base.extras import import_extra
from .._base.immutable import Immutable
from .._data.columns import Date
from .._data.columns.containers import Cells, as_array, read_cells
from .._data.columns.times import Times
from .._data.frames import ColumnTable, as_table, frame_columns, is_frame, is_list_of_texts
from .._data.images import holds_images, read_images
from .._data.rows import check_shape, numeric_rows
from .._data.targets import joined_labels


@dataclass(frozen=True, eq=False)
class RawRows(Immutable):
    """A copy of a batch. `parts` is its array, its CSR arrays, or its columns."""

    layout: str  # "dense", "sparse" or "frame".
    n_columns: int
    names: tuple[str, ...]
    parts: tuple[Array, ...]
    y: Array
    weights: Array
    zones: tuple[str, ...] = ()  # The time zone of each column, as in `ColumnTable`.
    categorical: tuple[str, ...] = ()  # The columns whose type says so.

    def _is_consistent(self) -> bool:
        n_parts = {"dense": 1, "sparse": 3, "frame": len(self.names)}.get(self.layout)
        lengths = {len(part) for part in self.parts} if self.layout != "sparse" else {len(self.y)}
        fits = len(self.parts) == n_parts and lengths == {len(self.y)} == {len(self.weights)}
        fits = fits and self.y.ndim in (1, 2) and bool(self.weights.min(initial=0) >= 0)
        return fits and (self.layout != "sparse" or self._has_usable_indices())

    def _has_usable_indices(self) -> bool:
        """SciPy does not check the indices of a CSR array, and would read out of bounds."""
        values, columns, starts = self.parts
        rising = (np.diff(starts, prepend=0, append=len(values)) >= 0).all()
        return bool(rising and ((columns >= 0) & (columns < self.n_columns)).all())

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def of(
        cls, X: Any, y: Array, weights: Array | None, rows: Selection = slice(None)
    ) -> "RawRows":
        y, weights = (
            np.array(y[rows]),
            np.array((np.ones(len(y)) if weights is None else weights)[rows]),
        )
        if y.dtype.kind == "O":
            y = y.ravel() if y.size == len(y) else y
        if is_frame(X := as_table(X) if is_list_of_texts(X) else X):
            check_shape(X.shape)
            columns = {name: read_cells(name, each) for name, each in frame_columns(X).items()}
            parts = tuple(as_array(each)[rows].copy() for each in columns.values())
            zones = tuple(getattr(each, "zone", "") for each in columns.values())
            categorical = tuple(
                at for at, each in columns.items() if getattr(each, "origin", "") == "declared"
            )
            return cls(
                "frame",
                len(parts),
                tuple(columns),
                parts,
                y,
                weights,
                zones * any(zones),
                categorical,
            )
        image, source = read_images(X) if holds_images(X) else (None, numeric_rows(X))
        block, suits_float32 = source.block(rows), source.suits_float32()
        if not source.is_sparse:
            n_columns = block.shape[1]
            block = block if image is None else block.reshape(-1, *np.shape(X[0]))
            copy = np.array(block, _kept_type(block, suits_float32))
            return cls("dense", n_columns, (), (copy,), y, weights)
        values = block.data.astype(np.float32) if suits_float32 else block.data
        return cls("sparse", block.shape[1], (), (values, block.indices, block.indptr), y, weights)

    @property
    def X(self) -> Any:
        if self.layout == "frame":
            return ColumnTable(
                dict(zip(self.names, self.parts, strict=True)),
                self.zones,
                categorical=self.categorical,
            )
        if self.layout == "dense":
            return self.parts[0]
        sparse = import_extra("scipy.sparse", "A trainer with sparse rows", "sklearn")
        return sparse.csr_array(self.parts, shape=(len(self), self.n_columns))

    def take(self, rows: Array) -> "RawRows":
        return RawRows.of(self.X, self.y, self.weights, rows)

    def matching(self, first: "RawRows") -> "RawRows":
        """These rows with the columns of an earlier batch. Raises if the two cannot be joined."""
        if self.layout != first.layout:
            raise TypeError(
                f"X is {self.layout}, but earlier batches were {first.layout}. Use one kind."
            )
        absent = [name for name in first.names if name not in self.names]
        if absent:
            raise ValueError(f"X lacks columns that earlier batches had: {absent}. Add them.")
        if not first.names and self.n_columns != first.n_columns:
            raise ValueError(
                f"X has {self.n_columns} columns, but earlier batches had {first.n_columns}."
            )
        if self.layout == "dense" and self.X.shape[1:] != first.X.shape[1:]:
            raise ValueError(
                f"X has shape {self.X.shape}, but an earlier batch had {first.X.shape}."
            )
        if self.y.size // len(self) != first.y.size // len(first):
            raise ValueError(
                f"y has shape {self.y.shape}, but an earlier batch had {first.y.shape}."
            )
        joined_labels(first.y.ravel()[:1], self.y.ravel()[:1])
        shape = len(self), *first.y.shape[1:]
        same = self if self.y.shape == shape else replace(self, y=self.y.reshape(shape))
        if not first.names:
            return same
        new = self.X.to_dict()
        parts = tuple(_like(name, known, new[name]) for name, known in first.X.to_dict().items())
        return replace(
            same,
            n_columns=len(parts),
            names=first.names,
            parts=parts,
            zones=first.zones,
            categorical=first.categorical,
        )


def _like(name: str, known: Cells, new: Cells) -> Array:
    """The column `new`, in a type that can be joined to its earlier part `known`."""
    earlier, values = as_array(known), as_array(new)
    if earlier.dtype.kind == "M":
        kind = Date(getattr(known, "zone", ""))
        kind.values(name, new)  # Refuses cells that are no dates.
        return kind.parse(name, new).values
    is_dates = values.dtype.kind == "M"
    if earlier.dtype.kind != "O" and values.dtype.kind in "OM" and not np.isnan(earlier).all():
        raise TypeError(
            f"X has {'dates' if is_dates else 'text'} in column {name!r}, where earlier batches "
            "had numbers."
        )
    if not is_dates:
        return values
    # Dates beside text, or after a column that was empty, are kept as text.
    texts = np.datetime_as_string(values, timezone="UTC" if isinstance(new, Times) else "naive")
    return np.where(np.isnat(values), np.array(None), texts)


def _kept_type(block: Array, suits_float32: bool) -> Any:
    return block.dtype if block.itemsize == 1 else np.float32 if suits_float32 else np.float64


def joined(batches: Sequence[RawRows]) -> RawRows:
    """Joins batches that `matching` has given the same columns."""
    first = batches[0]
    if len(batches) == 1:
        return first
    y, weights = (
        np.concatenate([getattr(each, name) for each in batches]) for name in ("y", "weights")
    )
    if first.layout == "sparse":
        matrices = [each.X for each in batches]
        return RawRows.of(sys.modules["scipy.sparse"].vstack(matrices), y, weights)
    parts = tuple(
        np.concatenate(same) for same in zip(*(each.parts for each in batches), strict=True)
    )
    return replace(first, parts=parts, y=y, weights=weights)

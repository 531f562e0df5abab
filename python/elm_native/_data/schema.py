"""Which columns a model takes, and how text columns become numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.arrays import Array, Selection
from .._base.checks import reads_as_number
from .._base.immutable import Immutable
from .frames import ColumnTable, column_values, factorise, frame_columns, is_categorical, is_frame
from .images import ImageLayout, holds_images, read_images
from .rows import (
    KERNEL_TYPES,
    Rows,
    SomeColumns,
    SparseRows,
    check_shape,
    is_sparse,
    numeric_rows,
    suits_float32,
)

MOST_CATEGORIES = 256
# In a column with more categories than this, one that occurs once is taken for an identifier.
_FEW_CATEGORIES = 32
_FEW_SPARSE_COLUMNS, _MOST_SPARSE_COLUMNS = 4096, 25_000
_UNSEEN, _MISSING = -1, -2


@dataclass(frozen=True, eq=False)
class Schema(Immutable):
    """A numeric column is one input. A categorical one has an input for each category."""

    n_columns: int
    names: tuple[str, ...] | None = None
    categories: tuple[tuple[str, ...] | None, ...] | None = None  # None where all are numeric.
    used: Array | None = None  # The only columns of a wide sparse matrix that become inputs.
    image: ImageLayout | None = None
    channel_axis: bool = False  # Whether the images came as (N, H, W, C).

    def _is_consistent(self) -> bool:
        if self.image is not None and self.image.size != self.n_inputs:
            return False
        if self.used is not None and not 0 <= self.used.min() <= self.used.max() < self.n_columns:
            return False
        lists = (self.names, self.categories)
        return all(each is None or len(each) == self.n_columns for each in lists)

    @cached_property
    def column_categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """An entry for each column: its categories, or None if it is numeric."""
        return self.categories or (None,) * self.n_columns

    @cached_property
    def starts(self) -> Array:
        """The first input of each column, then the number of inputs."""
        if self.categories is None:
            return np.arange(self.n_columns + 1)
        return np.cumsum([0, *(1 if each is None else len(each) for each in self.categories)])

    @property
    def n_inputs(self) -> int:
        return int(self.starts[-1]) if self.used is None else len(self.used)

    def __str__(self) -> str:
        return f"{self.n_columns} columns" if self.image is None else f"{self.image} images"

    def _read_images(self, X: Any) -> Rows:
        if holds_images(X):
            layout, rows = read_images(X)
            if layout == self.image:
                return rows
        raise ValueError(
            f"X has shape {np.shape(X)}, but the model was fitted on {self}. "
            "Pass an array of such images; one image is image[None]."
        )

    def read(self, X: Any) -> Rows:
        if self.image is not None:
            return self._read_images(X)
        if self.used is not None:
            return SomeColumns(Schema(self.n_columns).read(X), self.used)
        # A one-row prediction notices the cost of the general checks.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in KERNEL_TYPES
        if plain and self.categories is None and X.shape[1] == self.n_columns:
            return Rows(X)
        if is_frame(X):
            return FrameRows(self, self._matched(X))
        if self.categories is None:
            rows = numeric_rows(X)
            self._check_count(rows.shape[1])
            return rows
        if is_sparse(X):
            raise TypeError("X is sparse, but the model has categorical columns. Pass a frame.")
        cells = np.asarray(X, dtype=object)
        check_shape(cells.shape)
        self._check_count(cells.shape[1])
        return FrameRows(self, dict(zip(self.names or (), cells.T, strict=True)))

    def _matched(self, frame: Any) -> dict[str, Any]:
        check_shape(frame.shape)
        columns = frame_columns(frame)
        if self.names is None:
            self._check_count(len(columns))
            return columns
        absent = [name for name in self.names if name not in columns]
        if absent:
            listed = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
            raise ValueError(f"X lacks columns that the model was fitted on: {listed}. Add them.")
        return {name: columns[name] for name in self.names}

    def _check_count(self, count: int) -> None:
        if count != self.n_columns:
            raise ValueError(
                f"X has {count} columns, but the model was fitted on {self.n_columns}. "
                "Pass the same columns in the same order."
            )


class FrameRows(Rows):
    """Separate columns, put side by side and one-hot encoded a block at a time."""

    def __init__(self, schema: Schema, columns: dict[str, Any]) -> None:
        self._schema, self._names = schema, list(columns)
        self._categories = schema.column_categories
        self._columns = [
            _encode(name, column_values(name, column), categories)
            for (name, column), categories in zip(columns.items(), self._categories, strict=True)
        ]
        self.shape = (len(self._columns[0]), schema.n_inputs)

    def block(self, selection: Selection) -> Array:
        parts = [column[selection] for column in self._columns]
        inputs = np.empty((self.shape[1], len(parts[0])))
        for part, start, categories in zip(
            parts, self._schema.starts, self._categories, strict=False
        ):
            if categories is None:
                inputs[start] = part
            else:
                one_hot = inputs[start : start + len(categories)]
                one_hot[:] = np.arange(len(categories))[:, None] == part
                one_hot[:, part == _MISSING] = np.nan
        return inputs.T

    def suits_float32(self) -> bool:
        pairs = zip(self._columns, self._categories, strict=True)
        numeric = [column for column, categories in pairs if categories is None]
        return bool(numeric) and all(suits_float32(column.dtype) for column in numeric)

    def column_name(self, column: int) -> str:
        return repr(self._names[np.searchsorted(self._schema.starts, column, side="right") - 1])


def _encode(name: str, values: Array, categories: tuple[str, ...] | None) -> Array:
    if categories is not None:
        found, codes = factorise(values)
        places = {None: _MISSING} | {category: place for place, category in enumerate(categories)}
        return np.array([places.get(each, _UNSEEN) for each in found], np.int32).take(codes)
    if values.dtype.kind == "O":
        row = next((row for row, item in enumerate(values) if isinstance(item, str | bytes)), 0)
        raise TypeError(
            f"X has {values[row]!r} at row {row}, column {name!r}, where the model was fitted on "
            "numbers. Convert the column to numbers."
        )
    return values


def _learn_categories(
    name: str, column: Any, notes: list[str], trusted: bool
) -> tuple[str, ...] | None:
    values = column_values(name, column)
    if values.dtype.kind != "O" and not is_categorical(column):
        return None
    found, codes = factorise(values)
    counts: Counter[str] = Counter()
    for category, count in zip(found, np.bincount(codes).tolist(), strict=True):
        if category is not None:
            counts[category] += count
    kept = sorted(counts, key=lambda category: (-counts[category], category))
    if len(kept) > _FEW_CATEGORIES:
        is_declared = is_categorical(column) or trusted
        if not is_declared and sum(map(reads_as_number, kept)) > 0.9 * len(kept):
            word = next((text for text in kept if not reads_as_number(text)), kept[0])
            raise TypeError(
                f"X has numbers written as text in column {name!r}, which holds {word!r}. Convert "
                "the column to numbers, or to a categorical type if they are labels."
            )
        kept = [each for each in kept[:MOST_CATEGORIES] if counts[each] > 1] or kept[:1]
    if len(kept) < len(counts):
        notes.append(
            f"column {name!r}: only the commonest {len(kept)} of {len(counts)} values are used"
        )
    return tuple(sorted(kept)) or ("",)


def _fullest_columns(rows: SparseRows, notes: list[str]) -> tuple[Schema, Rows]:
    """Each input costs a weight in every neuron, which an almost empty column cannot repay."""
    entries = rows.entries_a_column()
    count = int(np.clip(np.count_nonzero(entries), 1, _MOST_SPARSE_COLUMNS))
    used = np.sort(np.argsort(-entries, kind="stable")[:count])
    if count < rows.shape[1]:
        notes.append(f"only the fullest {count} of {rows.shape[1]} columns are used")
    return Schema(rows.shape[1], used=used), SomeColumns(rows, used)


def learn_schema(X: Any, notes: list[str], *, may_drop_columns: bool) -> tuple[Schema, Rows]:
    """Appends to `notes` whatever the user should hear of."""
    if holds_images(X):
        layout, rows = read_images(X)
        return Schema(layout.size, image=layout, channel_axis=np.ndim(X[0]) == 3), rows
    if not is_frame(X):
        rows = numeric_rows(X)
        if (
            may_drop_columns
            and isinstance(rows, SparseRows)
            and rows.shape[1] > _FEW_SPARSE_COLUMNS
        ):
            return _fullest_columns(rows, notes)
        return Schema(rows.shape[1]), rows
    check_shape(X.shape)
    columns = frame_columns(X)
    categories = tuple(
        _learn_categories(name, column, notes, isinstance(X, ColumnTable))
        for name, column in columns.items()
    )
    schema = Schema(len(columns), tuple(columns), categories if any(categories) else None)
    return schema, FrameRows(schema, columns)

"""The user's X, read a block at a time and never copied whole."""

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from .._base.arrays import EVERY_ROW, Array, Selection, block_rows, spans
from .._base.checks import as_numbers
from .._base.kernels import native

KERNEL_TYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_MOST_CHUNK_BYTES = 2**26
_GLIMPSE = 4


def suits_float32(dtype: np.dtype) -> bool:
    return dtype.itemsize == 1 or (dtype.kind == "f" and dtype.itemsize <= 4)


def hash_rows(block: Array, threads: int) -> Array:
    hashes = np.empty(len(block), np.uint64)
    native.hash_rows(block, hashes, threads)
    return hashes


def _hash_sparse_rows(block: Any, threads: int) -> Array:
    block.eliminate_zeros()
    terms = hash_rows(np.column_stack([block.indices, block.data]), threads)
    return np.asarray(np.diff(np.append(np.uint64(0), terms.cumsum())[block.indptr]))


class Rows:
    """An array of numbers. The subclasses hold the other kinds of input."""

    is_sparse = False
    score_inputs: Sequence[int] = ()  # Those that `unscored` may leave out.
    # For each categorical column that has any, the categories that the schema lacks, with counts.
    unseen: Mapping[int, dict[str, int]] = MappingProxyType({})

    def __init__(self, data: Any) -> None:
        self._data = data
        self.shape: tuple[int, ...] = data.shape

    def block(self, selection: Selection) -> Any:
        """(selected rows, columns), in a type that the kernels read."""
        block = self._data if selection is EVERY_ROW else self._data[selection]
        return block if block.dtype in KERNEL_TYPES else block.astype(np.float64)

    def unscored(self, selection: Selection) -> Any:
        """As `block`, but the scores of sparse neurons may be left at zero, to save their time."""
        return self.block(selection)

    def cells(self, selection: Selection, columns: Array) -> Array:
        """(selected rows, columns) of X itself, with a category as its number."""
        block = self.block(selection)[:, columns]
        return np.asarray(block.toarray() if self.is_sparse else block, np.float64)

    def take(self, rows: Array) -> "Rows":
        """A copy of some rows."""
        return (SparseRows if self.is_sparse else Rows)(self.block(rows))

    def suits_float32(self) -> bool:
        return suits_float32(self._data.dtype)

    def column_name(self, column: int) -> str:
        return str(column)

    def glimpse(self) -> Array | None:
        """A few of many columns, if they are cheap to read. Rows that differ there are distinct."""
        if type(self) is not Rows or self.shape[1] < 4 * _GLIMPSE:
            return None
        middle, is_floats = self.shape[1] // 2, self._data.dtype in (np.float32, np.float64)
        return np.asarray(self._data[:, middle : middle + _GLIMPSE]) if is_floats else None

    @property
    def plain(self) -> "Rows":
        """These rows as new ones would be read."""
        return self

    @property
    def table(self) -> "Rows":
        """The rows that hold the user's columns, without any inputs that were added."""
        return self

    def values(self, selection: Selection) -> Any:
        """(selected rows, columns of X), before any column is encoded."""
        return self.block(selection)

    def hashes(self, threads: int, selection: Selection = EVERY_ROW) -> Array:
        """A number for each selected row, the same for rows with equal cells."""
        table, step = self.table, block_rows(1 if self.is_sparse else self.shape[1])
        hash_block = _hash_sparse_rows if self.is_sparse else hash_rows
        if self.shape[0] <= step:
            return hash_block(table.values(selection), threads)
        if isinstance(selection, slice):
            start, stop, _ = selection.indices(self.shape[0])
            parts: list[Selection] = [
                slice(first, min(first + step, stop)) for first in range(start, stop, step)
            ]
        else:
            parts = [selection[span] for span in spans(len(selection), step)]
        hashes = [hash_block(table.values(part), threads) for part in parts]
        return np.concatenate([np.empty(0, np.uint64), *hashes])


class SparseRows(Rows):
    """A SciPy CSR matrix."""

    is_sparse = True

    def block(self, selection: Selection) -> Any:
        block = self._data[selection].astype(np.float64)
        block.sum_duplicates()
        return block

    def entries_a_column(self) -> Array:
        return np.bincount(self._data.indices, minlength=self.shape[1])


class StoredRows(Rows):
    """A data set on disk, such as HDF5 or Zarr, which is only ever sliced.

    A store reads a whole chunk for any part of it, so the last chunks read are kept. So is the
    last run of rows, which is asked for twice where its rows are hashed too.
    """

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        chunk_rows = (getattr(data, "chunks", None) or (1,))[0]
        row_bytes = self.shape[1] * data.dtype.itemsize
        self._step = min(chunk_rows, max(_MOST_CHUNK_BYTES // row_bytes, 1))
        self._offset = getattr(data, "first_row", 0)
        self._kept: tuple[int, Array] = 0, np.empty((0, self.shape[1]), data.dtype)
        self._last: tuple[slice, Array] | None = None

    def _slice(self, start: int, stop: int) -> Array:
        first, kept = self._kept
        if not first <= start <= first + len(kept):
            first, kept = start, kept[:0]
        known = kept[start - first : stop - first]
        if len(known) == stop - start:
            return known
        # Lets go of the old chunks before the new ones are read.
        first, known, kept = start + len(known), known.copy(), kept[:0].copy()
        self._kept = first, kept
        end = min(stop - (stop + self._offset) % -self._step, self.shape[0])
        self._kept = first, (kept := as_numbers("X", self._data[first:end]))
        return np.concatenate([known, kept[: stop - first]]) if len(known) else kept[: stop - first]

    def block(self, selection: Selection) -> Any:
        if isinstance(selection, slice):
            if self._last is None or self._last[0] != selection:
                self._last = None  # Lets go of the old rows before the new ones are read.
                rows = Rows(self._slice(*selection.indices(self.shape[0])[:2]))
                self._last = selection, rows.block(EVERY_ROW)
            return self._last[1]
        order, step = np.argsort(selection), block_rows(self.shape[1])
        rising, out = selection[order], np.empty((len(selection), self.shape[1]))
        for group in np.split(np.arange(len(rising)), np.flatnonzero(np.diff(rising // step)) + 1):
            if len(group):
                first, last = rising[group[[0, -1]]].tolist()
                out[order[group]] = self.block(slice(first, last + 1))[rising[group] - first]
        return out


class RowWindow:
    """A run of a stored data set's rows, which reads nothing until it is sliced."""

    def __init__(self, data: Any, span: slice) -> None:
        self._data, self._rows = data, range(span.start, span.stop)
        self.chunks, self.first_row = getattr(data, "chunks", None), span.start
        self.shape, self.dtype = (len(self._rows), *data.shape[1:]), data.dtype

    def __getitem__(self, place: int | slice) -> Any:
        rows = self._rows[place]
        return self._data[rows if isinstance(rows, int) else slice(rows.start, rows.stop)]


class SomeColumns(Rows):
    """Other rows, seen through some of their columns."""

    def __init__(self, rows: Rows, columns: Array) -> None:
        self._rows, self._columns = rows, columns
        self.is_sparse, self.shape = rows.is_sparse, (rows.shape[0], len(columns))

    def block(self, selection: Selection) -> Any:
        return self._rows.block(selection)[:, self._columns]

    def suits_float32(self) -> bool:
        return self._rows.suits_float32()

    def column_name(self, column: int) -> str:
        return self._rows.column_name(self._columns[column])


class SeriesRows(Rows):
    """Other rows, which hold one channel after another."""

    def __init__(self, rows: Rows, length: int) -> None:
        self._rows, self._length, self.shape = rows, length, rows.shape

    def block(self, selection: Selection) -> Any:
        return self._rows.block(selection)

    def suits_float32(self) -> bool:
        return self._rows.suits_float32()

    def column_name(self, column: int) -> str:
        return f"{column} (channel {column // self._length}, time {column % self._length})"


class ExtendedRows(Rows):
    """Other rows; a 1 wherever one of the `flagged` inputs is missing; and the `late` cells."""

    def __init__(self, rows: Rows, flagged: Array | None, late: Array | None) -> None:
        self._rows, self.is_sparse, self.unseen = rows, rows.is_sparse, rows.unseen
        self._flagged, self._late = (
            np.empty(0, int) if at is None else at for at in (flagged, late)
        )
        self.shape = rows.shape[0], rows.shape[1] + len(self._flagged) + len(self._late)

    def block(self, selection: Selection) -> Any:
        return self._extended(self._rows.block(selection), selection)

    def unscored(self, selection: Selection) -> Any:
        is_plain = type(self) is ExtendedRows
        return (
            self._extended(self._rows.unscored(selection), selection)
            if is_plain
            else self.block(selection)
        )

    def _extended(self, block: Any, selection: Selection) -> Any:
        flags = block[:, self._flagged]
        late = [self.cells(selection, self._late)] if len(self._late) else []
        if not self.is_sparse:
            return np.hstack([block, np.isnan(flags), *late])
        flags.data = np.isnan(flags.data).astype(np.float64)
        parts = [block, flags, *map(type(block), late)]
        return sys.modules["scipy.sparse"].hstack(parts, format="csr")

    def cells(self, selection: Selection, columns: Array) -> Array:
        return self._rows.cells(selection, columns)

    @property
    def table(self) -> Rows:
        return self._rows

    def suits_float32(self) -> bool:
        return self._rows.suits_float32()

    def column_name(self, column: int) -> str:
        """A fault in a flag or a late cell is found first in the input that it comes from."""
        return self._rows.column_name(column) if column < self._rows.shape[1] else str(column)


class WithOwnMeans(Rows):
    """Other rows, with target means and sparse scores that leave out each row's own target.

    Row i has `own[places[i]]` at the (means,) `inputs`, unless its place is negative.
    """

    def __init__(self, rows: Rows, inputs: Array, own: Array, places: Array) -> None:
        self._has_every_score = set(rows.table.score_inputs) <= set(inputs.tolist())
        self._rows, self.shape, self.unseen = rows, rows.shape, rows.unseen
        self.inputs, self.own, self.places = inputs, own, places

    def block(self, selection: Selection) -> Any:
        own, lacking = self.own[places := self.places[selection]], places < 0
        block = (
            self._rows.block(selection)
            if lacking.any() or not self._has_every_score
            else self._rows.unscored(selection)
        )
        if lacking.any():
            own = np.where(lacking[:, None], block[:, self.inputs], own)
        # A missing cell that the model does not accept stays NaN, so that it is reported.
        block[:, self.inputs] = own + 0 * block[:, self.inputs]
        return block

    def cells(self, selection: Selection, columns: Array) -> Array:
        return self._rows.cells(selection, columns)

    @property
    def plain(self) -> Rows:
        return self._rows

    @property
    def table(self) -> Rows:
        return self._rows.table

    def suits_float32(self) -> bool:
        return self._rows.suits_float32()

    def column_name(self, column: int) -> str:
        return self._rows.column_name(column)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        remedy = (
            "Reshape your data: X.reshape(-1, 1) is one column, X.reshape(1, -1) is one row. "
            "One row of a frame is frame.iloc[[i]]."
            if len(shape) < 2
            else "Flatten each sample with X.reshape(len(X), -1)."
        )
        raise ValueError(f"X must be 2-D (rows x columns), but its shape is {shape}. {remedy}")
    if 0 in shape:
        raise ValueError(f"X is empty: its shape is {shape}. Pass at least one row and column.")


def is_sparse(X: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and bool(scipy_sparse.issparse(X))


def is_stored(X: Any) -> bool:
    """Whether X is an array on disk. HDF5 and Zarr have chunks, but so do Dask and xarray."""
    chunked = hasattr(X, "chunks") and isinstance(getattr(X, "dtype", None), np.dtype)
    return isinstance(X, np.memmap) or (
        chunked and not hasattr(X, "dask") and not hasattr(X, "coords")
    )


def numeric_rows(X: Any) -> Rows:
    """The rows of an array or a sparse matrix."""
    if is_sparse(X):
        check_shape(X.shape)
        matrix = X.tocsr()
        as_numbers("X", matrix.data)
        return SparseRows(matrix)
    if is_stored(X) and not isinstance(X, np.ndarray):
        check_shape(X.shape)
        return StoredRows(X)
    if hasattr(X, "__next__"):
        raise TypeError("X is an iterator. Pass each of its batches to a Trainer's update.")
    array = as_numbers("X", X)
    check_shape(array.shape)
    return Rows(array)

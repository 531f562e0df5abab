"""Which columns a model takes, and how text columns become numbers."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._base.arrays import Array, Selection, frozen
from .._base.checks import reads_as_number
from .._base.immutable import Immutable, is_floats
from .dates import Calendar
from .frames import (
    Coded,
    ColumnTable,
    as_categories,
    as_times,
    column_values,
    frame_columns,
    in_memory,
    is_frame,
    read_column,
)
from .images import ImageLayout, holds_images, read_images
from .rows import (
    KERNEL_TYPES,
    ExtendedRows,
    Rows,
    SeriesRows,
    SomeColumns,
    check_shape,
    is_sparse,
    numeric_rows,
    suits_float32,
)

# The last two rows of a categorical column's table.
MISSING, UNSEEN = -2, -1
_FEWEST_JUDGED_ROWS = 20


@dataclass(frozen=True, eq=False)
class Schema(Immutable):
    """A numeric column is one input. A categorical one has an input for each category, unless it
    has an encoding, and a date has those of its calendar. After those of all columns come the
    inputs that flag missing cells, and then the late ones."""

    n_columns: int
    names: tuple[str, ...] | None = None
    categories: tuple[tuple[str, ...] | None, ...] | None = None  # None where all are numeric.
    used: Array | None = None  # The only columns of a wide sparse matrix that become inputs.
    image: ImageLayout | None = None
    channel_axis: bool = False  # Whether the images came as (N, H, W, C).
    # For each categorical column: (categories + 2, inputs), as `column_tables` has them.
    encodings: tuple[Array | None, ...] | None = None
    flagged: Array | None = None  # The inputs that have another to say that they were missing.
    # Columns that had no value. Text or dates in them count as missing.
    empty: tuple[str, ...] = ()
    series: bool = False  # Whether the last axis is time. The channels are then the image's height.
    late: Array | None = None  # Columns that are inputs once more, for neurons that a stream added.
    calendars: tuple[Calendar | None, ...] | None = None  # None where no column holds dates.
    # Once a stream has added categories: how many each column had before.
    n_first_categories: tuple[int, ...] | None = None

    def _is_consistent(self) -> bool:
        if self.image is not None and self.image.size != self.n_columns:
            return False
        if self.used is not None and not 0 <= self.used.min() <= self.used.max() < self.n_columns:
            return False
        lists = self.names, self.categories, self.encodings, self.calendars, self.n_first_categories
        if not all(each is None or len(each) == self.n_columns for each in lists):
            return False
        for table, known in zip(self.encodings or (), self.categories or (), strict=False):
            if table is not None and not (
                known and is_floats(table, len(known) + 2, table.shape[-1])
            ):
                return False
        if self.late is not None and not 0 <= self.late.min() <= self.late.max() < self.n_columns:
            return False
        flagged = self.flagged
        return flagged is None or bool(0 <= flagged.min() <= flagged.max() < self.starts[-1])

    @cached_property
    def column_categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """An entry for each column: its categories, or None if it is numeric."""
        return self.categories or (None,) * self.n_columns

    @cached_property
    def column_calendars(self) -> tuple[Calendar | None, ...]:
        return self.calendars or (None,) * self.n_columns

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether every column does."""
        return self.categories is None and self.calendars is None

    @cached_property
    def column_tables(self) -> tuple[Array | None, ...]:
        """For each categorical column, the inputs of each category, of a missing cell, and of an
        unseen category."""
        given = self.encodings or (None,) * self.n_columns
        return tuple(
            (_one_hot(len(known)) if table is None else table) if known else None
            for table, known in zip(given, self.column_categories, strict=True)
        )

    @cached_property
    def starts(self) -> Array:
        """The first input of each column, then the number of inputs before the flags."""
        if self.used is not None:
            return np.searchsorted(self.used, np.arange(self.n_columns + 1))
        if self.holds_numbers:
            return np.arange(self.n_columns + 1)
        counts = [
            calendar.n_inputs if calendar else 1 if table is None else table.shape[1]
            for table, calendar in zip(self.column_tables, self.column_calendars, strict=True)
        ]
        return np.cumsum([0, *counts])

    @cached_property
    def owners(self) -> Array:
        """(inputs,): the column that each input comes from."""
        owners = np.arange(self.n_columns).repeat(np.diff(self.starts))
        owners = owners if self.flagged is None else np.append(owners, owners[self.flagged])
        return owners if self.late is None else np.append(owners, self.late)

    @cached_property
    def n_inputs(self) -> int:
        if self.holds_numbers and all(
            each is None for each in (self.used, self.flagged, self.late)
        ):
            return self.n_columns
        return len(self.owners)

    @cached_property
    def _finders(self) -> list["_Categories | None"]:
        return [None if each is None else _Categories(each) for each in self.column_categories]

    def frame_rows(self, columns: dict[str, Any]) -> "FrameRows":
        """The columns are in order. Some may be read already."""
        arrays, unseen = [], {}
        for at, ((name, column), finder) in enumerate(
            zip(columns.items(), self._finders, strict=True)
        ):
            if calendar := self.column_calendars[at]:
                arrays.append(as_times(name, column, calendar.zone).seconds())
                continue
            if finder is None:
                arrays.append(_numbers(name, column, name in self.empty))
                continue
            labels, codes = column if isinstance(column, Coded) else as_categories(name, column)
            places = finder.places(labels)
            arrays.append(np.array(places, np.intp).take(codes))
            if UNSEEN in places:
                found = zip(labels, places, np.bincount(codes).tolist(), strict=False)
                unseen[at] = {str(text): n for text, place, n in found if place == UNSEEN and n}
        rows = FrameRows(self, list(columns), arrays)
        rows.unseen = unseen
        return rows

    def extended(self, rows: Rows) -> Rows:
        if self.flagged is None and self.late is None:
            return rows
        return ExtendedRows(rows, self.flagged, self.late)

    def __str__(self) -> str:
        if self.series:
            return f"series of {self.image or self.n_columns}"
        return f"{self.n_columns} columns" if self.image is None else f"{self.image} images"

    @property
    def n_channels(self) -> int:
        """Of a series."""
        return self.image.height if self.image else 1

    def _read_series(self, X: Any) -> Rows:
        """One channel may come with its axis or without."""
        length = self.n_columns // self.n_channels
        if holds_images(X):
            layout, rows = read_images(X)
            if layout == ImageLayout(self.n_channels, length, 1):
                return SeriesRows(rows, length)
        elif self.n_channels == 1 and np.shape(X)[1:] == (length,):
            return Schema(length, self.names).read(X)
        raise ValueError(
            f"X has shape {np.shape(X)}, but the model was fitted on {self}. Pass series with "
            "those channels and that length; one series is series[None]."
        )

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
        return self.extended(self._read_columns(X))

    def read_new(self, X: Any) -> Rows:
        """Rows to predict for, with a warning if a column's categories are hardly ever known."""
        rows = self._read_columns(X)
        # The command line keeps its own account of unseen categories.
        if (
            self.categories
            and rows.shape[0] >= _FEWEST_JUDGED_ROWS
            and not isinstance(X, ColumnTable)
        ):
            assert isinstance(rows, FrameRows)
            for name, codes, known in zip(rows.names, rows.columns, self.categories, strict=True):
                if known and len(known) > 1 and (share := np.mean(codes == UNSEEN)) > 0.9:
                    warnings.warn(
                        f"In column {name!r}, {share:.0%} of the rows have a category unseen in "
                        f"the fit, which had {known[0]!r} and others. Has its type or spelling "
                        "changed?",
                        stacklevel=5,
                    )
        return self.extended(rows)

    def _read_columns(self, X: Any) -> Rows:
        if self.series and (self.names is None or not is_frame(X)):
            return self._read_series(X)
        if self.image is not None:
            return self._read_images(X)
        if self.used is not None:
            return SomeColumns(Schema(self.n_columns).read(X), self.used)
        # A one-row prediction notices the cost of the general checks.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in KERNEL_TYPES
        if plain and self.holds_numbers and X.shape[1] == self.n_columns:
            return Rows(X)
        if is_frame(X := in_memory(X)):
            return self.frame_rows(self._matched(X))
        if self.holds_numbers:
            rows = numeric_rows(X)
            self._check_count(rows.shape[1])
            return rows
        if is_sparse(X):
            raise TypeError(
                "X is sparse, but the model has categorical columns or dates. Pass a frame."
            )
        cells = np.asarray(X, dtype=object)
        check_shape(cells.shape)
        self._check_count(cells.shape[1])
        return self.frame_rows(dict(zip(self.names or (), cells.T, strict=True)))

    def _matched(self, frame: Any) -> dict[str, Any]:
        check_shape(frame.shape)
        columns = frame_columns(frame, is_mixed=not self.holds_numbers)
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


@lru_cache(maxsize=32)
def _one_hot(count: int) -> Array:
    table = np.asfortranarray(np.eye(count + 2, count))
    table[MISSING] = np.nan
    return frozen(table)


class FrameRows(Rows):
    """Separate columns, put side by side and encoded a block at a time.

    `columns` holds numbers; for a date, its seconds; or for a categorical column, each row's place
    in its table of inputs.
    """

    def __init__(self, schema: Schema, names: Sequence[str], columns: Sequence[Array]) -> None:
        self.schema, self.names, self.columns = schema, names, columns
        self.tables = schema.column_tables
        self.shape = (len(columns[0]), int(schema.starts[-1]))

    def block(self, selection: Selection) -> Array:
        parts, starts = [column[selection] for column in self.columns], self.schema.starts.tolist()
        inputs = np.empty((self.shape[1], len(parts[0])))
        for at, (part, table) in enumerate(zip(parts, self.tables, strict=True)):
            if calendar := self.schema.column_calendars[at]:
                calendar.fill(part, inputs[starts[at] : starts[at + 1]])
            elif table is None:
                inputs[starts[at]] = part
            else:
                table.T.take(part, axis=1, out=inputs[starts[at] : starts[at + 1]], mode="wrap")
        return inputs.T

    def cells(self, selection: Selection, columns: Array) -> Array:
        return np.array([self.columns[at][selection] for at in columns.tolist()], np.float64).T

    def values(self, selection: Selection) -> Array:
        """A category that a stream added counts as unseen, so that a row keeps its hash."""
        cells = np.array([column[selection] for column in self.columns], np.float64)
        for column, count in zip(cells, self.schema.n_first_categories or (), strict=False):
            if count:
                column[column >= count] = UNSEEN
        return cells.T

    def suits_float32(self) -> bool:
        pairs = zip(self.columns, self.tables, strict=True)
        numeric = [column for column, table in pairs if table is None]
        return bool(numeric) and all(suits_float32(column.dtype) for column in numeric)

    def column_name(self, column: int) -> str:
        return repr(self.names[self.schema.owners[column]])


class _Categories:
    """Finds the places of labels among a column's categories."""

    def __init__(self, categories: tuple[str, ...]) -> None:
        self._categories = categories
        self._places = {None: MISSING} | {each: at for at, each in enumerate(categories)}

    @cached_property
    def _by_float32(self) -> dict[float, int]:
        fractions = [(_rounded(each), at) for at, each in enumerate(self._categories)]
        counts = Counter(value for value, _ in fractions)
        return {value: at for value, at in fractions if value is not None and counts[value] == 1}

    def _place(self, label: str) -> int:
        """A fraction matches one that is the same in float32, as it may have been stored so."""
        value = _rounded(label)
        return UNSEEN if value is None else self._by_float32.get(value, UNSEEN)

    def places(self, labels: list[str | None]) -> list[int]:
        known = self._places
        return [known[each] if each in known else self._place(str(each)) for each in labels]


def _rounded(label: str) -> float | None:
    is_fraction = "." in label and reads_as_number(label) and abs(float(label)) < 2**23
    return float(np.float32(label)) if is_fraction else None


def _numbers(name: str, column: Any, was_empty: bool) -> Array:
    if was_empty and not isinstance(read_column(name, column), np.ndarray):
        return np.full(len(column), np.nan)
    values = column_values(name, column)
    if values.dtype.kind == "O":
        row = next((row for row, item in enumerate(values) if isinstance(item, str | bytes)), 0)
        raise TypeError(
            f"X has {values[row]!r} at row {row}, column {name!r}, where the model was fitted on "
            "numbers. Convert the column to numbers."
        )
    return values

"""Which columns a model takes, and which inputs they become."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable
from .columns import UNSEEN, Category, Column, Documents, Number, SetAside, Text
from .effects import JointScores
from .frame_rows import FrameRows, Layout
from .frames import ColumnTable, as_table, frame_columns, in_memory, is_frame, is_list_of_texts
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
)
from .series import padded

_FEWEST_JUDGED_ROWS = 20


@dataclass(frozen=True, eq=False)
class Schema(Immutable):
    """Each column has the inputs of its kind. After those of all columns come any joint scores,
    then the inputs that flag missing cells, and then the late ones."""

    n_columns: int
    names: tuple[str, ...] | None = None
    columns: tuple[Column, ...] | None = None  # None for an array, which holds only numbers.
    used: Array | None = None  # The only columns of a wide sparse matrix that become inputs.
    image: ImageLayout | None = None
    channel_axis: bool = False  # Whether the images came as (N, H, W, C).
    flagged: Array | None = None  # The inputs that have another to say that they were missing.
    series: bool = False  # Whether the last axis is time. The channels are then the image's height.
    is_ragged: bool = False  # Whether series have lengths of their own, and are padded.
    late: Array | None = None  # Columns that are inputs once more, for neurons that a stream added.
    joint: JointScores | None = None

    def _is_consistent(self) -> bool:
        if self.image is not None and self.image.size != self.n_columns:
            return False
        for places in (self.used, self.late):
            if places is not None and not 0 <= places.min() <= places.max() < self.n_columns:
                return False
        lists = self.names, self.columns, self.joint.shares if self.joint else None
        if not all(each is None or len(each) == self.n_columns for each in lists):
            return False
        flagged = self.flagged
        return flagged is None or bool(0 <= flagged.min() <= flagged.max() < self.starts[-1])

    @cached_property
    def kinds(self) -> tuple[Column, ...]:
        return self.columns or (Number(),) * self.n_columns

    def with_kinds(self, changes: Mapping[int, Column]) -> "Schema":
        return replace(
            self, columns=tuple(changes.get(at, each) for at, each in enumerate(self.kinds))
        )

    def of_kind(self, kind: Any) -> dict[int, Any]:
        """The columns of this class, or of a union of classes, by position."""
        return {at: each for at, each in enumerate(self.columns or ()) if isinstance(each, kind)}

    def is_kind(self, kind: Any) -> Array:
        """(columns,): whether each is of this class, or of a union of classes."""
        if self.columns is None:
            return np.full(self.n_columns, issubclass(Number, kind))
        return np.array([isinstance(each, kind) for each in self.columns])

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether every column does."""
        return bool(self.columns is None or self.is_kind(Number).all())

    @cached_property
    def starts(self) -> Array:
        """The first input of each column, then the number of inputs of all columns."""
        if self.used is not None:
            return np.searchsorted(self.used, np.arange(self.n_columns + 1))
        if self.holds_numbers:
            return np.arange(self.n_columns + 1)
        return np.cumsum([0, *(each.n_inputs for each in self.kinds)])

    @cached_property
    def joint_inputs(self) -> Array:
        return np.asarray(
            self.starts[-1] + np.arange(self.joint.coef.shape[1] if self.joint else 0)
        )

    @cached_property
    def code_inputs(self) -> Array:
        """Those that hold a category's value itself."""
        return self.starts[[at for at, each in self.of_kind(Category).items() if each.has_code]]

    @cached_property
    def word_inputs(self) -> dict[int, Array]:
        """For each text column, the inputs that hold the scores of its words."""
        texts = self.of_kind(Text).items()
        return {at: self.starts[at + 1] + np.arange(-each.n_scores, 0) for at, each in texts}

    @cached_property
    def owners(self) -> Array:
        """(inputs,): the column that each input comes from. For a joint score, it is the category
        that matters most to it."""
        owners = np.arange(self.n_columns).repeat(np.diff(self.starts))
        if self.joint:
            leader = np.where(self.is_kind(Category), self.joint.shares, -1).argmax()
            owners = np.append(owners, np.full(len(self.joint_inputs), leader))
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
    def layout(self) -> Layout:
        scores = np.concatenate([*self.word_inputs.values(), self.joint_inputs])
        return Layout(self.kinds, self.starts, self.joint, scores.tolist())

    def frame_rows(self, columns: Mapping[str, Any]) -> FrameRows:
        """The columns are in order, and in any container."""
        values, documents, unseen = [], {}, {}
        for at, ((name, column), kind) in enumerate(zip(columns.items(), self.kinds, strict=True)):
            if not isinstance(kind, Category):
                values.append(kind.values(name, column))
                continue
            if isinstance(kind, Text):
                documents[at] = Documents.of(name, column)
            places, labels = kind.read(name, documents[at].hashed if at in documents else column)
            values.append(places)
            if labels:
                unseen[at] = labels
        rows = FrameRows(self.layout, list(columns), values, documents)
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
        X = padded(X, length) if self.is_ragged else X
        if holds_images(X):
            layout, rows = read_images(X)
            if layout == ImageLayout(self.n_channels, length, 1):
                return SeriesRows(rows, length)
        elif self.n_channels == 1 and np.shape(X)[1:] == (length,):
            return Schema(length, self.names, self.columns).read(X)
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
        if rows.unseen and rows.shape[0] >= _FEWEST_JUDGED_ROWS and not isinstance(X, ColumnTable):
            assert isinstance(rows, FrameRows)
            for at, kind in self.of_kind(Category).items():
                name, known, share = (
                    rows.names[at],
                    kind.labels,
                    np.mean(rows.columns[at] == UNSEEN),
                )
                if len(known) > 1 and share > 0.9 and not isinstance(kind, Text):
                    # A label of many words may be someone's message, which a log must not show.
                    example = f", which had {known[0]!r} and others" * (known[0].count(" ") < 3)
                    warnings.warn(
                        f"In column {name!r}, {share:.0%} of the rows have a category unseen in "
                        f"the fit{example}. Has its type or spelling changed?",
                        stacklevel=5,
                    )
        return self.extended(rows)

    def _read_columns(self, X: Any) -> Rows:
        X = X if type(X) is np.ndarray else in_memory(X)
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
        if self.n_columns == 1 and self.names and not self.holds_numbers and is_list_of_texts(X):
            X = as_table(X, self.names[0])
        if is_frame(X):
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

    @cached_property
    def _set_aside(self) -> list[int]:
        return list(self.of_kind(SetAside))

    def _matched(self, frame: Any) -> dict[str, Any]:
        check_shape(frame.shape)
        columns = frame_columns(frame, is_mixed=not self.holds_numbers)
        if self.names is None:
            self._check_count(len(columns))
            return columns
        for at in self._set_aside:
            columns[self.names[at]] = range(frame.shape[0])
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

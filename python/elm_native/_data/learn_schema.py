"""Learning which columns X has, and which categories."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import reads_as_number
from .dates import Calendar, Times, as_moment, looks_like_date, times_of
from .frames import (
    Coded,
    ColumnTable,
    frame_columns,
    in_memory,
    is_categorical,
    is_frame,
    read_column,
)
from .images import ImageLayout, holds_images, read_images
from .rows import Rows, SomeColumns, SparseRows, check_shape, numeric_rows
from .schema import Schema

MOST_ONE_HOT_CATEGORIES = 256
# A named layer drops the categories that occur once only from a column with more than this.
_FEW_CATEGORIES = 32
_FEW_SPARSE_COLUMNS, _MOST_SPARSE_COLUMNS = 4096, 25_000


def _learn_categories(
    name: str, column: Coded, notes: list[str], *, declared: bool, automatic: bool
) -> tuple[str, ...]:
    counts: Counter[str] = Counter()
    for label, count in zip(column.labels, np.bincount(column.codes).tolist(), strict=False):
        if label is not None and count:
            counts[label] += count
    kept = sorted(counts)
    if len(kept) > _FEW_CATEGORIES:
        kept.sort(key=counts.__getitem__, reverse=True)
        if not declared and sum(map(reads_as_number, kept)) > 0.9 * len(kept):
            word = next((text for text in kept if not reads_as_number(text)), kept[0])
            raise TypeError(
                f"X has numbers written as text in column {name!r}, which holds {word!r}. Convert "
                "the column to numbers, or to a categorical type if they are labels."
            )
        if not automatic:
            commonest = kept[:MOST_ONE_HOT_CATEGORIES]
            kept = sorted([each for each in commonest if counts[each] > 1] or kept[:1])
    if automatic:
        # A category that occurs once may be a name or an address, which a model must not store.
        kept = sorted(each for each in kept if counts[each] > 1)
    if len(kept) < len(counts):
        notes.append(
            f"column {name!r}: only the commonest {len(kept)} of {len(counts)} values are used"
        )
    return tuple(kept) or ("",)


def _dates_in_text(name: str, column: Coded, notes: list[str]) -> Coded | Times:
    """Only ISO 8601 is read, since other forms leave the day and the month in doubt."""
    texts = list(filter(None, column.labels))
    if not any(map(looks_like_date, texts[:_FEW_CATEGORIES])):
        return column
    if strays := [text for text in texts if not looks_like_date(text)]:
        if len(strays) < 0.1 * len(texts):
            notes.append(
                f"column {name!r} has {strays[0]!r} among dates, so it is used as categories; make "
                "such cells missing"
            )
        return column
    moments = list(map(as_moment, column.labels))
    if sum(map(bool, moments)) == len(texts):
        times = times_of(moments)
        return Times(times.values[column.codes], times.zone)
    notes.append(
        f"column {name!r} has dates as text, which are used as categories: only a form such as "
        "2024-03-31 leaves no doubt of the day and the month; parse them, as with "
        "pandas.to_datetime"
    )
    return column


def _fullest_columns(rows: SparseRows, notes: list[str]) -> tuple[Schema, Rows]:
    """Each input costs a weight in every neuron, which an almost empty column cannot repay."""
    entries = rows.entries_a_column()
    count = int(np.clip(np.count_nonzero(entries), 1, _MOST_SPARSE_COLUMNS))
    used = np.sort(np.argsort(-entries, kind="stable")[:count])
    if count < rows.shape[1]:
        notes.append(f"only the fullest {count} of {rows.shape[1]} columns are used")
    return Schema(rows.shape[1], used=used), SomeColumns(rows, used)


def learn_schema(X: Any, notes: list[str], *, automatic: bool = False) -> tuple[Schema, Rows]:
    """Appends to `notes` whatever the user should hear of.

    For the automatic layer, a categorical column keeps every category that recurs, and is one
    input that numbers them until `encode_table` has seen the targets.
    """
    if holds_images(X := in_memory(X)):
        layout, rows = read_images(X)
        return Schema(layout.size, image=layout, channel_axis=np.ndim(X[0]) == 3), rows
    if not is_frame(X):
        rows = numeric_rows(X)
        if automatic and isinstance(rows, SparseRows) and rows.shape[1] > _FEW_SPARSE_COLUMNS:
            return _fullest_columns(rows, notes)
        return Schema(rows.shape[1]), rows
    check_shape(X.shape)
    columns = frame_columns(X)
    read = {name: read_column(name, column) for name, column in columns.items()}
    if automatic and not (isinstance(X, ColumnTable) and X.is_surveyed):
        for name, each in read.items():
            if isinstance(each, Coded) and not is_categorical(columns[name]):
                read[name] = _dates_in_text(name, each, notes)
    is_own = isinstance(X, ColumnTable)
    categories = tuple(
        _learn_categories(
            name, each, notes, declared=is_own or is_categorical(columns[name]), automatic=automatic
        )
        if isinstance(each, Coded)
        else None
        for name, each in read.items()
    )
    empty = tuple(
        name
        for name, each in read.items()
        if isinstance(each, np.ndarray) and each[0] != each[0] and np.isnan(each).all()
    )
    calendars = tuple(
        Calendar.of(each) if isinstance(each, Times) else None for each in read.values()
    )
    schema = Schema(
        len(read),
        tuple(read),
        categories if any(categories) else None,
        empty=empty,
        calendars=calendars if any(calendars) else None,
    )
    if automatic and schema.categories:
        numbered = [
            np.r_[: len(each), np.nan, -1][:, None] if each else None for each in categories
        ]
        schema = replace(schema, encodings=tuple(numbered))
    return schema, schema.frame_rows(read)


def holds_series(X: Any) -> bool:
    """For the automatic layer: whether X is too oblong for pictures. Bytes are always pixels."""
    shape: tuple[int, ...] = np.shape(X) if holds_images(X) else ()
    if len(shape) != 3 or getattr(X, "dtype", None) == np.uint8:
        return False
    layout = ImageLayout(shape[1], shape[2], 1) if min(shape) else None
    if layout and layout.suggests_series and layout.height > layout.width:
        raise ValueError(
            f"X has shape {shape}, which looks like series with their channels last. Pass "
            "X.transpose(0, 2, 1), which is (N, channels, T); or X[..., None] if they are images."
        )
    return bool(layout and layout.suggests_series)


def learn_series(X: Any) -> tuple[Schema, Rows]:
    """For a layer that takes the last axis for time."""
    schema, rows = learn_schema(X, [])
    if schema.channel_axis:
        raise ValueError(f"X has shape {np.shape(X)}, but series are (N, T) or (N, channels, T).")
    for at, name in enumerate(schema.names or ()):
        if schema.column_categories[at] or schema.column_calendars[at]:
            raise TypeError(
                f"A series holds numbers, but X has text or dates in column {name!r}. Drop it, or "
                "pick the series with Chain(Columns(...), Temporal())."
            )
    schema = replace(schema, series=True)
    return schema, schema.read(X) if schema.image else rows

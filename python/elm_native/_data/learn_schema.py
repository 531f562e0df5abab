"""Learning which columns X has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import as_array
from .columns import Column, Number, SetAside
from .columns.base import strays
from .columns.containers import read_cells
from .columns.recognise import Recogniser
from .frames import ColumnTable, as_table, frame_columns, in_memory, is_frame, is_list_of_texts
from .images import ImageLayout, holds_images, read_images
from .rows import Rows, SomeColumns, SparseRows, check_shape, numeric_rows
from .schema import Schema
from .series import is_ragged, padded

_FEW_SPARSE_COLUMNS, _MOST_SPARSE_COLUMNS = 4096, 25_000
_BY_TYPE = Recogniser(automatic=False)


def _fullest_columns(rows: SparseRows, notes: list[str]) -> tuple[Schema, Rows]:
    """Each input costs a weight in every neuron, which an almost empty column cannot repay."""
    entries = rows.entries_a_column()
    count = int(np.clip(np.count_nonzero(entries), 1, _MOST_SPARSE_COLUMNS))
    used = np.sort(np.argsort(-entries, kind="stable")[:count])
    if count < rows.shape[1]:
        notes.append(f"only the fullest {count} of {rows.shape[1]} columns are used")
    return Schema(rows.shape[1], used=used), SomeColumns(rows, used)


def learn_schema(
    X: Any, notes: list[str], recogniser: Recogniser = _BY_TYPE
) -> tuple[Schema, Rows]:
    """Appends to `notes` whatever the user should hear of."""
    automatic = recogniser.automatic
    if is_ragged(X):
        raise ValueError(
            "X is not a rectangular array: its rows differ in length. Only fit takes such series, "
            "with the automatic layer or Temporal()."
        )
    X = as_table(X) if is_list_of_texts(X) and automatic else X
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
    cells = {name: read_cells(name, column) for name, column in columns.items()}
    kinds = dict((X.kinds if isinstance(X, ColumnTable) else None) or recogniser.kinds(cells))
    check_some_input(kinds)
    parsed = {}
    for name, kind in kinds.items():
        # Long whole numbers keep their digits only in their own container.
        is_label = kind.kind == "category" and isinstance(cells[name], np.ndarray)
        parsed[name] = kind.parse(name, columns[name] if is_label else cells[name])
        kinds[name] = kind.learnt(name, parsed[name], notes, automatic=automatic)
        if len((found := strays(cells[name], parsed[name]))[0]):
            notes.append(
                f"column {name!r} has {found[1][0]!r} among {kind.kind}s, first at row "
                f"{found[0][0]}; such cells are taken as missing"
            )
    schema = Schema(len(kinds), tuple(kinds), tuple(kinds.values()))
    return schema, schema.frame_rows(parsed)


def check_some_input(kinds: Mapping[str, Column]) -> None:
    unused = {name: kind for name, kind in kinds.items() if isinstance(kind, SetAside)}
    if len(unused) == len(kinds):
        causes = [f" {name!r} is set aside: {kind.reason}." for name, kind in unused.items()]
        raise ValueError(f"The table has no column to predict from.{''.join(causes[:3])}")


def notes_on_columns(schema: Schema) -> list[str]:
    return [
        f"column {(schema.names or ())[at]!r} is set aside: {kind.reason}"
        for at, kind in schema.of_kind(SetAside).items()
    ]


def holds_series(X: Any) -> bool:
    """For the automatic layer: whether X is too oblong for pictures. Bytes are always pixels."""
    if is_ragged(X):
        return True
    shape: tuple[int, ...] = (
        np.shape(X if hasattr(X, "shape") else as_array("X", X)) if holds_images(X) else ()
    )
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
    if is_ragged(X):
        schema = replace(learn_series(padded(X))[0], is_ragged=True)
        return schema, schema.read(X)
    schema, rows = learn_schema(X, [])
    if schema.channel_axis:
        raise ValueError(f"X has shape {np.shape(X)}, but series are (N, T) or (N, channels, T).")
    for at, name in enumerate(schema.names or ()):
        if not isinstance(schema.kinds[at], Number):
            raise TypeError(
                f"A series holds numbers, but X has text or dates in column {name!r}. Drop it, or "
                "pick the series with Chain(Columns(...), Temporal())."
            )
    schema = replace(schema, series=True)
    return schema, schema.read(X) if schema.image else rows

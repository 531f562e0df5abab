"""Formats that declare the type of each column: Parquet and npy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.arrays import Array, spans
from ..._data.columns.strings import tidy
from .base import Chunk, ReadOptions, Table, chunk_rows, numbered_names


def _as_text(value: Any) -> str | None:
    return (
        None
        if value is None
        else value.decode(errors="replace")
        if isinstance(value, bytes)
        else str(value)
    )


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind) in ("string", "large_string", "string_view")


def _plain(column: Any, in_seconds: bool = True) -> Any:
    """Numbers, times or text. A decimal becomes text, which keeps all of its digits."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    kind = column.type
    if pa.types.is_duration(kind):
        seconds = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return pa.array(seconds) if in_seconds else column.cast(pa.int64())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind):
        return column
    if _is_text(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.string())
    return pa.array(map(_as_text, column.to_pylist()), pa.string())


def parquet_table(path: Path, options: ReadOptions) -> Table:
    import pyarrow.parquet as parquet

    schema = parquet.read_schema(path)
    step, pandas = chunk_rows(len(schema.names)), schema.pandas_metadata or {}

    def chunks() -> Iterator[Chunk]:
        first = 1
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(step, use_threads=False):
                columns = [_plain(each, options.in_seconds) for each in batch.columns]
                pairs = zip(batch.columns, columns, strict=True)
                declared = [plain if _is_text(own.type) else own for own, plain in pairs]
                yield Chunk(columns, first + np.arange(len(batch)), declared)
                first += len(batch)

    def having(holds: Any) -> frozenset[int]:
        return frozenset(at for at, field in enumerate(schema) if holds(field))

    # Parquet keeps a dictionary only of text, so pandas lists its other categories by name.
    listed = [
        each.get("field_name")
        for each in pandas.get("columns", ())
        if each.get("pandas_type") == "categorical"
    ]
    return Table(
        tuple(map(tidy, schema.names)),
        chunks,
        row_names=having(lambda field: field.name in pandas.get("index_columns", ())),
        categorical=having(
            lambda field: pa.types.is_dictionary(field.type) or field.name in listed
        ),
        typed=having(lambda field: _is_text(field.type)),
    )


def _of_numpy(values: Array) -> Any:
    if values.dtype.kind in "iufmM":
        unit = {"m": "m8[us]", "M": "M8[us]", "f": "f4" if values.itemsize <= 4 else "f8"}
        return _plain(
            pa.array(np.array(values, unit.get(values.dtype.kind, values.dtype.newbyteorder("="))))
        )
    return pa.array(map(_as_text, values.tolist()), pa.string())


def npy_table(path: Path) -> Table:
    whole = np.load(path, "r")
    fields = whole.dtype.names
    if whole.ndim not in ((1,) if fields else (1, 2)):
        raise ValueError(f"its shape is {whole.shape}, but a table is rows x columns")
    names = fields or numbered_names(whole.shape[1] if whole.ndim == 2 else 1)
    n_rows, step = len(whole), chunk_rows(len(names))

    def chunks() -> Iterator[Chunk]:
        for span in spans(n_rows, step):
            # The file is mapped anew for each chunk, which releases the pages already read.
            rows = np.load(path, "r")[span]
            columns = [rows[name] for name in fields] if fields else rows.reshape(len(rows), -1).T
            yield Chunk(
                [_of_numpy(column) for column in columns], np.arange(span.start, span.stop) + 1
            )

    return Table(tuple(names), chunks, by_position=not fields)

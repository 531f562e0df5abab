"""Formats whose cells have types: xlsx, Parquet and npy."""

import contextlib
import decimal
import itertools
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.arrays import Array, spans
from ..._base.extras import import_extra
from .arrays import Cells, of_values
from .base import Chunk, ReadOptions, Table, chunk_rows, numbered_names
from .cells import tidy
from .grid import HEAD_ROWS, Line, chunks_of, grid_table, name_counter, without_empty

# A workbook's text is held in memory whole.
_MOST_SHARED_TEXT_BYTES = 2**30


def _cell(value: Any) -> Any:
    """Text, or a number."""
    if value is None:
        return ""
    if type(value) in (str, int, float):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


def _cells(values: Array) -> Cells:
    if values.dtype.kind in "iuf":
        return np.array(values)
    plain = values.astype(str) if values.dtype.kind in "mM" else values
    return of_values([_cell(value) for value in plain.tolist()])


@contextlib.contextmanager
def _workbook(path: Path, *, data_only: bool = True) -> Iterator[Any]:
    openpyxl = import_extra("openpyxl", "Reading xlsx", "cli")
    with open(path, "rb") as file:
        # It warns of styles and extensions, which hold no data.
        warnings.filterwarnings("ignore", module="openpyxl")
        yield openpyxl.load_workbook(file, read_only=True, data_only=data_only)


def _lines_of(sheet: Any, *, keep_empty: bool = False) -> Iterator[Line]:
    sheet.reset_dimensions()  # Many programs state them wrongly.
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    lines = ((number, [_cell(value) for value in row]) for number, row in rows)
    return lines if keep_empty else without_empty(lines)


def _notes_on_formulas(path: Path, title: str, head: list[Line]) -> dict[str, str]:
    """Programs that write formulas without working them out store no value."""
    values = dict(head)
    with _workbook(path, data_only=False) as book:
        for number, cells in itertools.islice(_lines_of(book[title]), HEAD_ROWS):
            for cell, value in itertools.zip_longest(cells, values.get(number, []), fillvalue=""):
                if value == "" and str(cell).startswith("=") and '""' not in cell:
                    return {
                        "formulas": f"formulas, first in row {number}, have no stored value and "
                        "count as missing; open the workbook in a spreadsheet and save it"
                    }
    return {}


def sheet_table(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Table:
    with zipfile.ZipFile(path) as archive:
        sizes = {item.filename: item.file_size for item in archive.infolist()}
    if not any(name.startswith("xl/") for name in sizes):
        raise ValueError("it is an archive, but not an xlsx workbook. Unpack it, or save it as CSV")
    if (
        sum(size for name, size in sizes.items() if "worksheets/" not in name)
        > _MOST_SHARED_TEXT_BYTES
    ):
        raise ValueError("the workbook holds over 1 GB of text. Save it as CSV")

    count_named = name_counter(wanted)

    def merit(sheet: Any) -> tuple[int, int]:
        head = [cells for _, cells in itertools.islice(_lines_of(sheet), HEAD_ROWS)]
        return max((count_named(cells) for cells in head[:20]), default=0), sum(map(len, head))

    with _workbook(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        title = options.sheet or max(book.worksheets, key=merit).title
        if title not in titles:
            raise ValueError(
                f"it has no sheet {title!r}. Its sheets are {', '.join(map(repr, titles))}"
            )
        head = list(itertools.islice(_lines_of(book[title]), HEAD_ROWS))

    def read(after: int, width: int) -> Iterator[Chunk]:
        with _workbook(path) as book:
            yield from chunks_of(_lines_of(book[title], keep_empty=width == 1), after, width)

    notes = _notes_on_formulas(path, title, head)
    try:
        table = grid_table(head, read, wanted, options.header, None, notes)
    except ValueError as error:
        raise ValueError("; ".join([str(error), *notes.values()])) from error
    if len(titles) > 1 and options.sheet is None:
        table.notes["sheet"] = f"of {len(titles)} sheets, {title!r} is read; --sheet picks another"
    return table


def parquet_table(path: Path, options: ReadOptions) -> Table:
    import pyarrow.parquet as parquet

    schema = parquet.read_schema(path)
    names = tuple(map(tidy, schema.names))
    step = chunk_rows(len(names))

    def cells(column: Any) -> Cells:
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        kind = column.type
        if pa.types.is_duration(kind) and options.in_seconds:
            return np.asarray(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return _cells(column.to_numpy(zero_copy_only=False))
        if pa.types.is_temporal(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind):
            return column.cast("string").fill_null("")
        return of_values([_cell(value) for value in column.to_pylist()])

    def chunks() -> Iterator[Chunk]:
        first = 1
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(step, use_threads=False):
                yield Chunk(
                    [cells(column) for column in batch.columns], first + np.arange(len(batch))
                )
                first += len(batch)

    zones = {at: zone for at, kind in enumerate(schema.types) if (zone := getattr(kind, "tz", ""))}
    return Table(names, chunks, zones=zones)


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
                [_cells(column) for column in columns], np.arange(span.start, span.stop) + 1
            )

    return Table(tuple(names), chunks, by_position=not fields)

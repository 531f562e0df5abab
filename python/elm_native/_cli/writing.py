"""Predictions as CSV, TSV, JSON, xlsx or Parquet. Nothing is written until every row has one."""

import csv
import datetime
import math
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any, TypeAlias

import pyarrow as pa

from .._base.extras import import_extra
from .._base.files import replacing
from .output import as_json
from .reading.arrays import as_list, joined

# Lists of results, and Arrow arrays of the cells that are copied from the table.
Columns: TypeAlias = dict[str, Any]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FORMULA_STARTS = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _CELL_DIGITS = 2**20, 2**14, 2**15 - 1, 15


def as_text_cell(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula and not _NUMBER.fullmatch(value) else value


def _rows(columns: Columns) -> Iterator[tuple[Any, ...]]:
    def given(cells: Any) -> list[Any]:
        return [each.lstrip(" ") if isinstance(each, str) else each for each in as_list(cells)]

    lists = (each if isinstance(each, list) else given(each) for each in columns.values())
    return zip(*lists, strict=True)


class Writer(ABC):
    keeps_types = False  # Whether it takes copied cells in the types that their file declares.

    def __init__(self, output: str | None, spool: IO[str]) -> None:
        self._output, self._spool = output, spool

    @abstractmethod
    def add(self, columns: Columns) -> None: ...

    @abstractmethod
    def finish(self, notes: list[str]) -> None: ...


class _Delimited(Writer):
    def add(self, columns: Columns) -> None:
        delimiter = "\t" if (self._output or "").lower().endswith(".tsv") else ","
        writer = csv.writer(self._spool, delimiter=delimiter, lineterminator="\n")
        writer.writerows([map(as_text_cell, columns)] * (self._spool.tell() == 0))
        is_numeric = all(
            isinstance(each, list) and type(each[0]) is float for each in columns.values()
        )
        rows = _rows(columns)
        writer.writerows(rows if is_numeric else (map(as_text_cell, row) for row in rows))

    def finish(self, notes: list[str]) -> None:
        self._spool.seek(0)
        if self._output is None:
            shutil.copyfileobj(self._spool, sys.stdout)
            return
        with replacing(Path(self._output)) as file:
            file.writelines(map(str.encode, iter(lambda: self._spool.read(2**20), "")))


class _Records(Writer):
    def add(self, columns: Columns) -> None:
        records = as_json([dict(zip(columns, row, strict=True)) for row in _rows(columns)])
        self._spool.write(", " * (self._spool.tell() > 0) + records[1:-1])

    def finish(self, notes: list[str]) -> None:
        self._spool.seek(0)
        sys.stdout.write('{"predictions": [')
        shutil.copyfileobj(self._spool, sys.stdout)
        sys.stdout.write(f'], "notes": {as_json(notes)}}}\n')


class _Parquet(Writer):
    keeps_types = True

    def __init__(self, output: str | None, spool: IO[str]) -> None:
        super().__init__(output, spool)
        self._parts: dict[str, list[Any]] = {}

    def add(self, columns: Columns) -> None:
        for name, cells in columns.items():
            self._parts.setdefault(name, []).append(
                pa.array(cells) if isinstance(cells, list) else cells
            )

    def finish(self, notes: list[str]) -> None:
        import pyarrow.parquet as pq

        with replacing(Path(str(self._output))) as file:
            pq.write_table(
                pa.table({name: joined(each) for name, each in self._parts.items()}), file
            )


class _Workbook(Writer):
    keeps_types = True

    def __init__(self, output: str | None, spool: IO[str]) -> None:
        super().__init__(output, spool)
        self._openpyxl = import_extra("openpyxl", "Writing xlsx", "cli")
        self._rows: list[tuple[Any, ...]] = []

    def add(self, columns: Columns) -> None:
        lists = (each if isinstance(each, list) else each.to_pylist() for each in columns.values())
        self._rows += [tuple(columns)] * (not self._rows) + list(zip(*lists, strict=True))
        if len(self._rows) > _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
            raise _too_much(f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns")

    def finish(self, notes: list[str]) -> None:
        texts = (each for row in self._rows for each in row if isinstance(each, str))
        if any(len(_escaped(each)) > _CELL_CHARACTERS for each in texts):
            raise _too_much(f"{_CELL_CHARACTERS:,} characters in a cell")
        book = self._openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("predictions")
        sheet.freeze_panes = "A2"

        def cell(value: Any) -> Any:
            if value is None or value == "" or value != value:
                return None
            if _fits_a_cell(value):
                return value
            text = self._openpyxl.cell.WriteOnlyCell(sheet, _escaped(str(value)))
            text.data_type = "s"  # It would otherwise be a formula if it starts with "=".
            return text

        for row in self._rows:
            sheet.append(list(map(cell, row)))
        with replacing(Path(str(self._output))) as file:
            book.save(file)


def _fits_a_cell(value: Any) -> bool:
    """A value that a sheet would round or lose is written as text."""
    if isinstance(value, datetime.date):
        return value.year >= 1900 and getattr(value, "tzinfo", None) is None
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _CELL_DIGITS
    return isinstance(value, float) and math.isfinite(value)


def _escaped(text: str) -> str:
    """With the escapes of a workbook, for what XML lacks and for what looks like an escape."""
    return _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _too_much(limit: str) -> ValueError:
    return ValueError(f"A sheet holds at most {limit}. Name a .csv or .parquet file.")


def writer_for(output: str | None, as_records: bool, spool: IO[str]) -> Writer:
    """`output` is None for standard output. `spool` is an empty temporary file."""
    suffix = Path(output or "").suffix.lower()
    if suffix in (".xls", ".npy", ".gz"):
        raise ValueError(
            f"Predictions cannot be written as {suffix}. Name a .csv, .tsv, .xlsx or .parquet file."
        )
    text = _Records if as_records and output is None else _Delimited
    kinds: dict[str, type[Writer]] = {".xlsx": _Workbook, ".parquet": _Parquet}
    return kinds.get(suffix, text)(output, spool)

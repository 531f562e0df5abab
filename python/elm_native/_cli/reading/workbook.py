"""xlsx workbooks, read by openpyxl."""

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..._base.extras import import_extra
from .base import Chunk, ReadOptions, Table
from .grid import HEAD_ROWS, Line, chunks_of, grid_table, name_counter, without_empty

# A workbook's text is held in memory whole.
_MOST_SHARED_TEXT_BYTES = 2**30
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def _cell(value: Any) -> Any:
    """Text, or a number."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return "" if value is None else value if type(value) in (str, int, float) else str(value)


def _merged_ranges(sheet: Any) -> dict[int, list[tuple[int, int, int]]]:
    """For each first row: the first and the last column, and the last row. In its streaming mode,
    openpyxl does not read them."""
    bounds = import_extra("openpyxl.utils", "Reading xlsx", "cli").range_boundaries
    names, rest, ranges = set[bytes](), b"", dict[int, list[tuple[int, int, int]]]()
    with sheet._get_source() as source:
        while more := source.read(2**20):
            names.update(_MERGED.findall(rest + more) if b"mergeCell" in rest + more else ())
            rest = more[-100:]
    for left, top, right, bottom in (bounds(name.decode()) for name in names):
        ranges.setdefault(top, []).append((left - 1, right - 1, bottom))
    return ranges


def _filled(lines: Iterator[Line], ranges: dict[int, list[tuple[int, int, int]]]) -> Iterator[Line]:
    """A merged cell gives its value to each of its rows. A number also gives it to each of its
    columns, but text does not, since it may be a title."""
    active: list[tuple[int, int, Any]] = []
    for number, cells in lines:
        for left, right, bottom in ranges.get(number, ()):
            value = cells[left] if left < len(cells) else ""
            last = left if isinstance(value, str) else right
            active += [(at, bottom, value) for at in range(left, last + 1)]
        active = [each for each in active if each[1] >= number]
        for at, _, value in active if any(map(str, cells)) else ():
            cells += [""] * (at + 1 - len(cells))
            cells[at] = value
        yield number, cells


@contextlib.contextmanager
def _workbook(path: Path, *, data_only: bool = True) -> Iterator[Any]:
    openpyxl = import_extra("openpyxl", "Reading xlsx", "cli")
    with open(path, "rb") as file:
        # It warns of styles and extensions, which hold no data.
        warnings.filterwarnings("ignore", module="openpyxl")
        yield openpyxl.load_workbook(file, read_only=True, data_only=data_only)


def _lines_of(sheet: Any, merged: Any = None, *, keep_empty: bool = False) -> Iterator[Line]:
    sheet.reset_dimensions()  # Many programs state them wrongly.
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    lines = ((number, [_cell(value) for value in row]) for number, row in rows)
    filled = _filled(lines, merged) if merged else lines
    return filled if keep_empty else without_empty(filled)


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
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        title = options.sheet or max(visible or book.worksheets, key=merit).title
        if title not in titles:
            raise ValueError(
                f"it has no sheet {title!r}. Its sheets are {', '.join(map(repr, titles))}"
            )
        merged = _merged_ranges(book[title])
        head = list(itertools.islice(_lines_of(book[title], merged), HEAD_ROWS))

    def read(after: int, width: int) -> Iterator[Chunk]:
        with _workbook(path) as book:
            yield from chunks_of(
                _lines_of(book[title], merged, keep_empty=width == 1), after, width
            )

    notes = _notes_on_formulas(path, title, head)
    try:
        table = grid_table(head, read, wanted, options.has_header, None, notes)
    except ValueError as error:
        raise ValueError("; ".join([str(error), *notes.values()])) from error
    if len(visible) > 1 and options.sheet is None:
        table.notes["sheet"] = f"of {len(visible)} sheets, {title!r} is read; --sheet picks another"
    return table

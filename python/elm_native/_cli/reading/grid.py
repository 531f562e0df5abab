"""Finding the table among the rows of a text file or a sheet."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._base.arrays import Array
from ..._data.columns.amounts import read_amount
from ..._data.columns.strings import folded, means_missing, tidy
from ..._data.columns.written_dates import looks_like_date
from .arrays import equals, is_blank, matches, of_values
from .base import EMPTY_ROW, Chunk, Table, chunk_rows, name_key, numbered_names

Line: TypeAlias = tuple[int, list[Any]]  # Its number, and its cells.

HEAD_ROWS, _TAIL_ROWS = 200, 10
_SUBTOTAL = r"(?i)(\s|\bsub-?)total:?\s*$"
_NO_READING = re.compile(r"(?i)[<>]|(n\.?d\.?|bdl|lod|loq|trace|error|pending|unknown|tbd)$")
_TOTALS = frozenset(["total", "totals", "grand total", "sum", "summe", "gesamt"])


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _filled(cells: list[Any]) -> list[int]:
    return [at for at, cell in enumerate(cells) if not _is_blank(cell)]


def _width(cells: list[Any]) -> int:
    """The number of cells, up to the last one that is filled."""
    return max(_filled(cells), default=-1) + 1


def _padded(cells: list[Any], width: int) -> list[Any]:
    return (cells + [""] * width)[:width]


def _is_number(cell: Any) -> bool:
    return read_amount(cell) is not None


def without_empty(lines: Iterator[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(_is_blank, line[1])))


def name_counter(wanted: Sequence[str]) -> Callable[[list[Any]], int]:
    """Counts the wanted names in a row. A small number may as well be data, and does not count."""
    keys = {name_key(name) for name in wanted if len(name) > 2 or not _is_number(name)}
    return lambda cells: len(keys.intersection(name_key(str(cell)) for cell in cells))


def _find_header(head: list[Line], wanted: Sequence[str]) -> tuple[int, bool]:
    """The place of the header, and whether it names any wanted column.

    It is the first of the rows that name the most wanted columns and are about as full as the data.
    """
    counts = [len(_filled(cells)) for _, cells in head]
    usual = sorted(counts[len(counts) // 2 :])[len(counts) // 4]
    count_named, best, merit = name_counter(wanted), 0, (-1, False)
    for at, (_, cells) in enumerate(head):
        is_full = counts[at] >= max(0.75 * usual, min(usual, 2))
        if (found := (count_named(cells), is_full)) > merit:
            best, merit = at, found
        if merit >= (len(wanted), True):
            break
    return best, merit[0] > 0


def _is_data(cells: list[Any], below: list[Line]) -> bool:
    """Whether a possible header is really data. It is if it has no word above a numeric column, and
    its numbers are not evenly spaced, as numbered headings are."""
    texts = [tidy(cells[at]) for at in _numeric_columns(below) if at < len(cells)]
    amounts = [read_amount(text) for text in texts if not means_missing(text)]
    values = [amount.point for amount in amounts if amount and not amount.unit]
    is_series = (
        len(values) > 2 and len(set(np.diff(values).round(9))) == 1 and values[0] != values[1]
    ) or values == [0, 1][: len(values)]
    return len(values) == len(amounts) and not is_series


def _numeric_columns(lines: list[Line]) -> list[int]:
    columns = itertools.zip_longest(*(cells for _, cells in lines[:20]), fillvalue="")
    return [at for at, cells in enumerate(columns) if sum(map(_is_number, cells)) > len(cells) / 2]


def _holds_units(cells: list[Any], below: list[Line]) -> bool:
    """Whether a row has words, and no number, where the rows below have numbers."""
    numeric = [at for at in _numeric_columns(below) if at < len(cells)]
    present = [at for at, cell in enumerate(cells) if not means_missing(tidy(cell))]
    words = sorted(set(numeric) & set(present))
    is_alone = len(cells) > 1 and present == words
    is_wordy = len(numeric) > 1 and len(words) >= len(numeric) / 2
    return (
        bool(words)
        and (is_alone or is_wordy)
        and not any(_is_value(cells, at, below) for at in present)
    )


def _is_value(cells: list[Any], at: int, others: list[Line]) -> bool:
    """Whether a cell is a number, a date, a failed reading, or a word that its column has again."""
    text = tidy(cells[at])
    recurs = any(other[at : at + 1] == [cells[at]] for _, other in others)
    return recurs or _is_number(cells[at]) or looks_like_date(text) or bool(_NO_READING.match(text))


def chunk_of(lines: Sequence[Line], width: int) -> Chunk:
    """Rows of any length, as at least so many columns."""
    width = max([width, *(_width(cells) for _, cells in lines if any(map(str, cells[width:])))])
    columns = zip(*(_padded(cells, width) for _, cells in lines), strict=True)
    return Chunk(
        [of_values(list(cells)) for cells in columns], np.array([line[0] for line in lines])
    )


def chunks_of(lines: Iterator[Line], after: int, width: int) -> Iterator[Chunk]:
    remaining = (line for line in lines if line[0] > after)
    while some := list(itertools.islice(remaining, chunk_rows(width))):
        yield chunk_of(some, width)


def _has_row_names(header: list[Any], body: list[Line]) -> bool:
    """R writes no heading above them, so that the header is one cell short."""
    rows = [cells for _, cells in body]
    if len(rows) < 2 or any(len(cells) != len(header) + 1 for cells in rows):
        return False
    names = [tidy(cells[0]) for cells in rows]
    is_count = any(names == list(map(str, range(first, first + len(rows)))) for first in (0, 1))
    # Without a point anywhere, the extra cell may as well come from a bare decimal comma.
    has_points = any("." in cell for cells in rows for cell in cells[1:])
    are_names = (
        is_count or not any(map(_is_number, names)) or (has_points and all(map(str.isdigit, names)))
    )
    is_full = 2 * sum(_is_blank(cells[-1]) for cells in rows) < len(rows)
    return are_names and is_full and len(set(names)) == len(rows)


def grid_table(
    head: list[Line],
    read: Callable[[int, int], Iterator[Chunk]],
    wanted: Sequence[str],
    has_header: bool | Callable[[list[Any]], bool],
    separator: str | None,
    notes: dict[str, str],
) -> Table:
    """`head` holds the first rows that are not empty. `read(start, width)` gives the rows after
    number `start`, as that many columns or more. `wanted` names columns that the header may have.
    """
    word, has_row_names = "row" if separator is None else "line", False
    if not head:
        raise ValueError("it is empty")
    chunk_rows(widest := max(_width(cells) for _, cells in head))
    if has_header := has_header(head[0][1]) if callable(has_header) else has_header:
        at, is_named = _find_header(head, wanted)
        (number, header), body = head[at], head[at + 1 :]
        if has_row_names := separator is not None and _has_row_names(header, body):
            header = ["", *header]
        elif separator == " " and header[0] == "#" and body and len(header) > len(body[0][1]):
            header = header[1:]  # As NumPy writes it.
        if not is_named and _is_data(header, body):
            raise ValueError(
                f"{word} {number} looks like data, not column names. Add a header, or pass "
                "--no-header"
            )
        if at:
            notes["title"] = f"the header is {word} {number}; what stands above it is skipped"
        if body and _holds_units(body[0][1], body[1:]):
            notes["units"] = f"{word} {body[0][0]} holds units or a second header, and is skipped"
            at += 1
        skipped, names = at + 1, [tidy(cell) for cell in header]
        width = _width(header)
    else:
        width = widest
        skipped, header, names = 0, [], list(numbered_names(width))
    if separator is None:
        width = max([width, *(_width(cells) for _, cells in head[skipped:])])
    names = _padded(names, width)

    # Under a header of numbers, an equal row is data.
    repeated = None if all(map(_is_number, header)) else _padded(header, width)

    def data_rows(chunk: Chunk) -> Chunk:
        for cells in chunk.columns[width:]:
            if not (blank := is_blank(cells)).all():
                at = int(blank.argmin())
                raise ValueError(
                    f"{word} {chunk.lines[at]} has {_width(chunk.row(at))} cells, but the "
                    f"header has {width}. Name every column, and quote cells that hold the "
                    "separator"
                )
        chunk, kept = Chunk(chunk.columns[:width], chunk.lines), np.ones(len(chunk.lines), bool)
        if width > 1:  # In a single column, an empty row is an empty cell.
            kept[_rows_where(chunk, lambda _, cells: is_blank(cells))] = False
            if len(gaps := np.flatnonzero(~kept[:-1] & kept[1:])):
                where = f"{word} {chunk.lines[gaps[0]]}"
                notes.setdefault(EMPTY_ROW, f"empty rows, as at {where}, get no prediction")
        if repeated:
            for at in _rows_where(
                chunk,
                lambda at, cells: (
                    equals(cells, str(repeated[at]))
                    if at
                    else equals(cells, str(repeated[0])) | (width > 1)
                ),
            ).tolist():
                if tidy(chunk.row(at)[0]) == names[0]:
                    kept[at] = False
                    notes.setdefault(
                        "repeated",
                        f"the header is repeated, first at {word} {chunk.lines[at]}, and skipped",
                    )
        if "subtotal" not in notes and (line := _first_subtotal(chunk)) is not None:
            notes["subtotal"] = f"{word} {line} looks like a subtotal, and is read as data"
        return chunk if kept.all() else chunk.take(np.flatnonzero(kept))

    def ends_the_data(number: int, cells: list[Any]) -> bool:
        if not _filled(cells):
            return True
        if _is_total(cells, [line for line in head[skipped:] if line[0] < number]):
            notes[f"end {number}"] = f"{word} {number} holds totals, and is skipped"
        elif _is_footnote(cells, [line for line in head[skipped:] if line[0] < number]):
            notes[f"end {number}"] = f"{word} {number} holds only a remark, and is skipped"
        return f"end {number}" in notes

    def chunks() -> Iterator[Chunk]:
        """The last rows wait, since they may turn out to be totals or remarks."""
        waiting: deque[Chunk] = deque()
        for chunk in map(data_rows, read(head[skipped - 1][0] if skipped else 0, width)):
            if len(chunk.lines):
                waiting.append(chunk)
            while (
                waiting
                and sum(len(each.lines) for each in waiting) - len(waiting[0].lines) > _TAIL_ROWS
            ):
                yield waiting.popleft()
        while waiting:
            last = waiting.pop()
            left = len(last.lines)
            while left > (not waiting) and ends_the_data(last.lines[left - 1], last.row(left - 1)):
                left -= 1
            if left:
                yield from (*waiting, last.take(np.arange(left)))
                return

    return Table(
        tuple(names),
        chunks,
        separator,
        word,
        not has_header,
        notes,
        None,
        frozenset([0] * has_row_names),
    )


def _rows_where(chunk: Chunk, holds: Callable[[int, Any], Array]) -> Array:
    """The rows in which every column's cell passes the test. Few rows pass in the first column, so
    the others are cheap to test."""
    rows = np.arange(len(chunk.lines))
    for at, cells in reversed(list(enumerate(chunk.columns))):
        if len(rows):
            rows = rows[holds(at, cells if len(rows) == len(cells) else cells.take(rows))]
    return rows


def _reads_as_remark(cell: Any) -> bool:
    text = tidy(cell)
    return text.count(" ") > 1 or ":" in text or text.startswith(("`", "#", "*"))


def _is_footnote(cells: list[Any], earlier: list[Line]) -> bool:
    """Whether a last row of a table of several columns is one remark, unlike the cells above it."""
    at, *others = _filled(cells)
    if (
        others
        or len(cells) <= 2
        or not _reads_as_remark(cells[at])
        or _is_value(cells, at, earlier)
    ):
        return False
    above = [row[at] for _, row in earlier if at < len(row) and len(_filled(row)) > 1]
    is_labelled = ":" in (text := tidy(cells[at])) or not text[0].isalnum()
    wordy = (each for each in above if not looks_like_date(tidy(each)) and " " in tidy(each))
    return not any(_reads_as_remark(each) or not is_labelled for each in wordy)


def _says_total(cell: Any) -> bool:
    return folded(tidy(cell)).rstrip(":") in _TOTALS


def _first_subtotal(chunk: Chunk) -> int | None:
    """The line number of the chunk's first subtotal, if it has one."""
    rows = np.flatnonzero(matches(chunk.columns[0], _SUBTOTAL)).tolist()
    return next((int(chunk.lines[at]) for at in rows if not _says_total(chunk.row(at)[0])), None)


def _is_total(cells: list[Any], earlier: list[Line]) -> bool:
    """Whether a last row starts with a word for a total, which no earlier row has there."""
    at = min(_filled(cells), default=0)
    if not _says_total(cells[at]):
        return False
    return bool(earlier) and not any(other[at : at + 1] == [cells[at]] for _, other in earlier)

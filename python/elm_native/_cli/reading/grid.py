"""Finding the table among the rows of a text file or a sheet."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .base import Chunk, Table, chunk_rows, numbered_names
from .cells import folded, means_missing, name_key, read_amount, tidy

Line: TypeAlias = tuple[int, list[Any]]  # Its number, and its cells.

HEAD_ROWS, _TAIL_ROWS = 200, 10
_SUBTOTAL = re.compile(r"(\s|\bsub-?)total:?\s*$", re.IGNORECASE)
_TOTALS = frozenset(["total", "totals", "grand total", "sum", "summe", "gesamt"])


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _filled(cells: list[Any]) -> list[int]:
    return [at for at, cell in enumerate(cells) if not _is_blank(cell)]


def _is_number(cell: Any) -> bool:
    return read_amount(cell) is not None


def without_empty(lines: Iterator[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(_is_blank, line[1])))


def name_counter(wanted: Sequence[str]) -> Callable[[list[Any]], int]:
    """Counts the wanted names in a row. A small number may as well be data, and does not count."""
    keys = {name_key(name) for name in wanted if len(name) > 2 or not _is_number(name)}
    return lambda cells: len(keys.intersection(name_key(str(cell)) for cell in cells))


def _find_header(head: list[Line], wanted: Sequence[str]) -> tuple[int, bool]:
    """The first of the rows that name the most wanted columns and are about as full as the data;
    and whether it names any."""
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
    """Whether a would-be header has no word where the rows below have numbers, and is no series."""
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
    words = [at for at in numeric if not means_missing(tidy(cells[at]))]
    is_alone = len(cells) > 1 and _filled(cells) == words
    is_wordy = len(words) >= max(len(numeric) / 2, 1) and (len(numeric) > 1 or is_alone)
    return is_wordy and not any(map(_is_number, cells))


def grid_table(
    read: Callable[[], Iterator[Line]],
    wanted: Sequence[str],
    has_header: bool,
    separator: str | None,
) -> Table:
    """`read` gives the rows that are not empty. `wanted` names columns that the header may have."""
    head, word = list(itertools.islice(read(), HEAD_ROWS)), "row" if separator is None else "line"
    if not head:
        raise ValueError("it is empty")
    chunk_rows(max(_filled(cells)[-1] + 1 for _, cells in head))
    notes: dict[str, str] = {}
    if has_header:
        at, is_named = _find_header(head, wanted)
        (number, header), body = head[at], head[at + 1 :]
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
        width = _filled(header)[-1] + 1
    else:
        width = max(_filled(cells)[-1] + 1 for _, cells in head)
        skipped, header, names = 0, [], list(numbered_names(width))
    if separator is None:
        width = max([width, *(_filled(cells)[-1] + 1 for _, cells in head[skipped:])])
    names = (names + [""] * width)[:width]

    def fitted(number: int, cells: list[Any]) -> list[Any]:
        if not all(map(_is_blank, cells[width:])):
            raise ValueError(
                f"{word} {number} has {_filled(cells)[-1] + 1} cells, but the header has {width}. "
                "Name every column, and quote cells that hold the separator"
            )
        if len(cells) < width and separator is not None:
            notes.setdefault(
                "short",
                f"some rows end early, first at line {number}; the rest of them counts as missing",
            )
        return (cells + [""] * width)[:width]

    # Under a header of numbers, an equal row is data.
    repeated = None if all(map(_is_number, header)) else header[1:]

    def body_rows() -> Iterator[Line]:
        previous = head[skipped - 1][0] if skipped else 0
        for number, cells in itertools.islice(read(), skipped, None):
            if cells[1:] == repeated and tidy(cells[0]) == names[0]:
                notes.setdefault(
                    "repeated", f"the header is repeated, first at {word} {number}, and skipped"
                )
                continue
            if _is_subtotal(cells[0]):
                notes.setdefault(
                    "subtotal", f"{word} {number} looks like a subtotal, and is read as data"
                )
            if width == 1:
                # In a single column, an empty row is an empty cell.
                yield from ((gap, [""]) for gap in range(previous + 1, number))
                previous = number
            yield number, cells if len(cells) == width else fitted(number, cells)

    def rows() -> Iterator[Line]:
        tail: deque[Line] = deque()
        for line in body_rows():
            tail.append(line)
            if len(tail) > _TAIL_ROWS:
                yield tail.popleft()
        while len(tail) > 1:
            number, cells = tail[-1]
            if _is_total(cells, [line for line in head[skipped:] if line[0] < number]):
                notes[f"end {number}"] = f"{word} {number} holds totals, and is skipped"
            elif _is_footnote(cells):
                notes[f"end {number}"] = f"{word} {number} holds only a remark, and is skipped"
            else:
                break
            tail.pop()
        yield from tail

    def chunks() -> Iterator[Chunk]:
        remaining = rows()
        while lines := list(itertools.islice(remaining, chunk_rows(width))):
            numbers, cells = zip(*lines, strict=True)
            yield Chunk(list(zip(*cells, strict=True)), np.array(numbers))

    return Table(tuple(names), chunks, separator, word, not has_header, notes)


def _is_footnote(cells: list[Any]) -> bool:
    """Whether a last row of a table of several columns is one remark, and no label."""
    text = tidy(cells[_filled(cells)[0]]) if len(cells) > 2 else ""
    is_remark = text.count(" ") > 1 or ":" in text or text.startswith(("`", "#", "*"))
    return is_remark and len(_filled(cells)) == 1


def _is_subtotal(cell: Any) -> bool:
    if not isinstance(cell, str) or not _SUBTOTAL.search(cell[-12:]):
        return False
    return folded(tidy(cell)).rstrip(":") not in _TOTALS


def _is_total(cells: list[Any], earlier: list[Line]) -> bool:
    """Whether a last row starts with a word for a total, which no earlier row has there."""
    at = min(_filled(cells), default=0)
    if folded(tidy(cells[at])).rstrip(":") not in _TOTALS:
        return False
    return bool(earlier) and not any(other[at : at + 1] == [cells[at]] for _, other in earlier)

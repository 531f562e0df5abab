"""Finding the table among the rows of a text file or a sheet."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .base import Chunk, Table, chunk_rows, numbered_names
from .cells import folded, means_missing, name_key, read_amount, tidy

Line: TypeAlias = tuple[int, list[Any]]  # Its number, and its cells.

HEAD_ROWS = 200
_TOTALS = frozenset(["total", "totals", "grand total", "sum", "summe", "gesamt"])


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _filled(cells: list[Any]) -> list[int]:
    return [at for at, cell in enumerate(cells) if not _is_blank(cell)]


def _is_number(cell: Any) -> bool:
    return read_amount(cell) is not None


def without_empty(lines: Iterator[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(_is_blank, line[1])))


def count_named(cells: list[Any], wanted: Sequence[str]) -> int:
    return len({name_key(str(cell)) for cell in cells} & {name_key(name) for name in wanted})


def _find_header(head: list[Line], wanted: Sequence[str]) -> int:
    """The first of the rows that name the most wanted columns and are about as full as the data."""
    counts = [len(_filled(cells)) for _, cells in head]
    usual = sorted(counts[len(counts) // 2 :])[len(counts) // 4]
    full = [
        count >= max(usual - 1, min(usual, 2), 0.75 * usual) or count > 0.75 * usual
        for count in counts
    ]
    wanted = [name for name in wanted if not _is_number(name)]
    named = [count_named(cells, wanted) for _, cells in head]
    return max(range(len(head)), key=lambda at: (named[at], full[at]))


def _is_data(cells: list[Any], below: list[Line]) -> bool:
    """Whether a would-be header has numbers wherever the rows below do, and is no series."""
    numeric = _numeric_columns(below)
    amounts = [read_amount(cells[at]) if at < len(cells) else None for at in numeric]
    values = [amount.point for amount in amounts if amount and not amount.unit]
    is_series = (
        len(values) > 2 and bool((np.diff(values) > 0).all()) and all(v % 1 == 0 for v in values)
    )
    return (
        bool(numeric)
        and len(values) == len(numeric)
        and not is_series
        and values != [0, 1][: len(values)]
    )


def _numeric_columns(lines: list[Line]) -> list[int]:
    columns = itertools.zip_longest(*(cells for _, cells in lines[:20]), fillvalue="")
    return [at for at, cells in enumerate(columns) if sum(map(_is_number, cells)) > len(cells) / 2]


def _holds_units(cells: list[Any], below: list[Line]) -> bool:
    """Whether a row has words, and no number, where the rows below have numbers."""
    numeric = [at for at in _numeric_columns(below) if at < len(cells)]
    words = [at for at in numeric if not means_missing(tidy(cells[at]))]
    return (
        len(words) >= max(len(numeric) / 2, 1)
        and len(numeric) > 1
        and not any(map(_is_number, cells))
    )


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
        at = _find_header(head, wanted)
        (number, header), body = head[at], head[at + 1 :]
        if _is_data(header, body):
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
        # A column without a heading counts only if every row has room for it.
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
            if "\n" in cells[-1]:
                raise ValueError(f"a quote that opens at or before line {number} is never closed")
            notes.setdefault(
                "short",
                f"some rows end early, first at line {number}; the rest of them counts as missing",
            )
        return (cells + [""] * width)[:width]

    def rows() -> Iterator[Line]:
        last: Line | None = None
        for number, cells in itertools.islice(read(), skipped, None):
            if cells == header:
                notes.setdefault(
                    "repeated", f"the header is repeated, first at {word} {number}, and skipped"
                )
                continue
            if last:
                yield last
            last = number, cells if len(cells) == width else fitted(number, cells)
        if last and _is_total(last[1], head[skipped:-1]):
            notes["total"] = f"{word} {last[0]} holds totals, and is skipped"
        elif last and _is_footnote(last[1]):
            notes["footnote"] = f"{word} {last[0]} holds only a remark, and is skipped"
        elif last:
            yield last

    def chunks() -> Iterator[Chunk]:
        remaining = rows()
        while lines := list(itertools.islice(remaining, chunk_rows(width))):
            numbers, cells = zip(*lines, strict=True)
            yield Chunk(list(zip(*cells, strict=True)), np.array(numbers))

    return Table(tuple(names), chunks, separator, word, not has_header, notes)


def _is_footnote(cells: list[Any]) -> bool:
    """Whether the last row of a table of several columns is one remark, and no label."""
    text = tidy(cells[0])
    is_remark = text.count(" ") > 1 or ":" in text or text.startswith(("`", "#", "*"))
    return len(cells) > 2 and _filled(cells) == [0] and is_remark


def _is_total(cells: list[Any], earlier: list[Line]) -> bool:
    """Whether the last row starts with a word for a total, which no earlier row has there."""
    at = _filled(cells)[0]
    if folded(tidy(cells[at])).rstrip(":") not in _TOTALS:
        return False
    return bool(earlier) and not any(other[at : at + 1] == [cells[at]] for _, other in earlier)

"""A text file: its format, its separator and its header."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._data.columns.amounts import read_amount
from .arff import arff_table, is_arff
from .base import Chunk, ReadOptions, Table, chunk_rows
from .delimited import BLANKS, Dialect
from .encoding import detect_encoding, open_text
from .grid import HEAD_ROWS, Line, grid_table, name_counter, without_empty
from .libsvm import is_libsvm, libsvm_table

_SEPARATORS = "\t;,|"
_SNIFFED_CHARACTERS = 2**16
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"? *[\r\n]', re.IGNORECASE)
_ALIGNED_NUMBERS = re.compile(r"\d\.? {2,}[-\d]")


def _head(dialect: Dialect, blocks: Iterator[tuple[int, str]], after: int = 0) -> list[Line]:
    head, size = [], 0
    rows = (line for first, text in blocks for line in dialect.rows(text, first) if line[0] > after)
    for line in itertools.islice(without_empty(rows), HEAD_ROWS):
        head.append(line)
        if (size := size + len(line[1])) > 2**18 and len(head) > 4:
            break
    return head


def _separator(start: str, wanted: Sequence[str]) -> str:
    """The one that shows the wanted names, or else cuts the most rows into equally many cells."""
    count_named = name_counter(wanted)

    def rows_of(separator: str) -> list[list[str]]:
        dialect = Dialect(separator, {})
        try:
            return [cells for _, cells in _head(dialect, dialect.blocks(io.StringIO(start, "")))]
        except ValueError:
            return []

    def merit(rows: list[list[str]]) -> tuple[int, int]:
        lengths = Counter(len(cells) for cells in rows if len(cells) > 1)
        named = max((count_named(cells) for cells in rows[:20] if len(cells) > 1), default=0)
        # Decimal commas cut the rows of a single column, but not its header.
        alone = not named and any(len(cells) == 1 and count_named(cells) for cells in rows[:1])
        return named, 0 if alone else max(lengths.values(), default=0)

    merits = {each: merit(rows_of(each)) for each in _SEPARATORS}
    best, rows = max(merits, key=merits.__getitem__), rows_of(BLANKS)
    # Blanks also occur inside cells, so they need more evidence than another separator.
    named, agreeing = merit(rows)
    if agreeing < 0.8 * len(rows) or not rows or count_named(start.splitlines()[:20]):
        return best
    if all(read_amount(" ".join(cells)) for cells in rows[-5:]) and not named:
        return best  # The blanks separate thousands.
    is_numeric = 2 * sum(read_amount(cell) is not None for cell in rows[-1]) > len(rows[-1])
    is_unrivalled = 2 * merits[best][1] < len(rows)
    is_aligned = (
        best == "\t"
        and len(rows_of(best)[-1]) == 2
        and len(_ALIGNED_NUMBERS.findall(start)) >= len(rows)
    )
    if best == "\t" and named >= merits[best][0] and merits[best][1] < 0.8 * agreeing:
        return BLANKS  # The tabs do not cut the rows evenly, so they are only more blanks.
    if named > merits[best][0]:
        return BLANKS if is_unrivalled or is_aligned or is_numeric else best
    return BLANKS if is_numeric and not merits[best][0] and (is_unrivalled or is_aligned) else best


def text_table(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Table:
    notes: dict[str, str] = {}
    encoding = options.encoding or detect_encoding(path, notes)
    with open_text(path, encoding) as file:
        start = file.read(_SNIFFED_CHARACTERS) + "".join(file.readline(2**21) for _ in range(4))
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise ValueError(
            "it is not a CSV, TSV, Parquet, xlsx or npy file. Save it as one of those, or pass "
            "--encoding"
        )
    if is_arff(start):
        return arff_table(path, encoding, notes)
    if options.separator is None and is_libsvm(start):
        return libsvm_table(path, wanted)
    declared = _SEPARATOR_LINE.match(start)
    separator = options.separator or (declared[1] if declared else _separator(start, wanted))
    dialect = Dialect(separator, notes)
    with open_text(path, encoding) as file:
        head = _head(dialect, dialect.blocks(file, _SNIFFED_CHARACTERS), bool(declared))
    # Separators at the ends of rows make empty columns.
    usual = Counter(len(cells) for _, cells in head).most_common(1)

    def read(after: int, width: int) -> Iterator[Chunk]:
        chunk_rows(width := max(width, usual[0][0]))
        after = max(after, bool(declared))
        with open_text(path, encoding) as file:
            for first, text in dialect.blocks(file):
                if first <= after:
                    body = next((at for at, _ in dialect.rows(text, first) if at > after), None)
                    parts = re.split(r"\r\n?|\n", text, maxsplit=body - first) if body else [""]
                    first, text = body or first, parts[-1] if body != first else text
                if text:
                    yield dialect.chunk(text, first, width)

    return grid_table(head, read, wanted, options.has_header, separator, notes)

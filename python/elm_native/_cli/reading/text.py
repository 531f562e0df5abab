"""Delimited text: its encoding and separator. Python's csv module does the parsing."""

import codecs
import csv
import gzip
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, cast

from .base import ReadOptions, Table
from .grid import HEAD_ROWS, Line, grid_table, name_counter, without_empty

_SEPARATORS = "\t;,|"
_LONGEST_LINE = 2**23
_SNIFFED_CHARACTERS = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# Spreadsheets of the last century end a file with it.
_END_OF_FILE = "\x1a"


def _open_bytes(path: Path) -> IO[bytes]:
    with open(path, "rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path) if packed else open(path, "rb"))


def _windows_fallback(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return error.object[error.start : error.end].decode("cp1252"), error.end
    except UnicodeDecodeError:
        raise ValueError("it is neither UTF-8 nor Windows-1252. Pass --encoding") from None


codecs.register_error("elm_native.cp1252", _windows_fallback)


def _encoding(path: Path) -> str:
    with _open_bytes(path) as file:
        start = file.read(4096)
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 8 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise ValueError("it is not a CSV, TSV, Parquet, xlsx or npy file. Save it as one of those")
    return "utf-8"


def _text_lines(path: Path, encoding: str, errors: str) -> Iterator[str]:
    with io.TextIOWrapper(_open_bytes(path), encoding, errors, newline="") as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"it has a line of over {_LONGEST_LINE:,} characters")
            yield line.removesuffix(_END_OF_FILE)


def _parsed(
    lines: Iterator[str], separator: str, offset: int = 0, *, whole: bool = True
) -> Iterator[Line]:
    """`whole` says that the lines run to the end of the file."""
    ended: list[bool] = []

    def watched() -> Iterator[str]:
        yield from lines
        ended.append(whole)

    reader, first = csv.reader(watched(), delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            # Only inside quotes does the reader look past the last line of a row.
            if any(ended):
                raise ValueError(f"a quote that opens at line {offset + first} is never closed")
            yield offset + first, cells
            first = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {offset + first} has a quote that is never closed, or a huge cell ({error})"
        ) from error


def _separator(head: list[str], wanted: Sequence[str]) -> str:
    """The one that shows the wanted names, or else cuts the most rows into equally many cells."""

    count_named = name_counter(wanted)

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = [
                cells for _, cells in without_empty(_parsed(iter(head), separator, whole=False))
            ]
        except ValueError:
            return 0, 0
        lengths = Counter(len(cells) for cells in rows if len(cells) > 1)
        named = max((count_named(cells) for cells in rows[:20] if len(cells) > 1), default=0)
        agreeing = max(lengths.values(), default=0)
        # Decimal commas cut the rows of a single column, but not its header.
        alone = not named and any(len(cells) == 1 and count_named(cells) for cells in rows[:1])
        return named, 0 if alone else agreeing

    return max(_SEPARATORS, key=merit)


def text_table(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Table:
    encoding = options.encoding or _encoding(path)
    errors = "strict" if options.encoding else "elm_native.cp1252"
    head, size = [], 0
    for line in itertools.islice(_text_lines(path, encoding, errors), HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > _SNIFFED_CHARACTERS and len(head) > 4:
            break
    declared = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
    separator = options.separator or (declared[1] if declared else _separator(head, wanted))
    skipped = 1 if declared else 0

    def read() -> Iterator[Line]:
        lines = itertools.islice(_text_lines(path, encoding, errors), skipped, None)
        return without_empty(_parsed(lines, separator, skipped))

    return grid_table(read, wanted, options.header, separator)

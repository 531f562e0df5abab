"""The rows of delimited text. PyArrow parses them, once they are cut into well-formed blocks."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .base import Chunk
from .grid import Line, chunk_of

BLANKS = " "  # As a separator: any run of spaces and tabs.
_BLOCK, _LONGEST_LINE, _LONGEST_CELL = 2**21, 2**23, 131_072
_LONE_RETURN = re.compile(r"^[^\n\r]*+\r(?!\n|\Z)[^\n]*", re.MULTILINE)
_BLANK_RUN = re.compile(r'(?<!\S)("(?:[^"]|"")*")(?!\S)[ \t]*|[ \t]+')
_LINE_ENDS = re.compile(r"^[ \t]+|[ \t]+(?=\r?$)", re.MULTILINE)


def count_lines(text: str) -> int:
    returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + returns


@dataclass(frozen=True)
class Dialect:
    separator: str
    notes: dict[str, str]

    @property
    def delimiter(self) -> str:
        """What stands between the cells of a block. PyArrow takes one ASCII character."""
        return self.separator if self.separator.isascii() and self.separator != BLANKS else "\x1f"

    def _delimited(self, text: str) -> str:
        if self.separator != BLANKS:
            return text.replace(self.separator, self.delimiter)
        text = _LINE_ENDS.sub("", text)
        if '"' not in text:
            return re.sub(r"[ \t]+", self.delimiter, text)
        return _BLANK_RUN.sub(
            lambda run: (run[1] or "") + self.delimiter * (run[0] != run[1]), text
        )

    def _with_sound_quotes(self, text: str, first: int, is_last: bool) -> str | None:
        """The text with every quote that opens a cell closed. None if text that is yet to be read
        may close one."""
        bound = re.escape(self.delimiter) + r"\r\n"
        sound = re.compile(rf'(?:[^"]++|(?<![^{bound}])"(?:[^"]++|"")*+"(?= *+(?:[{bound}]|\Z)))*+')
        closed = re.compile(r'"(?:[^"]++|"")*+"')
        parts, done, at = [], 0, 0
        while (at := sound.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            start = at
            while start and text[start - 1] == " ":
                start -= 1
            cell = closed.match(text, at)
            if start and text[start - 1] not in self.delimiter + "\r\n":
                at += 1
            elif cell is None and not is_last and len(text) - at < _LONGEST_CELL:
                return None
            elif cell and ("\n" not in cell[0] or cell[0][-2] not in self.delimiter + "\r\n"):
                # A quote that follows a separator on a later line opens another cell, so it is not
                # taken to close this one.
                parts.append(text[done:start])
                done, at = at, cell.end()
            else:
                line = first + count_lines(text[:at]) if "quote" not in self.notes else 0
                self.notes.setdefault(
                    "quote", f"a quote at line {line} is never closed, and is read as text"
                )
                stop = re.compile(f"[{bound}]|$").search(text, at).start()  # type: ignore[union-attr]
                parts += [text[done:start], '"', text[at:stop].replace('"', '""'), '"']
                done = at = stop
        return "".join([*parts, text[done:]])

    def blocks(self, file: IO[str], size: int | None = None) -> Iterator[tuple[int, str]]:
        """Whole rows at a time, each block with the number of its first line."""
        first, text, usual = 1, "", None
        while more := file.read(size or _BLOCK):
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise ValueError(f"it has a line of over {_LONGEST_LINE:,} characters")
            is_last = not rest.endswith(("\r", "\n"))
            # Spreadsheets of the last century end a file with this character.
            text += self._delimited((more + rest).removesuffix("\x1a"))
            if usual is None:
                counts = sorted(
                    line.count(self.delimiter) for line in text[:_BLOCK].split("\n", 20)[:-1]
                )
                ends_with_returns = 2 * text.count("\n") < count_lines(text)
                usual = counts[len(counts) // 2] if counts and not ends_with_returns else 0
            if usual and "\r" in text and text.count("\r") > text.count("\r\n"):
                text = _joined_at_returns(text, self.delimiter, usual)
            block = self._with_sound_quotes(text, first, is_last) if '"' in text else text
            if block is not None:
                yield first, block
                first, text = first + count_lines(block), ""
        if text:
            yield first, str(self._with_sound_quotes(text, first, True))

    def rows(self, text: str, first: int) -> Iterator[Line]:
        """A few rows of any length, such as those around the header."""
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
        reader, number = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), first
        try:
            for cells in reader:
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise ValueError(f"line {number} has a huge cell ({error})") from error

    def chunk(self, text: str, first: int, width: int) -> Chunk:
        """The rows of a block, as at least so many columns."""
        ragged: list[tuple[int, str]] = []

        def set_aside(row: Any) -> str:
            ragged.append((row.number - 1, row.text))
            return "skip"

        data, names = text.encode(), list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        columns = [each.combine_chunks() for each in table.columns]
        count, short = table.num_rows + len(ragged), []
        if ragged:
            lines = [(at, next(self.rows(row, first + at), (0, []))[1]) for at, row in ragged]
            short = [at for at, cells in lines if len(cells) < width and any(map(str.strip, cells))]
            others = chunk_of(lines, width)
            order = np.argsort(
                np.append(np.setdiff1d(np.arange(count), others.lines), others.lines)
            )
            columns += [pa.repeat("", table.num_rows)] * (len(others.columns) - width)
            columns = [
                pa.concat_arrays(pair).take(order)
                for pair in zip(columns, others.columns, strict=True)
            ]
        numbers = first + np.arange(count)
        if '"' in text and count_lines(text) > count:
            breaks = np.sum(
                [np.asarray(pc.count_substring(each, "\n")) for each in columns], axis=0
            )
            numbers += np.cumsum(breaks) - breaks
        if short:
            line = numbers[short[0]]
            self.notes.setdefault(
                "short",
                f"some rows end early, first at line {line}; the rest of them counts as missing",
            )
        for cells in columns if len(text) > _LONGEST_CELL else ():
            is_long = np.asarray(pc.binary_length(cells)).max() > _LONGEST_CELL
            if is_long and (lengths := np.asarray(pc.utf8_length(cells))).max() > _LONGEST_CELL:
                line = numbers[lengths.argmax()]
                raise ValueError(
                    f"line {line} has a huge cell, of over {_LONGEST_CELL:,} characters"
                )
        return Chunk(columns, numbers)


def _joined_at_returns(text: str, delimiter: str, usual: int) -> str:
    """Turns lone carriage returns into spaces in each line that has the `usual` number of
    delimiters. Such a line is one row, so its returns lie inside cells."""
    return _LONE_RETURN.sub(
        lambda line: (
            re.sub(r"\r(?!\Z)", " ", line[0]) if line[0].count(delimiter) == usual else line[0]
        ),
        text,
    )

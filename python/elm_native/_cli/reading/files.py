"""Opening a table of any format, which its first bytes tell."""

import contextlib
import gzip
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Array
from ..._data.columns.amounts import read_amount
from ..._data.columns.strings import ArrowStrings, tidy
from .arrays import matches
from .base import Chunk, ReadOptions, Table
from .text import text_table
from .typed import npy_table, parquet_table
from .workbook import sheet_table

_MOST_KEPT_BYTES = 2**26  # A parsed table of up to this size stays in memory.
_TYPED_STARTS = (b"PK\x03\x04", b"PAR1", b"\x93NUMPY")


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Each reader has its own kinds of exception for a damaged file."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except UnicodeError as error:
        raise ValueError(
            f"Cannot read {name}: {error}. Pass the right --encoding, unless it is not a CSV, TSV, "
            "Parquet, xlsx or npy file at all."
        ) from error
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        if not isinstance(
            error, ValueError | FileNotFoundError | PermissionError | IsADirectoryError
        ):
            cause = f"it is damaged or cut short ({cause})"
        raise ValueError(f"Cannot read {name}: {cause.rstrip('.')}.") from error


def _rereadable(name: str, scratch: Path) -> tuple[Path, bytes]:
    """A file that can be read several times, and its first bytes. A pipe is copied to one."""
    path = Path(name)
    if name == "-" or not path.is_file():
        source = contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")  # noqa: SIM115
        with source as stream, open(path := scratch / "piped", "wb") as copy:
            shutil.copyfileobj(stream, copy)
    with open(path, "rb") as file:
        start = file.read(8)
    if start.startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            if (start := packed.read(8)).startswith(_TYPED_STARTS):
                packed.seek(0)
                with open(path := scratch / "unpacked", "wb") as copy:
                    shutil.copyfileobj(packed, copy)
    return path, start


def _table(path: Path, start: bytes, options: ReadOptions, wanted: Sequence[str]) -> Table:
    is_xlsx, is_parquet, is_npy = map(start.startswith, _TYPED_STARTS)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old or password-protected workbook. Save it as xlsx or CSV")
    if is_xlsx:
        return sheet_table(path, options, wanted)
    if is_parquet:
        return parquet_table(path, options)
    return npy_table(path) if is_npy else text_table(path, options, wanted)


def _without_codes(chunk: Chunk, codes: Sequence[str]) -> Chunk:
    """With these values missing. A number matches however it is written."""
    if not codes:
        return chunk
    pattern = r"^\s*(" + "|".join(re.escape(tidy(code)) for code in codes) + r")\s*$"
    amounts = filter(None, map(read_amount, codes))
    numbers = np.array([each.comma if np.isnan(each.point) else each.point for each in amounts])

    def is_code(cells: Any) -> Array:
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            values = cells.to_numpy(zero_copy_only=False)
            return np.isin(
                values, numbers.astype(values.dtype if values.dtype.kind == "f" else float)
            )
        if not pa.types.is_string(cells.type):
            return matches(cells, pattern)
        found = [np.isin(ArrowStrings(cells).plain_numbers(mark), numbers) for mark in ".,"]
        return np.asarray(matches(cells, pattern) | found[0] | found[1])

    return Chunk([pc.if_else(is_code(cells), None, cells) for cells in chunk.columns], chunk.lines)


@contextlib.contextmanager
def open_table(name: str, options: ReadOptions, wanted: Sequence[str]) -> Iterator[Table]:
    """`name` is a path, or "-" for standard input. `wanted` helps to find the header."""
    with tempfile.TemporaryDirectory() as scratch:
        with _naming(name):
            table = _table(*_rereadable(name, Path(scratch)), options, wanted)
        kept: list[Chunk] = []

        def chunks() -> Iterator[Chunk]:
            """A small table is parsed only once."""
            if kept:
                yield from kept
                return
            seen: list[Chunk] = []
            n_bytes = 0
            with _naming(name):
                for chunk in table.chunks():
                    chunk = _without_codes(chunk, options.missing_codes)
                    n_bytes += sum(each.nbytes + 1 for each in chunk.columns)
                    seen = [*seen, chunk] if n_bytes <= _MOST_KEPT_BYTES else []
                    yield chunk
                if n_bytes == 0:
                    raise ValueError("it has no rows of data")
            kept.extend(seen)

        yield replace(table, chunks=chunks)

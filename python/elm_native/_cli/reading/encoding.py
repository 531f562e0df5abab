"""From a file's bytes to its text."""

import gzip
import io
from pathlib import Path
from typing import IO, cast

import charset_normalizer

# The detector chooses only among these, since with a free choice it misreads Western files.
_USUAL = ["utf_8", "utf_16", "utf_32", "cp1252"]
_UNMARKED = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_SAMPLE_BYTES = 2**16


def open_bytes(path: Path) -> IO[bytes]:
    with open(path, "rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path) if packed else open(path, "rb"))


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def _sample(path: Path) -> bytes:
    """The bytes from which the encoding is detected, cut between characters: the start of the file,
    or else its first lines that are not ASCII."""
    with open_bytes(path) as file:
        start = file.read(_SAMPLE_BYTES)
        if b"\0" in start:
            return start
        sample = start + file.readline(_SAMPLE_BYTES)
        while sample.isascii() and (more := file.read(_SAMPLE_BYTES)):
            sample = more + file.readline(_SAMPLE_BYTES)
    return sample


def detect_encoding(path: Path, notes: dict[str, str]) -> str:
    sample = _sample(path)
    # Almost any bytes decode as UTF-16, so without a byte order mark it needs many zero bytes.
    allowed = _UNMARKED if sample.count(0) > len(sample) / 4 else _USUAL
    # The high threshold lets any text pass that decodes, however odd it looks.
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=allowed, threshold=100, preemptive_behaviour=False
    )
    if (best := found.best()) is None:
        raise ValueError(
            "it is neither UTF-8 nor Windows-1252, or not a CSV, TSV, Parquet, xlsx or npy file. "
            "Pass --encoding"
        )
    if any("utf_8" in each.could_be_from_charset for each in found):
        return "utf-8-sig"
    if best.encoding == "cp1252":
        notes["encoding"] = (
            "the file is not UTF-8, and is read as Windows-1252; if letters look wrong, pass "
            "--encoding"
        )
    return best.encoding

"""From a file's bytes to its text."""

import gzip
import io
from pathlib import Path
from typing import IO, cast

import chardet

# The detector chooses only among the common encodings, since it errs more with a free choice.
_COMMON = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
# A few accents or currency signs fit several encodings alike, and the commonest must win that tie.
_HEAD_START = {"Windows-1252": 0.01}
_MOST_BYTES = 2**25


def open_bytes(path: Path) -> IO[bytes]:
    with open(path, "rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path) if packed else open(path, "rb"))


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def detect_encoding(path: Path, notes: dict[str, str]) -> str:
    with open_bytes(path) as file:
        content = file.read(_MOST_BYTES)
    found = chardet.detect_all(content, True, max_bytes=_MOST_BYTES, include_encodings=_COMMON)
    best = max(
        found, key=lambda each: each["confidence"] + _HEAD_START.get(str(each["encoding"]), 0)
    )
    # Control characters make the detector take text for binary data. The reader judges that itself.
    if (encoding := best["encoding"] or "utf-8").lower() in ("ascii", "utf-8"):
        return "utf-8"
    if not encoding.lower().startswith("utf") and not content.isascii():
        notes["encoding"] = (
            f"the file is not UTF-8, and is read as {encoding}; if letters look wrong, pass "
            "--encoding"
        )
    return encoding

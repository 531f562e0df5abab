"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, not {type(path).__name__}.")
    return Path(path)


def check_writable(path: Path) -> Path:
    """The file that `path` leads to, through any links."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {path.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"path {path} exists and is not a regular file. Pass a file name.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot save to {path}: its folder is not writable.")
    return target


@contextlib.contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk.

    Only its owner can ever read a `private` one.
    """
    target = check_writable(path)
    partial = target.with_name(f".{target.name[:48]}.{os.urandom(4).hex()}.partial")
    try:
        mode = 0o600 if private else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists() and not private:
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)

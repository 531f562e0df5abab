"""Model files: an uncompressed npz archive with a JSON manifest, and no pickle."""

import contextlib
import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from ._arrays import Array
from ._config import __version__
from ._state import FORMAT_VERSION, Document, check_version, flatten, restore
from ._stream.state import State
from ._trainer import Trainer

_FORMAT = "elm_native"
_MANIFEST = "manifest.json"


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, not {type(path).__name__}.")
    return Path(path)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {path.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"path {path} exists and is not a regular file. Pass a file name.")
    partial = target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def _json_items(array: Array) -> list[Any]:
    items = [item.item() if isinstance(item, np.generic) else item for item in array.ravel()]
    for item in items:
        if type(item) not in (str, int, float, bool, type(None)):
            raise TypeError(
                f"The label {item!r} is a {type(item).__name__}, which a model file cannot hold. "
                "Use strings, numbers or booleans as labels, or pickle the model."
            )
    return items


def save(model_or_trainer: Document | Trainer, path: str | os.PathLike[str]) -> None:
    """Write a model, a trainer or a significance result to exactly `path`.

    An existing file is replaced whole or not at all.
    """
    document = (
        model_or_trainer._state() if isinstance(model_or_trainer, Trainer) else model_or_trainer
    )
    if not isinstance(document, Document):
        raise TypeError(
            f"save takes a Model or a Trainer and then a path, not a {type(document).__name__}."
        )
    arrays: list[Array] = []
    content = flatten(document, arrays)
    manifest = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "content": content,
        "arrays": [
            _json_items(array) if array.dtype.hasobject else f"{index}.npy"
            for index, array in enumerate(arrays)
        ],
    }
    with _replacing(_as_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for index, array in enumerate(arrays):
            if not array.dtype.hasobject:
                with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """The whole member, so that its checksum is verified before anything is parsed."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _read_array(archive: zipfile.ZipFile, entry: str | list[Any]) -> Array:
    if isinstance(entry, list):
        return np.array(entry, dtype=object)
    array: Array = np.load(io.BytesIO(_read_member(archive, entry)), allow_pickle=False)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


@contextlib.contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"{path} is truncated, corrupt or not an elm_native model file "
            f"({type(error).__name__}: {error}). Copy or save it again."
        ) from error


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote. No code in the file is ever run."""
    source = _as_path(path)
    with open(source, "rb") as file:
        with _reporting_damage(source):
            archive = zipfile.ZipFile(file)
            manifest = json.loads(_read_member(archive, _MANIFEST))
            version = manifest["version"]
            if manifest["format"] != _FORMAT or type(version) is not int or version < 1:
                raise ValueError("the manifest names another format")
        check_version(version, str(source))
        with _reporting_damage(source):
            arrays = [_read_array(archive, entry) for entry in manifest["arrays"]]
            loaded = restore(version, manifest["content"], arrays)
            if not isinstance(loaded, Document):
                raise ValueError("it holds no model")
    return Trainer._of(loaded) if isinstance(loaded, State) else loaded

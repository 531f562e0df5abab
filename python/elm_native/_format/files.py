"""Model files: an uncompressed npz archive with a JSON manifest, and no pickle."""

import contextlib
import functools
import io
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.config import __version__
from .._base.files import as_path, replacing
from .._base.limits import TooLargeError, require_memory
from .._model.model import Model
from .._stream.state import TrainerState
from .._stream.trainer import Trainer
from ..significance._contributions import Contributions
from ..significance._results import Result
from .migrations import FORMAT_VERSION, check_version
from .table_model import TableModel, UpdateState
from .tree import flatten, rebuild

# What a file holds at its root.
Significance: TypeAlias = Result | Contributions
Document: TypeAlias = Model | TrainerState | TableModel | UpdateState | Significance

_FORMAT = "elm_native"
_MANIFEST = "manifest.json"
_MOST_BYTES, _MOST_MANIFEST_BYTES = 64 * 10**9, 500 * 10**6


def _refuse_label(label: object) -> NoReturn:
    raise TypeError(
        f"The label {label!r} is a {type(label).__name__}, which a model file cannot hold. "
        "Use strings, numbers or booleans as labels, or pickle the model."
    )


def _json_items(array: Array) -> list[Any]:
    items = [item.item() if isinstance(item, np.generic) else item for item in array.ravel()]
    for item in items:
        if type(item) not in (str, int, float, bool, type(None)):
            _refuse_label(item)
    return items


def save(model_or_trainer: Model | Trainer | Significance, path: str | os.PathLike[str]) -> None:
    """Write a model, a trainer or a significance result to exactly `path`.

    An existing file is replaced whole or not at all.
    """
    if not isinstance(model_or_trainer, Model | Trainer | Significance):
        raise TypeError(
            "save takes a Model or a Trainer and then a path, "
            f"not a {type(model_or_trainer).__name__}. An estimator's Model is its model_."
        )
    saved = model_or_trainer
    with writing(saved._state() if isinstance(saved, Trainer) else saved, path):
        pass


@contextlib.contextmanager
def writing(
    document: Document, path: str | os.PathLike[str], *, private: bool = False
) -> Iterator[None]:
    """Writes the file, which takes its place only if the block then succeeds."""
    arrays: list[Array] = []
    content = flatten(document, arrays)
    # An array that several parts share is written once.
    names: dict[int, str] = {}
    entries = [
        _json_items(array) if array.dtype.hasobject else names.setdefault(id(array), f"{index}.npy")
        for index, array in enumerate(arrays)
    ]
    manifest = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "content": content,
        "arrays": entries,
    }
    with replacing(as_path(path), private=private) as file:
        with zipfile.ZipFile(file, "w") as archive:
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(
                zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, default=_refuse_label)
            )
            for index, array in enumerate(arrays):
                if entries[index] == f"{index}.npy":
                    with archive.open(
                        zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True
                    ) as member:
                        np.save(member, array, allow_pickle=False)
            _check_sizes(archive, path)
        file.flush()
        yield


def _check_sizes(archive: zipfile.ZipFile, path: object) -> int:
    """The bytes that the members claim, which may overlap in a crafted file."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > _MOST_BYTES or sizes.get(_MANIFEST, 0) > _MOST_MANIFEST_BYTES:
        raise TooLargeError(
            f"{path} is too large for a model file: the limits are {_MOST_BYTES // 10**9} GB, "
            f"and {_MOST_MANIFEST_BYTES // 10**6} MB of names and labels."
        )
    return sum(sizes.values())


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """The whole member, so that its checksum is verified before anything is parsed."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """A view of the member's bytes, so that no header can ask for more memory than it brings."""
    content = _read_member(archive, name)
    stream, npy = io.BytesIO(content), np.lib.format
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran_order, dtype = read_header(stream)
    array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(
        shape, order="F" if fortran_order else "C"
    )
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


@contextlib.contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"{path} is truncated, corrupt or not an elm_native model file "
            f"({type(error).__name__}: {error}). Check that it is the model, or save it again."
        ) from error


def read_file(path: str | os.PathLike[str]) -> Document:
    source = as_path(path)
    with open(source, "rb") as file:
        with _reporting_damage(source):
            archive = zipfile.ZipFile(file)
            require_memory(
                _check_sizes(archive, source), f"Loading {source}", "Use a larger machine."
            )
            manifest = json.loads(_read_member(archive, _MANIFEST))
            version = manifest["version"]
            if manifest["format"] != _FORMAT or type(version) is not int or version < 1:
                raise ValueError("the manifest names another format")
        check_version(version, str(source))
        with _reporting_damage(source):
            read = functools.cache(functools.partial(_read_array, archive))
            arrays = [
                np.array(entry, dtype=object) if isinstance(entry, list) else read(entry)
                for entry in manifest["arrays"]
            ]
            loaded = rebuild(version, manifest["content"], arrays)
            if not isinstance(loaded, Document):
                raise ValueError("it holds no model")
    return loaded


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` or the command line wrote. No code in the file is ever run."""
    document = read_file(path)
    if isinstance(document, UpdateState):
        raise ValueError(f"{path} is the state file of a model. Load the model beside it.")
    if isinstance(document, TableModel):
        return document.model
    return Trainer._of(document) if isinstance(document, TrainerState) else document

"""ARFF, read by liac-arff, and LIBSVM, read by scikit-learn."""

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import arff
import numpy as np

from ..._base.arrays import spans
from ..._base.extras import import_extra
from .base import Chunk, Table, chunk_rows
from .cells import tidy
from .encoding import open_bytes, open_text
from .grid import chunks_of

_ARFF_START = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
_LIBSVM_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*+\s*(#.*)?")
_LIBSVM_TARGET, _LIBSVM_BYTES = "label", 2**21


def is_arff(start: str) -> bool:
    return _ARFF_START.match(start) is not None


def _plainly_declared(line: str) -> str:
    """liac-arff knows neither tabs nor dates in a header, and cuts off an integer's fraction."""
    if not line.lstrip().startswith("@"):
        return line
    line = re.sub(r"(?i)\sinteger$", " numeric", line.replace("\t", " ").strip())
    return re.sub(r"""(?i)^(@attribute +(?:'[^']*'|"[^"]*"|\S+)) +date\b.*""", r"\1 string", line)


def arff_table(path: Path, encoding: str, notes: dict[str, str]) -> Table:
    def rows() -> Iterator[list[Any]]:
        """The attributes, and then each row."""
        with open_text(path, encoding) as file:
            try:
                content = arff.load(map(_plainly_declared, file), return_type=arff.DENSE_GEN)
                yield content["attributes"]
                yield from content["data"]
            except arff.ArffException as error:
                raise ValueError(f"it is not ARFF that liac-arff reads: {error}") from error

    attributes = next(rows())
    names = tuple(tidy(name) for name, _ in attributes)
    nominal = frozenset(at for at, (_, kind) in enumerate(attributes) if isinstance(kind, list))

    def chunks() -> Iterator[Chunk]:
        cells = (
            ["" if cell is None else cell for cell in row]
            for row in itertools.islice(rows(), 1, None)
        )
        return chunks_of(enumerate(cells, 1), 0, len(names))

    return Table(names, chunks, notes=notes, categorical=nominal)


def is_libsvm(start: str) -> bool:
    lines = [line for line in start.splitlines()[:20] if line.strip() and not line.startswith("#")]
    return any(":" in line for line in lines) and all(map(_LIBSVM_LINE.fullmatch, lines))


def libsvm_table(path: Path, wanted: Sequence[str]) -> Table:
    """A column is named by its index. One that the file lacks is all zeros."""
    datasets = import_extra("sklearn.datasets", "Reading LIBSVM", "sklearn")

    def parts() -> Iterator[Any]:
        with open_bytes(path) as file:
            while lines := file.readlines(_LIBSVM_BYTES):
                yield datasets.load_svmlight_file(io.BytesIO(b"".join(lines)), zero_based=True)

    indices = {int(name) for name in wanted if name.isdecimal()}
    for matrix, _ in parts():
        indices.update(np.unique(matrix.indices).tolist())
        step = chunk_rows(len(indices) + 1)
    columns = sorted(indices)

    def chunks() -> Iterator[Chunk]:
        first = 1
        for matrix, labels in parts():
            matrix.resize(len(labels), max(matrix.shape[1], columns[-1] + 1))
            matrix = matrix[:, columns]
            for span in spans(len(labels), step):
                cells = [*matrix[span].toarray().T, labels[span]]
                yield Chunk(cells, first + np.arange(span.start, span.stop))
            first += len(labels)

    return Table((*map(str, columns), _LIBSVM_TARGET), chunks, target=_LIBSVM_TARGET)

"""LIBSVM, read by scikit-learn."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.arrays import spans
from ..._base.extras import import_extra
from .base import Chunk, Table, chunk_rows
from .encoding import open_bytes

_LIBSVM_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*+\s*(#.*)?")
_LIBSVM_TARGET, _LIBSVM_BYTES = "label", 2**21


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
                cells = list(map(pa.array, [*matrix[span].toarray().T, labels[span]]))
                yield Chunk(cells, first + np.arange(span.start, span.stop))
            first += len(labels)

    return Table((*map(str, columns), _LIBSVM_TARGET), chunks, target=_LIBSVM_TARGET)

"""Features: everything between the user's X and the hidden matrix H."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._arrays import Array, Selection, block_rows, empty_block, spans
from ._neurons import Neurons
from ._rows import Rows, array_rows
from ._scaling import Scaling
from ._state import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class Features(Saveable, kind="features"):
    """Built layers and their input scaling. Opaque: pass it as `hidden=` to use them again."""

    scaling: Scaling
    neurons: Neurons
    dtype: str

    def _is_consistent(self) -> bool:
        return self.dtype in ("float32", "float64") and self.n_inputs == len(self.scaling.shift)

    def __repr__(self) -> str:
        return f"Features({self.n_inputs} inputs -> {self.neurons.describe()}, {self.dtype})"

    @cached_property
    def n_inputs(self) -> int:
        return self.neurons.n_inputs

    @cached_property
    def width(self) -> int:
        return self.neurons.n_outputs

    @cached_property
    def precision(self) -> np.dtype:
        return np.dtype(self.dtype)

    @cached_property
    def block_rows(self) -> int:
        return block_rows(max(self.n_inputs, self.width))

    def read(self, X: Any) -> Rows:
        rows = array_rows(X)
        if rows.shape[1] != self.n_inputs:
            raise ValueError(
                f"X has {rows.shape[1]} columns, but the model was fitted on {self.n_inputs}. "
                "Pass the same columns in the same order."
            )
        return rows

    def fill(self, rows: Rows, selection: Selection, out: Array, threads: int) -> None:
        """Write H for one block of rows."""
        scaled = empty_block(len(out), self.n_inputs, out.dtype)
        self.scaling.apply(rows, selection, scaled, threads)
        self.neurons.apply(scaled, out, threads)

    def blocks(self, rows: Rows, threads: int, step: int = 0) -> Iterator[tuple[slice, Array]]:
        """H a block at a time. Each block overwrites the one before."""
        step = max(step, self.block_rows)
        buffer = empty_block(min(step, rows.shape[0]), self.width, self.dtype)
        for span in spans(rows.shape[0], step):
            hidden = buffer[: span.stop - span.start]
            self.fill(rows, span, hidden, threads)
            yield span, hidden

    def transform(self, rows: Rows, threads: int) -> Array:
        hidden = np.empty((rows.shape[0], self.width), self.dtype)
        for span in spans(len(hidden), self.block_rows):
            self.fill(rows, span, hidden[span], threads)
        return hidden

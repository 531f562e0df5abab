"""Features: everything between the user's X and the hidden matrix H."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array, Selection, block_rows, empty_block, spans
from .._base.immutable import Immutable
from .._base.kernels import native
from .._base.limits import require_memory, thread_count
from .._base.penalty import Penalty
from .._data.columns import Number
from .._data.domain import ConfinedRows, Domain
from .._data.provenance import Provenance
from .._data.rows import Rows
from .._data.scaling import FACTOR, Scaling
from .._data.schema import Schema
from .._data.target_range import TargetRange
from .._data.training_set import TrainingSet
from .base import Neurons
from .composed import SideBySide
from .local import LocalNeurons
from .views import Views
from .weighted import DenseNeurons

# The scaled inputs of a sparse block take this many dense columns' room, at a guess.
_SPARSE_ROW_ENTRIES = 1024
_FEW_ENTRIES = 2**15  # An H with up to this many entries is computed on one thread.


def _block_rows(rows: Rows, width: int) -> int:
    inputs = min(rows.shape[1], _SPARSE_ROW_ENTRIES) if rows.is_sparse else rows.shape[1]
    return block_rows(max(inputs, width))


@contextlib.contextmanager
def _warning_after(rows: ConfinedRows) -> Iterator[Rows]:
    yield rows
    rows.warn()


@dataclass(frozen=True, eq=False, repr=False)
class Features(Immutable, Views):
    """Built layers and their input scaling. Pass it as `hidden=` to use them again.

    `weights`, `bias`, `centers` and `parts` show the layers, which act on the scaled inputs.
    """

    schema: Schema
    scaling: Scaling
    neurons: Neurons
    dtype: str
    provenance: Provenance | None = None
    domain: Domain | None = None  # Only the automatic layer of a table has one.
    stores_rows: bool = False  # Whether training rows can be read out of the neurons.
    # (columns,): 1 or -1 for those that the neurons are monotone in, and 0 for the others.
    directions: Array | None = None

    def _is_consistent(self) -> bool:
        inputs = {self.schema.n_inputs, self.scaling.n_inputs, self.neurons.shape[0]}
        inputs |= {len(self.domain.low)} if self.domain else set()
        return self.dtype in ("float32", "float64") and len(inputs) == 1

    def __repr__(self) -> str:
        return f"Features({self.schema} -> {self.neurons.describe()}, {self.dtype})"

    @cached_property
    def width(self) -> int:
        return self.neurons.shape[1]

    @cached_property
    def precision(self) -> np.dtype:
        return np.dtype(self.dtype)

    @cached_property
    def ignored_columns(self) -> Array:
        """The numeric columns of a table that were constant, and that no neuron sees."""
        schema = self.schema
        if schema.series or schema.image:
            return np.empty(0, int)
        is_seen = np.bincount(schema.owners, self.scaling.table[FACTOR] != 0, schema.n_columns) > 0
        is_number = schema.is_kind(Number)
        # A monotone column can get no late neurons, whose weights would be free.
        is_seen |= self.directions is not None and self.directions != 0
        return np.flatnonzero(is_number & ~is_seen & (np.diff(schema.starts) == 1))

    @cached_property
    def _known_penalty(self) -> list[Penalty]:
        return []

    def penalty(self, threads: int) -> Penalty:
        if not self._known_penalty:
            self._known_penalty.append(self.neurons.penalty(threads))
        return self._known_penalty[0]

    def take(self, indices: Array) -> "Features":
        """Features with only these neurons. The indices must be sorted."""
        if len(indices) == self.width:
            return self
        return replace(self, neurons=self.neurons.take(indices))

    def without_row_roles(self) -> "Features":
        """The features as a saved model holds them, without what they know of single rows."""
        if self.provenance is None or self.provenance.roles is None:
            return self
        return replace(self, provenance=self.provenance.without_roles())

    @cached_property
    def kept_inputs(self) -> Array:
        """Those that a stream's sample keeps of each row: all inputs, unless they are many."""
        count, rule = self.scaling.n_inputs, rules.Novelty
        n_first = count - (0 if self.schema.late is None else len(self.schema.late))
        if n_first <= rule.MOST_KEPT_INPUTS:
            return np.arange(count)
        return np.linspace(0, n_first - 1, rule.MOST_INPUTS).astype(int)

    def kept_of(self, rows: Rows, selection: Selection) -> Array:
        """A copy of the (selected rows, kept inputs), before scaling."""
        block = rows.plain.block(selection)
        if rows.is_sparse:
            return np.asarray(block[:, self.kept_inputs].toarray())
        return np.asarray(block.take(self.kept_inputs, axis=1))

    def joint_inputs(self, cells: Mapping[int, Array]) -> Array:
        """The scaled (rows, joint scores), from `FrameRows.joint_cells`."""
        assert self.schema.joint is not None
        table = self.scaling.table.take(self.schema.joint_inputs, axis=1)
        scores = Rows(self.schema.joint.scores(cells))
        return np.asarray(Scaling("", table).apply(scores, EVERY_ROW, self.precision, 1))

    def covering(self, data: TrainingSet, threads: int) -> "Features":
        """With a domain that takes in these training rows."""
        domain = self.domain and self.domain.covering(self.schema, data, threads)
        return self if domain is self.domain else replace(self, domain=domain)

    def reading(self, X: Any) -> contextlib.AbstractContextManager[Rows]:
        """Rows to predict for. Once they have been used, a warning names any that lay far out."""
        rows = self.confined(self.schema.read_new(X))
        if isinstance(rows, ConfinedRows):
            return _warning_after(rows)
        return contextlib.nullcontext(rows)  # A generator would slow a single row noticeably.

    @property
    def target_range(self) -> TargetRange | None:
        return self.domain.target_range if self.domain else None

    def confined(self, rows: Rows) -> Rows:
        return rows if self.domain is None else ConfinedRows(rows, self.schema, self.domain)

    @property
    def local(self) -> LocalNeurons | None:
        """The last neurons, if they are fitted cell by cell to the residuals of the others."""
        last = self.neurons.parts[-1] if isinstance(self.neurons, SideBySide) else None
        return last if isinstance(last, LocalNeurons) and last.is_staged else None

    @cached_property
    def _without_local(self) -> "Features":
        assert isinstance(self.neurons, SideBySide)
        return replace(self, neurons=SideBySide(self.neurons.parts[:-1]))

    @property
    def dense(self) -> "Features":
        """Without `local`. These are the neurons whose H a solver or a stream forms."""
        return self if self.local is None else self._without_local

    def with_local(self, local: LocalNeurons | None) -> "Features":
        if local is None:
            return self
        parts = self.neurons.parts if isinstance(self.neurons, SideBySide) else (self.neurons,)
        local = replace(local, n_inputs=self.scaling.n_inputs)  # A stream may have added some.
        return replace(self, neurons=SideBySide((*parts, local)))

    def block_rows(self, rows: Rows) -> int:
        """For blocks of H."""
        return _block_rows(rows, max(self.neurons.widest, self.width))

    def product_rows(self, rows: Rows) -> int:
        """For blocks of `Neurons.products`."""
        return _block_rows(rows, self.neurons.widest_in_products)

    def fill(self, rows: Rows, selection: Selection, out: Array, threads: int) -> None:
        """Write H for one block of rows to `out`, which is (rows, width)."""
        self.neurons.apply(
            self.scaling.apply(rows, selection, self.precision, threads), out, threads
        )

    @cached_property
    def one_layer(self) -> tuple[Array, Array, Array, str] | None:
        """The scaling table, panels, bias and activation, if the neurons are one dense layer."""
        if not isinstance(self.neurons, DenseNeurons):
            return None
        return self.scaling.table, *self.neurons.packed(self.precision, 1), self.neurons.activation

    def of_few(self, rows: Rows, n_threads: int | None) -> Array:
        """The (rows, width) H, by a route with little overhead when the rows are few."""
        if rows.shape[0] * self.width > _FEW_ENTRIES:
            return self.transform(rows, thread_count(n_threads))
        hidden, layer = np.empty((rows.shape[0], self.width), self.precision), self.one_layer
        is_done = (
            layer
            and not rows.is_sparse
            and native.hidden_rows(rows.block(EVERY_ROW), *layer, hidden)
        )
        # The general route also runs if the kernel failed, since it can name the bad cell.
        if not is_done:
            self.fill(rows, EVERY_ROW, hidden, 1)
        return hidden

    def blocks(self, rows: Rows, threads: int, n_outputs: int = 1) -> Iterator[tuple[slice, Array]]:
        """Yields H in blocks of (rows, width), each of which overwrites the last. A block is short
        enough for its (rows, n_outputs) scores to fit a block too."""
        step = min(self.block_rows(rows), block_rows(n_outputs))
        buffer = empty_block(min(step, rows.shape[0]), self.width, self.precision)
        for span in spans(rows.shape[0], step):
            hidden = buffer[: span.stop - span.start]
            self.fill(rows, span, hidden, threads)
            yield span, hidden

    def transform(self, rows: Rows, threads: int, chosen: Array | None = None) -> Array:
        """The (rows, width) H of all rows, or of the `chosen` ones."""
        count = rows.shape[0] if chosen is None else len(chosen)
        require_memory(
            count * self.width * self.precision.itemsize,
            f"The hidden matrix of {count} rows x {self.width} neurons",
            "Transform fewer rows at a time.",
        )
        hidden = np.empty((count, self.width), self.precision)
        for span in spans(count, self.block_rows(rows)):
            self.fill(rows, span if chosen is None else chosen[span], hidden[span], threads)
        return hidden

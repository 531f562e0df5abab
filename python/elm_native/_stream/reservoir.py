"""A bounded sample of a stream's rows, for leave-one-out errors."""

import math
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable
from .._base.linalg import multiply
from .._data.duplicates import MOST_STACKED_COPIES
from .._data.rows import hash_rows
from .._readout.equations import Sample
from .._readout.hidden_rows import HiddenRows
from .._train.held_out import sample_size

_FEWEST_DISTINCT = 40
_UNUSUAL_SIZE = 1000


@dataclass(frozen=True, eq=False)
class Reservoir(Immutable):
    """The rows with the highest keys, so that two reservoirs merge into that of both streams."""

    hidden: Array  # (rows, the row and its altered copies, neurons)
    targets: Array  # (rows, outputs)
    weights: Array  # (rows,)
    keys: Array  # (rows,)
    seen: Array  # (rows,): whether a neuron may have been built from the row.

    def _is_consistent(self) -> bool:
        return len({len(part) for part in self._parts()}) == 1 and self.hidden.ndim == 3

    @classmethod
    def empty(cls, group: int, width: int, n_outputs: int, dtype: str) -> "Reservoir":
        hidden, targets = np.empty((0, group, width), dtype), np.empty((0, n_outputs))
        return cls(hidden, targets, np.empty(0), np.empty(0), np.empty(0, bool))

    @property
    def group(self) -> int:
        return int(self.hidden.shape[1])

    @property
    def capacity(self) -> int:
        return sample_size(self.group)

    def sampled(self) -> Sample:
        targets = self.targets.repeat(self.group, axis=0)
        return Sample(self.hidden.reshape(-1, self.hidden.shape[2]), targets, self.weights)

    def _parts(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, rows: Array) -> "Reservoir":
        return Reservoir(*(part[rows] for part in self._parts()))

    def merged(self, other: "Reservoir") -> "Reservoir":
        """`other` may be a view of a whole block: only the rows that get in are copied."""
        least = self.keys.min() if len(self.keys) >= self.capacity else -np.inf
        rivals = np.flatnonzero((other.keys > least) & (other.weights > 0))
        if len(rivals) == 0:
            return self
        best = np.sort(
            np.argsort(-np.append(self.keys, other.keys[rivals]), kind="stable")[: self.capacity]
        )
        own = best[best < len(self.keys)]
        new = rivals[best[best >= len(self.keys)] - len(self.keys)]
        pairs = zip(self._parts(), other._parts(), strict=True)
        return Reservoir(*(np.concatenate([ours[own], theirs[new]]) for ours, theirs in pairs))

    @property
    def _reach(self) -> Array:
        """(rows,): how far the signature of an equal row may lie. Another CPU level, or a sparse
        copy, changes the last bits of H."""
        norms = np.sqrt(np.einsum("ij,ij->i", *[self.hidden[:, 0]] * 2, dtype=float))
        return np.asarray((1e-4 if self.hidden.dtype == np.float32 else 1e-9) * norms)

    def with_duplicates_merged(self) -> "Reservoir":
        """So that leaving a row out does not leave its copy in. Rows that recur often do so by
        nature, as new rows will, and stay apart."""
        if len(self.keys) == 0:
            return self
        signatures = _signatures(self.hidden[:, 0], self.targets, 1)
        order = np.lexsort((signatures[:, 0], signatures[:, -1]))
        steps = np.abs(np.diff(signatures[order], axis=0))
        differs = (steps[:, :-1].max(axis=1) > self._reach[order[1:]]) | (steps[:, -1] > 0)
        runs = np.append(0, differs.cumsum())[np.argsort(order)]
        _, firsts, groups = np.unique(runs, return_index=True, return_inverse=True)
        if (
            not 1 < np.bincount(groups).max() <= MOST_STACKED_COPIES
            or len(firsts) < _FEWEST_DISTINCT
        ):
            return self
        merged = replace(self.take(firsts), weights=np.bincount(groups, self.weights))
        return merged.take(np.argsort(firsts))

    def without(self, block: HiddenRows, n_rows: int, threads: int) -> "Reservoir":
        """Less the rows of the block, which is part of `n_rows`. Of equal rows, the sample gives up
        its share."""
        if len(self.keys) == 0:
            return self
        ours = _signatures(self.hidden[:, 0], self.targets, threads)
        theirs = _signatures(block.hidden[:: self.group], block.targets[:: self.group], threads)
        theirs, reach = theirs[np.argsort(theirs[:, 0])], self._reach
        starts = np.searchsorted(theirs[:, 0], ours[:, 0] - reach, "left")
        stops = np.searchsorted(theirs[:, 0], ours[:, 0] + reach, "right")
        share = min(len(self.keys) * self.group / max(n_rows, 1), 1)
        kept, given_up = np.ones(len(self.keys), bool), Counter[int]()
        for row in np.flatnonzero(starts < stops).tolist():
            near = theirs[starts[row] : stops[row]]
            is_close = (np.abs(near - ours[row])[:, :-1] <= reach[row]).all(axis=1)
            equal = starts[row] + np.flatnonzero(is_close & (near[:, -1] == ours[row, -1]))
            if len(equal) and given_up[equal[0]] < math.ceil(share * len(equal)):
                kept[row] = False
                given_up[equal[0]] += 1
        return self.take(kept)

    @cached_property
    def _usual(self) -> tuple[float, Array, Array]:
        """The usual size of a row of H, and each target's median and usual distance from it."""

        def typical(sizes: Array) -> float:
            return (
                float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else np.inf
            )

        middle = np.quantile(self.targets, 0.5, axis=0, method="nearest")
        spreads = np.array([typical(each) for each in np.abs(self.targets - middle).T])
        # A lone departure from a constant is judged by the size of that constant.
        is_lone = np.count_nonzero(self.targets != middle, axis=0) < 3
        spreads[is_lone] = np.where(middle == 0, np.inf, np.abs(middle))[is_lone]
        return typical(np.abs(self.hidden[:, 0]).max(axis=1)), middle, spreads

    def excess_of(self, block: HiddenRows) -> Array:
        """How many times the usual size the block's largest weighted entries of H and of T are."""
        if len(self.keys) == 0:
            return np.zeros(2)
        size, middle, spreads = self._usual
        hidden, targets = np.abs(block.hidden), np.abs(block.targets - middle) / spreads
        if block.weights is not None:
            roots = np.sqrt(block.weights)[:, None]
            hidden, targets = hidden * roots, targets * roots
        return np.array([hidden.max() / size, targets.max()])

    def is_usual(self, block: HiddenRows) -> bool:
        """Whether removing the block surely leaves the sums accurate."""
        return len(self.keys) > 0 and self.excess_of(block).max() < _UNUSUAL_SIZE

    def decayed(self, factor: float) -> "Reservoir":
        return replace(self, weights=self.weights * factor)

    def widened(self, neurons: Array, outputs: Array, shape: tuple[int, int]) -> "Reservoir":
        """As `Statistics.widened`."""
        hidden = np.zeros((*self.hidden.shape[:2], shape[0]), self.hidden.dtype)
        targets = np.zeros((len(self.targets), shape[1]))
        hidden[:, :, neurons], targets[:, outputs] = self.hidden, self.targets
        return replace(self, hidden=hidden, targets=targets)


def _signatures(hidden: Array, targets: Array, threads: int) -> Array:
    """(rows, 5): four random projections of H, and a hash of the targets."""
    directions = np.random.default_rng(0).standard_normal((hidden.shape[1], 4))
    return np.column_stack(
        [multiply(hidden, directions, threads), hash_rows(targets, threads) >> np.uint64(12)]
    )


def random_keys(numbers: Array, hidden: Array) -> Array:
    """Keys that need no generator state, and differ between workers that count alike."""
    return hash_rows(np.column_stack([numbers, hidden[:, :4]]), 1).astype(np.float64)

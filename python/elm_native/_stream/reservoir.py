"""A bounded sample of a stream's rows, for leave-one-out errors."""

import math
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable
from .._base.linalg import multiply
from .._data.rows import hash_rows
from .._data.scaling import SHIFT
from .._features import Features
from .._readout.equations import Sample
from .._readout.hidden_rows import HiddenRows
from .._train.held_out import class_quota, ranks_in_class, sample_size

# A row this many times the usual size is removed at once and with checks, not through the backlog.
_UNUSUAL_SIZE = 1000
# A target that departs from its median in fewer rows than this has no usual spread.
_FEWEST_DEPARTURES = 3
# A float64 holds a 64-bit hash exactly once this many of its bits are dropped.
_DROPPED_HASH_BITS = np.uint64(12)


class Sampling(NamedTuple):
    """How a stream's rows are sampled."""

    by_class: bool  # Whether each class keeps a quota of rows, so that rare ones stay.
    # Whether rows of equal priority are copies, which share one entry with their total weight.
    merges_copies: bool


@dataclass(frozen=True, eq=False)
class Reservoir(Immutable):
    """The rows of highest priority, so that two reservoirs merge into that of both streams."""

    hidden: Array  # (rows, the row and its altered copies, neurons)
    targets: Array  # (rows, outputs)
    weights: Array  # (rows,)
    priorities: Array  # (rows,)
    seen: Array  # (rows,): whether the row helped to build a neuron.
    # (rows, kept inputs), before scaling. A row from a file of format version 2 is all infinite.
    inputs: Array

    def _is_consistent(self) -> bool:
        return len({len(part) for part in self._parts()}) == 1 and self.hidden.ndim == 3

    @classmethod
    def empty(cls, versions: int, features: Features, n_outputs: int) -> "Reservoir":
        hidden = np.empty((0, versions, features.width), features.dtype)
        targets, inputs = np.empty((0, n_outputs)), np.empty((0, len(features.kept_inputs)))
        return cls(hidden, targets, np.empty(0), np.empty(0), np.empty(0, bool), inputs)

    @property
    def n_versions(self) -> int:
        return int(self.hidden.shape[1])

    @property
    def capacity(self) -> int:
        return sample_size(self.n_versions)

    def sampled(self) -> Sample:
        targets = self.targets.repeat(self.n_versions, axis=0)
        return Sample(self.hidden.reshape(-1, self.hidden.shape[2]), targets, self.weights)

    def _parts(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, rows: Array) -> "Reservoir":
        return Reservoir(*(part[rows] for part in self._parts()))

    def best(self, ranks: Array, labels: Array | None) -> Array:
        """The sorted indices of the rows to keep, from their (rows,) priorities and classes."""
        order = np.argsort(-ranks, kind="stable")
        is_kept = np.arange(len(order)) < self.capacity
        if labels is not None:
            is_kept |= ranks_in_class(labels[order]) < class_quota(self.targets.shape[1])
        return np.sort(order[is_kept])

    def _may_enter(self, other: "Reservoir", by_class: bool) -> Array:
        """The places of those rows of `other` that outrank one of ours, or fill a free place."""
        count = len(self.priorities)
        if count < self.capacity:
            return np.flatnonzero(other.weights > 0)
        least = np.partition(self.priorities, count - self.capacity)[count - self.capacity]
        if by_class:
            order, n_classes = np.argsort(-self.priorities), self.targets.shape[1]
            labels, of_class = self.targets.argmax(axis=1)[order], np.full(n_classes, -np.inf)
            is_last = ranks_in_class(labels) == class_quota(n_classes) - 1
            of_class[labels[is_last]] = self.priorities[order[is_last]]
            least = np.minimum(least, of_class[other.targets.argmax(axis=1)])
        return np.flatnonzero((other.priorities >= least) & (other.weights > 0))

    def merged(self, other: "Reservoir", sampling: Sampling) -> "Reservoir":
        """The sample of both sets of rows. `other` may be a view of a whole block, since only the
        rows that enter are copied."""
        entrants = self._may_enter(other, sampling.by_class)
        if len(entrants) == 0:
            return self
        ranks = np.append(self.priorities, other.priorities[entrants])
        weights, places = np.append(self.weights, other.weights[entrants]), np.arange(len(ranks))
        if sampling.merges_copies:
            _, firsts, entries = np.unique(ranks, return_index=True, return_inverse=True)
            places, weights = np.sort(firsts), np.bincount(firsts[entries], weights)
        labels = None
        if sampling.by_class:
            labels = np.append(self.targets.argmax(axis=1), other.targets[entrants].argmax(axis=1))
            labels = labels[places]
        kept, count = places[self.best(ranks[places], labels)], len(self.priorities)
        own, new = kept[kept < count], entrants[kept[kept >= count] - count]
        pairs = zip(self._parts(), other._parts(), strict=True)
        both = Reservoir(*(np.concatenate([ours[own], theirs[new]]) for ours, theirs in pairs))
        return replace(both, weights=weights[kept])

    def judges(self, fewest: int) -> "Reservoir":
        """The rows that built no neuron, filled up with others if they are fewer than `fewest`."""
        count = max(np.count_nonzero(~self.seen), fewest)
        return self.take(np.argsort(self.seen, kind="stable")[:count])

    @property
    def _signature_tolerance(self) -> Array:
        """(rows,): how far the signature of an equal row may differ. Another CPU level, or a sparse
        copy of the row, changes the last bits of H."""
        norms = np.sqrt(np.einsum("ij,ij->i", *[self.hidden[:, 0]] * 2, dtype=float))
        return np.asarray((1e-4 if self.hidden.dtype == np.float32 else 1e-9) * norms)

    def with_duplicates_merged(self) -> "Reservoir":
        """Merges the copies that equal priorities do not reveal, as in a discrete table that was
        added twice.

        Nothing is merged if a row recurs often. Such rows recur by nature, as new rows will too.
        """
        if len(self.priorities) == 0:
            return self
        signatures = _signatures(self.hidden[:, 0], self.targets, 1)
        order = np.lexsort((signatures[:, 0], signatures[:, -1]))
        steps = np.abs(np.diff(signatures[order], axis=0))
        differs = (steps[:, :-1].max(axis=1) > self._signature_tolerance[order[1:]]) | (
            steps[:, -1] > 0
        )
        runs = np.append(0, differs.cumsum())[np.argsort(order)]
        _, firsts, groups = np.unique(runs, return_index=True, return_inverse=True)
        if (
            not 1 < np.bincount(groups).max() <= rules.Duplicates.MOST_STACKED_COPIES
            or len(firsts) < rules.Duplicates.FEWEST_DISTINCT_STREAMED_ROWS
        ):
            return self
        merged = replace(self.take(firsts), weights=np.bincount(groups, self.weights))
        return merged.take(np.argsort(firsts))

    def without(self, block: HiddenRows, n_rows: int, threads: int) -> "Reservoir":
        """The sample without the rows of the block, which are among the stream's `n_rows`.

        Where many rows are equal, only the sampled share of the removed ones is dropped.
        """
        if len(self.priorities) == 0:
            return self
        ours = _signatures(self.hidden[:, 0], self.targets, threads)
        theirs = _signatures(
            block.hidden[:: self.n_versions], block.targets[:: self.n_versions], threads
        )
        theirs, tolerance = theirs[np.argsort(theirs[:, 0])], self._signature_tolerance
        starts = np.searchsorted(theirs[:, 0], ours[:, 0] - tolerance, "left")
        stops = np.searchsorted(theirs[:, 0], ours[:, 0] + tolerance, "right")
        share = min(len(self.priorities) * self.n_versions / max(n_rows, 1), 1)
        kept, n_dropped = np.ones(len(self.priorities), bool), Counter[int]()
        for row in np.flatnonzero(starts < stops).tolist():
            near = theirs[starts[row] : stops[row]]
            is_close = (np.abs(near - ours[row])[:, :-1] <= tolerance[row]).all(axis=1)
            equal = starts[row] + np.flatnonzero(is_close & (near[:, -1] == ours[row, -1]))
            if len(equal) and n_dropped[equal[0]] < math.ceil(share * len(equal)):
                kept[row] = False
                n_dropped[equal[0]] += 1
        return self.take(kept)

    @cached_property
    def _usual_sizes(self) -> tuple[float, Array, Array]:
        """The usual size of a row of H, the (outputs,) medians of the targets, and their (outputs,)
        usual distances from those medians."""

        def typical(sizes: Array) -> float:
            return (
                float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else np.inf
            )

        middle = np.quantile(self.targets, 0.5, axis=0, method="nearest")
        spreads = np.array([typical(each) for each in np.abs(self.targets - middle).T])
        # A lone departure from a constant is judged by the size of that constant.
        is_lone = np.count_nonzero(self.targets != middle, axis=0) < _FEWEST_DEPARTURES
        spreads[is_lone] = np.where(middle == 0, np.inf, np.abs(middle))[is_lone]
        return typical(np.abs(self.hidden[:, 0]).max(axis=1)), middle, spreads

    def excess_of(self, block: HiddenRows) -> Array:
        """(2,): the block's largest weighted entries of H and of T, over their usual sizes."""
        if len(self.priorities) == 0:
            return np.zeros(2)
        size, middle, spreads = self._usual_sizes
        hidden, targets = np.abs(block.hidden), np.abs(block.targets - middle) / spreads
        if block.weights is not None:
            roots = np.sqrt(block.weights)[:, None]
            hidden, targets = hidden * roots, targets * roots
        return np.array([hidden.max() / size, targets.max()])

    def is_usual(self, block: HiddenRows) -> bool:
        """Whether removing the block surely leaves the sums accurate."""
        return len(self.priorities) > 0 and self.excess_of(block).max() < _UNUSUAL_SIZE

    def decayed(self, factor: float) -> "Reservoir":
        return replace(self, weights=self.weights * factor)

    def with_inputs_of(self, features: Features) -> "Reservoir":
        """Each late input gets the value that leaves its neurons at zero."""
        added = features.scaling.table[SHIFT, features.kept_inputs[self.inputs.shape[1] :]]
        return replace(self, inputs=np.hstack([self.inputs, np.tile(added, (len(self.inputs), 1))]))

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
        [multiply(hidden, directions, threads), hash_rows(targets, threads) >> _DROPPED_HASH_BITS]
    )


def priorities(numbers: Array, hidden: Array, keys: Array | None, seen: Array) -> Array:
    """(rows,) random numbers that need no generator state. Rows that built a neuron come last.

    With the rows' `keys`, copies get the same number. Otherwise it comes from each row's number in
    its stream, and from its H, so that it differs between workers that count alike.
    """
    if keys is None:
        hashes = hash_rows(np.column_stack([numbers, hidden[:, :4]]), 1)
    else:
        hashes = hash_rows(keys.view(np.uint32).reshape(-1, 2), 1)
    return np.asarray(hashes.astype(np.float64) - seen * 2.0**64)

"""Which rows built a set of features.

One rule keeps every estimate honest: a row that helped to make something never judges it. Features
carry their `Provenance`, and every way of training asks it, so that no route can forget.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import EVERY_ROW, Array, union
from .._base.immutable import Immutable
from .rows import Rows, WithOwnMeans
from .split import RowSplit
from .training_set import TARGET_BITS, TrainingSet

_FINGERPRINT_ROWS = 32
# With this many rows for each distinct one, new rows repeat the old, and none is special.
_ROWS_THAT_RECUR = 4


@dataclass(frozen=True, eq=False)
class RowRoles(Immutable):
    """What each training row was used for. A row is known by its key, in any order or batch."""

    keys: Array  # (rows,), rising and distinct.
    built_neurons: Array  # (rows,)
    mean_inputs: Array  # (means,): the inputs that hold the mean targets of categories.
    # (rows, means): those inputs as the other rows give them. NaN where a row takes the usual ones.
    own_means: Array

    def _is_consistent(self) -> bool:
        count = len(self.keys)
        arrays = self.keys, self.built_neurons, self.mean_inputs, self.own_means
        return (
            "".join(each.dtype.kind for each in arrays) == "ubif"
            and self.keys.shape == self.built_neurons.shape == (count,)
            and self.own_means.shape == (count, *self.mean_inputs.shape)
            and count > 0
        )

    @classmethod
    def of(cls, data: TrainingSet, pool: Array, others: Array, threads: int) -> "RowRoles":
        """The rows of `pool` built neurons, and the `others` are known not to have."""
        means = data.rows if isinstance(data.rows, WithOwnMeans) else None
        rows = union(pool, others)
        if means:
            rows = union(rows, np.flatnonzero(means.places >= 0))
        keys, firsts, counts = np.unique(
            data.keys(rows, threads), return_index=True, return_counts=True
        )
        built = np.isin(rows[firsts], pool) & (len(rows) < _ROWS_THAT_RECUR * len(keys))
        if means is None:
            return cls(keys, built, np.empty(0, int), np.empty((len(keys), 0), np.float32))
        # Rows that recur lie in several folds. The means of any one fold would give away their
        # target, since rows of the same category with another target would get other means.
        places = np.where(counts == 1, means.places[rows[firsts]], -1)
        values = np.where(places[:, None] < 0, np.float32(np.nan), means.own[places])
        return cls(keys, built, means.inputs, values)

    def find(self, keys: Array) -> Array:
        """The place of each key, or -1.

        A row that comes back with another target is still known, if no other row had its inputs.
        """
        own, last = self.keys, len(self.keys) - 1
        exact = np.minimum(np.searchsorted(own, keys), last)
        first = np.searchsorted(own, keys & ~TARGET_BITS)
        is_alone = np.searchsorted(own, keys | TARGET_BITS, "right") == first + 1
        return np.where(own[exact] == keys, exact, np.where(is_alone, first, -1))

    def joined(self, earlier: "RowRoles") -> "RowRoles":
        """With the rows of an earlier record that this one lacks."""
        keys, firsts = np.unique(np.append(self.keys, earlier.keys), return_index=True)
        built = np.append(self.built_neurons, earlier.built_neurons)[firsts]
        means = np.concatenate([self.own_means, earlier.own_means])[firsts]
        return RowRoles(keys, built, self.mean_inputs, means)


@dataclass(frozen=True, eq=False)
class Provenance(Immutable):
    """Features that were built from training rows have one. Random neurons need none."""

    # None in a saved Model, which must not show whether someone was among the training rows.
    roles: RowRoles | None
    # Without the roles, these two still recognise a table that starts with the training rows.
    fingerprint: str | None  # None if no neuron was built from any row.
    held_out_rows: Array | None
    # What the held-out rows chose: alpha, over the mean weight of a row, and how many settings.
    alpha: float | None = None
    n_choices: float = 0.0
    unexplained: float = 0.0  # The share of the targets' variance that was left on those rows.
    # With few groups: the residuals of whole refits over those of the groups that were held out.
    optimism: float = 1.0
    loss: str = "squared"  # That the neurons were built under, and that alpha belongs to.

    def _is_consistent(self) -> bool:
        is_usable = 0 <= self.n_choices < 1e3 and 0 < self.optimism < np.inf
        return is_usable and (self.alpha is None or 0 < self.alpha < np.inf)

    @classmethod
    def of(
        cls, data: TrainingSet, split: RowSplit, threads: int, *, built_neurons: bool
    ) -> "Provenance | None":
        """For features that have just been built from the pool of this split."""
        if built_neurons:
            roles = RowRoles.of(data, split.pool, split.held_out, threads)
            return cls(roles, _fingerprint(data.rows, data.n_rows), split.held_out.copy())
        if isinstance(data.rows, WithOwnMeans):
            return cls(RowRoles.of(data, split.pool[:0], split.pool, threads), None, None)
        return None

    def followed_by(self, later: "Provenance") -> "Provenance":
        """For features that other rows have since helped to change."""
        roles = later.roles
        if roles and self.roles:
            roles = roles.joined(self.roles)
        return replace(
            self, roles=roles, fingerprint=later.fingerprint, held_out_rows=later.held_out_rows
        )

    def without_roles(self) -> "Provenance":
        return replace(self, roles=None)

    def restored(self, data: TrainingSet, threads: int) -> "Provenance":
        """With roles again, if `data` starts with the training rows or has their target means."""
        if self.roles is not None:
            return self
        pool, count = np.empty(0, int), self.n_rows
        if 0 < count <= data.n_rows and _fingerprint(data.rows, count) == self.fingerprint:
            assert self.held_out_rows is not None
            pool = np.setdiff1d(data.weighted_rows[data.weighted_rows < count], self.held_out_rows)
        if len(pool) == 0 and not isinstance(data.rows, WithOwnMeans):
            return self
        return replace(self, roles=RowRoles.of(data, pool, data.weighted_rows, threads))

    @property
    def n_rows(self) -> int:
        """Of the table that built the neurons, or 0 if none did."""
        return int(self.fingerprint.partition(":")[0]) if self.fingerprint else 0

    @property
    def knows_its_rows(self) -> bool:
        """False if the rows that built the neurons could be among any others, unnoticed."""
        return self.fingerprint is None or bool(self.roles and self.roles.built_neurons.any())

    @property
    def has_means(self) -> bool:
        return self.roles is not None and len(self.roles.mean_inputs) > 0

    def built_neurons(self, keys: Array) -> Array:
        """(rows,): whether the row of each key helped to build a neuron, and so may not judge."""
        if self.roles is None:
            return np.zeros(len(keys), bool)
        places = self.roles.find(keys)
        return np.asarray((places >= 0) & self.roles.built_neurons[places])

    def with_own_means(self, data: TrainingSet, threads: int) -> TrainingSet:
        """The rows as a readout must see them: none with a mean of its own target."""
        if (roles := self.roles) is None or not self.has_means:
            return data
        places = roles.find(data.keys(EVERY_ROW, threads))
        places[np.isnan(roles.own_means[places, 0])] = -1
        if (places < 0).all():
            return data
        rows = WithOwnMeans(data.rows.plain, roles.mean_inputs, roles.own_means, places)
        return replace(data, rows=rows)


def _fingerprint(rows: Rows, count: int) -> str:
    """Of the first so many rows. It is part of the file format."""
    spread = np.linspace(0, count - 1, _FINGERPRINT_ROWS).astype(int)
    return f"{count}:{zlib.crc32(rows.plain.take(spread).hashes(1).tobytes()):08x}"

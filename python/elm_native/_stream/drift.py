"""`forgetting="auto"`: readouts with memories of several lengths, mixed by their latest errors.

A few full readouts forget slowly, and are solved anew every so many rows. Small Kalman filters
follow their residuals row by row, along the leading directions of H.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array, Workspace
from .._base.immutable import Immutable, is_floats
from .._base.kernels import native
from .._base.linalg import multiply, truncated_svd
from .._base.penalty import Penalty
from .._features import DenseNeurons
from .._readout.equations import Sample, equations_of
from .._readout.hidden_rows import HiddenRows
from .._readout.solution import with_intercept
from .._readout.statistics import GramStatistics, Statistics
from .._readout.tall import definite_factor
from .prequential import RecentErrors

# The first readout forgets nothing. These are the memories of the others, in rows.
_MEMORIES = (4000, 500)
# Each filter's memory in rows, and the variance of its coefficients. The first corrects nothing.
_FILTERS = ((math.inf, 0), (1000, 0.3), (200, 3), (100, 30), (30, 30), (30, 1000))
_SETTINGS = np.array([(1 - 1 / memory, variance) for memory, variance in _FILTERS])
# The filters see this many leading components of H, which subspace iteration finds.
_N_DIRECTIONS, _N_ITERATIONS = 32, 3
# Each pair of a filter and a readout gets a share of the prediction, in proportion to its
# discounted loss to the power -sharpness. The pair that forgets nothing is preferred by a factor.
_LOSS_DISCOUNT, _SHARPNESS, _PREFERENCE = 1 - 1 / 200, 30.0, 10.0
_MIXING = _LOSS_DISCOUNT, _SHARPNESS, _PREFERENCE
# The readouts are solved anew when the rows have grown by this share, or by this many rows.
_REFRESHING_GROWTH, _MOST_WAITING_ROWS = 1 / 24, 192
# The first readout penalises the reserve neurons this many times more than the others do, since
# those neurons are only there to follow drift.
_RESERVE_PENALTY = 1e6


@dataclass(frozen=True, eq=False)
class Drift(Immutable):
    """The state of automatic forgetting. cpp/stream/drift.hpp describes the filters."""

    sums: tuple[Statistics, ...]  # One for each of `_MEMORIES`.
    reserve: tuple[int, int]  # The span of the neurons that were not built from the target.
    losses: Array  # (filters, readouts): the discounted sums of squared errors.
    shares: Array  # (filters, readouts): each pair's share of the prediction.
    # A linear map of H. Its outputs are the scores of each readout, then the filters' inputs.
    readouts: DenseNeurons | None = None
    covariances: Array | None = None  # (filters, inputs * inputs)
    coef: Array | None = None  # (filters, readouts * outputs * inputs)
    n_waiting: int = 0  # The rows that came since the readouts were last solved.
    n_solved: int = 0  # The rows that the readouts were solved for.
    n_directed: int = 0  # The rows that there were when the filters' directions were found.
    errors: RecentErrors | None = None

    def _is_consistent(self) -> bool:
        shape = len(_FILTERS), len(_MEMORIES) + 1
        is_shaped = is_floats(self.losses, *shape) and is_floats(self.shares, *shape)
        parts = self.readouts, self.covariances, self.coef
        return (
            is_shaped
            and len(self.sums) == len(_MEMORIES)
            and len({each is None for each in parts}) == 1
        )

    @classmethod
    def empty(cls, width: int, n_outputs: int, reserve: tuple[int, int]) -> "Drift":
        sums = tuple(Statistics.empty(width, n_outputs, "float64") for _ in _MEMORIES)
        losses, shares = np.zeros((2, len(_FILTERS), len(sums) + 1))
        shares[0, 0] = 1
        return cls(sums, reserve, losses, shares)

    @property
    def rows_until_due(self) -> int:
        """How many more rows may come before the readouts must be solved anew."""
        most = min(math.ceil(_REFRESHING_GROWTH * self.n_solved), _MOST_WAITING_ROWS)
        return 0 if self.readouts is None else max(most - self.n_waiting, 0)

    def widened(self, neurons: Array, outputs: Array, shape: tuple[int, int]) -> "Drift":
        """As `Statistics.widened`. The readouts and filters start again at the next refresh."""
        sums = tuple(each.widened(neurons, outputs, shape) for each in self.sums)
        return replace(self, sums=sums, readouts=None, covariances=None, coef=None, n_directed=0)

    def skipping(self, block: HiddenRows) -> "Drift":
        """Counts the rows without showing them to the filters."""
        return replace(self, n_waiting=self.n_waiting + len(block.hidden))

    def following(self, block: HiddenRows, threads: int) -> "Drift":
        """Updates the filters with the rows. The caller must also pass the rows to `summing`."""
        hidden, targets, weights, *_ = block
        if self.readouts is None or self.covariances is None or self.coef is None:
            return self.skipping(block)
        values = self.readouts.outputs(hidden, np.float64, threads)
        n_scores = self.losses.shape[1] * targets.shape[1]
        residuals = np.tile(targets, self.losses.shape[1]) - values[:, :n_scores]
        # The filters' variances are set for a weight of 1, so the weights are made relative.
        relative = np.ones(len(hidden)) if weights is None else weights / self._usual_weight
        covariances, coef = self.covariances.copy(), self.coef.copy()
        losses, shares, errors = self.losses.copy(), self.shares.copy(), np.empty(targets.shape)
        filters = _SETTINGS, covariances, coef, losses, shares
        native.follow_drift(values[:, n_scores:], residuals, relative, *_MIXING, *filters, errors)
        weighted = np.flatnonzero(relative)
        latest = RecentErrors(
            targets[weighted], errors[weighted], relative[weighted], len(weighted)
        )
        return replace(
            self,
            covariances=covariances,
            coef=coef,
            losses=losses,
            shares=shares,
            n_waiting=self.n_waiting + len(hidden),
            errors=latest.after(self.errors),
        )

    @property
    def _usual_weight(self) -> float:
        slowest, fastest = self.sums[0], self.sums[-1]
        return fastest.weight / min(max(slowest.n_rows, 1), _MEMORIES[-1]) or 1.0

    def summing(self, block: HiddenRows, threads: int, workspace: Workspace) -> "Drift":
        """Adds the rows to the sums of each memory, and decays the earlier ones."""
        sums = tuple(each.copy() for each in self.sums)
        for each, memory in zip(sums, _MEMORIES, strict=True):
            keep, count = 1 - 1 / memory, len(block.hidden)
            decay = keep ** np.arange(count - 1, -1, -1)
            each.decay(keep**count)
            weights = decay if block.weights is None else decay * block.weights
            each.add(block._replace(weights=weights), threads, workspace)
        return replace(self, sums=sums)

    def refreshed(
        self, whole: Statistics, penalty: Penalty, alpha: float, fit_intercept: bool, threads: int
    ) -> "Drift":
        """With the readouts solved anew. `whole` holds the sums that forget nothing."""
        raised = penalty.diagonal.copy()
        raised[slice(*self.reserve)] *= _RESERVE_PENALTY
        penalties = [replace(penalty, diagonal=raised), *[penalty] * len(self.sums)]
        solved = [
            _readout(sums, each, alpha, fit_intercept, threads)
            for sums, each in zip((whole, *self.sums), penalties, strict=True)
        ]
        n_rows, n_scores = self.n_solved + self.n_waiting, len(solved) * whole.n_outputs
        drift = replace(self, n_solved=n_rows, n_waiting=0)
        if self.readouts is None or n_rows >= 2 * self.n_directed:
            solved.append(self._directions(fit_intercept, threads))
            size = len(solved[-1][1])
            covariances = _SETTINGS[:, 1:] * np.eye(size).ravel()
            filters = {
                "covariances": covariances,
                "coef": np.zeros((len(_FILTERS), n_scores * size)),
            }
            n_directed = n_rows
        else:
            solved.append((self.readouts.weights[:, n_scores:], self.readouts.bias[n_scores:]))
            filters, n_directed = {}, self.n_directed
        weights, bias = map(np.hstack, zip(*solved, strict=True))
        readouts = DenseNeurons(weights, bias, "identity")
        return replace(drift, readouts=readouts, n_directed=n_directed, **filters)

    def _directions(self, fit_intercept: bool, threads: int) -> tuple[Array, Array]:
        """The (neurons, inputs) weights and (inputs,) bias that give the inputs of the filters.

        The first input is a constant. The others are the leading components of H, which is scaled
        to a total variance of 1.
        """
        sums = self.sums[0]
        assert isinstance(sums, GramStatistics)
        start, stop = self.reserve if self.reserve[1] else (0, sums.n_hidden)
        is_used = (start <= np.arange(sums.n_hidden)) & (np.arange(sums.n_hidden) < stop)
        basis = np.random.default_rng(0).standard_normal((sums.n_hidden, _N_DIRECTIONS))
        for _ in range(_N_ITERATIONS):
            moved = sums.square.times(basis * is_used[:, None], threads) * is_used[:, None]
            basis = truncated_svd(moved, 1e-12).left if moved.any() else moved[:, :0]
        variance = sums.square.diagonal()[is_used].sum() / max(sums.weight, 1e-300)
        weights = np.pad(basis / math.sqrt(variance or 1), ((0, 0), (1, 0)))
        bias = -multiply(sums.mean[None, : sums.n_hidden], weights, threads)[0]
        bias[0] = 1
        return weights, bias * fit_intercept

    @cached_property
    def _mix(self) -> Array:
        """The matrix that maps the outputs of `readouts` to the mixed scores. It is (outputs of
        `readouts`, outputs)."""
        assert self.coef is not None
        n_outputs = self.sums[0].n_outputs
        coef = self.coef.reshape(*self.shares.shape, n_outputs, -1)
        of_readouts = self.shares.sum(axis=0)[:, None, None] * np.eye(n_outputs)
        of_inputs = np.einsum("fr,froi->io", self.shares, coef)
        return np.concatenate([of_readouts.reshape(-1, n_outputs), of_inputs])

    def scores(self, hidden: Array, threads: int) -> Array:
        assert self.readouts is not None
        return multiply(self.readouts.outputs(hidden, np.float64, threads), self._mix, threads)

    def coefficients(self, threads: int) -> tuple[Array, Array]:
        """The (neurons, outputs) weights and (outputs,) intercept that reproduce `scores`."""
        assert self.readouts is not None
        weights, bias = self.readouts.weights, self.readouts.bias[None]
        return multiply(weights, self._mix, threads), multiply(bias, self._mix, threads)[0]

    def describe(self) -> str:
        memories = np.minimum.outer([memory for memory, _ in _FILTERS], [math.inf, *_MEMORIES])
        memory = memories.flat[self.shares.argmax()]
        lately = f"a memory of about {memory:.0f} rows" if memory < math.inf else "no forgetting"
        return f"{lately} has lately predicted best"


def _readout(
    sums: Statistics, penalty: Penalty, alpha: float, fit_intercept: bool, threads: int
) -> tuple[Array, Array]:
    nothing = Sample(np.empty((0, sums.n_hidden)), np.empty((0, sums.n_outputs)), np.empty(0))
    equations = equations_of(sums, nothing, penalty, fit_intercept, threads)
    factor, projected = definite_factor(equations, alpha)
    return with_intercept(factor.backward(projected, threads), equations.centre, threads)

"""How unusual a row is: its density under a mixture of Gaussians, ranked among training rows."""

from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .._base.linalg import multiply

_LARGEST_INPUT = 1e100  # Its square cannot overflow.


@dataclass(frozen=True, eq=False)
class Novelty(Immutable):
    """Each component is fitted to many rows, so none of them can be read out of it."""

    inputs: Array  # (watched,): the scaled inputs that the mixture covers.
    whiteners: Array  # (watched, components * watched)
    shifts: Array  # (components * watched,): the whitened means.
    offsets: Array  # (components,): twice the negative log of each one's peak density.
    usual: Array  # (rows,): the rising surprises of training rows that the mixture did not see.

    def _is_consistent(self) -> bool:
        width = len(self.inputs) * len(self.offsets)
        return is_floats(self.whiteners, len(self.inputs), width) and is_floats(self.shifts, width)

    def surprises(self, watched: Array, threads: int) -> Array:
        """(rows, components): twice the negative log density of (rows, watched) inputs."""
        steps = multiply(np.clip(watched, -_LARGEST_INPUT, _LARGEST_INPUT), self.whiteners, threads)
        steps = (steps - self.shifts).reshape(len(watched), len(self.offsets), -1)
        return np.asarray(np.einsum("ijk,ijk->ij", steps, steps) + self.offsets)

    def shares(self, watched: Array, threads: int) -> Array:
        """(rows,): the share of training rows that are less unusual."""
        found, count = self.surprises(watched, threads).min(axis=1), len(self.usual)
        # Rounding must not rank a row above its own copies.
        ranks = np.searchsorted(self.usual, found - 1e-9 * (1 + np.abs(found)))
        # Beyond the most unusual training row, the tail is taken to fall exponentially.
        tail = self.usual[int((1 - rules.Novelty.TAIL_SHARE) * count) :]
        beyond = np.maximum(found - tail[-1], 0) / max(float(np.mean(tail - tail[0])), 1e-6)
        return np.asarray((ranks - np.expm1(-beyond)) / (count + 1))


def fit_novelty(watched: Array, inputs: Array) -> Novelty:
    """From the (rows, inputs) scaled values of those inputs, in random order."""
    rule = rules.Novelty
    n_judges = max(int(rule.JUDGING_SHARE * len(watched)), 1)
    judges, rows = watched[:n_judges], watched[n_judges:] if len(watched) > 1 else watched
    most = len(rows) // max(rule.ROWS_AN_INPUT * len(inputs), rule.ROWS_A_COMPONENT)
    mixtures = [_mixture(rows, inputs, count) for count in rule.COMPONENTS if count <= max(most, 1)]
    surprises = [np.sort(each.surprises(judges, 1).min(axis=1)) for each in mixtures]
    # A few wild rows must not choose the mixture.
    best = np.argmin([each[: max(int(0.99 * n_judges), 1)].mean() for each in surprises])
    return replace(mixtures[best], usual=surprises[best])


def _mixture(rows: Array, inputs: Array, count: int) -> Novelty:
    """By expectation-maximisation, with each row given wholly to its likeliest component."""
    rule = rules.Novelty
    rows = np.clip(rows, -_LARGEST_INPUT, _LARGEST_INPUT)
    variances = rows.var(axis=0)
    variances = np.where(variances > 1e-24, variances, rule.CONSTANT_VARIANCE)
    standard = (rows - rows.mean(axis=0)) / np.sqrt(variances)
    nearness = multiply(standard, standard[:count].T, 1) - np.square(standard[:count]).sum(1) / 2
    members = nearness.argmax(axis=1)
    for _ in range(rule.ROUNDS):
        sizes = np.bincount(members)
        parts = [
            _component(rows[members == at], variances, len(rows))
            for at in np.flatnonzero(sizes >= min(rule.FEWEST_ROWS, sizes.max()))
        ]
        whiteners, shifts, offsets = map(np.hstack, zip(*parts, strict=True))
        mixture = Novelty(inputs, whiteners, shifts, offsets, np.empty(0))
        earlier, members = members, mixture.surprises(rows, 1).argmin(axis=1)
        if np.array_equal(earlier, members):
            break
    return mixture


def _component(rows: Array, variances: Array, n_rows: int) -> tuple[Array, Array, float]:
    """Its whitener, its shift and its offset. The (inputs,) variances of all rows are a prior."""
    rule, mean = rules.Novelty, rows.mean(axis=0)
    covariance = multiply((rows - mean).T, rows - mean, 1) / len(rows)
    covariance += np.diag(variances * (rule.PRIOR_ROWS / len(rows) + rule.LEAST_VARIANCE))
    root = np.linalg.cholesky(covariance)
    whitener = np.linalg.inv(root).T
    offset = 2 * (np.log(root.diagonal()).sum() - np.log(len(rows) / n_rows))
    return whitener, multiply(mean[None], whitener, 1)[0], float(offset)

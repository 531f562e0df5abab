"""A Cholesky solve that knows how accurate it is."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array, frozen
from .._base.linalg import EPSILON, multiply
from .._base.penalty import Penalty
from .._base.triangle import Factor, Triangle
from .precision import LARGEST_FACTOR_ERROR, REFINED_ERROR, Accuracy, factors_in_float32
from .statistics import GramStatistics, Statistics

_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_FLOAT32_TINY = float(np.finfo(np.float32).tiny)  # Smaller products underflow.
_PROBES = 4  # The number of random vectors from which a matrix norm is estimated.
# Rounding errors of float32 sums are independent from one run of this many terms to the next.
_RUN_LENGTH = 512
_MOST_REFINEMENTS = 8


@functools.lru_cache(maxsize=4)
def _probes(size: int) -> Array:
    return frozen(np.random.default_rng(0).standard_normal((size, _PROBES)))


def _frobenius_norm(probed: Array) -> float:
    """Estimates the Frobenius norm of a matrix from its (n, probes) product with the probes."""
    return math.sqrt(np.square(probed).sum() / _PROBES)


@dataclass(frozen=True)
class CholeskySolve:
    factor: Factor
    projected: Array  # (n, outputs): the right-hand side after the forward solve.
    solution: Array  # (n, outputs)
    accuracy: Accuracy


@dataclass
class Gram:
    """`matrix + outer(extra_row, extra_row)`. `matrix` sums `n_terms` products in `precision`."""

    matrix: Triangle
    precision: str
    n_terms: int
    penalty: Penalty
    extra_row: Array | None = None
    dual: bool = False
    rounding: Array | None = None  # As in `GramStatistics`.
    # Multiplies (n, outputs) by the Gram matrix free of its rounding errors, if that is cheap.
    exact_product: Callable[[Array], Array] | None = None
    # No alpha up to this one is tried with a float32 factor again.
    _too_small: float = -1.0

    @classmethod
    def of(cls, statistics: GramStatistics, penalty: Penalty) -> "Gram":
        return cls(
            statistics.square,
            statistics.precision,
            statistics.n_rows,
            penalty,
            rounding=statistics.rounding,
        )

    def solve(
        self,
        alpha: float,
        rhs: Array,
        threads: int,
        *,
        nested: bool = False,
        corner: Factor | None = None,
    ) -> CholeskySolve | None:
        """Solves `(gram + alpha P) x = rhs` for an (n, outputs) `rhs`. Returns None on breakdown.

        `nested` asks for a factor whose leading blocks solve narrower problems without refinement.
        `corner` is such a factor of a leading block, which is then not factorised again.
        """
        if factors_in_float32(self.precision, self.matrix.size, nested) and alpha > self._too_small:
            with np.errstate(over="ignore", invalid="ignore"):
                if solved := self._solve("float32", alpha, rhs, threads, None):
                    return solved
            self._too_small = alpha
        return self._solve("float64", alpha, rhs, threads, corner)

    def _solve(
        self, dtype: str, alpha: float, rhs: Array, threads: int, corner: Factor | None
    ) -> CholeskySolve | None:
        """Solves with a factor in `dtype`, and estimates the accuracy.

        Beside `rhs`, it solves for random vectors the size of the rounding errors in the sums and
        in the factor. Their solutions show the relative error that each source causes.
        """
        factor = self.penalty.factor(
            self.matrix, alpha, threads, extra_row=self.extra_row, dtype=dtype, known=corner
        )
        if factor is None:
            return None
        summed_diagonal = self.matrix.diagonal()
        full_diagonal = (
            summed_diagonal
            + alpha * self.penalty.diagonal
            + (0 if self.extra_row is None else self.extra_row**2)
        )
        variances = (
            EPSILON * full_diagonal + self._rounding_variances(summed_diagonal),
            _FLOAT32_EPSILON * full_diagonal,
        )
        of_sums, of_factor = np.sqrt(np.abs(variances))[:, :, None]
        probes, parts = _probes(len(rhs)), [rhs.shape[1], rhs.shape[1] + _PROBES]
        forward = factor.forward(np.hstack([rhs, of_sums * probes, of_factor * probes]), threads)
        projected, forward_probes, _ = np.hsplit(forward, parts)
        solution, sums_probes, factor_probes = np.hsplit(factor.backward(forward, threads), parts)
        error, solution = _frobenius_norm(of_sums * sums_probes), solution.copy()
        if (
            dtype == "float32"
            and not _frobenius_norm(of_factor * factor_probes) <= LARGEST_FACTOR_ERROR
        ):
            return None
        is_exact = self.exact_product is not None and self._refine(
            self.exact_product, factor, alpha, rhs, solution, threads
        )
        if dtype == "float32" and not is_exact:
            product = functools.partial(self._times, threads=threads)
            if not self._refine(product, factor, alpha, rhs, solution, threads):
                return None
        if self.precision == "int16":
            penalised = alpha * self.penalty.times(solution, threads)
            error = self._integer_error(
                error, rhs + penalised, solution, _frobenius_norm(forward_probes), sums_probes
            )
        elif self.penalty.corner and solution.any():
            # Radial neurons overlap, so only the fitted values are well determined.
            noise = np.hypot.reduce(of_sums * solution, axis=0)
            fitted = np.maximum(np.hypot.reduce(projected, axis=0), np.finfo(float).tiny)
            error = _frobenius_norm(forward_probes) * float((noise / fitted).max())
        accuracy = Accuracy.of(error, self.precision, self.dual and not is_exact)
        return CholeskySolve(factor, projected, solution, accuracy)

    def _rounding_variances(self, diagonal: Array) -> Array | float:
        """A v such that entry (i, j) of `matrix` has a rounding error of about sqrt(v[i] v[j])."""
        if self.precision == "int16":
            assert self.rounding is not None
            return np.asarray(self.rounding[0, : len(diagonal)])
        runs = max(self.n_terms / _RUN_LENGTH, 1)
        if self.precision == "float64":
            return 0
        return _FLOAT32_EPSILON / math.sqrt(runs) * diagonal + self.n_terms * _FLOAT32_TINY

    def _times(self, x: Array, threads: int) -> Array:
        product = self.matrix.times(x, threads)
        if self.extra_row is not None:
            product += self.extra_row[:, None] * multiply(self.extra_row[None], x, threads)
        return product

    def _refine(
        self,
        times: Callable[[Array], Array],
        factor: Factor,
        alpha: float,
        rhs: Array,
        x: Array,
        threads: int,
    ) -> bool:
        """Iterative refinement of x in place, with residuals in float64. False if it stalls."""
        last_change = 1.0
        for _ in range(_MOST_REFINEMENTS):
            step = factor.solve(rhs - times(x) - alpha * self.penalty.times(x, threads), threads)
            sizes = np.maximum(np.abs(x).max(axis=0), np.finfo(float).tiny)
            change = float((np.abs(step).max(axis=0) / sizes).max(initial=0))
            if not change < last_change / 2:
                return False
            x += step
            # Each step shrinks by the same ratio, so this is the size of the next one.
            if change**2 / last_change <= REFINED_ERROR:
                return True
            last_change = change
        return False

    def _integer_error(
        self,
        ridge_share: float,
        explained: Array,
        coef: Array,
        noise_gain: float,
        probes: Array,
    ) -> float:
        """The larger of the coefficients' relative error, and the fitted values' error over the
        residuals, for the worst output.

        Integer sums are exact for H + E, where E is the noise of rounding. That changes the
        coefficients B by `inv(gram + alpha P) (E'r - H'EB - E'EB)`, with residuals r. The last term
        acts as a further penalty, which is the share `ridge_share` of the Gram matrix. `explained`
        is `H'T + alpha P B`. Under a kernel's penalty, only the fitted values count.
        """
        assert self.rounding is not None
        width, diagonal = len(coef), self.matrix.diagonal()[:, None]
        (of_hidden, of_targets), (_, target_squares) = (
            np.split(each, [width]) for each in self.rounding
        )
        with np.errstate(all="ignore"):
            # Sums over the rows, of the squared residuals and of the squared noise in the scores.
            squares = np.square(coef)
            noise = (of_hidden[:, None] * squares).sum(axis=0) + of_targets
            residuals = np.maximum(target_squares - (coef * explained).sum(axis=0), noise)
            from_residuals = (
                residuals * _frobenius_norm(np.sqrt(diagonal) * probes) ** 2 / self.n_terms
            )
            from_noise = noise * noise_gain**2 * diagonal.sum() / of_hidden.sum() / self.n_terms
            of_coef = (from_residuals + from_noise) / (diagonal * squares).sum(
                axis=0
            ) + ridge_share**2 / width
            of_fit = noise_gain**2 / self.n_terms + noise / residuals * (
                width / self.n_terms + ridge_share / math.sqrt(width)
            )
        worst = of_fit if self.penalty.corner else np.maximum(of_coef, of_fit)
        # A constant output has no error.
        return math.sqrt(worst[target_squares != 0].max(initial=0))


def is_accurate(statistics: Statistics, penalty: Penalty, alpha: float, threads: int) -> bool:
    """Whether a Cholesky solve of these statistics is accurate at this alpha."""
    assert isinstance(statistics, GramStatistics)
    rhs = statistics.cross[:, : 1 if penalty.corner else 0]
    solved = Gram.of(statistics, penalty).solve(alpha, rhs, threads)
    return solved is not None and solved.accuracy == Accuracy.ACCURATE

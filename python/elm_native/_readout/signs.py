"""A readout some of whose coefficients must keep a sign, which makes it monotone in a column."""

from functools import partial

import numpy as np

from .._base.arrays import Array
from .._base.linalg import multiply
from .._base.triangle import Factor
from .._data.targets import Coding
from .equations import Equations
from .precision import Accuracy
from .problem import System
from .solution import Solution
from .tall import definite_factor

_PATIENCE = 3


def signs_by_output(signs: Array, coding: Coding) -> Array:
    """(neurons, outputs), from (neurons,). Of two classes, the first moves against the second."""
    return np.outer(signs, [-1, 1] if coding.task == "classification" else [1] * coding.n_outputs)


def with_signs(coef: Array, signs: Array, factor: Factor, threads: int) -> Array:
    """The coefficients nearest to these, in the norm of the factor's matrix, that have the signs.

    Both are (neurons, outputs), and a sign of zero leaves a neuron free.
    """
    bound = np.flatnonzero(signs.any(axis=1))
    if (signs * coef >= 0).all():
        return coef
    unit_vectors = np.zeros((len(coef), len(bound)))
    unit_vectors[bound, np.arange(len(bound))] = 1
    responses = factor.solve(unit_vectors, threads)
    forces = [
        own * _complementary(np.outer(own, own) * responses[bound], own * values)
        for own, values in zip(signs[bound].T, coef[bound].T, strict=True)
    ]
    coef = coef + multiply(responses, np.transpose(forces), threads)
    return np.where(signs * coef < 0, 0, coef)


def _complementary(matrix: Array, values: Array) -> Array:
    """The x from zero up for which `values + matrix @ x` is from zero up too, and is zero wherever
    x is not. This is block principal pivoting (Judice and Pires)."""
    is_held, fewest, patience = values < 0, len(values) + 1, _PATIENCE
    tolerance = 1e-12 * np.abs(values).max()
    for _ in range(20 * len(values)):
        forces = np.zeros(len(values))
        forces[is_held] = np.linalg.solve(matrix[np.ix_(is_held, is_held)], -values[is_held])
        slack = values + np.einsum("ij,j->i", matrix, forces)
        if not len(wrong := np.flatnonzero(np.where(is_held, forces < 0, slack < -tolerance))):
            break
        patience, fewest = (
            _PATIENCE if len(wrong) < fewest else patience - 1,
            min(fewest, len(wrong)),
        )
        # Changing one at a time is slower, but cannot cycle.
        is_held[wrong if patience > 0 else wrong[-1]] ^= True
    return forces


class SignedSystem(System):
    """From sums. Its left-out scores take the leverages of a free fit, which are a little high."""

    equations: Equations

    def __init__(self, equations: Equations, signs: Array) -> None:
        self.equations, self._signs, self.trace = equations, signs, equations.statistics.trace

    def solve(self, alpha: float) -> Solution:
        equations, threads = self.equations, self.equations.threads
        factor, projected = definite_factor(equations, max(alpha, 1e-14 * self.trace, 1e-290))
        coef = with_signs(factor.backward(projected, threads), self._signs, factor, threads)
        leverages = partial(equations.leverages, factor)
        return equations.solution(alpha, Accuracy.ACCURATE, coef, leverages)

"""Probabilities, from scores of rows that the fit did not see."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats

# Keeps the logarithm of a score finite. A model keeps the value that it was calibrated with.
_SCORE_FLOOR = 0.05
_LOWER_FLOORS, _RARE = (0.01, 0.002), 10  # Each is tried for a class below so many times itself.
# Above zero, so that the likeliest class is always the one with the highest score.
_LEAST_SLOPE = 1e-3
_NEWTON_STEPS = 50


def _terms(scores: Array, multilabel: bool, floor: float = _SCORE_FLOOR) -> Array:
    """The two rising functions of a score that a logit is made of: (2, classes, rows).

    A least-squares score estimates a probability, which the logarithm undoes. Where classes
    are well apart it acts as a margin, which suits the linear term.
    """
    by_class = np.stack([1 - scores.ravel(), scores.ravel()]) if multilabel else scores.T.copy()
    return np.stack([by_class, np.log(np.maximum(by_class, 0) + floor)])


def _log_softmax(terms: Array, slopes: Array) -> Array:
    logits = slopes[0] * terms[0] + slopes[1] * terms[1]
    logits -= logits.max(axis=0)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Calibration(Immutable):
    """`softmax(slopes[0] * s + slopes[1] * log(max(s, 0) + floor))` of the scores s."""

    slopes: Array
    floor: float = _SCORE_FLOOR

    def _is_consistent(self) -> bool:
        return is_floats(self.slopes, 2) and self.floor > 0

    def probabilities(self, scores: Array, multilabel: bool) -> Array:
        """(rows, outputs), as the scores are."""
        shares = np.exp(_log_softmax(_terms(scores, multilabel, self.floor), self.slopes))
        return np.ascontiguousarray(shares[1].reshape(scores.shape) if multilabel else shares.T)


UNCHANGED = Calibration(np.array([0.0, 1.0]), 1e-300)  # For scores that are probabilities already.


def calibrate(
    scores: Array, truth: Array, weights: Array, multilabel: bool, *, is_plain: bool = True
) -> Calibration:
    """The calibration of greatest likelihood. Unless it `is_plain`, lower floors are tried where
    a class is rare, since all its scores may lie below the usual one."""
    if len(scores) == 0:
        return Calibration(np.array([2.0, 1.0]))
    shares = np.average(truth, axis=0, weights=weights)
    rarest = 1 if is_plain else shares[shares > 0].min(initial=1)
    floors = [_SCORE_FLOOR, *(each for each in _LOWER_FLOORS if rarest < _RARE * each)]
    fits = [_likeliest(scores, truth, weights, multilabel, floor) for floor in floors]
    return min(fits, key=lambda each: each[1])[0]


def _likeliest(
    scores: Array, truth: Array, weights: Array, multilabel: bool, floor: float
) -> tuple[Calibration, float]:
    """The best slopes and their log loss, by Newton's method within their bounds."""
    slopes, lowest = np.array([2.0, 1.0]), np.array([_LEAST_SLOPE, 0])
    terms, wanted = _terms(scores, multilabel, floor), _terms(truth, multilabel)[0]
    shares = (weights.repeat(scores.shape[1]) if multilabel else weights) / weights.sum()
    # One imagined row of no class in particular keeps a flawless sample from claiming certainty.
    doubt = 1 / (len(shares) + 1)
    wanted = ((1 - doubt) * wanted + doubt / len(wanted)) * shares
    wanted_terms = np.einsum("tcr,cr->t", terms, wanted)
    logs = _log_softmax(terms, slopes)
    for _ in range(_NEWTON_STEPS):
        loss, weighted = -(wanted * logs).sum(), terms * np.exp(logs)
        means = weighted.sum(axis=1)
        gradient = (means * shares).sum(axis=1) - wanted_terms
        hessian = np.einsum("tcr,ucr->tu", weighted * shares, terms)
        hessian += 1e-9 * np.eye(2) - np.einsum("tr,ur->tu", means * shares, means)
        step = _bounded_newton_step(gradient, hessian, lowest - slopes)
        if -(gradient * step).sum() < 1e-9:
            break
        for _ in range(40):
            logs = _log_softmax(terms, slopes + step)
            if -(wanted * logs).sum() <= loss:
                break
            step /= 2
        slopes = slopes + step
    return Calibration(np.maximum(slopes, lowest), floor), float(-(wanted * logs).sum())


def _bounded_newton_step(gradient: Array, hessian: Array, least: Array) -> Array:
    """The minimum of a quadratic in two variables, each at or above its bound."""
    free = np.linalg.solve(hessian, -gradient)
    if (free >= least).all():
        return free
    edges = np.array([least, least])
    for moving, held in ((0, 1), (1, 0)):
        best = -(gradient[moving] + hessian[moving, held] * least[held]) / hessian[moving, moving]
        edges[moving, moving] = max(best, least[moving])
    return np.array(min(edges, key=lambda step: gradient @ step + step @ hessian @ step / 2))

"""A ridge readout of very many sparse neurons, whose scores never show a row its own target.

Eight fits run side by side. Six each leave out one fold of the pool, and give that fold its scores.
The seventh has the whole pool, and serves the rows that are set aside. The last has every row, and
is the one that a model keeps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.arrays import Array, spans
from .._base.kernels import native
from .._base.seeds import Seed
from .._base.sparse import SparseMatrix
from .effects import Effect, entries_of, sloped
from .find_effects import steps_of
from .frame_rows import FrameRows
from .training_set import TrainingSet

_FITS, _MANY_FITS = native.ridge_lanes
_POOL = _FITS - 2


@dataclass(frozen=True)
class SparseFit:
    """Scores are (rows, outputs), and each comes from a fit without its row."""

    coef: Array  # (neurons of the effects, outputs)
    word_coefs: dict[int, Array]  # For each text column: (terms, outputs).
    word_scores: dict[int, Array]
    joint_scores: Array  # Of the effects and the words together.
    residuals: Array  # What those and the numbers leave of the targets.
    variances: Array  # (effects,): of each one's part of the scores.


class SparseReadout:
    """Numbers take part as steps and lines, so that no category or word stands in for them."""

    def __init__(
        self,
        table: FrameRows,
        rows: Array,
        effects: Sequence[Effect],
        words: dict[int, SparseMatrix],
        slopes: dict[int, Array],
        threads: int,
    ) -> None:
        """`words` has the (texts, terms) outputs of each text column."""
        rule, count, self._threads = rules.SparseReadout, len(rows), threads
        parts, self._n_effects, self._width = [], len(effects), 0
        if effects:
            places, outputs, self._width = entries_of(effects, lambda at: table.levels(at, rows))
            parts.append((places, outputs * np.float32(rule.SIZE_OF_AN_EFFECT)))
        ones, width = np.ones((count, 1), np.float32), self._width
        for at, slope in slopes.items():
            numbers = table.columns[at][rows].astype(np.float64)
            steps = steps_of(numbers, numbers[:: -(-count // rules.Effects.SORTED_ROWS)])
            parts += [
                (width + 1 + steps[:, None], ones),
                (width + 0 * ones, sloped(numbers, slope)[:, None]),
            ]
            width += int(steps.max()) + 2
        parts.append((np.full((count, 1), width), rule.SIZE_OF_THE_INTERCEPT * ones))
        width += 1
        blocks, self._texts = [SparseMatrix.identity(width), *words.values()], {}
        self._terms, n_terms = {}, width
        for at, matrix in words.items():
            self._texts[at] = width + table.documents[at].codes[rows].astype(np.int64)
            self._terms[at] = slice(n_terms, n_terms := n_terms + matrix.width)
            parts.append((self._texts[at][:, None], ones))
            width += matrix.n_rows
        self._places, self._outputs = (
            np.concatenate(each, axis=1, dtype=kind, casting="unsafe")
            for each, kind in zip(zip(*parts, strict=True), (np.uint32, np.float32), strict=True)
        )
        self._left = SparseMatrix.of(self._places, self._outputs, width)
        self._right = SparseMatrix.along_the_diagonal(blocks)
        self._factors = tuple(
            each.arrays
            for matrix in (self._left, self._right)
            for each in (matrix, matrix.transposed())
        )

    def _solved(self, weights: Array, targets: Array, penalties: Array) -> Array:
        """(neurons, outputs * fits), for (rows, fits) weights and a few (rows, outputs) targets."""
        rule, count = rules.SparseReadout, targets.shape[1]
        n_run = 1 if count == 1 else _MANY_FITS // _FITS
        aims = targets[:, np.arange(n_run) % count].astype(np.float32).repeat(_FITS, axis=1)
        coef = np.empty((self._right.width, n_run * _FITS), np.float32)
        given = np.tile(weights, n_run), aims, np.tile(penalties.astype(np.float32), n_run)
        native.fit_sparse_ridges(
            self._factors, *given, rule.MOST_STEPS, rule.TOLERANCE, coef, self._threads
        )
        return coef[:, : count * _FITS]

    def _penalty(self, shares: Array, folds: Array, targets: Array) -> float:
        """A third of the pool judges fits to the rest."""
        rule, judges = rules.SparseReadout, np.flatnonzero(folds < _POOL // 3)
        weights = np.tile((shares * (folds >= _POOL // 3) * (folds < _POOL))[:, None], _FITS)
        penalties = np.geomspace(rule.LEAST_PENALTY, rule.MOST_PENALTY, _FITS)
        inner = self._right.times(self._solved(weights, targets, penalties), self._threads)
        of_judges = SparseMatrix.of(self._places[judges], self._outputs[judges], self._left.width)
        scores = of_judges.times(inner, self._threads).reshape(len(judges), targets.shape[1], _FITS)
        errors = np.einsum("i,ijk->k", shares[judges], np.square(scores - targets[judges, :, None]))
        best = _FITS - 1 - int(errors[::-1].argmin())
        if best in (0, _FITS - 1):
            return float(penalties[best])
        # The lowest point of a parabola through the neighbours.
        before, at, after = errors[best - 1 : best + 2]
        step = (before - after) / (2 * (before + after - 2 * at))
        return float(penalties[best] * (penalties[1] / penalties[0]) ** step)

    def fit(self, data: TrainingSet, rows: Array, is_aside: Array, seed: Seed) -> SparseFit:
        rule, rng = rules.SparseReadout, seed.stream("sparse folds")
        # The rows of a group share a fold, or each would learn of its target from the others.
        units = np.arange(len(rows)) if data.groups is None else data.groups[rows]
        folds = np.where(is_aside, _POOL, (rng.permutation(units.max() + 1) % _POOL)[units])
        shares = data.shares_of(rows).astype(np.float32)
        penalty = self._penalty(shares, folds, data.condensed_targets(rows, _MANY_FITS // _FITS))
        learns = (folds[:, None] != np.arange(_FITS)) & ~is_aside[:, None]
        learns[:, -1] = True
        weights, targets = shares[:, None] * learns, data.condensed_targets(rows, rule.MOST_OUTPUTS)
        # In this matrix, each row meets only the coefficients of its own fit.
        places, width = (
            self._places * np.uint32(_FITS) + folds[:, None].astype(np.uint32),
            self._left.width * _FITS,
        )
        effects = slice(self._n_effects)
        of_effects = SparseMatrix.of(places[:, effects], self._outputs[:, effects], width)
        coefs, inners = [], []
        for span in spans(targets.shape[1], 1 if targets.shape[1] < 3 else _MANY_FITS // _FITS):
            coef = self._solved(weights, targets[:, span], np.full(_FITS, penalty))
            inner = self._right.times(coef, self._threads).reshape(self._left.width, -1, _FITS)
            coefs.append(coef[:, _FITS - 1 :: _FITS].copy())
            inners.append(inner.swapaxes(1, 2).reshape(width, -1))
        coef, inner = np.hstack(coefs), np.hstack(inners)
        word_scores = {at: inner[texts * _FITS + folds] for at, texts in self._texts.items()}
        joint = of_effects.times(inner, self._threads) + sum(word_scores.values())
        residuals = targets - SparseMatrix.of(places, self._outputs, width).times(
            inner, self._threads
        )
        some = slice(None, None, -(-len(rows) // rules.Effects.SORTED_ROWS))
        parts = inner[places[some, effects]] * self._outputs[some, effects, None]
        return SparseFit(
            coef[: self._width] * np.float32(rule.SIZE_OF_AN_EFFECT),
            {at: coef[span].copy() for at, span in self._terms.items()},
            word_scores,
            joint,
            residuals,
            parts.var(axis=0).sum(axis=1),
        )

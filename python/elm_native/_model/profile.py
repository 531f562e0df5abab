"""What a sample of the training rows says of a model: which rows are usual, and what each column
is worth. The sample stays in memory, and is used only when one of those is asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.deferred import Deferred
from .._base.linalg import multiply
from .._data.blocks import dense_columns, dense_rows
from .._data.columns import Date
from .._data.domain import ConfinedRows
from .._data.rows import Rows
from .._data.scaling import Scaling
from .._features import Features
from .._features.edits import Edits, score_changes
from .novelty import Novelty, fit_novelty


@dataclass(frozen=True)
class Profile:
    """Either part is None where there was no sample to give it."""

    novelty: Deferred[Novelty | None]
    # (inputs, outputs): the standard deviation of each input's effect on the scores. That of a
    # categorical column stands at its first input.
    effects: Deferred[Array | None]

    @classmethod
    def known(cls, novelty: Novelty | None = None, effects: Array | None = None) -> "Profile":
        return cls(Deferred.done(novelty), Deferred.done(effects))

    @classmethod
    def of(cls, features: Features, coef: Array, sample: Rows) -> "Profile":
        """The sample has every input, or only those that `features.kept_inputs` lists."""
        if sample.shape[0] == 0:
            return cls.known()
        is_whole = sample.shape[1] == features.scaling.n_inputs
        return cls(
            Deferred(lambda: _novelty(features, sample, is_whole)),
            Deferred(lambda: _effects(features, coef, sample) if is_whole else None),
        )


def _novelty(features: Features, sample: Rows, is_whole: bool) -> Novelty:
    schema, scaling = features.schema, features.scaling
    inputs = np.arange(scaling.n_inputs) if is_whole else features.kept_inputs
    order = np.random.default_rng(0).permutation(sample.shape[0])
    of_sample = Scaling(scaling.method, scaling.table.take(inputs, axis=1))
    block = of_sample.apply(sample, order, np.dtype(float), 1)
    places = np.flatnonzero(
        inputs < scaling.n_inputs - (0 if schema.late is None else len(schema.late))
    )
    if len(places) > (most := rules.Novelty.MOST_KEPT_INPUTS):
        places = places[np.linspace(0, len(places) - 1, most).astype(int)]
    if len(places) > (most := rules.Novelty.MOST_INPUTS):
        places = np.sort(places[np.argsort(-_ties(dense_columns(block, places)))[:most]])
    return fit_novelty(dense_columns(block, places), inputs[places])


def _ties(block: Array) -> Array:
    """(inputs,): the largest correlation of each with another. Only tied inputs can disagree."""
    centred = block - block.mean(axis=0)
    centred /= np.maximum(np.hypot.reduce(centred, axis=0), 1e-300)
    correlations = np.abs(multiply(centred.T, centred, 1))
    np.fill_diagonal(correlations, 0)
    return np.asarray(correlations.max(axis=0))


def _effects(features: Features, coef: Array, sample: Rows) -> Array:
    """From the change in the scores when a row takes one input from another row."""
    rule, schema = rules.InputEffects, features.schema
    count = int(np.clip(rule.MOST_EDITS // schema.n_inputs, rule.FEWEST_ROWS, rule.MOST_ROWS))
    rows = np.random.default_rng(0).permutation(sample.shape[0])[:count]
    block = features.scaling.apply(sample, rows, features.precision, 1)
    block = dense_rows(block, np.arange(len(rows))).astype(features.precision)
    others, changes = np.roll(block, 1, axis=0), score_changes(features.neurons, block, coef, 1)
    # The inputs of a category change together, and so do a number and the flag for its blanks.
    is_date = schema.is_kind(Date)[schema.owners]
    leaders = np.where(is_date, np.arange(schema.n_inputs), schema.starts[schema.owners])
    leaders[schema.joint_inputs] = schema.starts[-1]
    order = np.argsort(leaders, kind="stable")
    effects, differs = np.zeros((schema.n_inputs, coef.shape[1])), block != others
    for inputs in np.split(order, np.flatnonzero(np.diff(leaders[order])) + 1):
        if len(edited := np.flatnonzero(differs[:, inputs].any(axis=1))):
            moves = changes(Edits(edited, inputs, others[np.ix_(edited, inputs)]))
            lengths = np.hypot.reduce(np.atleast_2d(moves), axis=0)
            effects[inputs[0]] = np.abs(lengths) / math.sqrt(2 * len(block))
    if schema.joint:
        # Each column takes its part of what the joint scores do.
        columns, first = np.flatnonzero(schema.joint.shares), schema.starts[-1]
        effects[schema.starts[columns]] += np.outer(
            schema.joint.shares[columns] ** 0.5, effects[first]
        )
        effects[first] = 0
    return effects


def novelty_of(features: Features, novelty: Novelty, rows: Rows, threads: int) -> Array:
    """(rows,), from 0 to 1."""
    shares = np.empty(rows.shape[0])
    for span in spans(len(shares), block_rows(max(rows.shape[1], len(novelty.shifts)))):
        block = features.scaling.apply(rows, span, np.dtype(float), threads)
        shares[span] = novelty.shares(dense_columns(block, novelty.inputs), threads)
        if features.domain is not None:
            excess, lacking = features.domain.strangeness(features.schema, rows, span)
            is_far = (excess > rules.Domain.MARGIN).any(axis=1)
            shares[span] = np.maximum(shares[span], np.maximum(is_far, 1 - lacking.min(axis=1)))
    return shares


def widened(
    bounds: Array,
    rows: Rows,
    span: slice,
    coverage: float,
    doubt: Callable[[], tuple[Array | None, bool]],
) -> Array:
    """The (2, rows, outputs) bounds of a span of rows, wider for those that lie beyond the domain
    or lack a cell that the training rows had.

    `doubt` is called only if there are such rows. It gives the effects of a `Profile`, and whether
    the bounds come from forecasts, whose rows lay beyond the earlier ones already.
    """
    if not isinstance(rows, ConfinedRows):
        return bounds
    rule = rules.Domain
    excess, lacking = rows.domain.strangeness(rows.schema, rows.given, span)
    is_lacking = lacking < rule.COMMONLY_UNSEEN
    is_strange = (is_lacking | (excess > rule.FREE_EXCESS)).any(axis=1)
    if len(strange := np.flatnonzero(is_strange & np.isfinite(bounds).all(axis=(0, 2)))) == 0:
        return bounds
    effects, is_forecast = doubt()
    excess = excess[strange] - (rule.FREE_EXCESS_IN_A_FORECAST if is_forecast else rule.FREE_EXCESS)
    # By how many of its standard deviations each input's effect is in doubt.
    doubts = rule.DOUBT * np.log1p(np.clip(excess, 0, rule.LARGEST_EXCESS))
    lower, upper = bounds[:, strange]
    half = (upper - lower) / 2
    wider = half * np.hypot(1, rule.LEAST_EFFECT * np.hypot.reduce(doubts, axis=1))[:, None]
    if effects is not None:
        # What was learnt of such cells from a row or two is itself in doubt by as much again.
        is_barely_learnt = (lacking[strange] > 0) & (lacking[strange] < rule.BARELY_LEARNT)
        unit = effects.max() or 1
        squares = np.square(doubts) + is_lacking[strange] + is_barely_learnt
        sums = np.einsum("ij,jk->ik", squares[:, : len(effects)], np.square(effects / unit))
        wider = np.hypot(wider, NormalDist().inv_cdf((1 + coverage) / 2) * unit * np.sqrt(sums))
    bounds[:, strange] = lower - (wider - half), upper + (wider - half)
    return bounds

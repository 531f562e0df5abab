"""Boxes, and the relevance of each input, from boosted trees."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.kernels import native
from .._base.linalg import multiply
from .._data.blocks import Block, SparseBlock, dense_columns, moments
from .._data.rows import hash_rows
from .._features import BoxNeurons
from ._source import MOST_DENSE_INPUTS, Forest, Source

# The columns of what `boost_trees` writes.
_PARENT, _IS_ABOVE, _INPUT, _THRESHOLD, _WEIGHT_BELOW, _WEIGHT_ABOVE, _GAIN, _KEPT_GAIN = range(8)


class Boosting(NamedTuple):
    """Each round grows two trees."""

    rate: float
    boxes_a_round: int
    splits: int  # The most in a tree.
    share_of_inputs: float  # That a node may choose from.
    most_rows: int


class Link(Protocol):
    """What the trees need of a loss other than the squared one. Arrays are (rows, outputs)."""

    link: str

    def expected(self, scores: Array) -> Array: ...

    def scores_of(self, means: Array) -> Array: ...


class _Newton:
    """The targets and the scores of trees under a link, in the form that the kernel takes."""

    def __init__(self, loss: Link, source: Source, rows: Array, shares: Array) -> None:
        self._loss, self._truth = loss, source.data.targets.block(rows)
        self._means = np.average(self._truth[: len(shares)], axis=0, weights=shares)
        targets, start = self._truth, loss.scores_of(self._means)
        self.link, self.dispersion, self._offset = loss.link, 1.0, 0 * start
        self._is_binary = loss.link == "softmax" and len(start) == 2
        if self._is_binary:
            self.link, targets, start = "sigmoid", targets[:, 1:], np.diff(start)
        elif loss.link == "exponential":
            targets, self._offset, start = targets / np.exp(start), start, 0 * start
            squares = np.square(targets[: len(shares)] - 1).mean(axis=1)
            self.dispersion = max(float(np.average(squares, weights=shares)), 1e-6)
        self.targets = targets.astype(np.float32)
        self.scores = np.tile(start.astype(np.float32), (len(rows), 1))

    def result(self, count: int) -> tuple[Array, Array, Array]:
        """The scores of the first rows. Then what they leave of the targets of the others, and what
        a constant does."""
        scores = self.scores * [-0.5, 0.5] if self._is_binary else self.scores + self._offset
        truth, unit = self._truth[count:], self._means.max() or 1
        left = truth - self._loss.expected(scores[count:])
        return scores[:count], left / unit, (truth - self._means) / unit


def grow_forest(
    source: Source,
    n_boxes: int,
    *,
    stops_early: bool = False,
    boosting: Boosting | None = None,
    loss: Link | None = None,
) -> Forest:
    """Up to so many boxes. With the same seed, more boxes start with the same ones."""
    split, n_inputs, threads, rule = source.split, source.n_inputs, source.threads, rules.Trees
    if boosting is None:
        steps = rule.SMALL_STEPS if len(split.order) < rule.SMALL_TABLE_ROWS else rule.LARGE_STEPS
        boosting = Boosting(*steps, rule.SPLITS, rule.SHARE_OF_INPUTS, rule.MOST_ROWS)
    pool = split.pool[
        : min(boosting.most_rows, rule.MOST_CELLS // min(n_inputs, MOST_DENSE_INPUTS))
    ]
    rows, count = np.append(pool, split.held_out), len(pool)
    block, shares = source.rough_inputs(rows), source.data.shares_of(pool)
    targets = source.data.condensed_targets(rows, native.most_tree_outputs)
    by_line = _linear_relevance(block, targets, shares, threads)
    if isinstance(block, np.ndarray):
        # A U-shaped effect has no slope, and trees are slow to find many weak ones.
        folded = np.abs(block[: rule.SORTED_ROWS] - block[: rule.SORTED_ROWS].mean(axis=0))
        by_line = np.maximum(by_line, _linear_relevance(folded, targets, shares, threads))
    used = np.sort(np.argsort(-by_line, kind="stable")[:MOST_DENSE_INPUTS])
    if isinstance(block, SparseBlock) or len(used) < n_inputs:
        block = dense_columns(block, used).astype(np.float32)
    sample = block[: min(count, rule.SORTED_ROWS)].T.copy()
    sample.sort()
    residuals, rounds = targets.astype(np.float32), math.ceil(n_boxes / boosting.boxes_a_round)
    newton = loss and _Newton(loss, source, rows, shares)
    least, penalty = (
        (rules.Losses.LEAST_CURVATURE, rules.Losses.LEAF_PENALTY)
        if newton
        else (rule.LEAST_WEIGHT,) * 2
    )
    splits = np.empty((2 * rounds * boosting.splits, 8))
    bins_by_rows = max(count // rule.ROWS_A_BIN, rule.FEWEST_BINS)
    bins_by_inputs = max(rule.ALL_BINS // len(used), rule.FEWEST_SHARED_BINS)
    native.boost_trees(
        block,
        sample,
        shares.astype(np.float32),
        np.arange(count) if source.data.groups is None else source.data.groups[pool],
        newton.targets if newton else residuals,
        bins=min(rule.MOST_BINS, bins_by_rows, bins_by_inputs),
        rounds=rounds,
        splits=boosting.splits,
        depth=rule.DEPTH,
        rate=boosting.rate,
        least_weight=min(least, count / 16),
        penalty=penalty,
        share_of_inputs=boosting.share_of_inputs if len(used) > 2 else 1,
        least_kept=rule.LEAST_SHARE_KEPT if stops_early else -math.inf,
        seed=int(source.seed.stream("trees").integers(2**63)),
        link=newton.link if newton else "identity",
        dispersion=newton.dispersion if newton else 1,
        longest_step=rules.Reweighting.LONGEST_STEP,
        scores=newton.scores if newton else residuals,
        out=splits,
        threads=threads,
    )
    made = np.flatnonzero(splits[:, _INPUT] >= 0)
    splits[made, _INPUT] = inputs = used[splits[made, _INPUT].astype(int)]
    # Chance gives some gain to every split, and more to the best line of many. Both are taken off.
    merits = 2 * splits[made, _KEPT_GAIN] - rule.CHANCE_SHARE * splits[made, _GAIN]
    relevance = np.maximum(np.bincount(inputs, merits, n_inputs), 0.0)
    relevance += rule.LINE_SHARE * np.maximum(by_line - 2 * math.log(n_inputs) - 2, 0)
    is_graded = np.zeros(n_inputs, bool)
    is_graded[used] = np.count_nonzero(sample[:, 1:] != sample[:, :-1], axis=1) > 1
    noise = (
        1.0 if newton else float(np.square(residuals[count:]).sum()) / max(len(split.held_out), 1)
    )
    scores, *left = newton.result(count) if newton else (None, residuals[count:], targets[count:])
    errors, variances = (np.square(each, dtype=float).sum(axis=1) for each in left)
    # Under a link, the readout sorts the boxes out better than their kept gains do.
    if stops_early and not newton:
        made = made[splits[made, _KEPT_GAIN] > rule.LEAST_KEPT_GAIN * noise]
    boxes = _best_boxes(splits, made, boosting, n_boxes, n_inputs) if len(made) else None
    return Forest(boxes, relevance, is_graded, noise, errors, variances, scores)


def _linear_relevance(block: Block, targets: Array, shares: Array, threads: int) -> Array:
    """(inputs,): the squared error that a line in each input removes from the first rows."""
    count = min(len(shares), rules.Trees.SORTED_ROWS)
    shares = shares[:count]
    weighted = targets[:count] - np.average(targets[:count], axis=0, weights=shares)
    weighted *= shares[:, None]
    if isinstance(block, SparseBlock):
        block = SparseBlock(block.matrix[:count], block.baseline)
        products = block.matrix.T @ weighted
    else:
        block = block[:count]
        products = multiply(block.T, weighted, threads)
    squares = moments(block, shares, threads)[1] * shares.sum()
    explained = np.square(products).sum(axis=1)
    return np.asarray(np.divide(explained, squares, out=np.zeros(len(squares)), where=squares > 0))


def _best_boxes(
    splits: Array, made: Array, boosting: Boosting, most: int, n_inputs: int
) -> BoxNeurons:
    """A split's box is its lighter side. Each round adds the best of the boxes found so far."""
    rule, quota = rules.Trees, boosting.boxes_a_round
    columns = np.full((len(made), rule.DEPTH), -1, np.int64)
    lows, highs = np.full(columns.shape, -np.inf), np.full(columns.shape, np.inf)
    at, is_above = made, splits[made, _WEIGHT_ABOVE] < splits[made, _WEIGHT_BELOW]
    for step in range(rule.DEPTH):
        split, inside = splits[at], at >= 0
        columns[:, step] = np.where(inside, split[:, _INPUT], -1)
        lows[:, step] = np.where(inside & is_above, split[:, _THRESHOLD], -np.inf)
        highs[:, step] = np.where(inside & ~is_above, split[:, _THRESHOLD], np.inf)
        at, is_above = np.where(inside, split[:, _PARENT], -1).astype(int), split[:, _IS_ABOVE] > 0
    # A sum of hashes, so that the order of the bounds does not matter.
    hashes = hash_rows(np.stack([columns, lows, highs], axis=2).reshape(-1, 3), 1)
    distinct = np.unique(hashes.reshape(columns.shape).sum(axis=1), return_index=True)[1]
    merits = splits[made[distinct], _KEPT_GAIN]
    waiting = distinct[np.argsort(-merits, kind="stable")]
    rounds, picked, n_picked = made // (2 * boosting.splits), [], 0
    for last in range(rounds[-1] + 1):
        places = np.flatnonzero(rounds[waiting] <= last)[: quota * (last + 1) - n_picked]
        picked.append(waiting[places])
        waiting, n_picked = np.delete(waiting, places), n_picked + len(places)
    order = np.concatenate(picked)[:most]
    return BoxNeurons(n_inputs, columns[order], lows[order], highs[order])

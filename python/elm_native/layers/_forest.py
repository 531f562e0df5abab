"""Boxes, and the relevance of each input, from boosted trees."""

import math
from typing import NamedTuple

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


def grow_forest(
    source: Source, n_boxes: int, *, stops_early: bool = False, boosting: Boosting | None = None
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
    splits = np.empty((2 * rounds * boosting.splits, 8))
    bins_by_rows = max(count // rule.ROWS_A_BIN, rule.FEWEST_BINS)
    bins_by_inputs = max(rule.ALL_BINS // len(used), rule.FEWEST_SHARED_BINS)
    native.boost_trees(
        block,
        sample,
        shares.astype(np.float32),
        np.arange(count) if source.data.groups is None else source.data.groups[pool],
        residuals,
        bins=min(rule.MOST_BINS, bins_by_rows, bins_by_inputs),
        rounds=rounds,
        splits=boosting.splits,
        depth=rule.DEPTH,
        rate=boosting.rate,
        least_weight=min(rule.LEAST_WEIGHT, count / 16),
        penalty=rule.LEAST_WEIGHT,
        share_of_inputs=boosting.share_of_inputs if len(used) > 2 else 1,
        least_kept=rule.LEAST_SHARE_KEPT if stops_early else -math.inf,
        seed=int(source.seed.stream("trees").integers(2**63)),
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
    error = float(np.square(residuals[count:]).sum()) / max(len(split.held_out), 1)
    if stops_early:
        made = made[splits[made, _KEPT_GAIN] > rule.LEAST_KEPT_GAIN * error]
    boxes = _best_boxes(splits, made, boosting, n_boxes, n_inputs) if len(made) else None
    return Forest(boxes, relevance, is_graded, error)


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

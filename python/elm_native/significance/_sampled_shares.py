"""Shapley values of the neurons that have no closed form, from a fixed plan of mixed rows.

A few background rows, with weights, stand in for them all. From each, the columns change over to
the explained row one at a time, in a random order and in its reverse. That pair is exact for any
interaction of two columns. Every row gets the same plan, so its values do not depend on its batch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.linalg import multiply
from .._features import Features
from .._features.edits import LARGEST_FLOAT32_INPUT, Edits, score_changes, scores_of, suits_float32
from ._exact_shares import Part
from ._inputs import ScaledRows


def _balanced_ranks(n_players: int, weights: Array, rng: np.random.Generator) -> Array:
    """(orders, players): the step at which each player joins, for orders with these weights.

    An order and its reverse give an interaction of three players its due only if each of them is
    the middle one equally often. So each order is the best of several for that balance.
    """
    n_tried = rules.Shapley.TRIED_ORDERS
    tried = rng.permuted(np.tile(np.arange(n_players), (len(weights), n_tried, 1)), axis=2)
    if n_players > rules.Shapley.MOST_BALANCED_COLUMNS:
        return tried[:, 0]
    chosen, total = [], np.zeros(n_players**3, np.float32)
    is_triple = np.tile(~np.eye(n_players, dtype=bool).ravel(), n_players)
    for ranks, weight in zip(tried, weights, strict=True):
        sides = np.sign(ranks[:, :, None] - ranks[:, None]).astype(np.float32)
        # The product is -1 for a middle player and 1 for another, so its mean is a third.
        products = (sides[:, :, :, None] * sides[:, :, None]).reshape(n_tried, -1)
        terms = (products - np.abs(products) / 3) * np.float32(weight) * is_triple
        best = np.square(total + terms).sum(axis=1).argmin()
        chosen.append(ranks[best])
        total += terms[best]
    return np.array(chosen)


@dataclass
class SampledShares:
    features: Features
    parts: list[Part]
    owners: Array  # (inputs,): the column of each, or -1 for a joint score.
    background: ScaledRows
    rng: np.random.Generator
    threads: int

    @cached_property
    def _reads_joint(self) -> bool:
        return any((self.owners[part.read] < 0).any() for part in self.parts)

    @cached_property
    def players(self) -> Array:
        """The rising columns that the parts read."""
        read = [self.owners[part.read] for part in self.parts]
        columns = np.concatenate(
            [*read, np.array([*self.background.cells] * self._reads_joint, int)]
        )
        return np.unique(columns[columns >= 0])

    def _scores(self, block: Array) -> Array:
        parts = (
            scores_of(each.neurons, each.given(block), each.coef, self.threads)
            for each in self.parts
        )
        return np.asarray(sum(parts))

    @cached_property
    def _usual(self) -> Array:
        return self._scores(self.background.block)

    @cached_property
    def _is_rough(self) -> bool:
        return suits_float32(
            lambda rows, dtype: self._scores(rows.astype(dtype)), self.background.block
        )

    def _mixed(self, rows: ScaledRows, others: ScaledRows, masks: Array) -> Array:
        """The (rows, others, outputs) scores of the other rows, once each has taken from each row
        the players that its (others, players) mask names."""
        places = np.minimum(np.searchsorted(self.players, self.owners), len(self.players) - 1)
        is_rough = self._is_rough and np.abs(rows.block).max() < LARGEST_FLOAT32_INPUT
        dtype = np.float32 if is_rough else rows.block.dtype
        own, other, of_inputs = (
            rows.block.astype(dtype),
            others.block.astype(dtype),
            masks[:, places],
        )
        # Products with 0 and 1 select exactly, and faster than a branch does.
        kept, taken = other * ~of_inputs, of_inputs.astype(dtype)
        scores = np.empty((len(own), len(other), self._usual.shape[1]))
        for span in spans(len(own), max(block_rows(8 * own.shape[1]) // len(other), 1)):
            block = own[span, None] * taken
            block += kept
            block = block.reshape(-1, own.shape[1])
            if self._reads_joint:
                cells = {
                    at: np.where(
                        masks[:, np.searchsorted(self.players, at), None],
                        each[span, None],
                        others.cells[at],
                    ).reshape(len(block), -1)
                    for at, each in rows.cells.items()
                }
                block[:, self.features.schema.joint_inputs] = self.features.joint_inputs(cells)
            scores[span] = self._scores(block).reshape(-1, *scores.shape[1:])
        return scores

    def _stand_ins(self, count: int) -> tuple[Array, Array]:
        """So many background rows and their weights, whose mean is nearest to that of all of them
        on random coalitions. Rows repeat if there are too few."""
        rule, n_rows = rules.Shapley, len(self.background.block)
        if count >= n_rows:
            rows = np.arange(count // n_rows * n_rows) % n_rows
            return rows, np.full(len(rows), 1 / len(rows))
        probed = self.rng.permutation(n_rows)[: rule.MOST_PROBED_ROWS]
        masks = self.rng.random((rule.PROBES, len(self.players))) < self.rng.random(
            (rule.PROBES, 1)
        )
        masks[:: rule.PROBES // 8] = True
        probes = self.background.take(self.rng.integers(n_rows, size=rule.PROBES))
        scores = self._mixed(self.background.take(probed), probes, masks).reshape(len(probed), -1)
        gaps = (scores - scores.mean(axis=0))[: rule.MOST_CANDIDATES]
        gaps /= np.abs(gaps).max() or 1
        left = multiply(gaps, gaps.T, self.threads)
        left += np.eye(len(left)) * (rule.RIDGE * left.diagonal().mean() or 1)
        # Weights that sum to 1 leave the error 1 / (1' inv(G) 1), and each step lowers that most.
        whole, ones, chosen = left.copy(), np.ones(len(left)), list[int]()
        for _ in range(min(count, len(left))):
            gains = np.square(ones) / np.maximum(left.diagonal(), 1e-300)
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            ones -= ones[best] * (along := left[best] / left[best, best])
            left -= np.outer(left[best], along)
        weights = np.linalg.solve(whole[np.ix_(chosen, chosen)], np.ones(len(chosen)))
        return probed[chosen], weights / weights.sum()

    @cached_property
    def _plan(self) -> tuple[ScaledRows, Array, Array, Array]:
        """The background rows to mix, and their (mixes, players) masks. The values are then the
        scores of the mixes and of the row itself times the (mixes + 1, players) factors, plus the
        (players, outputs) constant."""
        count = len(self.players)
        rows, weights = self._stand_ins(max(rules.Shapley.EVALUATIONS // (2 * (count - 1)), 1))
        ranks = _balanced_ranks(count, weights, self.rng)
        ranks, rows, weights = (
            np.vstack([ranks, count - 1 - ranks]),
            np.tile(rows, 2),
            np.tile(weights / 2, 2),
        )
        # A player gets the score of the step at which it joins, less that of the step before.
        steps = np.arange(count + 1)[:, None]
        factors = weights[:, None, None] * (
            1.0 * (ranks[:, None] == steps - 1) - (ranks[:, None] == steps)
        )
        masks = (ranks[:, None] < steps[1:-1]).reshape(-1, count)
        every = np.vstack([factors[:, 1:-1].reshape(-1, count), factors[:, -1].sum(axis=0)])
        return (
            self.background.take(rows.repeat(count - 1)),
            masks,
            every,
            factors[:, 0].T @ self._usual[rows],
        )

    def _by_orders(self, rows: ScaledRows, own: Array) -> Array:
        others, masks, factors, constant = self._plan
        scores = np.concatenate([self._mixed(rows, others, masks), own[:, None]], axis=1)
        values = multiply(scores.swapaxes(1, 2).reshape(-1, len(factors)), factors, self.threads)
        return np.asarray(values.reshape(len(own), -1, len(self.players)).swapaxes(1, 2) + constant)

    @cached_property
    def _edited(self) -> tuple[Array, Array]:
        rows, weights = self._stand_ins(min(rules.Shapley.EDITED_ROWS, len(self.background.block)))
        return self.background.block[rows], weights

    def _by_edits(self, rows: ScaledRows, own: Array) -> Array:
        """Each player joins only first and last. That too is exact for interactions of two."""
        (others, weights), values = (
            self._edited,
            np.zeros((len(own), len(self.players), own.shape[1])),
        )
        mine, theirs = np.divmod(np.arange(len(own) * len(others)), len(others))
        for part in self.parts:
            owners, block = self.owners[part.inputs], part.given(np.vstack([rows.block, others]))
            changes = score_changes(part.neurons, block, part.coef, self.threads)
            edited, sources = np.append(len(own) + theirs, mine), np.append(mine, len(own) + theirs)
            for at, player in enumerate(self.players):
                if len(inputs := np.flatnonzero(owners == player)):
                    found = changes(Edits(edited, inputs, block[:, inputs][sources]))
                    first, last = np.broadcast_to(found, (len(edited), own.shape[1])).reshape(
                        2, len(own), len(others), -1
                    )
                    values[:, at] += np.einsum("j,ijk->ik", weights / 2, first - last)
        return values

    def shares(self, rows: ScaledRows) -> Array:
        """(rows, players, outputs), which add up to each row's score less the background's mean."""
        own, count = self._scores(rows.block), len(self.players)
        if count == 1:
            return np.asarray(own - self._usual.mean(axis=0))[:, None]
        is_wide = count > rules.Shapley.MOST_ORDERED_COLUMNS and not self._reads_joint
        values = self._by_edits(rows, own) if is_wide else self._by_orders(rows, own)
        sizes = np.abs(values) + 1e-300
        gaps = own - self._usual.mean(axis=0) - values.sum(axis=1)
        return np.asarray(values + gaps[:, None] * (sizes / sizes.sum(axis=1, keepdims=True)))

"""The inputs that depend on the targets: their means by category, and the scores of sparse neurons.
Also the flags for missing cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.seeds import Seed
from .._base.sparse import SparseMatrix
from .columns import MISSING, UNSEEN, Category, Column, SetAside, Text, Vocabulary
from .columns.category import CODE_UNIT
from .columns.recognise import spellings
from .effects import Effect, JointScores
from .find_effects import Found, find_effects
from .frame_rows import FrameRows
from .rows import Rows
from .schema import Schema
from .sparse_readout import SparseFit, SparseReadout
from .split import RowSplit
from .target_means import ColumnMeans, MeanMaker
from .training_set import TrainingSet


@dataclass(frozen=True)
class Wanted:
    """What a layer asks of the encoding."""

    impute: bool
    most_effects: int  # The neurons for categories that it can solve for with its others.
    monotone: Array  # The columns that no such neuron or score may read.
    is_named: bool = False  # A named layer gets every category, and keeps every text.


class Encoded(NamedTuple):
    schema: Schema
    data: TrainingSet  # As a readout must see it.
    effects: tuple[Effect, ...] = ()  # For the layer to take in. Their positions are columns.


def encode_table(
    schema: Schema, data: TrainingSet, split: RowSplit, wanted: Wanted, seed: Seed, threads: int
) -> Encoded:
    table, categories = data.rows, schema.of_kind(Category)
    if not isinstance(table, FrameRows) or not categories:
        schema = _with_flags(schema, table, split, wanted.impute)
        return Encoded(schema, replace(data, rows=schema.extended(table)))
    levels = {
        at: (table.columns[at] % len(each.table), len(each.table))
        for at, each in categories.items()
    }
    many = {at for at, column in levels.items() if _needs_means(*column, split)}
    maker = _mean_maker(schema, data, split.aside, len(many), seed)
    effects, joined, fit, found = list[Effect](), list[Effect](), None, Found([], [], {})
    if many or wanted.is_named or table.documents:
        paired = set(levels) if wanted.is_named else many
        found = find_effects(table, data, split.pool, wanted.monotone, paired)
        effects, joined = _share_out(found, table, data.weighted_rows, paired, wanted)
    vocabularies = _vocabularies(schema, table, data, maker.rows, threads)
    if joined or vocabularies:
        words = {at: outputs for at, (_, outputs) in vocabularies.items()}
        readout = SparseReadout(table, maker.rows, joined, words, found.slopes, threads)
        fit = readout.fit(data, maker.rows, maker.is_aside, seed)
        if not wanted.is_named and (plain := _without_idle_words(schema, table, fit, maker)):
            return encode_table(
                plain[0], replace(data, rows=plain[1]), split, wanted, seed, threads
            )

    means = {at: maker.means(*levels[at]) for at in sorted(many)}
    coded = {at for effect in effects for at in effect.positions}
    kinds: dict[int, Column] = {}
    for at, kind in categories.items():
        encoding = _table(*levels[at], data, means.get(at), at in coded)
        encoding[MISSING] *= 1 if wanted.impute else np.nan
        n_means = means[at].table.shape[1] if at in means else 0
        kinds[at] = kind = replace(kind, encoding=encoding, n_means=n_means, has_code=at in coded)
        if fit and at in vocabularies:
            vocabulary = replace(vocabularies[at][0], coef=fit.word_coefs[at])
            kinds[at] = replace(kind, vocabulary=vocabulary)
    schema = schema.with_kinds(kinds)
    if fit and joined:
        schema = replace(
            schema, joint=JointScores(tuple(joined), fit.coef, _shares(schema, joined, fit))
        )
    table = table.under(schema.layout)
    schema = _with_flags(schema, table, split, wanted.impute)
    rows, scores = schema.extended(table), _own_scores(schema, fit)
    if not means and not scores:
        return Encoded(schema, replace(data, rows=rows), tuple(effects))

    def with_own(by_column: dict[int, Array]) -> Rows:
        pairs = [(_mean_inputs(schema, at, each.shape[1]), each) for at, each in by_column.items()]
        return maker.rows_with(rows, *map(np.hstack, zip(*pairs, *scores, strict=True)))

    own = with_own({at: each.own for at, each in means.items()})
    judged = with_own({at: each.judged for at, each in means.items()}) if split.folds else None
    return Encoded(schema, replace(data, rows=own, judged_rows=judged), tuple(effects))


def _n_scores(data: TrainingSet) -> int:
    return min(data.targets.coding.n_outputs, rules.SparseReadout.MOST_OUTPUTS)


def _mean_maker(
    schema: Schema, data: TrainingSet, aside: Array, n_columns: int, seed: Seed
) -> MeanMaker:
    """It also bounds the rows of the sparse readout."""
    n_means = n_columns * min(data.targets.coding.n_outputs, rules.Categories.MOST_MEANS)
    is_wide = any(
        len(each.labels) > rules.Effects.MOST_NEURONS for each in schema.of_kind(Category).values()
    )
    n_texts = len(schema.of_kind(Text))
    sparse = (n_texts + 1) * _n_scores(data) + rules.SparseReadout.ROOM_OF_A_ROW
    return MeanMaker(data, aside, max(n_means + sparse * bool(is_wide or n_texts), 1), seed)


def _mean_inputs(schema: Schema, at: int, count: int) -> Array:
    """The means are the last inputs of a category's table."""
    return np.asarray(
        schema.starts[at] + schema.of_kind(Category)[at].table.shape[1] + np.arange(-count, 0)
    )


def _own_scores(schema: Schema, fit: SparseFit | None) -> list[tuple[Array, Array]]:
    """Pairs of inputs, and their (rows, inputs) values."""
    if fit is None:
        return []
    pairs = [(schema.word_inputs[at], each) for at, each in fit.word_scores.items()]
    return pairs + [(schema.joint_inputs, fit.joint_scores)] * bool(schema.joint)


def _share_out(
    found: Found, table: FrameRows, rows: Array, many: set[int], wanted: Wanted
) -> tuple[list[Effect], list[Effect]]:
    """The effects that join the layer, and those of the sparse readout.

    The boxes of the automatic layer find weak pairs themselves, so it takes only strong ones. The
    sparse readout is worth its time for words, or where strong effects are too wide for the layer.
    """
    rule, made = rules.Effects, cache(lambda at: candidates[at].effect(table, rows))
    candidates, room = [*found.single, *found.combined], wanted.most_effects
    effects, left_out = list[Effect](), 0.0
    for at, each in enumerate(candidates):
        is_single = each.second < 0
        is_due = each.first in many if is_single else each.gain > rule.STRONG_GAIN
        if not (is_due or wanted.is_named) or (effect := made(at)) is None:
            continue
        width = len(effect.keys)
        if width <= room and (each.gain or wanted.is_named or width <= rule.FEW_NEURONS):
            effects.append(effect)
            room -= width
        else:
            left_out += each.gain
    is_beside_words = bool(table.documents) and len(table.columns) > 1
    if not (is_beside_words or left_out > rule.STRONG_GAIN * (not wanted.is_named)):
        return effects, []
    joined = [
        effect
        for at, each in enumerate(candidates)
        if each.gain > rule.LEAST_GAIN and (effect := made(at))
    ]
    while sum(len(each.keys) for each in joined) > rules.SparseReadout.MOST_NEURONS:
        joined.pop()
    return effects, joined


def _vocabularies(
    schema: Schema, table: FrameRows, data: TrainingSet, rows: Array, threads: int
) -> dict[int, tuple[Vocabulary, SparseMatrix]]:
    rule = rules.Words
    if len(table.documents) > rule.MOST_COLUMNS:
        raise ValueError(
            f"X has {len(table.documents)} columns of text, and the limit is {rule.MOST_COLUMNS}. "
            "Join some of them, or make them categorical."
        )
    most = min(
        rule.MOST_TERMS, rule.MOST_WEIGHTS // (_n_scores(data) * max(len(table.documents), 1))
    )
    return {
        at: Vocabulary.of(
            each, np.bincount(each.codes[rows], minlength=len(each.texts)), most, threads
        )
        for at, each in table.documents.items()
    }


def _without_idle_words(
    schema: Schema, table: FrameRows, fit: SparseFit, maker: MeanMaker
) -> tuple[Schema, FrameRows] | None:
    """Words must foretell the target of a text that is new. If they do not, names become plain
    categories, and a column whose texts hardly recur is set aside. None if nothing changes."""
    kinds, columns, documents = dict[int, Column](), list(table.columns), dict(table.documents)
    n_used = schema.n_columns - len(schema.of_kind(SetAside))
    for at, scores in fit.word_scores.items():
        is_new, name = table.columns[at][maker.rows] == UNSEEN, table.names[at]
        judges = is_new & ~maker.is_aside
        centred = scores[judges] - scores[judges].sum(axis=0) / max(judges.sum(), 1)
        products = np.einsum("ij,ij->i", centred, fit.residuals[judges] + scores[judges])
        if products.sum() > rules.Words.EVIDENCE * np.linalg.norm(products):
            continue
        if is_new.mean() > rules.Columns.SINGLE_SHARE and (n_used := n_used - 1):
            kinds[at] = SetAside("its words do not foretell the target")
        elif not schema.of_kind(Text)[at].is_prose:
            kind = Category.of(spellings(given := documents[at]))
            kinds[at] = kind.learnt(name, kind.parse(name, given), [], automatic=True)
        if at in kinds:
            columns[at] = kinds[at].values(name, documents.pop(at))
    if not kinds:
        return None
    schema = schema.with_kinds(kinds)
    return schema, FrameRows(schema.layout, table.names, columns, documents)


def _shares(schema: Schema, effects: Sequence[Effect], fit: SparseFit) -> Array:
    shares = np.zeros(schema.n_columns)
    for effect, variance in zip(effects, fit.variances, strict=True):
        shares[list(effect.positions)] += variance / len(effect.positions)
    for at, scores in fit.word_scores.items():
        shares[at] += scores.var(axis=0).sum()
    return np.asarray(shares / (shares.sum() or 1))


def with_own_values_made_again(
    schema: Schema, data: TrainingSet, seed: Seed, threads: int
) -> TrainingSet:
    """For features whose record of the rows is gone, as in a model that was loaded.

    Where these rows give the stored means or scores once more, those hold their targets. Each row
    then gets those of the other folds, as it did when the features were built.
    """
    table = data.rows.table
    encoded = {
        at: each for at, each in schema.of_kind(Category).items() if each.encoding is not None
    }
    if not isinstance(table, FrameRows) or not encoded:
        return data
    maker, pairs = _mean_maker(schema, data, np.empty(0, int), len(encoded), seed), []

    def likeness(ours: Array, theirs: Array) -> float:
        """The factor from ours to theirs, or 0 if they are not alike."""
        if ours.shape != theirs.shape:
            return 0
        product, squares = (ours * theirs).sum(), np.square(ours).sum()
        is_alike = product > rules.Categories.SAME_MEANS * np.sqrt(
            squares * np.square(theirs).sum()
        )
        return float(product / squares) if is_alike else 0

    for at, kind in encoded.items():
        levels = table.columns[at] % len(kind.table)
        made = maker.means(levels, len(kind.table))
        if (count := made.table.shape[1]) >= kind.table.shape[1]:
            continue
        if factor := likeness(made.table[levels], np.nan_to_num(kind.table[levels, -count:])):
            pairs.append((_mean_inputs(schema, at, count), made.own * np.float32(factor)))
    texts = {at: each.vocabulary for at, each in schema.of_kind(Text).items() if each.vocabulary}
    if texts or schema.joint:
        words = {at: each.outputs(table.documents[at], threads) for at, each in texts.items()}
        effects, none = schema.joint.effects if schema.joint else (), np.empty(0, int)
        slopes = find_effects(
            table, data, seed.stream("slopes").permutation(maker.rows), none, set()
        ).slopes
        readout = SparseReadout(table, maker.rows, effects, words, slopes, threads)
        fit = readout.fit(data, maker.rows, maker.is_aside, seed)
        stored = [
            *(each.coef for each in texts.values()),
            *([schema.joint.coef] if schema.joint else []),
        ]
        remade = [*fit.word_coefs.values(), *[fit.coef] * bool(schema.joint)]
        if likeness(np.concatenate(remade), np.concatenate(stored)):
            pairs += _own_scores(schema, fit)
    if not pairs:
        return data
    return replace(data, rows=maker.rows_with(data.rows, *map(np.hstack, zip(*pairs, strict=True))))


def _needs_means(levels: Array, n_levels: int, split: RowSplit) -> bool:
    """Whether a column has too many categories for indicators, or some that no neuron will see.

    The neurons learn how far to trust a mean, and that carries over to the other categories.
    """
    n_present = np.count_nonzero(np.bincount(levels, minlength=n_levels))
    if n_present > rules.Categories.MOST_INDICATORS:
        return True
    return bool(split.folds and len(np.unique(levels[split.pool])) < n_present)


def _table(
    levels: Array, n_levels: int, data: TrainingSet, means: ColumnMeans | None, has_code: bool
) -> Array:
    """(levels, inputs), as `Category.table` has it: any code, the indicators of the commonest
    levels, and with the means the logarithm of how common each of very many levels is."""
    parts = [_indicators(np.bincount(levels, minlength=n_levels))]
    if has_code:
        parts.insert(0, CODE_UNIT * np.r_[: n_levels - 2, MISSING, UNSEEN][:, None])
    if means is not None:
        counts = np.bincount(levels, data.weights, n_levels) / data.usual_weight
        counts[UNSEEN] = min(counts[UNSEEN], 1)
        # A level that no row had counts as the rarest, so that it lies inside the range.
        sizes = np.log1p(np.maximum(counts, counts[counts > 0].min()))
        is_wide = n_levels > rules.Effects.MOST_NEURONS
        parts += [sizes[:, None]] * bool(is_wide and np.ptp(sizes) > rules.Categories.UNEVEN_COUNTS)
        parts.append(means.table)
    return np.asfortranarray(np.hstack(parts))


def _with_flags(schema: Schema, rows: Rows, split: RowSplit, impute: bool) -> Schema:
    is_flagged = impute and schema.image is None and len(flagged := _often_missing(rows, split))
    return replace(schema, flagged=flagged) if is_flagged else schema


def _often_missing(rows: Rows, split: RowSplit) -> Array:
    if isinstance(rows, FrameRows):
        pairs = zip(rows.schema.starts, rows.columns, strict=False)
        return np.array(
            [at for at, each in pairs if each.dtype.kind == "f" and np.isnan(each).any()], int
        )
    chosen, counts = (
        np.sort(split.order[: rules.Categories.FLAG_ROWS]),
        np.zeros(rows.shape[1], int),
    )
    for span in spans(len(chosen), block_rows(1 if rows.is_sparse else rows.shape[1])):
        block = rows.block(chosen[span])
        if rows.is_sparse:
            counts += np.bincount(block.indices[np.isnan(block.data)], minlength=len(counts))
        else:
            counts += np.isnan(block).any(axis=0)
    return np.flatnonzero(counts)


def _indicators(counts: Array) -> Array:
    """(levels, inputs) for the commonest levels. The last level is that of unseen categories."""
    n_levels, present = len(counts), np.flatnonzero(counts[:UNSEEN])
    if len(present) == 2:
        return np.where(counts[:, None] > 0, np.arange(n_levels)[:, None] == present[1], 0.5)
    count = np.clip(len(present), 1, rules.Categories.MOST_INDICATORS)
    commonest = np.argsort(-counts[:UNSEEN], kind="stable")[:count]
    return np.asarray(np.arange(n_levels)[:, None] == np.sort(commonest), np.float64)

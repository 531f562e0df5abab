"""Local neurons, fitted to the residuals of a readout, one partition after another.

H'H of a partition is block diagonal, so each cell is a small problem of its own. The idea comes
from xRFM (Beaglehole et al.).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .._base.kernels import native
from .._base.progress import Progress
from .._data.rows import Rows
from .._features import Coordinates, Features, LocalNeurons
from .._features.local import CellRows, Partition, draw_partition, place_neurons, sort_into_cells
from .passes import with_tied_output


@dataclass(frozen=True)
class LocalPlan:
    n_inputs: int
    coordinates: Coordinates
    given: LocalNeurons | None = None  # Neurons that are built already.
    is_required: bool = False  # Otherwise they are left out where they gain nothing.
    is_thorough: bool = False
    most_trust: float = math.inf  # A bound on `LocalFit.trust`.


@dataclass(frozen=True, eq=False)
class LocalFit(Immutable):
    neurons: LocalNeurons
    coef: Array  # (neurons, outputs)
    trust: float  # The factor that held-out rows chose for the fit of the cells. `coef` has it.

    def _is_consistent(self) -> bool:
        return is_floats(self.coef, self.neurons.width, self.coef.shape[-1])

    def add_scores(
        self, features: Features, rows: Rows, span: slice, out: Array, threads: int
    ) -> None:
        """Adds to the (rows, outputs) scores of a span of rows."""
        inputs = features.scaling.apply(rows, span, features.precision, threads)
        self.neurons.products(inputs, features.precision, threads).add_scores(self.coef, out)

    def with_outputs(self, places: Array, count: int) -> "LocalFit":
        """For more classes. The present outputs go to these places."""
        if count == self.coef.shape[1]:
            return self
        coef = np.zeros((len(self.coef), count))
        coef[:, places] = self.coef
        return replace(self, coef=coef)


@dataclass(frozen=True)
class LocalRows:
    """In float32. The first rows are the judges, whose residuals come from fits without them."""

    points: Array  # (rows, coordinates)
    residuals: Array  # (rows, outputs). The fit overwrites them.
    weights: Array  # (rows,): zero for the judges, and for the rows that are left out with them.
    judge_weights: Array  # (judges,)
    # (rows,): the weights of the last partitions, if those are to learn from every row.
    final_weights: Array | None

    @classmethod
    def of(
        cls, points: Array, residuals: Array, judge_weights: Array, shares: Array, is_aside: Array
    ) -> "LocalRows":
        """The last two have an entry for each row after the judges: its weight over the usual one,
        and whether it is a judge or is left out with them."""
        every = np.append(np.zeros(len(judge_weights)), shares).astype(np.float32)
        weights = every * np.append(np.zeros(len(judge_weights), bool), ~is_aside)
        is_much = is_aside.mean() > rules.Local.NEGLIGIBLE_SHARE
        return cls(points, residuals, weights, judge_weights, every if is_much else None)


def _trust_and_gain(before: Array, after: Array, weights: Array) -> tuple[float, float]:
    """The best factor for a change of (rows, outputs) residuals, and the share of their squares
    that it removes. That share is zero unless it is beyond chance."""
    fitted = (before - after).astype(np.float64)
    products = weights * np.einsum("ij,ij->i", fitted, before)
    squares, total = (float(np.einsum("i,ij,ij", weights, e, e)) for e in (fitted, before))
    if not (squares > 0 and total > 0):
        return 0.0, 0.0
    trust = float(np.clip(products.sum() / squares, 0, rules.Local.MOST_TRUST))
    is_clear = products.sum() > rules.Local.LEAST_EVIDENCE * np.sqrt(np.square(products).sum())
    return trust, is_clear * trust * (2 * float(products.sum()) - trust * squares) / total


class _Rounds:
    """The partitions so far, each with its coefficients."""

    def __init__(self, plan: LocalPlan, rows: LocalRows, rng: np.random.Generator, threads: int):
        self._plan, self._rows, self._rng, self._threads = plan, rows, rng, threads
        rule, n_rows = rules.Local, np.count_nonzero(rows.weights)
        neuron_bytes = rows.points.shape[1] + 8 * (rows.residuals.shape[1] + 1)
        room = max(rule.FREE_BYTES, rule.BYTES_A_ROW * n_rows)
        most_cells = room / (rule.MOST_ROUNDS * rule.NEURONS * neuron_bytes)
        self.n_cells = max(round(min(n_rows / rule.ROWS, most_cells)), 1)
        self.partitions: list[Partition] = []
        self.coefs: list[Array] = []

    def _planes(self) -> Array:
        return draw_partition(self._rows.points, self.n_cells, self._rng, self._threads)

    def _fit(
        self, rows: CellRows, partition: Partition, rate: float, least: float, left: Array
    ) -> Array:
        coef = np.empty((partition.centres.size // rows[0].shape[1], left.shape[1]))
        options = rules.Local.ALPHA, rate * rules.Local.RATE, least
        native.fit_cells(
            *rows, partition.frames, partition.centres, *options, left, coef, self._threads
        )
        return coef

    def add(self, weights: Array, trust: float = 1) -> None:
        rule, given, threads = rules.Local, self._plan.given, self._threads
        points, residuals = self._rows.points, self._rows.residuals
        known = given.partition(len(self.coefs)) if given else None
        planes = known.planes if known else self._planes()
        rows, least = (points, weights, *sort_into_cells(points, planes, threads)), 0.0
        if known is None:
            known = Partition(
                planes, *place_neurons(rows, residuals, rule.NEURONS, self._rng, threads)
            )
            some = slice(None, None, max(len(points) // rule.FEW_ROWS, 1))
            usual = np.einsum("i,ij,ij->i", weights[some], *[residuals[some]] * 2).mean()
            least = rule.LEAST_GAIN_OF_A_CELL * float(usual) * len(points) / len(planes)
        self.partitions.append(known)
        self.coefs.append(self._fit(rows, known, trust, least, residuals))

    def gain_of_a_few_cells(self) -> float:
        """Some rows of those cells are held out to judge."""
        rule, points, threads = rules.Local, self._rows.points, self._threads
        order, starts = sort_into_cells(points, planes := self._planes(), threads)
        cells = self._rng.permutation(len(planes))[
            : max(rule.PROBED_ROWS * len(planes) // len(points), 1)
        ]
        picked = np.concatenate([order[starts[at] : starts[at + 1]] for at in cells])
        weights, before = self._rows.weights[picked], self._rows.residuals[picked]
        is_judge = self._rng.random(len(picked)) < rule.JUDGING_SHARE
        starts = np.append(0, np.diff(starts)[cells].cumsum())
        rows, after = (
            (points[picked], weights * ~is_judge, np.arange(len(picked)), starts),
            before.copy(),
        )
        neurons = place_neurons(rows, before, rule.NEURONS, self._rng, threads)
        self._fit(rows, Partition(planes, *neurons), 1, 0, after)
        return _trust_and_gain(before, after, weights * is_judge)[1]

    def result(self, trust: float) -> LocalFit | None:
        plan, n_outputs = self._plan, self._rows.residuals.shape[1]
        coefs = [each.reshape(len(self.partitions[0].planes), -1) for each in self.coefs]
        is_kept = (
            plan.given.slots >= 0 if plan.given else np.array([each.any(axis=1) for each in coefs])
        )
        if not is_kept.any():
            return None
        coef = np.concatenate([each[kept] for each, kept in zip(coefs, is_kept, strict=True)])
        given = plan.n_inputs, plan.coordinates, self.partitions, is_kept
        neurons = plan.given or LocalNeurons.of(*given, is_staged=True)
        return LocalFit(neurons, coef.reshape(-1, n_outputs), trust)


def fit_local(
    plan: LocalPlan, rows: LocalRows, rng: np.random.Generator, threads: int, progress: Progress
) -> tuple[LocalFit, Array] | None:
    """The fit, and its (judges, outputs) scores from the partitions that did not see the judges.
    None where local neurons gain nothing."""
    rule, rounds, n_judges = rules.Local, _Rounds(plan, rows, rng, threads), len(rows.judge_weights)
    may_decline = not (plan.is_required or plan.given)
    is_large = len(rows.points) > rule.FEW_ROWS
    if may_decline and is_large and rounds.gain_of_a_few_cells() < rule.LEAST_GAIN_OF_A_PROBE:
        return None
    start = rows.residuals.copy() if rows.final_weights is not None else None
    before = rows.residuals[:n_judges].copy()

    def add_until(count: int, weights: Array, trust: float = 1) -> tuple[float, float]:
        while len(rounds.coefs) < count:
            rounds.add(weights, trust)
            progress.reach(len(rounds.coefs) / max(count, rule.MOST_ROUNDS))
        return _trust_and_gain(before, rows.residuals[:n_judges], rows.judge_weights)

    gain = add_until(rule.FIRST_ROUNDS, rows.weights)[1]
    if may_decline and gain < rule.LEAST_GAIN:
        return None
    count = rule.MOST_ROUNDS if gain > rule.CLEAR_GAIN or plan.is_required else rule.USUAL_ROUNDS
    count = (
        len(plan.given.slots) if plan.given else count + rule.HIGH_EFFORT_ROUNDS * plan.is_thorough
    )
    n_final = 0 if rows.final_weights is None else rule.FINAL_ROUNDS
    trust = min(add_until(count - n_final, rows.weights)[0], plan.most_trust)
    scores = trust * (before - rows.residuals[:n_judges]).astype(np.float64)
    for coef in rounds.coefs:
        coef *= trust
    if rows.final_weights is not None and start is not None:
        rows.residuals[:] = start - np.float32(trust) * (start - rows.residuals)
        add_until(count, rows.final_weights, min(trust, 1))
    fit = rounds.result(trust)
    return None if fit is None else (fit, scores)


def in_target_units(fit: LocalFit, units: Array, *, has_tied_output: bool) -> LocalFit:
    coef = fit.coef * units
    return replace(fit, coef=with_tied_output(coef, 0) if has_tied_output else coef)

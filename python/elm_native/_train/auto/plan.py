"""`hidden="auto"`: which recipes to build, and how wide. The readout is solved elsewhere."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._base import rules
from ..._base.arrays import Array
from ..._base.progress import Progress
from ..._data.columns import Category
from ..._readout.loss import SQUARED, Loss
from ...layers import (
    Boxes,
    Chain,
    Columns,
    Concat,
    Conv,
    Dense,
    Effects,
    Identity,
    Kernel,
    Layer,
    Ramps,
    Temporal,
    rvfl,
)
from ...layers._base import Size
from ...layers._forest import Boosting
from ...layers._metric import learn_metric
from ...layers._source import Forest, Metric, Source
from .losses import choose_loss, forest_under, guesses_under, telling_rows
from .trends import levelling_inputs

EFFORTS = ("normal", "high")
_Kernel = partial(Kernel, centers="blended")  # No automatic layer stores a training row.


@dataclass(frozen=True)
class Plan:
    layer: Layer
    source: Source  # With the trees and the metric that the layer is to be built from.
    # Whether the penalties of the layer's parts are first guesses, which the solver is to tune.
    has_open_penalties: bool = False
    tries_local: bool = False  # Whether `Local()` joins the layer, if it proves to gain.

    @property
    def unexplained(self) -> float:
        """The least share of the targets' variance that a pilot left, if there was any."""
        pilots = self.source.forest, self.source.metric
        return min((each.error for each in pilots if each), default=1.0)

    @property
    def idle_inputs(self) -> Array:
        """(inputs,): whether the trees found each one to have no effect."""
        if (forest := self.source.forest) is None:
            return np.zeros(self.source.n_inputs, bool)
        return forest.relevance <= rules.Domain.LEAST_EARNED_RELEVANCE * forest.noise


def loss_for_plan(source: Source, effort: str) -> Loss:
    """Only a table with rows to hold out can choose."""
    is_table = source.schema.image is None and not source.schema.series
    if not is_table or len(source.split.order) < rules.SmallTable.ROWS:
        return SQUARED
    return choose_loss(source, _boosting(source, effort == "high"))


def plan_layer(
    source: Source, effort: str, loss: Loss, progress: Progress, *, penalised: bool
) -> Plan:
    """`penalised` is False where the readout may be solved with an alpha of zero."""
    image, n_rows = source.schema.image, len(source.split.order)
    if source.schema.series:
        return Plan(Temporal(), source)
    if image and min(image.height, image.width) >= rules.Images.SMALLEST_SIDE:
        return Plan(_image_layer(source.data.n_to_fit, effort), source)
    if not penalised:
        count = max(n_rows // rules.Width.UNPENALISED_ROWS_A_NEURON, 1)
        count = min(count, rules.Width.MOST_UNPENALISED_NEURONS)
        return Plan(_Kernel(count, shape="matern", metric="learnt"), source)
    if n_rows < rules.SmallTable.ROWS:
        return Plan(_small_table_layer(n_rows, source.n_inputs), source)
    return _plan_table(source, effort == "high", loss, progress)


def largest_size(n_inputs: int, effort: str) -> Size:
    rule = rules.Width
    width = rule.MOST_HIGH_EFFORT_NEURONS if effort == "high" else rule.MOST_NEURONS
    return Size(width, int(min(width * n_inputs, rule.MOST_WEIGHTS)))


def reserve_layer(n_inputs: int) -> Layer:
    """Neurons that ignore the target, for a stream whose law may change."""
    count = rules.Width.RESERVE_NEURONS
    return rvfl(count) if n_inputs <= count else Dense(count)


def _image_layer(n_images: int, effort: str) -> Layer:
    rule = rules.Images
    most, work = rule.HIGH_EFFORT_LIMITS if effort == "high" else rule.LIMITS
    width = min(int(max(math.sqrt(2 * work / n_images), rule.FEWEST_NEURONS)), most)
    n_plain = max(int(rule.PLAIN_SHARE * width), rule.FEWEST_PLAIN)
    return Concat(Dense(n_plain), Conv((width - n_plain) // (2 * rule.GRID**2), grid=rule.GRID))


def _small_table_layer(n_rows: int, n_inputs: int) -> Layer:
    rule, kernel = rules.SmallTable, _Kernel(shape="matern")
    if n_inputs > rule.MOST_LINKED_INPUTS:
        return kernel
    # A few direct links are nearly free, so that they carry the trends.
    links = Identity(penalty=n_inputs**2 / n_rows)
    n_ramps = min(rule.RAMPS_AN_INPUT * n_inputs, rule.MOST_RAMPS)
    return Concat(kernel, links, Ramps(n_ramps, extrapolate=False, penalty=rule.RAMP_PENALTY))


def _plan_table(source: Source, is_high: bool, loss: Loss, progress: Progress) -> Plan:
    """The kernel comes first, because alpha is the penalty of the first part."""
    n_rows, growth = source.data.n_to_fit, _growth(source, is_high)
    # Every count of neurons is a multiple of this.
    n_telling = telling_rows(source.data, loss)
    root = growth * math.sqrt(
        min(n_rows * (n_telling / n_rows) ** rules.Losses.WIDTH_POWER, rules.Width.FULL_ROWS)
    )
    if source.data.keeps_up and not is_high:
        root = min(root, rules.Width.LARGEST_ROOT_IN_A_STREAM)
    most_boxes = int(rules.Boxes.COUNT * root)
    forest = forest_under(loss, source, most_boxes, _boosting(source, is_high))
    progress.reach(0.6)
    source = replace(source, forest=forest)
    metric = learn_metric(source, rules.Width.HIGH_EFFORT_ROUNDS if is_high else None)

    n_centres, n_boxes = _share_the_width(source, forest, metric, root)
    parts = [
        _kernel(source, forest, metric, n_centres),
        *_single_inputs(source, forest, growth, loss),
    ]
    if (
        n_rows <= rules.Kernel.PLAIN_MOST_ROWS
        and source.n_inputs >= rules.Kernel.PLAIN_FEWEST_INPUTS
        and not source.data.keeps_up
        and _kernel_is_ahead(forest, metric)
    ):
        parts.append(_Kernel())
    if source.effects:
        parts.append(Effects(penalty=guesses_under(loss).links))
    if n_boxes:
        parts.append(Boxes(n_boxes, penalty=guesses_under(loss).boxes))
    tries_local = (
        min(source.data.n_weighted, n_telling) >= rules.Local.FEWEST_ROWS
        and not source.data.keeps_up
    )
    return Plan(
        Concat(*parts),
        replace(source, metric=metric),
        has_open_penalties=True,
        tries_local=tries_local,
    )


def _boosting(source: Source, is_high: bool) -> Boosting:
    rule, is_small = rules.Boxes, len(source.split.order) < rules.Trees.SMALL_TABLE_ROWS
    steps = rule.SMALL_STEPS if is_high or is_small else rule.LARGE_STEPS
    return Boosting(*steps, max(rules.Trees.MOST_ROWS, rule.MOST_CELLS // source.n_inputs))


def _growth(source: Source, is_high: bool) -> float:
    """How many times the usual number of neurons this table gets."""
    rule = rules.Width
    free_outputs = max(source.data.targets.coding.n_outputs - 1, 1)
    difficulty = free_outputs * max(source.n_inputs / rule.USUAL_INPUTS, 1)
    growth = float(min(difficulty**rule.GROWTH_POWER, rule.MOST_GROWTH))
    if is_high:
        return min(growth * rule.HIGH_EFFORT_GROWTH, rule.MOST_HIGH_EFFORT_GROWTH)
    return growth


def _kernel_is_ahead(forest: Forest, metric: Metric) -> bool:
    return metric.error < rules.Kernel.AHEAD * forest.error


def _share_the_width(
    source: Source, forest: Forest, metric: Metric, root: float
) -> tuple[float, int]:
    """The numbers of centres and of boxes. The kind that has done better so far gets more."""
    rule = rules.Kernel
    n_centres, n_boxes = rule.COUNT * root, forest.boxes.shape[1] if forest.boxes else 0
    if _kernel_is_ahead(forest, metric):
        return rule.GROWTH * n_centres, int(rule.BOXES_IF_AHEAD * n_boxes)
    if source.data.targets.coding.n_outputs > 2 and forest.error < rule.SEPARATE_CLASSES:
        return rule.GROWTH * n_centres, int(rule.BOXES_IF_SEPARATE * n_boxes)
    if metric.error > rule.BEHIND * forest.error:
        return rule.SHRINKAGE * n_centres, n_boxes
    return n_centres, n_boxes


def _kernel(source: Source, forest: Forest, metric: Metric, n_centres: float) -> Layer:
    rule = rules.Kernel
    affordable = max(rules.Width.MOST_WEIGHTS / metric.transform.shape[-1], rule.FEWEST_AFFORDABLE)
    count = int(min(max(n_centres, rule.FEWEST), len(source.split.order), affordable))
    shape = "gaussian" if metric.error < min(rule.NOISELESS, forest.error) else "matern"
    return _Kernel(count, shape=shape, width=min(rule.WIDTH * metric.width, 1), metric="learnt")


def _single_inputs(source: Source, forest: Forest, growth: float, loss: Loss) -> list[Layer]:
    """The neurons that each see one input: direct links, ramps, and links for trends."""
    relevance, guesses = forest.relevance, guesses_under(loss)
    n_relevant = np.count_nonzero(relevance > rules.Links.LEAST_RELEVANCE * relevance.max())
    relevant = np.argsort(-relevance, kind="stable")[: max(n_relevant, 1)]
    is_number = ~source.schema.is_kind(Category)
    graded = relevant[forest.is_graded[relevant] & is_number[source.owners[relevant]]]

    ramps = rules.Ramps
    leading = relevance[graded].max(initial=0)
    n_leading = np.count_nonzero(relevance[graded] > ramps.LEAST_RELEVANCE * leading)
    n_bent = np.clip(n_leading, ramps.FEWEST_INPUTS * growth, ramps.MOST_INPUTS * growth)
    bent = graded[: int(n_bent)]
    levelling = levelling_inputs(bent, source) if len(bent) else bent

    parts = _direct_links(
        relevant[: int(rules.Links.MOST_RELEVANT * growth)], levelling, source, guesses.links
    )
    if len(bent):
        each = ramps.FINE if len(bent) <= ramps.FEW_INPUTS * growth else ramps.COARSE
        layer = Ramps(each * len(bent), extrapolate=False, penalty=guesses.ramps)
        parts.append(_on_columns(bent, layer, source))
    trends = rules.Trends
    n_trends = trends.FEWEST_INPUTS + int(telling_rows(source.data, loss)) // trends.ROWS_AN_INPUT
    if len(trending := np.setdiff1d(graded[: min(n_trends, trends.MOST_INPUTS)], levelling)):
        parts.append(_on_columns(trending, Identity(penalty=guesses.trends), source))
    return parts


def _direct_links(relevant: Array, levelling: Array, source: Source, penalty: float) -> list[Layer]:
    """Links to every input if the rows can bear them, and otherwise to the relevant ones."""
    rule, count = rules.Links, source.n_inputs
    is_bearable = count <= min(rule.INPUTS_A_ROW * source.data.n_to_fit, rule.MOST_INPUTS)
    inputs = np.setdiff1d(np.arange(count) if is_bearable else relevant, levelling)
    links = Identity(penalty=penalty)
    if len(inputs) == 0:
        return []
    return [links if len(inputs) == count else _on_columns(inputs, links, source)]


def _on_columns(inputs: Array, layer: Layer, source: Source) -> Layer:
    return Chain(Columns(np.unique(source.owners[inputs]).tolist()), layer)

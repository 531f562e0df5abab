"""The command `explain`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.labels import readable, short_name
from .._base.plots import styled
from .._data.columns import Text
from .._data.columns.containers import absent
from .._model.metrics import class_of_interest
from ..significance import ColumnImportance, columns
from .dataset import Batch
from .dependence import dependence, quantity
from .fit import sample_of
from .model_file import Opened, open_model
from .output import aligned, plotting, show
from .tables import applying
from .targets import as_targets

_MOST_ROWS = 20_000
_PANELS, _PANELS_ACROSS, _MOST_LINES = 6, 3, 6


def run(arguments: Namespace) -> None:
    opened = open_model(arguments.model)
    with (
        plotting(arguments.plot, arguments.data, arguments.model) as figure,
        applying(arguments, opened, labelled=True) as dataset,
    ):
        batch, _, summary, _ = sample_of(dataset, arguments.seed, _MOST_ROWS)
        result = columns(
            opened.model,
            opened.inputs(batch),
            as_targets(batch.y, opened.model._coding),
            repeats=arguments.repeats,
            metric=arguments.metric,
            random_state=arguments.seed,
            n_threads=arguments.threads,
            progress="auto" if arguments.progress is None else arguments.progress,
        )
        if opened.model.features.schema.names is None and len(result.columns) == len(batch.columns):
            result = replace(result, columns=tuple(batch.columns))
        if figure:
            targets = [each.name for each in dataset.targets]
            _draw(figure, result, opened, batch, targets, arguments)
    ranked = list(zip(*(each.tolist() for each in result._columns().values()), strict=True))
    table = [(name, readable(value, 3), readable(spread, 2)) for name, value, spread in ranked]
    lines = [
        f"{result._change} when a column is shuffled, over {len(batch):,} rows",
        "",
        *aligned([("column", "importance", "spread"), *table]),
    ]
    facts = {
        "task": opened.model.task,
        "metric": result.metric,
        "score": result.score,
        "rows": len(batch),
        "repeats": result.repeats,
        "columns": [
            dict(zip(("name", "importance", "spread"), row, strict=True)) for row in ranked
        ],
    }
    notes = [f"a sample of {len(batch):,} rows is used"] * (len(batch) < summary.n_rows)
    show(arguments, lines, facts, [*dataset.notes(), *notes, *result.notes])


def _draw(
    figure: Any,
    result: ColumnImportance,
    opened: Opened,
    batch: Batch,
    targets: list[str],
    arguments: Namespace,
) -> None:
    """The ranking, beside the partial dependence on each leading column."""
    model, ranked = opened.model, [result.columns[at] for at in result._ranking]
    names = [
        str(name)
        for name in ranked
        if name in batch.columns
        and not isinstance(opened.columns[str(name)], Text)
        and not absent(batch.columns[str(name)]).all()
    ][:_PANELS]
    if not names:
        result.plot(figure.subplots())
        return
    figure.set_size_inches(14, 6.5)
    left, right = figure.subfigures(1, 2, width_ratios=(1, 2.2))
    result.plot(left.subplots())
    panels = [dependence(opened, batch, name, arguments.seed, arguments.threads) for name in names]
    labels = (
        targets
        if model.task != "classification" or model.classes is None
        else model.classes.tolist()
    )
    moves = np.sum([np.ptp(each.means, axis=0) for each in panels], axis=0)
    outputs = np.sort(np.argsort(-moves)[:_MOST_LINES]).tolist()
    if model.task == "classification" and len(labels) == 2:
        outputs = [class_of_interest(panels[0].means.mean(axis=0))]
    across, first = min(len(names), _PANELS_ACROSS), None
    for at, panel in enumerate(panels):
        axes = right.add_subplot(-(-len(names) // across), across, at + 1, sharey=first)
        first, lines = first or axes, panel.draw(styled(axes), outputs)
    right.supylabel(quantity(model))
    shown = [short_name(labels[output]) for output in outputs]
    right.legend(lines, shown, loc="outside upper center", ncols=min(len(shown), 3), frameon=False)

"""The command `explain`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from ..significance import ColumnImportance, columns
from ..significance._results import short_name
from .fit import sample_of
from .model_file import Opened, open_model
from .output import aligned, plotting, show
from .reading.convert import absent
from .reading.dataset import Batch
from .tables import applying
from .targets import as_targets

_MOST_ROWS, _MOST_AVERAGED_ROWS = 20_000, 300
_PANELS, _PANELS_ACROSS, _GRID_POINTS, _MOST_CATEGORIES, _MOST_LINES = 6, 3, 25, 10, 6


def run(arguments: Namespace) -> None:
    opened = open_model(arguments.model)
    with (
        plotting(arguments.plot, arguments.data, arguments.model) as figure,
        applying(arguments, opened.reading, imputes=opened.imputes, labelled=True) as dataset,
    ):
        batch, _, summary = sample_of(dataset, arguments.seed, _MOST_ROWS)
        result = columns(
            opened.model,
            opened.inputs(batch),
            as_targets(batch.y, opened.model._coding),
            repeats=arguments.repeats,
            random_state=arguments.seed,
            n_threads=arguments.threads,
            progress="auto" if arguments.progress is None else arguments.progress,
        )
        if len(result.columns) == len(batch.columns):
            result = replace(result, columns=tuple(batch.columns))
        if figure:
            targets = [each.column.name for each in dataset.targets]
            _draw(figure, result, opened, batch, targets, arguments)
    ranked = list(zip(*(each.tolist() for each in result._columns().values()), strict=True))
    table = [(name, f"{value:.4f}", f"{spread:.4f}") for name, value, spread in ranked]
    lines = [
        f"fall in {result.metric} when a column is shuffled, over {len(batch)} rows",
        "",
        *aligned([("column", "importance", "spread"), *table]),
    ]
    facts = {
        "task": opened.model.task,
        "metric": result.metric,
        "rows": len(batch),
        "repeats": result.repeats,
        "columns": [
            dict(zip(("name", "importance", "spread"), row, strict=True)) for row in ranked
        ],
    }
    notes = [f"a sample of {len(batch)} rows is used"] * (len(batch) < summary.n_rows)
    show(arguments, lines, facts, dataset.notes() + notes)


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
        if name in batch.columns and not absent(batch.columns[str(name)]).all()
    ][:_PANELS]
    if not names:
        result.plot(figure.subplots())
        return
    figure.set_size_inches(14, 6.5)
    left, right = figure.subfigures(1, 2, width_ratios=(1, 2.2))
    result.plot(left.subplots())
    rows = np.random.default_rng(arguments.seed).permutation(len(batch))[:_MOST_AVERAGED_ROWS]
    few = replace(batch, columns={name: each[rows] for name, each in batch.columns.items()})
    grids = [_grid(batch.columns[name]) for name in names]
    means = [
        _dependence(opened, few, *pair, arguments.threads)
        for pair in zip(names, grids, strict=True)
    ]
    labels = (
        targets
        if model.task != "classification" or model.classes is None
        else model.classes.tolist()
    )
    moves = np.sum([np.ptp(each, axis=0) for each in means], axis=0)
    is_binary = model.task == "classification" and len(labels) == 2
    outputs = [1] if is_binary else np.sort(np.argsort(-moves)[:_MOST_LINES]).tolist()
    across, first = min(len(names), _PANELS_ACROSS), None
    for at, (name, grid, mean) in enumerate(zip(names, grids, means, strict=True)):
        axes = right.add_subplot(-(-len(names) // across), across, at + 1, sharey=first)
        is_text, first = grid.dtype.kind == "O", first or axes
        lines = axes.plot(
            range(len(grid)) if is_text else grid, mean[:, outputs], "o" if is_text else ".-"
        )
        if is_text:
            axes.set_xticks(range(len(grid)), map(short_name, grid))
        for label in axes.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right")
        axes.set_xlabel(short_name(name))
    right.supylabel("mean prediction" if model.task == "regression" else "mean probability")
    shown = [short_name(labels[output]) for output in outputs]
    right.legend(lines, shown, loc="outside upper center", ncols=len(shown))


def _grid(values: Array) -> Array:
    """The commonest categories, or values from all over the column's range."""
    distinct, counts = np.unique(values[~absent(values)], return_counts=True)
    if values.dtype.kind == "O":
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])]
    # A value that most rows have must not take all the points.
    ranks = np.minimum(counts, max(counts.sum() // (4 * _GRID_POINTS), 1)).cumsum()
    places = np.searchsorted(ranks, np.linspace(0.02, 0.98, _GRID_POINTS) * ranks[-1])
    return np.asarray(distinct[np.unique(places)])


def _dependence(opened: Opened, batch: Batch, name: str, grid: Array, threads: int | None) -> Array:
    """(grid, outputs): the mean prediction or probability with the column set to each value."""
    model, count, means = opened.model, len(batch.columns[name]), []
    predict = model.predict if model.task == "regression" else model.predict_proba
    for value in grid[:, None]:
        changed = replace(batch, columns=batch.columns | {name: value.repeat(count)})
        means.append(
            predict(opened.inputs(changed), n_threads=threads).reshape(count, -1).mean(axis=0)
        )
    return np.array(means)

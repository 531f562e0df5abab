"""The command `fit`."""

import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.labels import listed, readable
from .._base.progress import Progress
from .._data.targets import Coding
from .._model.model import Model
from .._stream.first_rows import rows_of_a_sample
from .._stream.local_pass import LocalPass
from .._stream.resume import train_resumably
from .._stream.start import BuildingRows
from .._stream.state import TrainerState
from .._train.options import Options, read_options
from .dataset import Batch, Dataset
from .headings import find_columns, headings
from .model_file import describe_column, error_figures, score_facts
from .output import aligned, check_output, progress_of, show
from .reasons import usual_rows
from .state_file import locked, state_path, writing_pair
from .tables import Learnt, learning
from .targets import MOST_CLASSES, TargetSummary, as_targets

_MOST_LISTED_COLUMNS = 100
# The list of columns and the file's own line numbers take the place of these notes.
_SAID_OTHERWISE = re.compile(r" is set aside: |\(counting from 0\)")


class Sample(NamedTuple):
    """Rows from all over a table, in its order, or all of them if they are few."""

    batch: Batch
    groups: Array | None
    summary: TargetSummary  # It covers the targets of the whole table.
    positions: Array  # (rows,): their places among the rows that have a target.


def sample_of(dataset: Dataset, seed: int, most: int | None = None) -> Sample:
    wanted = min(rows_of_a_sample(len(dataset.inputs)), most or dataset.n_rows)
    rng, summary = np.random.default_rng(seed), TargetSummary(dataset.has_classes)
    parts: list[dict[str, Array]] = []
    targets, weights, groups, positions = [], [], [], []
    for chunk, y in dataset.labelled():
        start, rows = summary.n_rows, np.arange(len(y))
        summary.add(y, dataset.weights_of(chunk))
        if dataset.n_labelled > wanted:
            rows = np.sort(rng.permutation(len(y))[: -(-len(y) * wanted // dataset.n_labelled)])
            chunk, y = chunk.take(rows), y[rows]
        batch = dataset.batch(chunk, y)
        parts.append(batch.columns)
        targets.append(y)
        weights += [] if batch.weights is None else [batch.weights]
        positions.append(start + rows)
        groups += [] if (labels := dataset.groups_of(chunk)) is None else [labels]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    whole = replace(
        batch,
        columns=columns,
        y=np.concatenate(targets),
        weights=np.concatenate(weights) if weights else None,
    )
    labels = np.concatenate(groups) if groups else None
    return Sample(whole, labels, summary, np.concatenate(positions))


def with_rows(
    state: TrainerState,
    dataset: Dataset,
    coding: Coding,
    inputs: Callable[[Batch], Any],
    progress: Progress,
) -> TrainerState:
    n_before = state.n_samples
    classes = set(coding.classes.tolist() if coding.classes is not None else ())
    for batch in dataset.batches(coding.n_outputs):
        y = as_targets(batch.y, coding)
        classes.update(y.tolist() if coding.task == "classification" else ())
        if len(classes) > max(MOST_CLASSES, coding.n_outputs):
            raise ValueError(
                f"With these rows there are over {MOST_CLASSES} classes, which is the limit."
            )
        state = state.plus(inputs(batch), y, batch.weights)
        progress.reach((state.n_samples - n_before) / dataset.n_rows)
    return state


def _train(
    dataset: Dataset, sample: Sample, options: Options, progress: Progress
) -> tuple[Model, TrainerState]:
    batch, groups, summary, positions = sample
    coding = summary.coding(options.task)
    X, y = batch.X, as_targets(batch.y, coding)
    if len(y) == summary.n_rows:
        return train_resumably(X, y, batch.weights, options, progress, groups=groups, smallest=True)
    options = options.balancing(coding, lambda: summary.weights or summary.counts)
    state = TrainerState.from_sample(
        options, coding, BuildingRows(X, y, batch.weights, summary.n_rows, positions, groups)
    )
    state = with_rows(state, dataset, coding, attrgetter("X"), progress.part(0, 0.7))
    if local_pass := LocalPass.of(state):
        batches = dataset.batches(coding.n_outputs)
        threads = options.threads
        parts = [
            local_pass.leftovers(b.X, as_targets(b.y, coding), b.weights, threads) for b in batches
        ]
        state = local_pass.finished(state, parts, progress.part(0.85, 1))
    state = state.filled()
    return state.solve(), state


def _directions(learnt: Learnt, asked: list[tuple[str, int]]) -> dict[str, int]:
    table, directions = learnt.dataset.table, dict[str, int]()
    for at, (_, direction) in zip(
        find_columns(table, [name for name, _ in asked]), asked, strict=True
    ):
        if (name := headings(table)[at]) not in (each.name for each in learnt.dataset.inputs):
            raise ValueError(f"--monotone names {name!r}, which is not among the inputs.")
        if directions.setdefault(name, direction) != direction:
            raise ValueError(f"--monotone gives {name!r} both directions.")
    return directions


def run_fit(arguments: Namespace) -> None:
    for path in (arguments.output, str(state_path(arguments.output))):
        check_output(path, arguments.data)
    with (
        learning(arguments, imputes=arguments.missing == "impute") as learnt,
        progress_of(arguments) as progress,
    ):
        sample = sample_of(learnt.dataset, arguments.seed)
        summary = sample.summary
        task, reason = summary.task(arguments.task, arguments.loss)
        if arguments.balanced and task != "classification":
            raise ValueError(f"--balanced needs a classification, but the task is {task}.")
        options = read_options(
            hidden=arguments.hidden,
            alpha=arguments.alpha,
            task=task,
            loss=arguments.loss,
            monotone=_directions(learnt, arguments.monotone),
            class_weight="balanced" if arguments.balanced else None,
            missing=arguments.missing,
            effort=arguments.effort,
            ordered=arguments.ordered,
            random_state=arguments.seed,
            n_threads=arguments.threads,
        )
        model, state = _train(learnt.dataset, sample, options, progress)
        lines = lines_left_out(learnt.dataset, state, 0)
    reading = replace(learnt.reading, background=usual_rows(model, sample.batch))
    kept = None if arguments.compact else state
    with locked(arguments.output), writing_pair(model, reading, kept, arguments.output):
        _show_fit(arguments, learnt, model, summary, reason, lines)


def lines_left_out(dataset: Dataset, state: TrainerState, first_row: int) -> list[str]:
    """Notes that find, in the file, the rows that the model does not count."""
    far_rows = state.accumulator.far_rows if state.accumulator else None
    causes = {"a wild target": state.left_out_rows()}
    causes |= {"an input far beyond all the others": far_rows.numbers} if far_rows else {}
    notes = []
    for cause, numbers in causes.items():
        rows, lines = numbers - first_row, list[int]()
        for batch in dataset.batches(1) if (rows >= 0).any() else ():
            lines += np.asarray(batch.chunk.lines)[rows[(rows >= 0) & (rows < len(batch))]].tolist()
            rows = rows - len(batch)
        if lines:
            notes.append(
                f"left out for {cause}: {dataset.table.row_word} {listed(lines, 10)}; if that is a "
                "code for a missing value, --na says so"
            )
    return notes


def saved(output: str, has_state: bool) -> list[tuple[str, str]]:
    private = f"{state_path(output)}, for update; it holds training rows, so keep it private"
    return [("saved", output), *[("state", private)] * has_state]


def _show_fit(
    arguments: Namespace,
    learnt: Learnt,
    model: Model,
    summary: TargetSummary,
    reason: str,
    notes: list[str],
) -> None:
    dataset, report = learnt.dataset, model.report
    readers = zip(dataset.inputs, model.features.schema.kinds, strict=True)
    columns: list[dict[str, Any]] = [
        describe_column(each.name, kind) | {"missing": each.n_missing} for each, kind in readers
    ]
    columns += [describe_column(*each) | {"missing": 0} for each in learnt.set_aside.items()]
    columns.sort(
        key=lambda each: (
            each["read_as"] == "set aside",
            headings(dataset.table).index(each["name"]),
        )
    )
    metric, score, baseline = error_figures(model, is_balanced=arguments.balanced)

    notable = (
        columns
        if len(columns) <= _MOST_LISTED_COLUMNS
        else [each for each in columns if each["read_as"] != "number" or each["missing"]]
    )
    rows: list[tuple[str, str]] = [
        (
            each["name"],
            ": ".join(filter(None, (each["read_as"], each["detail"])))
            + (f"; {each['missing']} missing, imputed" if each["missing"] else ""),
        )
        for each in notable
    ]
    rows += (
        [(f"{len(columns) - len(notable)} others", "number")] if len(notable) < len(columns) else []
    )
    targets = [each.name for each in learnt.reading.targets]
    classes = f", {len(summary.counts)} classes" if model.task == "classification" else ""
    layer = report.hidden + " neurons" * (arguments.hidden != "auto")
    facts = [
        ("task", f"{model.task} of {', '.join(targets)}{classes} ({reason})"),
        ("rows", f"{report.n_samples:,}"),
        (
            "model",
            f"{layer}; alpha {readable(model.alpha, 3)}",
        ),
        ("loss", report.loss),
        *score_facts(model, is_balanced=arguments.balanced),
        *saved(arguments.output, not arguments.compact),
    ]
    result = {
        "task": model.task,
        "task_reason": reason,
        "targets": targets,
        "classes": model.classes,
        "rows": report.n_samples,
        "rows_without_target": dataset.n_unlabelled,
        "columns": columns,
        "hidden": report.hidden,
        "alpha": model.alpha,
        "loss": report.loss,
        "metric": metric,
        "score": score,
        "validation": report.validation,
        "baseline": baseline,
        "estimated_loss": report.estimated_loss,
        "baseline_loss": report.baseline_loss,
        "output": arguments.output,
    }
    lines = [
        *aligned([("column", "read as"), *rows], text_columns=2),
        "",
        *aligned(facts, text_columns=2),
    ]
    show(
        arguments,
        lines,
        result,
        [
            *dataset.notes(),
            *learnt.notes,
            *summary.notes(model.task),
            *(each for each in report.notes if not _SAID_OTHERWISE.search(each)),
            *notes,
        ],
    )

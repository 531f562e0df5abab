"""The commands `fit` and `update`."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.limits import thread_count
from .._base.progress import Progress
from .._data.targets import Coding
from .._format.files import writing
from .._format.table_model import Reading, TableModel
from .._model.model import Model
from .._model.report import describe_judges
from .._stream.raw_rows import RawRows, joined
from .._stream.resume import rows_are_smaller, train_resumably
from .._stream.start import BuildingRows
from .._stream.state import TrainerState
from .._train.options import Options, read_options
from .model_file import describe_column, error_figures, open_model
from .output import aligned, check_output, progress_of, show
from .reading.dataset import Batch, Dataset
from .tables import Learnt, applying, learning
from .targets import MOST_CLASSES, TargetSummary, as_targets

_MOST_LISTED_COLUMNS = 100


class Sample(NamedTuple):
    """Rows from all over a table, in its order, or all of them if they are few."""

    batch: Batch
    groups: Array | None
    summary: TargetSummary  # It covers the targets of the whole table.
    positions: Array  # (rows,): their places among the rows that have a target.


def sample_of(dataset: Dataset, seed: int, most: int | None = None) -> Sample:
    wanted = min(
        max(rules.Files.SAMPLE_CELLS // len(dataset.inputs), rules.Files.FEWEST_SAMPLE_ROWS),
        most or rules.Files.MOST_SAMPLE_ROWS,
    )
    rng, summary = np.random.default_rng(seed), TargetSummary()
    parts: list[dict[str, Array]] = []
    targets, groups, positions = [], [], []
    for chunk, y in dataset.labelled():
        start, rows = summary.n_rows, np.arange(len(y))
        summary.add(y)
        if dataset.n_labelled > wanted:
            rows = np.sort(rng.permutation(len(y))[: -(-len(y) * wanted // dataset.n_labelled)])
            chunk, y = chunk.take(rows), y[rows]
        batch = dataset.batch(chunk, y)
        parts.append(batch.columns)
        targets.append(y)
        positions.append(start + rows)
        groups += [] if (labels := dataset.groups_of(chunk)) is None else [labels]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    whole = replace(batch, columns=columns, y=np.concatenate(targets))
    labels = np.concatenate(groups) if groups else None
    return Sample(whole, labels, summary, np.concatenate(positions))


def _with_rows(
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
        state = state.plus(inputs(batch), y, None)
        progress.reach((state.n_samples - n_before) / dataset.n_rows)
    return state


def _holding_more(state: TrainerState, dataset: Dataset, coding: Coding) -> TrainerState:
    """Appends the table to the raw rows of a state that keeps those instead of sums."""
    batches = (RawRows.of(each.X, as_targets(each.y, coding), None) for each in dataset.batches(1))
    raw = joined([*state.raw_rows, *(each.matching(state.raw_rows[0]) for each in batches)])
    return replace(state, raw_rows=(raw,), n_samples=len(raw), accumulator=None)


def _train(
    dataset: Dataset, sample: Sample, options: Options, progress: Progress
) -> tuple[Model, TrainerState]:
    batch, groups, summary, positions = sample
    coding = summary.coding(options.task)
    X, y = batch.X, as_targets(batch.y, coding)
    if len(y) == summary.n_rows:
        return train_resumably(X, y, None, options, progress, groups=groups, smallest=True)
    options = options.balancing(coding, lambda: summary.counts)
    state = TrainerState.from_sample(
        options, coding, BuildingRows(X, y, None, summary.n_rows, positions, groups)
    )
    state = _with_rows(state, dataset, coding, attrgetter("X"), progress)
    state = replace(state, grows=True)
    return state.solve(), state


def _with_categories(reading: Reading, model: Model) -> Reading:
    """Adds the model's categories to the spellings of each column. The survey of the table lists
    only words, and only a limited number of them."""
    categories = model.features.schema.column_categories
    inputs = tuple(
        column
        if known is None
        else replace(column, spellings=tuple(sorted({*known, *(column.spellings or ())})))
        for column, known in zip(reading.inputs, categories, strict=True)
    )
    return replace(reading, inputs=inputs)


def run_fit(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.data)
    with (
        learning(arguments, imputes=arguments.missing == "impute") as learnt,
        progress_of(arguments) as progress,
    ):
        sample = sample_of(learnt.dataset, arguments.seed)
        summary = sample.summary
        task, reason = summary.task(arguments.task)
        if arguments.balanced and task != "classification":
            raise ValueError(f"--balanced needs a classification, but the task is {task}.")
        options = read_options(
            hidden=arguments.hidden,
            alpha=arguments.alpha,
            task=task,
            class_weight="balanced" if arguments.balanced else None,
            missing=arguments.missing,
            effort=arguments.effort,
            ordered=arguments.ordered,
            random_state=arguments.seed,
            n_threads=arguments.threads,
        )
        model, state = _train(learnt.dataset, sample, options, progress)
    reading = _with_categories(learnt.reading, model)
    with writing(
        TableModel(model, reading, None if arguments.compact else state), arguments.output
    ):
        _show_fit(arguments, learnt, model, summary, reason)


def _show_fit(
    arguments: Namespace, learnt: Learnt, model: Model, summary: TargetSummary, reason: str
) -> None:
    dataset, report = learnt.dataset, model.report
    columns: list[dict[str, Any]] = [
        describe_column(model, at) | {"name": each.column.name, "missing": each.n_missing}
        for at, each in enumerate(dataset.inputs)
    ]
    columns += [
        {"name": name, "read_as": "set aside", "detail": why, "missing": 0}
        for name, why in learnt.set_aside.items()
    ]
    metric, score = error_figures(model)
    baseline, guess = report.baseline_error, "always predicting the mean"
    if model.task != "regression":
        baseline, guess = (
            None if baseline is None else 1 - baseline,
            "always predicting the commonest",
        )
        metric = "balanced accuracy" if arguments.balanced else metric
    style = ".4g" if model.task == "regression" else ".1%"
    verdict = "unknown" if score is None else f"{metric} {score:{style}}"
    if model.task == "regression" and summary.n_columns == 1 and score is not None and baseline:
        verdict += f" (R2 {1 - (score / baseline) ** 2:.3f})"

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
    facts = [
        ("task", f"{model.task} of {', '.join(targets)}{classes} ({reason})"),
        ("rows", report.n_samples),
        ("model", f"{report.hidden} neurons, alpha {model.alpha:.3g}"),
        ("score", f"{verdict}, out of sample ({describe_judges(report)})"),
        (
            "baseline",
            "unknown"
            if baseline is None
            else f"{metric} {baseline:{style}} on the same rows, by {guess}",
        ),
        ("saved", arguments.output),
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
        "metric": metric,
        "score": score,
        "validation": report.validation,
        "baseline": baseline,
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
        [*dataset.notes(), *learnt.notes, *summary.notes(model.task), *report.notes],
    )


def run_update(arguments: Namespace) -> None:
    output = arguments.output or arguments.model
    check_output(output, arguments.data)
    opened = open_model(arguments.model)
    if opened.state is None:
        raise ValueError(
            f"{arguments.model} does not hold the sums that an update needs. Fit it again without "
            "--compact, or from Python save a Trainer."
        )
    with (
        applying(arguments, opened.reading, imputes=opened.imputes, labelled=True) as dataset,
        progress_of(arguments) as progress,
    ):
        state = opened.state.on_threads(thread_count(arguments.threads))
        state = kept = _with_rows(state, dataset, opened.model._coding, opened.inputs, progress)
        if (
            opened.knows_tables
            and opened.state.raw_rows
            and rows_are_smaller(state.n_samples, opened.model)
        ):
            kept = _holding_more(opened.state, dataset, opened.model._coding)
    model = state.solve()
    added, (metric, score) = state.n_samples - opened.state.n_samples, error_figures(model)
    verdict = (
        "unknown" if score is None else f"{metric} {score:{'.4g' if metric == 'RMSE' else '.1%'}}"
    )
    facts = [
        ("rows", f"{added} added, {state.n_samples} in all"),
        ("score", f"{verdict}, out of sample"),
        ("saved", output),
    ]
    result = {
        "rows_added": added,
        "rows": state.n_samples,
        "rows_without_target": dataset.n_unlabelled,
        "classes": model.classes,
        "metric": metric,
        "score": score,
        "output": output,
    }
    reading = _with_categories(opened.reading, model)
    with writing(TableModel(model, reading, kept) if opened.knows_tables else state, output):
        show(arguments, aligned(facts, text_columns=2), result, dataset.notes())

"""The command `predict`."""

import math
import tempfile
from argparse import Namespace
from typing import Any

from .decisions import Decision, read_decision
from .headings import find_columns
from .model_file import Opened, open_model
from .output import check_output, progress_of, show, tell, warnings_as_notes
from .reasons import Reasons
from .tables import applying
from .writing import writer_for


def _columns(
    opened: Opened, decision: Decision, reasons: Reasons | None, X: Any, arguments: Namespace
) -> dict[str, list[Any]]:
    model, threads = opened.model, arguments.threads
    targets = [each.name or str(at) for at, each in enumerate(opened.reading.targets)]
    suffixes = [f"_{name}" for name in targets] if len(targets) > 1 else [""]

    def named(prefix: str, values: Any, endings: list[str]) -> dict[str, list[Any]]:
        columns = values.reshape(len(values), -1).T.tolist()
        return {prefix + ending: column for ending, column in zip(endings, columns, strict=True)}

    if decision.threshold is None:
        predicted = model.predict(X, n_threads=threads)
    else:
        predicted = decision.labels(model.predict_proba(X, n_threads=threads))
    columns = named("prediction", predicted, suffixes)
    if arguments.probabilities and model.classes is not None:
        labels = (
            suffixes
            if model.task == "multilabel"
            else [f"_{label}" for label in model.classes.tolist()]
        )
        columns |= named("probability", model.predict_proba(X, n_threads=threads), labels)
    if arguments.interval:
        lower, upper = model.predict_interval(X, coverage=arguments.interval, n_threads=threads)
        columns |= named("lower", lower, suffixes) | named("upper", upper, suffixes)
    if levels := arguments.quantiles:
        quantiles = model.predict_quantiles(X, levels, n_threads=threads)
        for at, level in enumerate(levels):
            columns |= named(f"quantile_{level:g}", quantiles[:, at], suffixes)
    if arguments.novelty:
        columns["novelty"] = model.novelty(X, n_threads=threads).tolist()
    return columns | (reasons.columns(X, suffixes, threads) if reasons else {})


def run(arguments: Namespace) -> None:
    output = None if arguments.output == "-" else arguments.output
    check_output(output, arguments.data, arguments.model)
    opened = open_model(arguments.model)
    if arguments.probabilities and opened.model.task == "regression":
        raise ValueError("A regression has no probabilities. Use --interval 0.9.")
    if (arguments.interval or arguments.quantiles) and opened.model.task != "regression":
        kind = "intervals" if arguments.interval else "quantiles"
        raise ValueError(f"A {opened.model.task} model has no {kind}. Use --probabilities.")
    decision = read_decision(opened.model, arguments)
    if arguments.positive is not None and arguments.threshold is None and not arguments.reasons:
        raise ValueError(
            "--positive says which class --threshold or --reasons is for. Pass one too."
        )
    n_rows, is_unbounded = 0, False
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
        writer = writer_for(output, arguments.json, spool)
        with (
            applying(arguments, opened, labelled=False) as dataset,
            progress_of(arguments) as progress,
            warnings_as_notes() as warned,
        ):
            copied = dict(
                zip(arguments.copy, find_columns(dataset.table, arguments.copy), strict=True)
            )
            reasons = Reasons(opened, dataset, decision, arguments) if arguments.reasons else None
            width = opened.model.coef.shape[1] * (len(opened.columns) if reasons else 1)
            for batch in dataset.batches(width):
                predicted = _columns(opened, decision, reasons, opened.inputs(batch), arguments)
                is_unbounded |= any(cells[0] == math.inf for cells in predicted.values())
                cells = (writer.keeps_types and batch.chunk.declared) or batch.chunk.columns
                given = {
                    name + "_given" * (name in predicted): cells[at] for name, at in copied.items()
                }
                writer.add(given | predicted)
                n_rows += len(batch)
                progress.reach(n_rows / dataset.n_rows)
        notes = dataset.notes() + decision.notes() + warned + (reasons.notes if reasons else [])
        if arguments.interval and is_unbounded:
            notes.append("the fit had too few rows to promise this coverage; lower --interval")
        writer.finish(notes)
    if not arguments.json:
        tell(notes)
    elif output is not None:
        show(arguments, [], {"rows": n_rows, "output": output}, notes)

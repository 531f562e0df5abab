"""The command `predict`."""

import csv
import math
import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._base.files import replacing
from .decisions import Decision, read_decision
from .headings import find_columns
from .model_file import Opened, open_model
from .output import as_json, as_text_cell, check_output, progress_of, show, tell, warnings_as_notes
from .reading.arrays import as_list
from .tables import applying


def _columns(
    opened: Opened, decision: Decision, X: Any, arguments: Namespace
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
    return columns


def _as_given(cell: Any) -> Any:
    return cell.lstrip(" ") if isinstance(cell, str) else cell


def run(arguments: Namespace) -> None:
    output = None if arguments.output == "-" else arguments.output
    check_output(output, arguments.data, arguments.model)
    suffix = Path(output or "").suffix.lower()
    if suffix in (".xlsx", ".xls", ".parquet", ".npy", ".gz"):
        raise ValueError(
            f"Predictions are written as text, not {suffix}. Name a .csv or .tsv file."
        )
    opened = open_model(arguments.model)
    if arguments.probabilities and opened.model.task == "regression":
        raise ValueError("A regression has no probabilities. Use --interval 0.9.")
    if (arguments.interval or arguments.quantiles) and opened.model.task != "regression":
        kind = "intervals" if arguments.interval else "quantiles"
        raise ValueError(f"A {opened.model.task} model has no {kind}. Use --probabilities.")
    decision = read_decision(opened.model, arguments)
    if arguments.positive is not None and arguments.threshold is None:
        raise ValueError("--positive says which class --threshold is for. Pass that too.")
    as_records, n_rows, is_unbounded = arguments.json and output is None, 0, False
    # Nothing is written until every row has its prediction.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
        writer = csv.writer(spool, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        with (
            applying(arguments, opened, labelled=False) as dataset,
            progress_of(arguments) as progress,
            warnings_as_notes() as warned,
        ):
            copied = dict(
                zip(arguments.copy, find_columns(dataset.table, arguments.copy), strict=True)
            )
            for batch in dataset.batches(opened.model.coef.shape[1]):
                predicted = _columns(opened, decision, opened.inputs(batch), arguments)
                is_unbounded |= any(cells[0] == math.inf for cells in predicted.values())
                columns = {
                    name + "_given" * (name in predicted): [
                        _as_given(cell) for cell in as_list(batch.chunk.columns[at])
                    ]
                    for name, at in copied.items()
                } | predicted
                rows = zip(*columns.values(), strict=True)
                if as_records:
                    spool.write(
                        ", " * (n_rows > 0)
                        + as_json([dict(zip(columns, row, strict=True)) for row in rows])[1:-1]
                    )
                else:
                    writer.writerows([map(as_text_cell, columns)] * (n_rows == 0))
                    is_numeric = opened.model.task == "regression" and not copied
                    writer.writerows(
                        rows if is_numeric else (map(as_text_cell, row) for row in rows)
                    )
                n_rows += len(batch)
                progress.reach(n_rows / dataset.n_rows)
        notes = dataset.notes() + decision.notes() + warned
        if arguments.interval and is_unbounded:
            notes.append("the fit had too few rows to promise this coverage; lower --interval")
        spool.seek(0)
        if output is not None:
            with replacing(Path(output)) as file:
                file.writelines(map(str.encode, iter(lambda: spool.read(2**20), "")))
        else:
            sys.stdout.write('{"predictions": [' * as_records)
            shutil.copyfileobj(spool, sys.stdout)
            sys.stdout.write(f'], "notes": {as_json(notes)}}}\n' * as_records)
    if not arguments.json:
        tell(notes)
    elif output is not None:
        show(arguments, [], {"rows": n_rows, "output": output}, notes)

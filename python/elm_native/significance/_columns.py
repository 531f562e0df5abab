"""What each column is worth to a fitted model: permutation importance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, block_rows, spans
from .._base.checks import as_count, check_choice
from .._base.limits import require_memory, thread_count
from .._base.progress import ProgressOption, reporting
from .._base.seeds import RandomState, read_seed
from .._data.frames import row_for_row
from .._features.edits import Edits, score_changes, scores_of
from .._model.calibration import Calibration
from .._model.metrics import comparable_truth, least_mean, log_losses, poisson_deviances, row_losses
from .._model.model import Model, check_model
from ._inputs import ScaledRows, columns_of
from ._results import LOSSES, METRICS, ColumnImportance


def columns(
    model: Model,
    X: Any,
    y: ArrayLike,
    *,
    repeats: int = 5,
    metric: str = "auto",
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> ColumnImportance:
    """How much worse the model does on X and y when each column of X is shuffled among the rows.

    Pass rows that the model was not fitted on. A categorical column, a text or a date is one
    column, and so is a channel of series that have several. An image's columns are its values.

    A model may lean on any of several correlated columns, so each can seem to matter little.

    repeats: how many shuffles the mean and the spread are taken over.
    metric: "log_loss" or "accuracy" for classes; "r2" or "deviance" for a regression. "auto" is the
        log loss for classes, the Poisson deviance for a model with that loss, and otherwise R2.
    """
    check_model(model)
    metric = _metric_for(model, metric)
    repeats, seed, threads = (
        as_count("repeats", repeats),
        read_seed(random_state),
        thread_count(n_threads),
    )
    X, y, _ = row_for_row(X, y, None)
    features, schema = model.features, model.features.schema
    rows = features.confined(schema.read_new(X))
    n_rows = rows.shape[0]
    truth = comparable_truth(y, n_rows, model._coding)
    notes, losses = _notes_on_labels(model, truth), _losses(model, truth, metric)
    require_memory(16 * repeats * n_rows, f"{repeats} shuffles of the rows", "Use fewer repeats.")
    rng = seed.stream("shuffles")
    shuffles = np.array([rng.permutation(n_rows) for _ in range(repeats)])
    (names, inputs_of), expected = columns_of(schema), model._link.expected

    falls, mean_loss = np.zeros((len(names), repeats)), 0.0
    widest = max(
        features.neurons.widest_in_products, repeats * max(schema.n_inputs, model.coef.shape[1])
    )
    with reporting(progress) as whole:
        for span in spans(n_rows, block_rows(widest)):
            count = span.stop - span.start
            block, cells = ScaledRows.of(features, rows, span, threads)
            scores = model.intercept + scores_of(features.neurons, block, model.coef, threads)
            before = losses(span.start + np.arange(count), expected(scores))
            mean_loss += float(before.sum()) / n_rows
            changes = score_changes(features.neurons, block, model.coef, threads)
            # These are the (inputs, rows, repeats) values that each shuffle gives each row.
            others = ScaledRows.of(features, rows, shuffles[:, span].T.ravel(), threads)
            shuffled = others.block.T.reshape(-1, count, repeats)
            cells = {at: each.repeat(repeats, axis=0) for at, each in cells.items()}
            for column, inputs in enumerate(inputs_of):
                values = shuffled[inputs]
                if column in cells:
                    joint = features.joint_inputs(cells | {column: others.cells[column]})
                    inputs = np.append(inputs, schema.joint_inputs)
                    values = np.concatenate([values, joint.T.reshape(-1, count, repeats)])
                    inputs, values = np.sort(inputs), values[np.argsort(inputs)]
                differs = (values != block.T[inputs, :, None]).any(axis=0)
                row, repeat = np.divmod(np.flatnonzero(differs), repeats)
                if len(row):
                    edits = Edits(row, inputs, np.ascontiguousarray(values[:, row, repeat].T))
                    after = losses(span.start + row, expected(scores[row] + changes(edits)))
                    falls[column] += np.bincount(repeat, after - before[row], repeats)
                whole.reach((span.start + count * (column + 1) / len(names)) / n_rows)
    falls /= n_rows
    name = METRICS[metric]
    return ColumnImportance(
        columns=names,
        importance=falls.mean(axis=1),
        spread=falls.std(axis=1, ddof=min(repeats - 1, 1)),
        metric=name,
        repeats=repeats,
        score=mean_loss if name in LOSSES else 1 - mean_loss,
        notes=tuple(notes),
    )


def _metric_for(model: Model, metric: str) -> str:
    check_choice("metric", metric, ("auto", *METRICS))
    is_count = model._loss.name == "poisson"
    fitting = ("deviance", "r2") if is_count else ("r2", "deviance")
    fitting = fitting if model.task == "regression" else ("log_loss", "accuracy")
    if metric not in ("auto", *fitting):
        raise ValueError(
            f"A {model.task} model has no {METRICS[metric]}. Choose {' or '.join(fitting)}."
        )
    return fitting[0] if metric == "auto" else metric


def _notes_on_labels(model: Model, truth: Array) -> list[str]:
    if model.task == "multilabel" and not np.isin(truth, (0, 1)).all():
        raise ValueError("A multilabel model needs a y of 0 and 1.")
    if model.task != "classification" or model.classes is None:
        return []
    given = dict.fromkeys(truth.ravel().tolist())
    known = set(model.classes.tolist())
    unknown = [label for label in given if label not in known]
    if len(unknown) == len(given):
        raise ValueError(
            f"The target has labels like {unknown[0]!r}, and none of the model's classes, such as "
            f"{model.classes.item(0)!r}. Spell them as in the fit."
        )
    return [f"the model has no class {each!r}; those rows count as wrong" for each in unknown[:3]]


def _losses(model: Model, truth: Array, metric: str) -> Callable[[Array, Array], Array]:
    """A function from (rows,) indices and their (rows, outputs) predictions to (rows,) losses. The
    mean of those is the log loss or the deviance, or else 1 minus the model's score."""
    if len(truth) < 2:
        raise ValueError("X has one row, so there is nothing to shuffle. Pass many rows.")
    if metric == "log_loss":
        calibration, is_multilabel = model._uncertainty, model.task == "multilabel"
        assert isinstance(calibration, Calibration)
        is_true = truth == (1 if is_multilabel else np.asarray(model.classes, object))
        return lambda rows, scores: log_losses(
            calibration.probabilities(scores, is_multilabel), is_true[rows], is_multilabel
        )
    if model.task != "regression":
        decode = model._coding.decode
        return lambda rows, scores: row_losses(model.task, truth[rows], decode(scores)) * 1.0
    if metric == "deviance":
        least = least_mean(truth)
        return lambda rows, means: poisson_deviances(truth[rows], means, least).mean(axis=1)
    sizes = np.abs(truth.astype(np.float64)).max(axis=0)
    spreads = (truth / np.where(sizes > 0, sizes, 1)).std(axis=0) * sizes
    if not spreads.any():
        raise ValueError("y is the same in every row, so there is no R2. Pass rows that differ.")
    spreads[spreads == 0] = np.inf
    return lambda rows, scores: np.square((truth[rows] - scores) / spreads).mean(axis=1)

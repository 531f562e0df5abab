"""The columns that did most to each prediction, and the rows that they are measured against."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.limits import thread_count
from .._data.columns import Category, Column, Text
from .._data.columns.containers import absent
from .._data.columns.times import UNIT
from .._model.model import Model
from ..significance._contributions import Explainer
from .dataset import Batch, Dataset
from .decisions import Decision
from .model_file import Opened

# It stands for any text, and for any category that the model does not store.
_UNKNOWN = "_"
_MOST_STORED_COLUMNS, _FEWEST_OWN_ROWS = 1000, 10
_SCALES = {
    "poisson": "the logarithm of the prediction",
    "logistic": "the score, which for two classes is half the log odds",
}


def _usual_values(kind: Column, values: Array, count: int) -> Array:
    """(count,) values that are spread as the (rows,) values are. None of them is a row's number."""
    if values.dtype.kind == "O":
        known = (
            set(kind.labels) if isinstance(kind, Category) and not isinstance(kind, Text) else ()
        )
        labels = sorted(
            "" if each is None else each if each in known else _UNKNOWN for each in values
        )
        return np.array([labels[(2 * at + 1) * len(labels) // (2 * count)] for at in range(count)])
    is_date = values.dtype.kind == "M"
    numbers = np.where(absent(values), np.nan, values.astype(np.int64) if is_date else values)
    return np.array([(each / len(each)).sum() for each in np.array_split(np.sort(numbers), count)])


def usual_rows(model: Model, batch: Batch) -> tuple[Array, ...]:
    """A background that a model file may hold. Each column is shuffled on its own."""
    rule, rng = rules.Shapley, np.random.default_rng(0)
    count = min(rule.STORED_ROWS, len(batch) // rule.ROWS_A_MEAN)
    if count < 2 or len(batch.columns) > _MOST_STORED_COLUMNS:
        return ()
    pairs = zip(model.features.schema.kinds, batch.columns.values(), strict=True)
    return tuple(rng.permutation(_usual_values(kind, values, count)) for kind, values in pairs)


def _as_read(stored: Array, like: Array) -> Array:
    if stored.dtype.kind == "U":
        return np.array([each or None for each in stored.tolist()], object)
    if like.dtype.kind != "M":
        return stored
    times = np.nan_to_num(stored).astype(np.int64).astype(UNIT)
    return np.where(np.isnan(stored), np.array("NaT", UNIT), times)


class Reasons:
    """A model from `fit` has its own background. Any other is given a sample of the table."""

    def __init__(
        self, opened: Opened, dataset: Dataset, decision: Decision, arguments: Namespace
    ) -> None:
        self._opened, self._count = opened, arguments.reasons
        self.notes: list[str] = []
        if opened.reading.background:
            batch = next(dataset.batches(1))
            stored = dict(zip(opened.columns, opened.reading.background, strict=True))
            columns = {name: _as_read(stored[name], like) for name, like in batch.columns.items()}
            batch = replace(batch, columns=columns)
        elif dataset.n_rows < _FEWEST_OWN_ROWS:
            raise ValueError(
                "This model stores no usual values, so --reasons compares each row with the others "
                f"in the table. Pass at least {_FEWEST_OWN_ROWS} rows."
            )
        else:
            batch = _some_rows(dataset, rules.Shapley.STORED_ROWS)
            self.notes.append("effects are measured from this table's own usual row")
        threads = thread_count(arguments.threads)
        self._explainer = Explainer(opened.model, opened.inputs(batch), 0, threads)
        self._decision = decision = decision.given(self._explainer.usual)
        if decision.positive is not None and opened.model.classes is not None:
            label = opened.model.classes.tolist()[decision.positive]
            self.notes.append(f"a positive effect favours {label!r}; --positive picks the class")
        if scale := _SCALES.get(opened.model.report.loss):
            self.notes.append(f"effects are changes in {scale}")
        names = self._explainer.columns
        is_numbered = opened.model.features.schema.names is None and len(names) == len(
            opened.columns
        )
        self._names = np.array(list(opened.columns if is_numbered else map(str, names)), object)

    def columns(self, X: Any, suffixes: list[str], threads: int | None) -> dict[str, list[Any]]:
        """A classification explains the positive class, or else the predicted one."""
        model, values, columns = self._opened.model, self._explainer.values(X), {}
        if model.task == "classification":
            outputs: Any = self._decision.positive
            if outputs is None:
                outputs = model.predict_proba(X, n_threads=threads).argmax(axis=1)
            values = values[np.arange(len(values)), :, outputs][:, :, None]
        for suffix, shares in zip(suffixes, np.moveaxis(values, 2, 0), strict=True):
            order = np.argsort(-np.abs(shares), axis=1, kind="stable")[:, : self._count]
            effects = np.take_along_axis(shares, order, axis=1)
            names = np.where(effects == 0, "", self._names[order])
            for at in range(order.shape[1]):
                columns[f"reason_{at + 1}{suffix}"] = names[:, at].tolist()
                columns[f"effect_{at + 1}{suffix}"] = effects[:, at].tolist()
        return columns


def _some_rows(dataset: Dataset, count: int) -> Batch:
    """About so many, from all over the table."""
    rng, parts = np.random.default_rng(0), []
    for batch in dataset.batches(1):
        rows = rng.permutation(len(batch))[: -(-len(batch) * count // dataset.n_rows)]
        parts.append({name: values[rows] for name, values in batch.columns.items()})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return replace(batch, columns=columns)

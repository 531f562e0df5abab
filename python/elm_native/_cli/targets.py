"""The task of a table, and its targets as the library takes them."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import listed
from .._data.columns import Category, Column, Conventions, Number
from .._data.columns.containers import Cells, as_strings
from .._data.columns.recognise import spellings
from .._data.columns.strings import tidy
from .._data.columns.survey import Survey
from .._data.targets import Coding, are_class_codes, are_counts

MOST_CLASSES = 1000
_FEW_VALUES, _ROWS_A_CODE = 10, 5


def target_kind(name: str, cells: Cells, task: str, conventions: Conventions) -> Column:
    """How to read a target, from a sample of its cells."""
    if isinstance(cells, np.ndarray) and len(cells):
        return Number(decimal=".")
    strings = as_strings(name, cells)
    survey, labels = Survey(strings), spellings(strings, as_target=True)
    if not labels:
        raise ValueError(f"The target column {name!r} is empty.")
    # Labels such as 2WD, 007 or 1.10 only look like amounts.
    is_odd = bool(survey.unit) or survey.has_leading_zeros
    is_text = is_odd and survey.n_distinct_numbers < 5 and task != "regression"
    if task == "classification":
        is_text = is_odd or bool(survey.words) or bool((survey.numbers % 1).any())
    if (survey.holds_numbers or survey.holds_durations) and not is_text:
        return Number.of(name, survey, conventions)
    if task == "regression":
        examples = listed([word for word, _ in survey.words.most_common(3)] or [*survey.units])
        raise ValueError(f"A regression needs numbers, but column {name!r} holds {examples}.")
    return Category.of(Counter(dict(labels.most_common(2 * MOST_CLASSES))))


class TargetSummary:
    """The distinct targets, while they are few."""

    def __init__(self, has_classes: bool = False) -> None:
        self._has_classes = has_classes  # Whether the file's format says so.
        self.counts: Counter[Any] = Counter()
        self.weights: dict[Any, float] = defaultdict(float)  # Of each, if the rows have weights.
        self.n_rows, self.n_columns, self.is_text = 0, 0, False

    def add(self, y: Array, weights: Array | None) -> None:
        self.n_columns, self.is_text = y.shape[1], y.dtype.kind == "O"
        if len(self.counts) <= MOST_CLASSES:
            self.counts.update(y[:, 0].tolist() if self.n_columns == 1 else map(tuple, y.tolist()))
            for label, weight in zip(
                y[:, 0].tolist(), [] if weights is None else weights.tolist(), strict=False
            ):
                self.weights[label] += weight
        self.n_rows += len(y)

    def task(self, asked: str, loss: str) -> tuple[str, str]:
        """The task, and the reason for it."""
        task, reason = self._inferred() if asked == "auto" else (asked, "as --task asks")
        if asked == "auto" and loss == "poisson" and not self.is_text:
            task, reason = "regression", "as --loss poisson needs"
        if self.n_columns > 1 and (self.is_text or task == "classification"):
            raise ValueError(
                "Several targets must all be numbers, or all 0 and 1. Fit a model for each."
            )
        if task == "multilabel" and not self._is_indicator():
            raise ValueError("A multilabel task needs target columns of 0 and 1.")
        if task == "classification" and len(self.counts) > MOST_CLASSES:
            raise ValueError(
                f"The target has over {MOST_CLASSES} different values, the limit for classes. Is "
                "it the right column?"
            )
        if len(self.counts) == 1:
            raise ValueError(
                f"The target is {next(iter(self.counts))!r} in every row, so there is nothing to "
                "learn."
            )
        return task, reason

    def notes(self, task: str) -> list[str]:
        single = [label for label, count in self.counts.items() if count == 1]
        if task != "classification" or not single:
            return []
        return [f"only one row has the class {listed(single)}; check for a typing mistake"]

    def _is_indicator(self) -> bool:
        return not self.is_text and bool(np.isin(list(self.counts), (0, 1)).all())

    def _inferred(self) -> tuple[str, str]:
        if self.is_text:
            return "classification", "the target is text"
        if self._has_classes:
            return "classification", "the file calls the target categorical"
        if self.n_columns > 1:
            return (
                ("multilabel", "the targets are 0 or 1")
                if self._is_indicator()
                else ("regression", "the targets are numbers")
            )
        values = np.array(sorted(self.counts))
        if (values % 1).any():
            return "regression", "the target has fractions"
        if are_counts(values, np.array([self.counts[each] for each in values.tolist()])):
            return (
                "regression",
                "the target thins out as a count does; --task classification overrides this",
            )
        are_codes = are_class_codes(values) and self.n_rows >= _ROWS_A_CODE * len(values)
        if are_codes or len(values) <= max(min(_FEW_VALUES, self.n_rows / 2), 2):
            return (
                "classification",
                f"the target is {len(values)} whole numbers; --task regression overrides this",
            )
        return (
            "regression",
            "the target is many whole numbers; --task classification overrides this",
        )

    def coding(self, task: str) -> Coding:
        if task != "classification":
            is_flat = task == "regression" and self.n_columns == 1
            return Coding.of(task, np.zeros(1 if is_flat else (1, self.n_columns)))
        labels = np.array(list(self.counts), object if self.is_text else np.float64)
        whole = not self.is_text and not (labels % 1).any() and np.abs(labels).max() < 2**53
        return Coding.of(task, labels.astype(np.int64) if whole else labels)


def as_targets(y: Array, coding: Coding) -> Array:
    """Converts a table's (rows, targets) to the type and shape that the model was fitted on."""
    if coding.task != "classification" or coding.classes is None:
        return y[:, 0] if coding.flat else y
    labels = y[:, 0]
    if labels.dtype.kind == "O":
        own = {tidy(label): label for label in coding.classes.tolist()}
        labels = np.array([own.get(label, label) for label in labels.tolist()], object)
        return labels.astype(str) if coding.classes.dtype.kind == "U" else labels
    if coding.classes.dtype.kind == "f":
        return labels
    if (labels % 1).any():
        raise ValueError(
            f"The target holds {labels[labels % 1 != 0][0]}, but the model's classes are whole "
            "numbers."
        )
    return labels.astype(np.int64)

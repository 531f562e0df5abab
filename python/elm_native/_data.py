"""A training set: rows, targets and weights that belong together."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._arrays import Array, Selection
from ._augment import Augment, group_size
from ._checks import as_finite, as_number
from ._inputs.rows import Rows
from ._targets import Coding, Targets


@dataclass(frozen=True)
class TrainingSet:
    rows: Rows
    targets: Targets
    weights: Array | None
    augment: Augment | None = None
    n_whole: int = 0  # If these rows are a sample, the size of the set that will be fitted.

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    @property
    def group(self) -> int:
        """A row and its altered copies count this many."""
        return group_size(self.augment)

    @property
    def n_to_fit(self) -> int:
        return max(self.n_rows, self.n_whole) * self.group

    def weights_of(self, selection: Selection) -> Array | None:
        return None if self.weights is None else self.weights[selection]

    def without(self, rows: Array) -> "TrainingSet":
        """The same set with no weight on these rows."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights.copy()
        weights[rows] = 0
        return replace(self, weights=weights)

    def take(self, rows: Array) -> "TrainingSet":
        targets = replace(self.targets, values=self.targets.values[rows])
        return TrainingSet(self.rows.take(rows), targets, self.weights_of(rows))


def read_weights(sample_weight: Any, n_rows: int, *, allow_all_zero: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_finite("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows. "
            "Pass one weight a row."
        )
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight is negative at row {row}. Weights must be zero or more.")
    if not (allow_all_zero or weights.any()):
        raise ValueError("sample_weight is zero for every row. Give some row a weight above zero.")
    return np.require(weights, np.float64, ["C", "A"])


def classes_to_weigh(coding: Coding) -> Array:
    if coding.task != "classification" or coding.classes is None:
        raise ValueError(f"class_weight needs a classification, but the task is {coding.task}.")
    return coding.classes


def weigh_classes(class_weight: object, targets: Targets, weights: Array | None) -> Array | None:
    """The rows' weights times those of their classes."""
    if class_weight is None:
        return weights
    coding = targets.coding
    classes = classes_to_weigh(coding)
    if isinstance(class_weight, Mapping):
        by_class = _listed_weights(class_weight, classes.tolist())
    elif isinstance(class_weight, str) and class_weight == "balanced":
        by_class = balanced_weights(targets.values, weights, coding.n_outputs)
    else:
        raise ValueError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}.")
    combined: Array = by_class[targets.values] * (1 if weights is None else weights)
    if not combined.any():
        raise ValueError("class_weight leaves every row with zero weight.")
    return combined


def balanced_weights(numbers: Array, weights: Array | None, n_classes: int) -> Array:
    """For each class, the weight that gives all classes the same total."""
    totals = np.bincount(numbers, weights, n_classes).astype(np.float64)
    return np.asarray(np.divide(totals[totals > 0].mean(), totals, out=totals, where=totals > 0))


def doubt_about_labels(listed: Collection[Any], classes: list[Any]) -> str | None:
    # A fold of a cross-validation may lack a class; a misspelt label leaves one without a weight.
    unknown = [label for label in listed if label not in classes]
    if unknown and not all(label in listed for label in classes):
        return f"class_weight names {unknown}, but the classes of y are {classes}"
    return None


def _listed_weights(listed: Mapping[Any, Any], classes: list[Any]) -> Array:
    if doubt := doubt_about_labels(listed, classes):
        raise ValueError(f"{doubt}.")
    weights = [listed.get(label, 1) for label in classes]
    return np.array([as_number("class_weight", weight, allow_zero=True) for weight in weights])

"""Weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_finite, as_number
from .targets import Coding, Targets

# Pairs of a label and its weight. A class that is not listed has weight 1.
ClassWeights: TypeAlias = tuple[tuple[Any, float], ...]


def read_weights(sample_weight: Any, n_rows: int, *, allow_all_zero: bool = False) -> Array | None:
    """(n_rows,) float64 weights, or None if none are given."""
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


def read_class_weight(class_weight: object) -> ClassWeights | str:
    """The pairs, or "balanced", which `balanced_weights` resolves once the classes are counted."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return class_weight
    listed = {} if class_weight is None else class_weight
    if not isinstance(listed, Mapping):
        raise ValueError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}.")
    labels = (label.item() if isinstance(label, np.generic) else label for label in listed)
    return tuple(zip(labels, listed.values(), strict=True))


def _checked(weight: object) -> float:
    return as_number("class_weight", weight, allow_zero=True)


def stream_weights(class_weight: ClassWeights | str) -> ClassWeights:
    """Every weight is checked at once, since a stream may yet bring any class."""
    if isinstance(class_weight, str):
        raise ValueError(
            "class_weight='balanced' cannot be used on a stream, whose class counts keep "
            "changing. Pass a dict of weights."
        )
    return tuple((label, _checked(weight)) for label, weight in class_weight)


def _classes(coding: Coding) -> list[Any]:
    if coding.task != "classification" or coding.classes is None:
        raise ValueError(f"class_weight needs a classification, but the task is {coding.task}.")
    return list(coding.classes.tolist())


def class_totals(targets: Targets, weights: Array | None) -> dict[Any, float]:
    """The total weight of each label."""
    classes = _classes(targets.coding)
    return dict(zip(classes, targets.class_weights(weights).tolist(), strict=True))


def balanced_weights(coding: Coding, totals: Mapping[Any, float]) -> ClassWeights:
    """The weights that give every class the same total, and leave the sum of all as it is."""
    sizes = {label: totals.get(label, 0) for label in _classes(coding)}
    even = float(np.mean([size for size in sizes.values() if size > 0]))
    return tuple((label, even / size if size else 0.0) for label, size in sizes.items())


def weigh_classes(listed: ClassWeights, targets: Targets, weights: Array | None) -> Array | None:
    """The rows' weights times those of their classes."""
    if not listed:
        return weights
    by_label = dict(listed)
    by_class = np.array([_checked(by_label.get(label, 1)) for label in _classes(targets.coding)])
    return np.asarray(by_class[targets.values] * (1 if weights is None else weights))


def class_factors(labels: Array, weights: Array, is_kept: Array) -> Array:
    """For each row, the factor that gives its class the same weight among the kept rows as among
    all. All are (rows,)."""
    whole, kept = np.bincount(labels, weights), np.bincount(labels, weights * is_kept)
    return np.asarray(np.divide(whole, kept, out=np.ones(len(kept)), where=kept > 0)[labels])


def misspelt_labels(listed: ClassWeights, coding: Coding) -> str | None:
    """A complaint, if labels are listed that y lacks while some class is left without a weight.

    The first alone is no fault: a fold of a cross-validation may lack a class.
    """
    if not listed:
        return None
    by_label, classes = dict(listed), _classes(coding)
    known = set(classes)
    unknown = [label for label in by_label if label not in known]
    if unknown and not known <= by_label.keys():
        return f"class_weight names {unknown}, but the classes of y are {classes}"
    return None

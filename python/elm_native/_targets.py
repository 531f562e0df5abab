"""Reading y: the task, the classes and the matrix T that the readout is fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Array, Selection, spans
from ._checks import as_array, as_finite, is_missing, reads_as_number
from ._inputs.frames import is_categorical
from ._inputs.rows import is_sparse
from ._state import Saveable

TASKS = ("regression", "classification", "multilabel")
MOST_INFERRED_CLASSES = 100
_CHUNK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class Coding(Saveable, kind="coding"):
    """How scores turn back into values like those of y."""

    task: str
    n_outputs: int
    classes: Array | None = None
    flat: bool = False  # A regression whose y was 1-D.

    def _is_consistent(self) -> bool:
        if self.task == "regression":
            return self.classes is None and (self.n_outputs == 1 or not self.flat)
        return self.task in TASKS and np.shape(self.classes) == (self.n_outputs,)  # type: ignore[arg-type]

    def decode(self, scores: Array) -> Array:
        if self.classes is None:
            return scores[:, 0] if self.flat else scores
        if self.task == "multilabel":
            return (scores > 0.5).astype(np.int64)
        labels: Array = self.classes[scores.argmax(1)]
        return labels


@dataclass(frozen=True)
class Targets:
    coding: Coding
    values: Array  # Class numbers for a classification, else rows x outputs.

    def block(self, selection: Selection) -> Array:
        """Rows of T, in float64. Classes are one-hot."""
        values = self.values[selection]
        if self.coding.task != "classification":
            return np.array(values, np.float64)
        one_hot = np.zeros((len(values), self.coding.n_outputs))
        one_hot[np.arange(len(values)), values] = 1
        return one_hot


def _typed(values: Array) -> Array:
    """Python objects that are all numbers or all booleans, as an array of that type."""
    items = values.ravel().tolist()
    types = set(map(type, items))
    if types != {str}:
        missing = next((index for index, item in enumerate(items) if is_missing(item)), None)
        if missing is not None:
            row = np.unravel_index(missing, values.shape)[0]
            raise ValueError(f"y has a missing value (NaN or None) at row {row}. Remove such rows.")
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in types):
        return np.array(items).reshape(values.shape)
    return values


def target_array(y: Any, n_rows: int) -> Array:
    """y as a 1-D or 2-D array with a value for every row."""
    values = as_array("y", y.toarray() if is_sparse(y) else y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy turns a NaN or a number among strings into a string.
        originals = _typed(np.array(y, dtype=object))
        values = values if all(isinstance(item, str) for item in originals.flat) else originals
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"y must be 1-D, or 2-D with columns, but its shape is {values.shape}. "
            "Pass the targets themselves, one a row; for a single row, [value]."
        )
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(values)}. Pass one target a row.")
    if values.dtype.kind == "O":
        values = _typed(values)
    if values.dtype.kind in "mM" and np.isnat(values).any():
        raise ValueError(f"y has NaT at row {np.argwhere(np.isnat(values))[0, 0]}. Remove it.")
    return as_finite("y", values) if values.dtype.kind in "fc" else values


def distinct(labels: Array) -> Array:
    if labels.dtype.kind != "O":
        parts = [np.unique(labels[chunk]) for chunk in spans(len(labels), _CHUNK_ROWS)]
        return parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
    found = set(labels.tolist())
    try:
        ordered = sorted(found)
    except TypeError:
        ordered = sorted(found, key=lambda label: (type(label).__name__, repr(label)))
    return np.fromiter(ordered, dtype=object, count=len(ordered))


def class_numbers(labels: Array, classes: Array) -> Array:
    dtype = np.min_scalar_type(len(classes))
    if labels.dtype.kind == "O":
        number = {label: index for index, label in enumerate(classes)}
        return np.fromiter(map(number.__getitem__, labels), dtype, len(labels))
    numbers = np.empty(len(labels), dtype)
    for chunk in spans(len(labels), _CHUNK_ROWS):
        numbers[chunk] = np.searchsorted(classes, labels[chunk])
    return numbers


def _is_indicator(values: Array) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def are_class_codes(codes: Array) -> bool:
    """Whether distinct, rising integers are 0..k-1, 1..k, or -1 and 1."""
    low, high, count = int(codes[0]), int(codes[-1]), len(codes)
    consecutive = low in (0, 1) and high - low + 1 == count <= MOST_INFERRED_CLASSES
    return consecutive or (low, high, count) == (-1, 1, 2)


def infer_task(values: Array) -> str:
    if values.dtype.kind == "f":
        return "regression"
    if values.size > len(values):
        if _is_indicator(values):
            return "multilabel"
        raise ValueError(
            f"y has {values.shape[1]} columns of {values.dtype}. For several numeric outputs pass "
            "task='regression'; for several labels a row, pass a matrix of 0 and 1."
        )
    if values.dtype.kind not in "iu":
        return "classification"
    codes = distinct(values.ravel())
    if are_class_codes(codes):
        return "classification"
    low, high, count = codes[0], codes[-1], len(codes)
    raise ValueError(
        f"y holds {count} distinct integers from {low} to {high}, which could be quantities or "
        "labels. Pass task='regression' or task='classification'."
    )


def _are_fractions(classes: Array) -> bool:
    numbers = [float(label) for label in classes.tolist() if reads_as_number(label)]
    return len(numbers) > len(classes) / 2 and not all(number.is_integer() for number in numbers)


def _class_targets(values: Array) -> Targets:
    if values.size > len(values):
        raise ValueError(
            f"A classification needs one label a row, but y has shape {values.shape}. "
            "Pass the labels themselves, or task='multilabel'."
        )
    labels = values.ravel()
    classes = distinct(labels)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. At least two are needed.")
    if len(classes) > max(MOST_INFERRED_CLASSES, len(labels) // 2) and _are_fractions(classes):
        raise ValueError(
            f"y looks continuous, with values like {classes.item(0)!r}, not like class labels. "
            "Pass it as floats, with task='regression'."
        )
    coding = Coding("classification", len(classes), classes)
    return Targets(coding, class_numbers(labels, classes))


def read_targets(y: Any, task: str, n_rows: int) -> Targets:
    values = target_array(y, n_rows)
    if task == "auto":
        task = "classification" if is_categorical(y) else infer_task(values)
    if task == "classification":
        return _class_targets(values)
    matrix = values.reshape(n_rows, -1)
    n_outputs = matrix.shape[1]
    if task == "regression":
        return Targets(Coding(task, n_outputs, flat=values.ndim == 1), as_finite("y", matrix))
    if values.ndim != 2 or not _is_indicator(values):
        raise ValueError("task='multilabel' needs y as a matrix of 0 and 1, one column a label.")
    return Targets(Coding(task, n_outputs, np.arange(n_outputs)), matrix)

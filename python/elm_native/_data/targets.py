"""Reading y: the task, the classes and the matrix T that the readout is fitted to."""

import datetime
import zlib
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array, Selection, spans
from .._base.checks import as_array, as_finite, is_missing, reads_as_number
from .._base.immutable import Immutable
from .columns.containers import is_categorical
from .rows import hash_rows, is_sparse

TASKS = ("regression", "classification", "multilabel")
MOST_INFERRED_CLASSES = 100
_FEW_DATES = 10  # So few may be labels.
_CHUNK_ROWS, _FEW_LABELS = 2**16, 1000


@dataclass(frozen=True, eq=False)
class Coding(Immutable):
    """How values of y become rows of T, and scores turn back into such values."""

    task: str
    n_outputs: int
    classes: Array | None = None
    flat: bool = False  # A regression whose y was 1-D.

    def _is_consistent(self) -> bool:
        if self.task == "regression":
            return self.classes is None and (self.n_outputs == 1 or not self.flat)
        return self.task in TASKS and np.shape(self.classes) == (self.n_outputs,)  # type: ignore[arg-type]

    @classmethod
    def of(cls, task: str, values: Array) -> "Coding":
        """For values of y shaped (rows,) or (rows, columns)."""
        if task == "classification":
            classes = distinct(one_label_a_row(values))
            return cls(task, len(classes), classes)
        n_outputs = values.size // len(values)
        if task == "regression":
            return cls(task, n_outputs, flat=values.ndim == 1)
        return cls(task, n_outputs, np.arange(n_outputs))

    def including(self, values: Array) -> "Coding":
        """This very coding, unless some of these labels are new."""
        if self.task != "classification" or self.classes is None:
            return self
        labels = distinct(one_label_a_row(values))
        if set(labels.tolist()) <= set(self.classes.tolist()):
            return self
        if labels.dtype.kind == "f" and self.classes.dtype.kind != "f":
            raise TypeError(
                f"y has floats like {labels.item(-1)}, but the classes are not floats. "
                "If y holds quantities, start again with task='regression'."
            )
        return Coding.of(self.task, joined_labels(self.classes, labels))

    def encode(self, values: Array) -> "Targets":
        """`values` is (rows,) or (rows, columns), and every label in it is one of `classes`."""
        if self.task == "classification" and self.classes is not None:
            labels = (
                values.ravel().astype(object) if self.classes.dtype == object else values.ravel()
            )
            return Targets(self, class_numbers(labels, self.classes))
        matrix = values.reshape(len(values), -1)
        if matrix.shape[1] != self.n_outputs:
            raise ValueError(
                f"y has {matrix.shape[1]} columns, but earlier rows had {self.n_outputs}."
            )
        if self.task == "multilabel" and not (values.ndim == 2 and _is_indicator(values)):
            raise ValueError(
                "task='multilabel' needs y as a matrix of 0 and 1, one column a label."
            )
        return Targets(self, matrix if matrix.dtype.kind == "f" else as_finite("y", matrix))

    def encode_plain(self, y: Any, n_rows: int) -> Array | None:
        """T without the general checks, whose cost a single row notices. None if y needs them."""
        if type(y) is not np.ndarray or y.shape != (n_rows,):
            return None
        if self.flat:
            return y.astype(np.float64).reshape(n_rows, 1) if y.dtype.kind == "f" else None
        if self.task != "classification" or self.classes is None:
            return None
        if y.dtype.kind != self.classes.dtype.kind or y.dtype.kind == "O":
            return None
        one_hot = y[:, None] == self.classes
        return np.asarray(one_hot, np.float64) if np.count_nonzero(one_hot) == n_rows else None

    @cached_property
    def _class_hashes(self) -> Array:
        assert self.classes is not None
        hashes = [zlib.crc32(ascii(label).encode()) for label in self.classes.tolist()]
        return np.array(hashes, np.uint64)

    def hashes(self, values: Array) -> Array:
        """(rows,), for values as `Targets` holds them. A class keeps its hash when others join."""
        if self.task == "classification":
            return np.asarray(self._class_hashes[values])
        return hash_rows(values.astype(np.float64), 1)

    def decode(self, scores: Array) -> Array:
        """Values like those of y, from (rows, outputs) scores."""
        if self.classes is None:
            return scores[:, 0] if self.flat else scores
        if self.task == "multilabel":
            return (scores > 0.5).astype(np.int64)
        labels: Array = self.classes[scores.argmax(1)]
        return labels


@dataclass(frozen=True)
class Targets:
    coding: Coding
    values: Array  # (rows,) class numbers for a classification, else (rows, outputs).

    def block(self, selection: Selection) -> Array:
        """(rows, outputs) of T, in float64. Classes are one-hot."""
        values = self.values[selection]
        if self.coding.task != "classification":
            return np.array(values, np.float64)
        one_hot = np.zeros((len(values), self.coding.n_outputs))
        one_hot.ravel()[np.arange(0, one_hot.size, one_hot.shape[1]) + values] = 1
        return one_hot

    def means(self, shares: Array) -> Array:
        """(outputs,): the mean of T, under (rows,) weights that sum to 1."""
        if self.coding.task == "classification":
            return self.class_weights(shares)
        return np.asarray(np.einsum("i,ij->j", shares, self.values))

    def class_weights(self, weights: Array | None) -> Array:
        """(classes,): the total weight of each, from (rows,) weights."""
        totals = np.zeros(self.coding.n_outputs)
        for chunk in spans(len(self.values), _CHUNK_ROWS):
            part = None if weights is None else weights[chunk]
            totals += np.bincount(self.values[chunk], part, len(totals))
        return totals


def _typed(values: Array) -> Array:
    """Python objects that are all numbers or all booleans, as an array of that type."""
    items = values.ravel().tolist()
    types = set(map(type, items))
    if types != {str}:
        missing = next((index for index, item in enumerate(items) if is_missing(item)), None)
        if missing is not None:
            row = np.unravel_index(missing, values.shape)[0]
            raise ValueError(f"y has a missing value (NaN or None) at row {row}. Remove such rows.")
    if types == {bytes} and not any(item.endswith(b"\0") for item in items):
        return values.astype(bytes)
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
    if values.dtype.kind in "OT":
        values = _typed(values.astype(object, copy=False))
    if values.dtype.kind in "mM" and np.isnat(values).any():
        raise ValueError(f"y has NaT at row {np.argwhere(np.isnat(values))[0, 0]}. Remove it.")
    return as_finite("y", values) if values.dtype.kind in "fc" else values


def _are_small_codes(labels: Array) -> bool:
    """Whether a table indexed by label is quicker than sorting."""
    return (
        labels.dtype.kind in "iu"
        and labels.size > 0
        and 0 <= labels.min() <= labels.max() < _CHUNK_ROWS
    )


def distinct(labels: Array) -> Array:
    if len(labels) > _FEW_LABELS and _are_small_codes(labels):
        present = np.zeros(_CHUNK_ROWS, bool)
        for chunk in spans(len(labels), _CHUNK_ROWS):
            present[labels[chunk]] = True
        return np.flatnonzero(present).astype(labels.dtype)
    if labels.dtype.kind != "O":
        parts = [np.unique(labels[chunk]) for chunk in spans(len(labels), _CHUNK_ROWS)]
        return parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
    found = set(labels.tolist())
    try:
        ordered = sorted(found)
    except TypeError:
        ordered = sorted(found, key=lambda label: (type(label).__name__, repr(label)))
    return np.fromiter(ordered, dtype=object, count=len(ordered))


def joined_labels(known: Array, new: Array) -> Array:
    """Two arrays of targets as one. NumPy would turn numbers beside text into text."""
    numeric = [each.dtype.kind in "biuf" for each in (known, new)]
    if numeric[0] != numeric[1] and "O" not in (known.dtype.kind, new.dtype.kind):
        raise TypeError(
            f"y has values like {new.item(0)!r}, but earlier rows had values like "
            f"{known.item(0)!r}. Use one type throughout."
        )
    return np.concatenate([known, new])


def one_label_a_row(values: Array) -> Array:
    if values.size != len(values):
        raise ValueError(
            f"A classification needs one label a row, but y has shape {values.shape}. "
            "Pass the labels themselves, or task='multilabel'."
        )
    return values.ravel()


def class_numbers(labels: Array, classes: Array) -> Array:
    dtype = np.min_scalar_type(len(classes))
    if labels.dtype.kind == "O":
        number = {label: index for index, label in enumerate(classes)}
        return np.fromiter(map(number.__getitem__, labels), dtype, len(labels))
    numbers, table = np.empty(len(labels), dtype), None
    if len(labels) > _FEW_LABELS and labels.dtype.kind in "iu" and _are_small_codes(classes):
        table = np.searchsorted(classes, np.arange(int(classes[-1]) + 1)).astype(dtype)
    for chunk in spans(len(labels), _CHUNK_ROWS):
        part = labels[chunk]
        numbers[chunk] = (
            np.searchsorted(classes, part) if table is None else table.take(part.astype(np.intp))
        )
    return numbers


def _is_indicator(values: Array) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def are_class_codes(codes: Array) -> bool:
    """Whether distinct, rising integers are 0..k-1, 1..k, or -1 and 1."""
    low, high, count = int(codes[0]), int(codes[-1]), len(codes)
    consecutive = low in (0, 1) and high - low + 1 == count <= MOST_INFERRED_CLASSES
    return consecutive or (low, high, count) == (-1, 1, 2)


def are_counts(codes: Array, sizes: Array) -> bool:
    """Whether rising integers, with so many rows each, have one peak and then thin out."""
    rule, sizes = rules.Counts, np.asarray(sizes, float)
    if len(codes) < rule.FEWEST_VALUES or codes[0] not in (0, 1):
        return False
    peak, shares = int(sizes.argmax()), sizes / sizes.sum()
    rises = np.diff(sizes) / np.sqrt(sizes[1:] + sizes[:-1])
    has_one_peak = (rises[:peak] > -rule.EVIDENCE).all() and (rises[peak:] < rule.EVIDENCE).all()
    is_thin = shares[-1] < rule.THIN_TAIL or (sizes[-1] <= 2 and len(codes) > rule.FEWEST_VALUES)
    return bool(
        has_one_peak
        and is_thin
        and shares[-2] < rule.MOST_BEFORE_THE_LAST
        and shares[peak] > 2 * shares[-2]
    )


def infer_task(values: Array, sizes: Array | None = None) -> str:
    """`sizes` has the rows of each distinct value, rising, if `values` does not list every row."""
    first = values.flat[0]
    if values.dtype.kind == "f" or isinstance(first, Decimal | Fraction):
        return "regression"
    is_date = values.dtype.kind == "M" or isinstance(first, datetime.date | datetime.time)
    is_label = is_date and len(distinct(values.ravel())) <= _FEW_DATES
    if (is_date and not is_label) or isinstance(first, np.timedelta64 | datetime.timedelta):
        raise TypeError(
            f"y holds times, such as {first}. Make them numbers, such as seconds from a start; "
            "or if they are labels, pass task='classification'."
        )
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
    low, high, count = codes[0], codes[-1], len(codes)
    if are_class_codes(codes):
        coding = Coding("classification", count, codes)
        if not are_counts(
            codes, coding.encode(values).class_weights(None) if sizes is None else sizes
        ):
            return "classification"
        raise ValueError(
            f"y holds the integers from {low} to {high}, which thin out as counts do. Pass "
            "task='regression' for counts, or task='classification' if they are labels."
        )
    raise ValueError(
        f"y holds {count} distinct integers from {low} to {high}, which could be quantities or "
        "labels. Pass task='regression' or task='classification'."
    )


def _are_fractions(classes: Array) -> bool:
    numbers = [float(label) for label in classes.tolist() if reads_as_number(label)]
    return len(numbers) > len(classes) / 2 and not all(number.is_integer() for number in numbers)


def _check_classes(classes: Array, n_rows: int) -> None:
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. At least two are needed.")
    if len(classes) > max(MOST_INFERRED_CLASSES, n_rows // 2) and _are_fractions(classes):
        raise ValueError(
            f"y looks continuous, with values like {classes.item(0)!r}, not like class labels. "
            "Pass it as floats, with task='regression'."
        )


def read_targets(y: Any, task: str, n_rows: int) -> Targets:
    """For a y that is known whole."""
    values = target_array(y, n_rows)
    if task == "auto":
        task = "classification" if is_categorical(y) else infer_task(values)
    coding = Coding.of(task, values)
    if task == "classification" and coding.classes is not None:
        _check_classes(coding.classes, n_rows)
    return coding.encode(values)

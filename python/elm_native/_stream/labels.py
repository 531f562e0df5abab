"""Reading y in a stream, where no batch shows every class."""

from typing import Any

from .._base.arrays import Array
from .._base.checks import as_finite
from .._data.columns.containers import is_categorical
from .._data.targets import MOST_INFERRED_CLASSES, Coding, are_class_codes, distinct, infer_task
from .._data.weights import misspelt_labels
from .._train.options import Options


def stream_task(task: str, y: Any, values: Array) -> str:
    """The task, as far as one batch settles it. Small integers leave it at "auto"."""
    if task != "auto":
        return task
    if is_categorical(y):
        return "classification"
    is_vector = values.size == len(values)
    if is_vector and values.dtype.kind in "iu" and _are_small(values):
        return task
    return infer_task(values)


def as_stored(task: str, values: Array) -> Array:
    """Quantities that came as objects, such as `Decimal`, become floats."""
    return as_finite("y", values) if task == "regression" and values.dtype.kind == "O" else values


def are_codes(integers: Array) -> bool:
    """Whether these integers already settle the task as a classification."""
    codes = distinct(integers)
    return len(codes) > 1 and are_class_codes(codes)


def first_coding(task: str, values: Array, sizes: Array | None = None) -> Coding:
    """The coding of the first targets. A task of "auto" is inferred, as by `infer_task`."""
    if task == "auto":
        if values.min() == values.max():
            raise ValueError(
                f"y has held only the integer {values.item(0)}, which could be a quantity or a "
                "label. Pass task='regression' or task='classification'."
            )
        task = infer_task(values, sizes)
    return Coding.of(task, values)


def check_inferred_classes(coding: Coding, values: Array) -> None:
    """Refuses large integers after the first small ones were taken for class codes."""
    if coding.task == "classification" and values.dtype.kind in "iu" and not _are_small(values):
        raise ValueError(
            "The first integers of y were taken for class codes, but y now runs from "
            f"{values.min()} "
            f"to {values.max()}. Make the Trainer with task='regression' or task='classification'."
        )


def notes_on_classes(coding: Coding, options: Options) -> list[str]:
    """Notes on labels that `fit` would refuse. A stream goes on, as later rows may mend them."""
    if coding.task != "classification" or (classes := coding.classes) is None:
        return []
    notes = [misspelt_labels(options.listed_weights, coding)]
    if len(classes) == 1:
        notes.append(f"y has had only one class so far, {classes.item(0)!r}")
    elif options.task == "auto" and classes.dtype.kind in "iu" and not are_class_codes(classes):
        notes.append(
            f"{len(classes)} integers from {classes[0]} to {classes[-1]} were taken for classes; "
            "for quantities, pass task='regression'"
        )
    return [note for note in notes if note]


def _are_small(integers: Array) -> bool:
    return bool(-1 <= integers.min() <= integers.max() <= MOST_INFERRED_CLASSES)

"""Reading y in a stream, where no batch shows every class."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._data import doubt_about_labels
from .._inputs.frames import is_categorical
from .._targets import (
    MOST_INFERRED_CLASSES,
    Coding,
    Targets,
    are_class_codes,
    class_numbers,
    distinct,
    infer_task,
    read_targets,
)
from .settings import Settings


def joined_labels(known: Array, new: Array) -> Array:
    """Two arrays of targets as one. NumPy would turn numbers beside text into text."""
    numeric = [each.dtype.kind in "biuf" for each in (known, new)]
    if numeric[0] != numeric[1] and "O" not in (known.dtype.kind, new.dtype.kind):
        raise TypeError(
            f"y has values like {new.item(0)!r}, but earlier rows had values like "
            f"{known.item(0)!r}. Use one type throughout."
        )
    return np.concatenate([known, new])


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


def are_codes(integers: Array) -> bool:
    """Whether these integers already settle the task as a classification."""
    codes = distinct(integers)
    return len(codes) > 1 and are_class_codes(codes)


def first_coding(task: str, values: Array) -> Coding:
    if task == "auto":
        if values.min() == values.max():
            raise ValueError(
                f"y has held only the integer {values.item(0)}, which could be a quantity or a "
                "label. Pass task='regression' or task='classification'."
            )
        task = infer_task(values)
    if task == "classification":
        classes = distinct(one_label_a_row(values))
        return Coding(task, len(classes), classes)
    return read_targets(values, task, len(values)).coding


def one_label_a_row(values: Array) -> Array:
    if values.size != len(values):
        raise ValueError(f"A classification needs one label a row, but y has shape {values.shape}.")
    return values.ravel()


def with_classes_of(coding: Coding, values: Array) -> Coding:
    """The same coding, unless some of these labels are new."""
    if coding.task != "classification" or coding.classes is None:
        return coding
    labels = distinct(one_label_a_row(values))
    if set(labels.tolist()) <= set(coding.classes.tolist()):
        return coding
    if labels.dtype.kind == "f" and coding.classes.dtype.kind != "f":
        raise TypeError(f"y has floats like {labels.item(-1)}, but the classes are not floats.")
    classes = distinct(joined_labels(coding.classes, labels))
    return Coding(coding.task, len(classes), classes)


def stream_targets(coding: Coding, values: Array) -> Targets:
    """Every label is one of the coding's classes."""
    if coding.task == "classification" and coding.classes is not None:
        labels = (
            values.ravel().astype(object) if coding.classes.dtype.kind == "O" else values.ravel()
        )
        return Targets(coding, class_numbers(labels, coding.classes))
    matrix = values.reshape(len(values), -1)
    if matrix.shape[1] != coding.n_outputs:
        raise ValueError(
            f"y has {matrix.shape[1]} columns, but earlier rows had {coding.n_outputs}."
        )
    is_checked = coding.task == "regression" and values.dtype.kind == "f"
    return Targets(
        coding, matrix if is_checked else read_targets(values, coding.task, len(values)).values
    )


def check_inferred_classes(coding: Coding, values: Array) -> None:
    """A few small integers were taken for labels. Larger ones put that in doubt."""
    if coding.task == "classification" and values.dtype.kind in "iu" and not _are_small(values):
        raise ValueError(
            "The first integers of y were taken for class codes, but y now runs from "
            f"{values.min()} "
            f"to {values.max()}. Make the Trainer with task='regression' or task='classification'."
        )


def doubts_about_classes(coding: Coding, settings: Settings) -> list[str]:
    """What `fit` would refuse. Later rows may still put it right, so a stream only notes it."""
    if coding.task != "classification" or (classes := coding.classes) is None:
        return []
    doubts = [doubt_about_labels(dict(settings.class_weight or ()), classes.tolist())]
    if len(classes) == 1:
        doubts.append(f"y has had only one class so far, {classes.item(0)!r}")
    elif settings.task == "auto" and classes.dtype.kind in "iu" and not are_class_codes(classes):
        doubts.append(
            f"{len(classes)} integers from {classes[0]} to {classes[-1]} were taken for classes; "
            "for quantities, pass task='regression'"
        )
    return [doubt for doubt in doubts if doubt]


def _are_small(integers: Array) -> bool:
    return bool(-1 <= integers.min() <= integers.max() <= MOST_INFERRED_CLASSES)

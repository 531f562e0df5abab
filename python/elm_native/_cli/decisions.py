"""From probabilities to labels, under --threshold and --positive."""

from argparse import Namespace
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import reads_as_number
from .._base.labels import listed
from .._model.metrics import class_of_interest
from .._model.model import Model


@dataclass(frozen=True)
class Decision:
    model: Model
    threshold: float | None
    positive: int | None  # The class of interest, as a place in `model.classes`.
    is_open: bool = False  # Whether neither flag has settled which of two classes that is.

    def given(self, shares: Array) -> "Decision":
        """With the class of interest settled by the (classes,) shares of the rows."""
        return replace(self, positive=class_of_interest(shares)) if self.is_open else self

    def outputs(self, probabilities: Array) -> Array:
        """The (rows,) indices of the classes, or a multilabel model's (rows, labels) of 0 and 1."""
        if self.model.task == "multilabel":
            is_on = (
                probabilities > 0.5 if self.threshold is None else probabilities >= self.threshold
            )
            return is_on.astype(np.int64)
        if self.threshold is not None:
            is_positive = probabilities[:, self.positive] >= self.threshold
            probabilities = probabilities.copy()
            probabilities[:, self.positive] = np.where(is_positive, np.inf, -np.inf)
        return np.asarray(probabilities.argmax(axis=1))

    def labels(self, probabilities: Array) -> Array:
        outputs, classes = self.outputs(probabilities), self.model.classes
        return outputs if self.model.task == "multilabel" or classes is None else classes[outputs]

    def notes(self) -> list[str]:
        if self.threshold is None or self.positive is None or self.model.classes is None:
            return []
        label = self.model.classes.tolist()[self.positive]
        return [
            f"{label!r} is predicted from a probability of {self.threshold:g}; --positive picks "
            "the class"
        ]


def read_decision(model: Model, arguments: Namespace) -> Decision:
    threshold, named = arguments.threshold, arguments.positive
    if model.classes is None and threshold is not None:
        raise ValueError("A regression has no probabilities, so --threshold does not apply.")
    if model.classes is None or model.task == "multilabel":
        if named is not None:
            raise ValueError(f"--positive names a class, but this is a {model.task} model.")
        return Decision(model, threshold, None)
    labels = model.classes.tolist()
    if named is not None:
        return Decision(model, threshold, _place_of(named, labels))
    if threshold is not None and len(labels) != 2:
        raise ValueError(
            f"The model has {len(labels)} classes. Name the one that --threshold is for with "
            "--positive."
        )
    is_binary = len(labels) == 2
    return Decision(model, threshold, 1 if is_binary else None, is_binary and threshold is None)


def _place_of(name: str, labels: list[object]) -> int:
    texts, number = list(map(str, labels)), float(name) if reads_as_number(name) else None
    if name in texts:
        return texts.index(name)
    for at, text in enumerate(texts):
        if text.casefold() == name.casefold() or labels[at] == number:
            return at
    raise ValueError(f"--positive {name!r} is none of the model's classes: {listed(labels)}.")

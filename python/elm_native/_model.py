"""A fitted model: features plus a readout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import EVERY_ROW, Array
from ._data import read_weights
from ._features import Features
from ._limits import thread_count
from ._metrics import default_score
from ._neurons import DenseNeurons
from ._report import Report
from ._state import Saveable
from ._targets import Coding

# Below this many hidden values one thread is fastest, and asking for the limits is not free.
_SERIAL_ENTRIES = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Model(Saveable, kind="model"):
    """What `fit` and `load` return. Immutable, picklable and safe to share between threads."""

    features: Features
    report: Report
    _readout: DenseNeurons
    _coding: Coding

    def _is_consistent(self) -> bool:
        return self.coef.shape == (self.features.width, self._coding.n_outputs)

    @property
    def coef(self) -> Array:
        """The readout's weights, `n_hidden` x outputs. A classifier has an output a class."""
        return self._readout.weights

    @property
    def intercept(self) -> Array:
        return self._readout.bias

    @property
    def n_hidden(self) -> int:
        return self.features.width

    @property
    def alpha(self) -> float:
        return self.report.alpha

    @property
    def task(self) -> str:
        return self._coding.task

    @property
    def classes(self) -> Array | None:
        """The label of each output, sorted; None for a regression."""
        return self._coding.classes

    def __repr__(self) -> str:
        report, count = self.report, self._coding.n_outputs
        noun = {"classification": "classes", "multilabel": "labels"}.get(self.task, "output")
        outputs = f"{count} {noun}{'s' if noun == 'output' and count > 1 else ''}"
        return (
            f"Model({self.task}, {report.n_inputs} inputs -> {report.hidden} -> {outputs}, "
            f"alpha={self.alpha:.3g}, {report.n_samples} rows)"
        )

    def transform(self, X: Any, *, n_threads: int | None = None) -> Array:
        """The hidden matrix H, rows x `n_hidden`."""
        return self.features.transform(self.features.read(X), thread_count(n_threads))

    def decision_function(self, X: Any, *, n_threads: int | None = None) -> Array:
        """`transform(X) @ coef + intercept`, rows x outputs, without holding H whole."""
        features = self.features
        rows = features.read(X)
        n_rows = rows.shape[0]
        scores = np.empty((n_rows, self._coding.n_outputs))
        if n_rows * features.width <= _SERIAL_ENTRIES and n_threads is None:
            hidden = np.empty((n_rows, features.width), features.precision)
            features.fill(rows, EVERY_ROW, hidden, 1)
            self._readout.apply(hidden, scores, 1)
            return scores
        threads = thread_count(n_threads)
        for span, hidden in features.blocks(rows, threads):
            self._readout.apply(hidden, scores[span], threads)
        return scores

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Values shaped as y was, class labels, or a matrix of 0 and 1 for a multilabel task."""
        return self._coding.decode(self.decision_function(X, n_threads=n_threads))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> float:
        """R2 averaged over outputs, or the fraction of rows with every label right."""
        predicted = self.predict(X, n_threads=n_threads)
        return default_score(self.task, y, predicted, read_weights(sample_weight, len(predicted)))


def predict(model: Model, X: Any, *, n_threads: int | None = None) -> Array:
    """The same as `model.predict(X)`."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be what fit or load returned, not a {type(model).__name__}.")
    return model.predict(X, n_threads=n_threads)

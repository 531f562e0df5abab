"""Rows that no fit sees, and the errors of several readouts on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import EVERY_ROW, Array
from .._data.frames import row_for_row
from .._data.rows import Rows
from .._data.schema import Schema
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import DenseNeurons
from .._model.metrics import comparable_truth, row_losses
from .._readout.problem import Problem
from .._readout.solution import Solution
from .held_out import validation_rows


@dataclass(frozen=True)
class Validation:
    rows: Rows
    truth: Array  # (rows, columns of y)
    weights: Array | None
    coding: Coding

    def errors(self, problem: Problem, solutions: Sequence[Solution]) -> Array:
        """The misclassified fraction or the RMSE of readouts on the first neurons, in one pass."""
        features, threads, count = problem.features, problem.threads, self.coding.n_outputs
        coefs = np.zeros((features.width, len(solutions), count))
        intercepts = np.empty((len(solutions), count))
        for at, solution in enumerate(solutions):
            coef, intercepts[at] = solution.coefficients()
            coefs[: len(coef), at] = coef
        readouts = DenseNeurons(coefs.reshape(len(coefs), -1), intercepts.ravel(), "identity")
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights
        totals = np.zeros(len(solutions))
        for span, hidden in features.blocks(self.rows, threads, intercepts.size):
            scores = np.split(readouts.outputs(hidden, np.float64, threads), len(solutions), axis=1)
            for at, each in enumerate(scores):
                predicted = self.coding.decode(problem.loss.expected(each))
                losses = row_losses(self.coding.task, self.truth[span], predicted)
                totals[at] += (losses * weights[span]).sum()
        means = totals / weights.sum()
        return np.asarray(np.sqrt(means) if self.coding.task == "regression" else means)


def read_validation(validation: Any, schema: Schema, coding: Coding) -> Validation:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y), or None.")
    X, y, _ = row_for_row(validation[0], validation[1], None)
    try:
        rows = schema.read(X)
        return Validation(rows, comparable_truth(y, rows.shape[0], coding), None, coding)
    except (TypeError, ValueError) as error:
        raise type(error)(f"In validation: {error}") from error


def hold_out(data: TrainingSet) -> tuple[TrainingSet, Validation]:
    """Takes the weight off some rows, and validates on those."""
    rows, aside = validation_rows(data)
    held, coding = data.take(rows), data.targets.coding
    truth = coding.decode(held.targets.block(EVERY_ROW)).reshape(len(rows), -1)
    return data.without(aside), Validation(held.rows, truth, held.weights, coding)

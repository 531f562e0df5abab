"""The library's mathematics in plain NumPy, to read and to check the kernels against.

It imports nothing else of the package, holds H whole and validates nothing. Only `fit`, `predict`
and `pinv` are public. The other functions mirror the kernels, and change when those do.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._neurons import (
    LINKS as LINKS,
    best_split as best_split,
    boxes as boxes,
    cell_neurons as cell_neurons,
    cell_readout as cell_readout,
    cells as cells,
    column_summary as column_summary,
    conv as conv,
    dense as dense,
    edited_scores as edited_scores,
    endpoint_features as endpoint_features,
    hadamard_weights as hadamard_weights,
    orthogonalise as orthogonalise,
    ramps as ramps,
    rbf as rbf,
    scale as scale,
    shapley_values as shapley_values,
    temporal as temporal,
    warp as warp,
)
from ._readouts import (
    cholesky as cholesky,
    drifting_coefficients as drifting_coefficients,
    error_curve as error_curve,
    forward_selection as forward_selection,
    gram as gram,
    leave_one_out as leave_one_out,
    leverages as leverages,
    pinv as pinv,
    r_factor as r_factor,
    readout as readout,
    recursive_least_squares as recursive_least_squares,
    reweighted_readout as reweighted_readout,
)
from ._sparse import terms as terms, weighed_terms as weighed_terms

__all__ = ["Fitted", "fit", "pinv", "predict"]

_Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Fitted:
    W: _Array
    b: _Array
    activation: str
    coef: _Array
    intercept: _Array


def fit(
    X: ArrayLike,
    T: ArrayLike,
    W: ArrayLike,
    b: ArrayLike,
    *,
    activation: str,
    alpha: float = 0.0,
    fit_intercept: bool = False,
) -> Fitted:
    """The readout for the targets T on the layer `activation(X @ W + b)`."""
    weights = np.asarray(W, np.float64 if alpha == 0 else None)
    H = dense(X, weights, b, activation=activation)
    coef, intercept = readout(H, T, alpha=alpha, fit_intercept=fit_intercept)
    return Fitted(weights, np.asarray(b), activation, coef, intercept)


def predict(fitted: Fitted, X: ArrayLike) -> _Array:
    """`H @ coef + intercept`, shaped as T was."""
    H = dense(X, fitted.W, fitted.b, activation=fitted.activation)
    return np.asarray(H @ fitted.coef + fitted.intercept)

"""`fit`: from raw rows to a Model."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import Array
from .._base.progress import ProgressOption, reporting
from .._base.seeds import RandomState
from .._data.augment import Augment
from .._features import Features
from .._model.model import Model
from ..layers import Layer
from .driver import train
from .options import read_options
from .training import read_training


def fit(
    X: Any,
    y: ArrayLike,
    *,
    hidden: str | int | Layer | Features = "auto",
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    loss: str = "auto",
    monotone: Mapping[str | int, int] | None = None,
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "auto",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    effort: str = "normal",
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """Minimise `sum_i w_i ||t_i - h_i B - c||^2 + alpha ||B||^2` over a fixed hidden layer.

    Another `loss` puts its deviance in place of the squared error. A `Kernel`, or a layer with its
    own `penalty`, changes the norm of B.

    X: an array, a pandas, polars or Arrow table, or a SciPy sparse matrix, as rows x columns; or
        images, as (N, H, W) or (N, H, W, C).
    y: numbers (one or many outputs), labels, or a matrix of 0 and 1.
    hidden: "auto" chooses a layer from the data; a count n means `Dense(n)`; or a recipe from
        `elm_native.layers`; or `model.features`, used as they are, with their scaling.
    alpha: the penalty; 0 gives the minimum-norm solution. "auto" or a sequence selects one by
        the error on rows that are left out.
    task: "regression", "classification" or "multilabel". "auto" regresses on floats, classifies
        text, booleans and integer codes, and asks about other integers.
    loss: "squared"; "logistic", for classes or labels; or "poisson", with a log link, for any
        target from zero up. "auto" lets the automatic layer choose; a named one gets "squared".
    monotone: `{column: 1 or -1}`, by name or position. The prediction, or the probability of the
        later of two classes, then never falls (1) or never rises (-1) with that column.
    scale: "auto", "standard", "minmax" (to [0, 1]) or None.
    fit_intercept: whether to fit the unpenalised `c`.
    solver: "cholesky", "svd", or "auto" for the fastest that is accurate. At alpha 0, "auto"
        leaves out the SVD where QR proves that H has full rank, and the report notes it.
    sample_weight: the `w_i`.
    groups: a label for each row, such as its patient or machine. Every choice, the estimated
        error, probabilities and intervals then rest on leaving whole groups out.
    ordered: True if the rows are in time order. All of those then rest on predicting the last
        quarter of the rows from the earlier ones. The model is still fitted to every row. "auto"
        finds time order from dates, a counter, or residuals that are alike in neighbouring rows.
    class_weight: "balanced" or `{label: weight}`; multiplies `sample_weight`.
    missing: "impute" takes NaN in X for a missing cell, now and at predict, and "error" refuses
        it. "auto" is "impute" for the automatic layer, and "error" for a named one.
    augment: an `Augment`, to train on altered copies of the images as well.
    dtype: the precision of the hidden layer. None means float32 for float32, float16 and 8-bit
        input, else float64. It is always float64 when alpha is 0.
    effort: "high" lets the automatic layer spend tens of times longer, for a better model.
    random_state: a seed, for the same model on every run.
    n_threads: None follows OMP_NUM_THREADS, threadpoolctl, CPU affinity and container quotas.
    progress: "auto" (a bar on long fits, if someone is watching), True, False or
        `callback(done, total)`.

    What "auto" picks may improve between releases. `model.report` says what it picked.
    """
    options = read_options(
        hidden=hidden,
        alpha=alpha,
        task=task,
        loss=loss,
        monotone=monotone,
        scale=scale,
        fit_intercept=fit_intercept,
        solver=solver,
        class_weight=class_weight,
        missing=missing,
        augment=augment,
        dtype=dtype,
        effort=effort,
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    )
    training = read_training(X, y, sample_weight, groups, options)
    with reporting(progress) as whole:
        return train(training, whole)[0]

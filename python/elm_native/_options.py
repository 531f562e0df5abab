"""The options of `fit`, checked before any work starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._auto.scaling import SCALES
from ._checks import as_count, as_flag, as_number, check_choice
from ._features import Features
from ._limits import thread_count
from ._readout.route import SOLVERS
from ._seeds import Seed, read_seed
from ._targets import TASKS
from .layers import Dense, Layer


@dataclass(frozen=True)
class Options:
    """None stands for an automatic choice, except in `scale`."""

    hidden: Layer | Features | None
    alphas: tuple[float, ...] | None
    task: str
    scale: str | None
    fit_intercept: bool
    solver: str
    impute: bool
    dtype: str | None
    seed: Seed
    threads: int


def read_options(
    *,
    hidden: Any,
    alpha: Any = "auto",
    task: Any = "auto",
    scale: Any,
    fit_intercept: Any = True,
    solver: Any = "auto",
    missing: Any,
    dtype: Any,
    random_state: Any,
    n_threads: Any,
) -> Options:
    check_choice("task", task, ("auto", *TASKS))
    check_choice("scale", scale, SCALES)
    check_choice("solver", solver, SOLVERS)
    check_choice("missing", missing, ("error", "impute"))
    alphas, precision = _read_alphas(alpha), _read_dtype(dtype)
    return Options(
        hidden=_read_hidden(hidden),
        alphas=alphas,
        task=task,
        scale=scale,
        fit_intercept=as_flag("fit_intercept", fit_intercept),
        solver=solver,
        impute=missing == "impute",
        dtype="float64" if alphas and 0 in alphas else precision,
        seed=read_seed(random_state),
        threads=thread_count(n_threads),
    )


def _read_hidden(hidden: Any) -> Layer | Features | None:
    if isinstance(hidden, Layer | Features):
        return hidden
    if isinstance(hidden, str):
        check_choice("hidden", hidden, ("auto",))
        return None
    if isinstance(hidden, int | np.integer):
        return Dense(as_count("hidden", hidden))
    raise TypeError(
        "hidden must be 'auto', a neuron count, a layer such as Dense(500) or model.features, "
        f"not {hidden!r}."
    )


def _read_alphas(alpha: Any) -> tuple[float, ...] | None:
    if isinstance(alpha, str):
        check_choice("alpha", alpha, ("auto",))
        return None
    values = alpha.tolist() if isinstance(alpha, np.ndarray) else alpha
    values = values if isinstance(values, list | tuple | range) else [values]
    if not values:
        raise ValueError("alpha is an empty sequence. Pass at least one value, or 'auto'.")
    return tuple(sorted({as_number("alpha", value, allow_zero=True) for value in values}))


def _read_dtype(dtype: Any) -> str | None:
    if dtype is None:
        return None
    try:
        name = str(np.dtype(dtype).name)
    except TypeError:
        name = str(dtype)
    check_choice("dtype", name, ("float32", "float64", None))
    return name

"""The options of `fit`, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._augment import Augment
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
    class_weight: Any
    impute: bool
    augment: Augment | None
    dtype: str | None
    seed: Seed
    threads: int

    @property
    def selects_alpha(self) -> bool:
        return self.alphas is None or len(self.alphas) > 1


def read_options(arguments: Mapping[str, Any], *, automatic_layer: bool = True) -> Options:
    """Picks the options out of a public function's arguments. Absent ones take their defaults."""

    def choice(name: str, choices: tuple[str | None, ...]) -> Any:
        value = arguments.get(name, choices[0])
        check_choice(name, value, choices)
        return value

    hidden = _read_hidden(arguments["hidden"])
    if hidden is None and not automatic_layer:
        raise ValueError("hidden='auto' cannot be used here. Pass a layer such as Dense(1000).")
    alphas, dtype = (
        _read_alphas(arguments.get("alpha", "auto")),
        _read_dtype(arguments.get("dtype")),
    )
    return Options(
        hidden=hidden,
        alphas=alphas,
        task=choice("task", ("auto", *TASKS)),
        scale=choice("scale", SCALES),
        fit_intercept=as_flag("fit_intercept", arguments.get("fit_intercept", True)),
        solver=choice("solver", SOLVERS),
        class_weight=arguments.get("class_weight"),
        impute=choice("missing", ("error", "impute")) == "impute",
        augment=_read_augment(arguments.get("augment")),
        dtype="float64" if alphas and 0 in alphas else dtype,
        seed=read_seed(arguments["random_state"]),
        threads=thread_count(arguments["n_threads"]),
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


def _read_augment(augment: Any) -> Augment | None:
    if augment is not None and not isinstance(augment, Augment):
        raise TypeError(
            f"augment must be None or a recipe such as Augment(flip=True), not {augment!r}."
        )
    return augment


def _read_dtype(dtype: Any) -> str | None:
    if dtype is None:
        return None
    try:
        name = str(np.dtype(dtype).name)
    except TypeError:
        name = str(dtype)
    check_choice("dtype", name, ("float32", "float64", None))
    return name

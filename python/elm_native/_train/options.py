"""The options of `fit`, checked before any work starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import as_count, as_flag, as_number, check_choice
from .._base.limits import thread_count
from .._base.seeds import Seed, read_seed
from .._data.augment import Augment
from .._data.learn_scaling import SCALES
from .._data.targets import TASKS, Coding
from .._data.weights import ClassWeights, balanced_weights, read_class_weight, stream_weights
from .._features import Features
from .._readout.loss import LOSSES
from .._readout.precision import SOLVERS, Policy
from ..layers import Dense, Layer
from .auto.plan import EFFORTS
from .monotone import Monotone, read_monotone


@dataclass(frozen=True, eq=False)
class Options:
    """None stands for an automatic choice, except in `scale` and `augment`."""

    hidden: Layer | Features | None
    alphas: tuple[float, ...] | None
    task: str
    scale: str | None
    fit_intercept: bool
    solver: str
    class_weight: ClassWeights | str
    impute: bool
    augment: Augment | None
    dtype: str | None
    seed: Seed
    effort: str = "normal"
    ordered: bool | str = False
    loss: str = "auto"
    monotone: Monotone = ()
    threads: int = 1

    def __post_init__(self) -> None:
        check_choice("task", self.task, ("auto", *TASKS))
        check_choice("scale", self.scale, SCALES)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("loss", self.loss, ("auto", *LOSSES))
        check_choice("effort", self.effort, EFFORTS)

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.solver, self.alphas)

    @property
    def is_automatic(self) -> bool:
        """Whether the layer is the automatic one, or features that it built for a table."""
        return self.hidden is None or (
            isinstance(self.hidden, Features) and bool(self.hidden.domain)
        )

    @property
    def listed_weights(self) -> ClassWeights:
        assert not isinstance(self.class_weight, str)
        return self.class_weight

    def balancing(self, coding: Coding, totals: Callable[[], Mapping[Any, float]]) -> "Options":
        """With "balanced" resolved, from the total weight of each label."""
        if self.class_weight != "balanced":
            return self
        return replace(self, class_weight=balanced_weights(coding, totals()))

    def for_stream(self) -> "Options":
        return replace(self, class_weight=stream_weights(self.class_weight))

    def for_new_trainer(self) -> "Options":
        """Only the sums of the squared loss need no first fit."""
        if self.loss not in ("auto", "squared"):
            raise ValueError(
                f"A new stream cannot follow loss={self.loss!r}, whose weights need a fitted "
                "model. Call an estimator's fit on the first rows, and then its partial_fit."
            )
        return replace(self, loss="squared")

    def require_layer(self) -> "Options":
        if self.hidden is None:
            raise ValueError("hidden='auto' cannot be used here. Pass a layer such as Dense(1000).")
        return self


def read_options(
    *,
    hidden: object,
    random_state: object,
    n_threads: int | None,
    alpha: object = "auto",
    task: str = "auto",
    scale: str | None = "auto",
    fit_intercept: object = True,
    solver: str = "auto",
    class_weight: object = None,
    missing: str = "auto",
    augment: object = None,
    dtype: object = None,
    effort: str = "normal",
    ordered: object = False,
    loss: str = "auto",
    monotone: object = None,
) -> Options:
    """From the arguments of a public function, as the user gave them."""
    check_choice("missing", missing, ("auto", "error", "impute"))
    alphas, layer = _read_alphas(alpha), _read_hidden(hidden)
    return Options(
        hidden=layer,
        alphas=alphas,
        # Only quantities have a Poisson loss, so it settles what integers are.
        task="regression" if task == "auto" and loss == "poisson" else task,
        scale=scale,
        fit_intercept=as_flag("fit_intercept", fit_intercept),
        solver=solver,
        class_weight=read_class_weight(class_weight),
        impute=takes_blanks(missing, layer),
        augment=_read_augment(augment),
        dtype=Policy(solver, alphas).layer_dtype(_read_dtype(dtype)),
        seed=read_seed(random_state),
        effort=effort,
        ordered=_read_ordered(ordered),
        loss=loss,
        monotone=read_monotone(monotone),
        threads=thread_count(n_threads),
    )


def takes_blanks(missing: str, hidden: object) -> bool:
    """Whether NaN in X is a missing cell. Built features also take it if they did before."""
    if missing == "auto" and isinstance(hidden, Features):
        return hidden.scaling.imputes
    return missing == "impute" or (missing == "auto" and hidden in (None, "auto"))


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


def _read_ordered(ordered: object) -> bool | str:
    if isinstance(ordered, str):
        if ordered != "auto":
            raise ValueError(f"ordered must be 'auto', True or False, not {ordered!r}.")
        return ordered
    return as_flag("ordered", ordered)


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

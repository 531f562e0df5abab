"""A Trainer's options, in a form that can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from .._augment import Augment
from .._checks import as_number
from .._features import Features
from .._options import Options
from .._seeds import Seed
from .._state import Saveable
from ..layers import Layer


@dataclass(frozen=True, eq=False)
class Settings(Saveable, kind="settings"):
    hidden: Layer | Features | None
    alphas: tuple[float, ...] | None
    task: str
    scale: str | None
    fit_intercept: bool
    solver: str
    class_weight: tuple[tuple[Any, float], ...]
    impute: bool
    augment: Augment | None
    dtype: str | None
    seed: tuple[int, ...]
    forgetting: float

    @classmethod
    def of(cls, options: Options, forgetting: object) -> "Settings":
        if as_number("forgetting", forgetting) > 1:
            raise ValueError(f"forgetting must be above 0 and at most 1, not {forgetting}.")
        listed = {} if options.class_weight is None else options.class_weight
        if not isinstance(listed, Mapping):
            raise ValueError(
                f"class_weight={listed!r} cannot be used on a stream, whose class counts keep "
                "changing. Pass a dict of weights."
            )
        values = {name: value for name, value in vars(options).items() if name != "threads"}
        values["class_weight"] = tuple(
            (label, as_number("class_weight", weight, allow_zero=True))
            for label, weight in listed.items()
        )
        values.update(seed=options.seed.path, forgetting=as_number("forgetting", forgetting))
        return cls(**values)

    def options(self, threads: int) -> Options:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values.update(seed=Seed(self.seed), class_weight=None, threads=threads)
        del values["forgetting"]
        return Options(**values)

    @cached_property
    def fixed_alpha(self) -> float | None:
        """The alpha, if there is just one and it is above zero."""
        return self.alphas[0] if self.alphas and len(self.alphas) == 1 and self.alphas[0] else None

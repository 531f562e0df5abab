"""What every recipe is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .._base.immutable import Immutable
from .._features import Neurons
from ._source import Source


@dataclass(frozen=True)
class Size:
    """What a recipe will build, known before it is built. Upper bounds will do."""

    width: int
    n_weights: int


class Layer(Immutable, ABC):
    """The type of all recipes, for annotations and `isinstance`. Not for subclassing."""

    @abstractmethod
    def _build(self, source: Source) -> Neurons: ...

    @abstractmethod
    def _size(self, n_inputs: int) -> Size: ...

    def _wants_raw_inputs(self) -> bool:
        """Whether `scale="auto"` should leave the inputs alone."""
        return False

    def _reads_series(self) -> bool:
        """Whether the last axis of X is time."""
        return False

    def _sparse_kinds(self) -> frozenset[str]:
        """Which of "words" and "effects" the table must be encoded for."""
        return frozenset()

    def _looks_at_rows(self) -> bool:
        """Whether the neurons depend on the data at all, if only through its spread."""
        return True

    def _is_built_from_rows(self) -> bool:
        """Whether the neurons depend on single rows, so that only other rows can judge them."""
        return False

    def _stores_rows(self) -> bool:
        """Whether training rows can be read out of the neurons."""
        return False

    def _uses_targets(self) -> bool:
        return False

    @property
    def _depth(self) -> int:
        """How deeply other recipes lie inside this one."""
        return 0

    def _nests(self) -> bool:
        """Whether a narrower layer is the start of a wider one."""
        return True

    def _widened(self, extra: int) -> "Layer | None":
        """The same with more neurons at its end, if it can have them."""
        return None

"""What every recipe is, and what it is built from."""

from abc import ABC, abstractmethod

from .._neurons import Neurons
from ._source import Source


class Layer(ABC):
    """The type of all recipes, for annotations and `isinstance`. Not for subclassing."""

    @abstractmethod
    def _build(self, source: Source) -> Neurons: ...

    def _wants_raw_inputs(self) -> bool:
        """Whether `scale="auto"` should leave the inputs alone."""
        return False

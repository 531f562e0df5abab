"""The file that the command line writes."""

from dataclasses import dataclass

from .._base.immutable import Immutable
from .._model.model import Model
from .._stream.state import State


@dataclass(frozen=True)
class Column:
    """A column of numbers, or one of categories with the spellings that it is known to have."""

    name: str
    spellings: tuple[str, ...] | None = None
    unit: str = ""


@dataclass(frozen=True)
class Reading:
    """The columns that a model takes from a table."""

    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    by_position: bool = False
    # Those of the training file, which settle a later file that leaves its decimal mark open.
    separator: str | None = None
    decimal: str | None = None
    missing_codes: tuple[str, ...] = ()
    in_seconds: bool = True  # False for a model that took durations in their file's own unit.


@dataclass(frozen=True, eq=False)
class TableModel(Immutable):
    """A model, how to read tables for it, and what an update starts from."""

    model: Model
    reading: Reading
    state: State | None

    def _is_consistent(self) -> bool:
        return len(self.reading.inputs) == self.model.features.schema.n_columns

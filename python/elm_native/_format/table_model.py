"""The files that the command line writes."""

from dataclasses import dataclass

from .._base.immutable import Immutable
from .._model.model import Model
from .._stream.state import TrainerState


@dataclass(frozen=True)
class Column:
    """A column of numbers or dates, or one of categories with the spellings that it has."""

    name: str
    spellings: tuple[str, ...] | None = None
    unit: str = ""
    dates: str | None = None  # Their order, such as "dmy", or "" if no date needed one.
    zone: str = ""

    @property
    def holds_numbers(self) -> bool:
        return self.spellings is None and self.dates is None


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
    weight: Column | None = None  # That of the training rows, which an update needs too.


@dataclass(frozen=True, eq=False)
class TableModel(Immutable):
    """A model, and how to read tables for it."""

    model: Model
    reading: Reading
    state: TrainerState | None = None  # Only a file of an older format version holds it.
    state_id: str | None = None  # That of its `UpdateState`, if it has one.

    def _is_consistent(self) -> bool:
        return len(self.reading.inputs) == self.model.features.schema.n_columns


@dataclass(frozen=True, eq=False)
class UpdateState(Immutable):
    """What an update starts from. It holds rows, so it lies in a private file beside the model."""

    state_id: str
    state: TrainerState

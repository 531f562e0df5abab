"""The files that the command line writes."""

from dataclasses import dataclass

from .._base.arrays import Array
from .._base.immutable import Immutable
from .._data.columns import Column
from .._model.model import Model
from .._stream.state import TrainerState


@dataclass(frozen=True)
class NamedColumn:
    name: str
    column: Column


@dataclass(frozen=True)
class Reading:
    """How a table is read for a model, beyond what its schema says of the inputs."""

    targets: tuple[NamedColumn, ...]
    by_position: bool = False
    # Those of the training file, which settle a later file that leaves its decimal mark open.
    separator: str | None = None
    decimal: str | None = None
    missing_codes: tuple[str, ...] = ()
    in_seconds: bool = True  # False for a model that took durations in their file's own unit.
    weight: NamedColumn | None = None  # That of the training rows, which an update needs too.
    # For each column, (rows,) usual values that reasons are measured from. They form no real row.
    background: tuple[Array, ...] = ()


@dataclass(frozen=True, eq=False)
class TableModel(Immutable):
    """A model, and how to read tables for it."""

    model: Model
    reading: Reading
    state: TrainerState | None = None  # Only a file of an older format version holds it.
    state_id: str | None = None  # That of its `UpdateState`, if it has one.


@dataclass(frozen=True, eq=False)
class UpdateState(Immutable):
    """What an update starts from. It holds rows, so it lies in a private file beside the model."""

    state_id: str
    state: TrainerState

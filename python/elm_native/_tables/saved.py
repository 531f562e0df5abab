"""The file that the command line writes."""

from dataclasses import dataclass

from .._model import Model
from .._state import Document
from .._stream.state import State
from .columns import Reading


@dataclass(frozen=True, eq=False)
class TableModel(Document, kind="table model"):
    """A model, how to read tables for it, and what an update starts from."""

    model: Model
    reading: Reading
    state: State | None

    def _is_consistent(self) -> bool:
        return len(self.reading.inputs) == self.model.features.schema.n_columns

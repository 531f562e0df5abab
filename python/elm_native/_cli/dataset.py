"""A table whose columns have been found and understood."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.arrays import Array, spans
from .._base.labels import listed
from .._data.columns.containers import absent
from .._data.frames import ColumnTable
from .column_reader import ColumnReader
from .reading.base import EMPTY_ROW, Chunk, Table

_OUTPUT_CELLS = 2**20


@dataclass(frozen=True)
class Batch:
    columns: dict[str, Array]
    y: Array  # (rows, targets)
    chunk: Chunk
    readers: list[ColumnReader]
    weights: Array | None  # (rows,)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def X(self) -> Any:
        kinds = {each.name: each.kind for each in self.readers}
        return ColumnTable(self.columns, [each.zone for each in self.readers], kinds=kinds)


@dataclass
class Dataset:
    table: Table
    n_rows: int
    n_labelled: int  # The rows that have every target, as a sample estimates them.
    inputs: list[ColumnReader]
    targets: list[ColumnReader]
    imputes: bool
    is_new: bool = False  # Whether a model was fitted before these rows came.
    groups: ColumnReader | None = None
    weights: ColumnReader | None = None
    has_classes: bool = False  # Whether the format calls the target categorical.
    n_unlabelled: int = field(init=False, default=0)

    def labelled(self) -> Iterator[tuple[Chunk, Array]]:
        """The rows that have every target, and those targets. Each pass counts afresh."""
        self.n_unlabelled = 0
        for reader in (*self.inputs, *self.targets):
            reader.forget()
        for chunk in self.table.chunks():
            values = [reader.read(chunk) for reader in self.targets]
            known = (
                np.flatnonzero(~np.any([absent(each) for each in values], axis=0))
                if values
                else None
            )
            y = np.column_stack(values) if values else np.empty((len(chunk.lines), 0))
            if known is not None and len(known) < len(y):
                self.n_unlabelled += len(y) - len(known)
                chunk, y = chunk.take(known), y[known]
            if len(y):
                yield chunk, y
        if self.n_unlabelled == self.n_rows:
            raise ValueError("No row of the table has a usable target.")

    def batch(self, chunk: Chunk, y: Array) -> Batch:
        columns = {reader.name: reader.read(chunk) for reader in self.inputs}
        for name, values in columns.items():
            if not self.imputes and (gaps := absent(values)).any():
                raise ValueError(
                    f"Column {name!r} has no usable value at {self.table.row_word} "
                    f"{chunk.lines[gaps.argmax()]}, and this model does not impute. Fill it in."
                )
        return Batch(columns, y, chunk, self.inputs, self.weights_of(chunk))

    def weights_of(self, chunk: Chunk) -> Array | None:
        weights = None if self.weights is None else self.weights.read(chunk)
        if weights is not None and (is_bad := ~(weights >= 0)).any():
            where = f"{self.table.row_word} {chunk.lines[is_bad.argmax()]}"
            raise ValueError(f"The column of --weight needs a number from 0 up at {where}.")
        return weights

    def groups_of(self, chunk: Chunk) -> Array | None:
        labels = None if self.groups is None else self.groups.read(chunk)
        if labels is not None and (gaps := absent(labels)).any():
            where = f"{self.table.row_word} {chunk.lines[gaps.argmax()]}"
            raise ValueError(f"The column of --group has no value at {where}. Fill it in.")
        return labels

    def batches(self, n_outputs: int) -> Iterator[Batch]:
        """The labelled rows, in batches whose (rows, n_outputs) outputs take bounded memory."""
        for chunk, y in self.labelled():
            for span in spans(len(y), max(_OUTPUT_CELLS // n_outputs, 1)):
                whole = span.stop - span.start == len(y)
                yield self.batch(chunk if whole else chunk.take(np.arange(len(y))[span]), y[span])

    def notes(self) -> list[str]:
        """What the last pass found."""
        notes = [
            text for key, text in self.table.notes.items() if key != EMPTY_ROW or not self.targets
        ]
        notes += [
            f"{text}, taken as missing"
            for each in (*self.targets, *self.inputs)
            if (text := each.strays())
        ]
        notes += [
            f"column {each.name!r} has categories that the model has not seen, such as "
            f"{listed(each.unseen)}"
            for each in self.inputs
            if self.is_new and each.unseen
        ]
        gaps = {each.name: each.n_missing for each in self.inputs if self.is_new and each.n_missing}
        n_read = self.n_rows - self.n_unlabelled
        if empty := [name for name, count in gaps.items() if count == n_read > 1]:
            notes.append(f"there is no value at all in column {listed(empty)}")
        if gaps:
            total = sum(gaps.values())
            notes.append(
                f"{total} missing cell{'s' * (total > 1)} imputed, in column {listed([*gaps])}"
            )
        if self.n_unlabelled:
            rows = (
                "1 row has no target and is"
                if self.n_unlabelled == 1
                else f"{self.n_unlabelled} rows have no target and are"
            )
            notes.append(f"{rows} left out")
        return notes

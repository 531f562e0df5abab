"""The user's columns, as a model's neurons get them."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Array, Selection
from .._data.blocks import dense_rows
from .._data.frame_rows import FrameRows
from .._data.rows import Rows
from .._data.schema import Schema
from .._features import Features


def columns_of(schema: Schema) -> tuple[tuple[str | int, ...], list[Array]]:
    """The name of each column, and its inputs. The joint scores belong to none."""
    owners, names = schema.owners, schema.names or range(schema.n_columns)
    if schema.series and schema.n_channels > 1:
        owners, names = owners // (schema.n_columns // schema.n_channels), range(schema.n_channels)
    inputs = np.delete(np.arange(len(owners)), schema.joint_inputs)
    stops = np.bincount(owners[inputs], minlength=len(names)).cumsum()
    return tuple(names), np.split(inputs[np.argsort(owners[inputs], kind="stable")], stops[:-1])


class ScaledRows(NamedTuple):
    block: Array  # (rows, inputs), dense and in the precision of the features.
    cells: dict[int, Array]  # As `FrameRows.joint_cells`, if the features have joint scores.

    @classmethod
    def of(cls, features: Features, rows: Rows, selection: Selection, threads: int) -> "ScaledRows":
        scaled, table = (
            features.scaling.apply(rows, selection, features.precision, threads),
            rows.table,
        )
        block = dense_rows(scaled, np.arange(len(scaled))).astype(features.precision, copy=False)
        has_joint = isinstance(table, FrameRows) and table.schema.joint
        return cls(block, table.joint_cells(selection) if has_joint else {})  # type: ignore[attr-defined]

    def take(self, rows: Selection) -> "ScaledRows":
        return ScaledRows(self.block[rows], {at: each[rows] for at, each in self.cells.items()})

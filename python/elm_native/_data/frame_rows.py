"""The rows of a table whose columns are kept apart, and encoded a block at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.arrays import Array, Selection
from .columns import UNSEEN, Category, Column, Documents, Number, SetAside, Text
from .effects import JointScores
from .rows import Rows, suits_float32


@dataclass(frozen=True)
class Layout:
    """Where the inputs of each column lie. Those of the joint scores follow them."""

    kinds: tuple[Column, ...]
    starts: Array  # (columns + 1,)
    joint: JointScores | None
    score_inputs: Sequence[int]  # Those of the words' scores, and of the joint ones.


class FrameRows(Rows):
    """`columns` holds the (rows,) values of each column, as its kind defines them."""

    def __init__(
        self,
        schema: Layout,
        names: Sequence[str],
        columns: Sequence[Array],
        documents: Mapping[int, Documents],
    ) -> None:
        self.schema, self.names, self.columns, self.documents = schema, names, columns, documents
        n_joint = schema.joint.coef.shape[1] if schema.joint else 0
        self.shape = len(columns[0]), int(schema.starts[-1]) + n_joint
        self.score_inputs = schema.score_inputs

    def under(self, schema: Layout) -> "FrameRows":
        """The same values with other inputs."""
        return FrameRows(schema, self.names, self.columns, self.documents)

    def levels(self, at: int, selection: Selection) -> Array:
        """The values of a column, where a category that a stream added counts as unseen."""
        kind, values = self.schema.kinds[at], self.columns[at][selection]
        n_first = kind.n_first if isinstance(kind, Category) else 0
        return np.where(values < n_first, values, UNSEEN) if n_first else values

    @cached_property
    def _word_scores(self) -> dict[int, Array]:
        """For each text column: (texts, outputs)."""
        return {
            at: kind.vocabulary.scores(self.documents[at])
            for at, kind in enumerate(self.schema.kinds)
            if isinstance(kind, Text) and kind.vocabulary
        }

    def joint_cells(self, selection: Selection) -> dict[int, Array]:
        """For each column that the joint scores read: the (selected rows, 1) values, and beside
        those any scores of its words."""
        assert self.schema.joint is not None
        read = {at for each in self.schema.joint.effects for at in each.positions}
        cells = {
            at: self.levels(at, selection)[:, None] for at in sorted(read | set(self.documents))
        }
        for at, scores in self._word_scores.items():
            cells[at] = np.hstack([cells[at], scores[self.documents[at].codes[selection]]])
        return cells

    def block(self, selection: Selection) -> Array:
        inputs, starts = self.unscored(selection), self.schema.starts
        for at, scores in self._word_scores.items() if self.documents else ():
            stop = starts[at + 1]
            inputs[:, stop - scores.shape[1] : stop] = scores[self.documents[at].codes[selection]]
        if self.schema.joint:
            inputs[:, starts[-1] :] = self.schema.joint.scores(self.joint_cells(selection))
        return inputs

    def unscored(self, selection: Selection) -> Array:
        parts, starts = [column[selection] for column in self.columns], self.schema.starts.tolist()
        inputs = np.empty((self.shape[1], len(parts[0])))
        for at, (part, kind) in enumerate(zip(parts, self.schema.kinds, strict=True)):
            if type(kind) is Number:
                inputs[starts[at]] = part  # A prediction of one row notices the cost of a call.
                continue
            kind.fill(part, out := inputs[starts[at] : starts[at + 1]])
            if isinstance(kind, Text):
                texts, first = self.documents[at].codes[selection], len(out) - kind.n_scores
                out[first - 1], out[first:] = np.log1p(self.documents[at].lengths[texts]), 0
        inputs[starts[-1] :] = 0
        return inputs.T

    def cells(self, selection: Selection, columns: Array) -> Array:
        return np.array([self.columns[at][selection] for at in columns.tolist()], np.float64).T

    def values(self, selection: Selection) -> Array:
        """A row keeps these, and so its hash, whatever categories a stream adds."""
        cells = np.array([column[selection] for column in self.columns], np.float64)
        for at, kind in enumerate(self.schema.kinds):
            if isinstance(kind, Text):
                cells[at] = self.documents[at].keys[self.documents[at].codes[selection]]
            elif isinstance(kind, Category) and kind.n_first:
                cells[at, cells[at] >= kind.n_first] = UNSEEN
        return cells.T

    def suits_float32(self) -> bool:
        pairs = zip(self.columns, self.schema.kinds, strict=True)
        numeric = [column for column, kind in pairs if not isinstance(kind, Category | SetAside)]
        return bool(numeric) and all(suits_float32(column.dtype) for column in numeric)

    def column_name(self, column: int) -> str:
        at = int(np.searchsorted(self.schema.starts, column, "right")) - 1
        return repr(self.names[min(at, len(self.names) - 1)])

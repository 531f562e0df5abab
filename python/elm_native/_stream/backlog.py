"""Small batches, which wait so that many are summed at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._readout.hidden_rows import HiddenRows
from .drift import Drift
from .prequential import ScoredRow
from .raw_rows import RawRows

# The backlog is summed at this many rows. Every change of state copies the sums, and that costs
# little beside summing so many rows.
LONGEST_BACKLOG = 1024


class Tally(NamedTuple):
    """The totals of a backlog."""

    n_blocks: int = 0
    n_rows: int = 0  # Additions and removals both count.
    net_rows: int = 0  # The additions less the removals.
    net_weight: float = 0.0
    n_answered: int = 0  # The rows that had been predicted before they were added.
    drift: Drift | None = None  # Its filters have followed these rows, but its sums lack them.


class Backlog:
    """The batches that are not yet summed.

    The lists are valid only as far as `tally` counts them, and `add` sets it last. An interrupted
    call therefore adds nothing.
    """

    def __init__(self) -> None:
        self._blocks: list[HiddenRows] = []
        self._raw: list[RawRows | None] = []
        self._answered: list[ScoredRow] = []
        self.tally = Tally()

    def add(
        self,
        block: HiddenRows,
        raw: RawRows | None = None,
        answered: Sequence[ScoredRow] = (),
        drift: Drift | None = None,
    ) -> None:
        """`raw` is the same batch as raw rows, if the features are not yet settled."""
        n_blocks, n_rows, net_rows, net_weight, n_answered, _ = self.tally
        count, sign = len(block.hidden), -1 if block.remove else 1
        weight = count if block.weights is None else float(block.weights.sum())
        self._blocks[n_blocks:], self._raw[n_blocks:] = (block,), (raw,)
        self._answered[n_answered:] = answered
        net = net_rows + sign * count, net_weight + sign * weight
        self.tally = Tally(n_blocks + 1, n_rows + count, *net, len(self._answered), drift)

    @property
    def raw(self) -> list[RawRows]:
        return [each for each in self._raw[: self.tally.n_blocks] if each is not None]

    @property
    def answered(self) -> list[ScoredRow]:
        return self._answered[: self.tally.n_answered]

    def since(self, n_blocks: int) -> list[HiddenRows]:
        """The batches after the first `n_blocks`."""
        return self._blocks[n_blocks : self.tally.n_blocks]

    def joined(self, *, remove: bool) -> HiddenRows | None:
        """The additions, or the removals, as one block."""
        blocks = [block for block in self.since(0) if block.remove == remove]
        if not blocks:
            return None
        hidden, targets, weights, *_, hashes, inputs = zip(*blocks, strict=True)
        all_weights = None
        if any(each is not None for each in weights):
            pairs = zip(hidden, weights, strict=True)
            all_weights = np.concatenate([np.ones(len(h)) if w is None else w for h, w in pairs])
        all_hashes = None if hashes[0] is None else np.concatenate(hashes)
        rows = np.concatenate(hidden), np.concatenate(targets), all_weights
        all_inputs = None if remove else np.concatenate(inputs)
        return HiddenRows(*rows, remove, waited=True, hashes=all_hashes, inputs=all_inputs)


def is_small(y: Any) -> bool:
    """Whether the batch with these targets is short enough for the backlog."""
    shape = getattr(y, "shape", None)
    return (
        0 < (shape[0] if shape else len(y) if isinstance(y, list | tuple) else 0) < LONGEST_BACKLOG
    )

"""The memory that a fit needs."""

from typing import NamedTuple

from .._base.arrays import block_rows
from .._base.limits import require_memory
from .._data.training_set import TrainingSet

# The bytes for each entry of H'H. Cholesky holds one triangle of H'H and one of its factor, in
# float64. SVD holds R and the work space of BDCSVD. A stream's update and each fold add a copy.
_SQUARE_BYTES, _COPY_BYTES = {"cholesky": 8, "svd": 88}, 8
# The float64 rows of H and T that are held at once: a block, its packed copies, and the sample.
_ROWS_IN_MEMORY = 8192
# The kernel sums integers over this many rows, and a shorter run is less efficient.
_RUN_ROWS = 1024
# A weight is held three times in float64: as it is, packed, and in one temporary.
_BYTES_A_WEIGHT = 24


class ProblemSize(NamedTuple):
    n_rows: int
    width: int
    n_outputs: int
    dual: bool = False  # Whether it is solved in the space of the rows.
    n_folds: int = 0

    @classmethod
    def of(cls, data: TrainingSet, width: int, *, nested: bool = False) -> "ProblemSize":
        dual = width >= data.n_rows and not (nested or data.augment)
        return cls(data.n_rows, width, data.targets.coding.n_outputs, dual)


def require_layer_memory(width: int, n_weights: int) -> None:
    what = f"A layer of {width:,} neurons and {n_weights:,} weights"
    require_memory(_BYTES_A_WEIGHT * n_weights, what, "Use fewer neurons.")


def require_fit_memory(
    size: ProblemSize, solver: str, *, n_weights: int = 0, stream: bool = False
) -> None:
    """Refuses a fit that cannot have its memory. `n_weights` counts those not yet built."""
    n_rows, width, n_outputs, dual, n_folds = size
    side = n_rows if dual else width
    entries = (8 * width + _ROWS_IN_MEMORY) * n_outputs + _ROWS_IN_MEMORY * side
    if solver == "svd" and dual:
        entries += n_rows * width
    square = (_SQUARE_BYTES[solver] + (stream + n_folds) * _COPY_BYTES) * side**2
    rows = "a stream" if stream else f"{n_rows:,} rows"
    require_memory(
        square + 8 * entries + _BYTES_A_WEIGHT * n_weights,
        f"Fitting {width:,} neurons and {n_outputs:,} outputs to {rows} by {solver}",
        "Use fewer neurons"
        + (", or a larger alpha with solver='auto'." if solver == "svd" else "."),
    )


def training_block_rows(usual: int, width: int, n_outputs: int) -> int:
    """The rows of H and T that are summed at a time, where the layer alone would take `usual`."""
    # Each block reads and writes all the sums, so large sums need rows to pay for that.
    rows = max(
        min(usual, block_rows(n_outputs), 6 * _RUN_ROWS),
        min(max(width, n_outputs) // 2, 2048, 2**22 // n_outputs),
    )
    return rows if rows < _RUN_ROWS else round(rows / _RUN_ROWS) * _RUN_ROWS

"""The memory that a fit needs."""

from typing import NamedTuple

from .._base.limits import require_memory
from .._data.training_set import TrainingSet

# Square float64 matrices alive at once: the scatter, its factor and a packed half of that; or R
# and the work space of BDCSVD.
_SQUARES = {"cholesky": 2.5, "svd": 11}
# The weights in float64, their packed copy and one temporary.
_BYTES_A_WEIGHT = 24


class ProblemSize(NamedTuple):
    n_rows: int
    width: int
    n_outputs: int
    dual: bool = False  # Whether it is solved in the space of the rows.

    @classmethod
    def of(cls, data: TrainingSet, width: int, *, nested: bool = False) -> "ProblemSize":
        dual = width >= data.n_rows and not (nested or data.augment)
        return cls(data.n_rows, width, data.targets.coding.n_outputs, dual)


def require_layer_memory(width: int, n_weights: int) -> None:
    what = f"A layer of {width:,} neurons and {n_weights:,} weights"
    require_memory(_BYTES_A_WEIGHT * n_weights, what, "Use fewer neurons.")


def require_fit_memory(
    size: ProblemSize, solver: str, fit_intercept: bool, *, n_weights: int = 0, stream: bool = False
) -> None:
    """Refuses a fit that cannot have its memory. `n_weights` counts those not yet built."""
    n_rows, width, n_outputs, dual = size
    side = n_rows if dual else width + n_outputs
    # The sums about zero are a second matrix. So is the copy that a stream's update works on.
    squares = _SQUARES[solver] + (not (fit_intercept or dual)) + stream
    entries = squares * side**2 + 3 * (width + side) * n_outputs
    if solver == "svd" and dual:
        entries += n_rows * width
    rows = "a stream" if stream else f"{n_rows:,} rows"
    require_memory(
        8 * entries + _BYTES_A_WEIGHT * n_weights,
        f"Fitting {width:,} neurons and {n_outputs:,} outputs to {rows} by {solver}",
        "Use fewer neurons"
        + (", or a larger alpha with solver='auto'." if solver == "svd" else "."),
    )

"""Release 1 pickled a Trainer as a call of `Trainer._of`, and cloudpickle kept that method's code.

That code sets `_now = _Now(state)`, `_n_threads` and `_progress` on a new instance.
"""

from ._stream.small_batches import StateWithBacklog as _Now
from ._stream.trainer import Trainer

__all__ = ["Trainer", "_Now"]

Trainer._now = property(  # type: ignore[attr-defined]
    fset=lambda trainer, value: setattr(trainer, "_current", value)
)

"""How long a stream keeps an alpha."""

import math
from dataclasses import dataclass

from .._base.immutable import Immutable
from .._model.assessment import Assessment
from .._model.profile import Profile


@dataclass(frozen=True, eq=False)
class ChosenAlpha(Immutable):
    """An automatic alpha that was chosen at `n_rows` rows. It is kept until the rows have doubled.

    One that was chosen with `groups` or `ordered` comes with its assessment, and is kept for good,
    because a group cannot be left out of the sums to choose it again.
    """

    alpha: float
    n_rows: int
    assessment: Assessment | None = None
    # Where the stream's sample is gone, the assessment and the profile stand in for a new one
    # until that has enough rows.
    stands_in: bool = False
    profile: Profile | None = None

    def _is_consistent(self) -> bool:
        return 0 <= self.alpha < math.inf

    @property
    def is_final(self) -> bool:
        return self.assessment is not None and not self.stands_in

    def serves(self, n_rows: int) -> bool:
        return self.is_final or n_rows < 2 * self.n_rows

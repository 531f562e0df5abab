"""Independent random streams from one `random_state`."""

import numbers
import os
import zlib
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True)
class Seed:
    """A stream has a name, so that drawing more from one never changes another."""

    path: tuple[int, ...]

    def child(self, name: str) -> "Seed":
        return Seed((*self.path, zlib.crc32(name.encode())))

    def stream(self, name: str) -> np.random.Generator:
        return np.random.default_rng(self.child(name).path)


def read_seed(random_state: object) -> Seed:
    if random_state is None:
        return Seed((int.from_bytes(os.urandom(16)),))
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return Seed((int.from_bytes(random_state.bytes(16)),))
    if isinstance(random_state, bool) or not isinstance(random_state, numbers.Integral):
        raise TypeError(
            f"random_state must be a whole number, None or a NumPy Generator, not {random_state!r}."
        )
    if int(random_state) < 0:
        raise ValueError(f"random_state must be zero or more, not {random_state}.")
    return Seed((int(random_state),))

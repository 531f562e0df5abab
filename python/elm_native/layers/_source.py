"""The training rows as a layer sees them while it is built."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._data import TrainingSet
from .._scaling import Scaling
from .._seeds import Seed


@dataclass(frozen=True)
class Source:
    data: TrainingSet
    scaling: Scaling
    seed: Seed
    threads: int

    @property
    def n_inputs(self) -> int:
        return len(self.scaling.shift)

    def sample(self, count: int) -> tuple[Array, Array | None]:
        """The scaled inputs and the weights of up to `count` random rows."""
        chosen = self.data.draw_rows(count, self.seed.stream("rows"))
        inputs = np.empty((len(chosen), self.n_inputs))
        self.scaling.apply(self.data.rows, chosen, inputs, self.threads)
        return inputs, self.data.weights_of(chosen)

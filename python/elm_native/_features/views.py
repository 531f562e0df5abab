"""What a user may read of built neurons."""

from dataclasses import dataclass

from .._base.arrays import Array
from .base import Neurons
from .composed import InSequence, Penalised, Rescaled, SideBySide
from .convolution import ConvNeurons
from .hadamard import HadamardNeurons
from .weighted import DenseNeurons, RadialNeurons


class Views:
    """The arrays are read-only, and None where the neurons have no such thing."""

    neurons: Neurons

    @property
    def _bare(self) -> Neurons:
        neurons = self.neurons
        while isinstance(neurons, Penalised | Rescaled):
            neurons = neurons.neurons
        return neurons

    @property
    def weights(self) -> Array | None:
        """(inputs, neurons) of a dense layer; (filters, size, size, channels) of a convolution."""
        neurons = self._bare
        if isinstance(neurons, ConvNeurons):
            return neurons.filters
        neurons = neurons.written_out if isinstance(neurons, HadamardNeurons) else neurons
        return neurons.weights if isinstance(neurons, DenseNeurons) else None

    @property
    def bias(self) -> Array | None:
        """(neurons,) of a dense layer, whose outputs are `g(inputs @ weights + bias)`."""
        neurons = self._bare
        return neurons.bias if isinstance(neurons, DenseNeurons | HadamardNeurons) else None

    @property
    def centers(self) -> Array | None:
        """(neurons, inputs) of radial neurons."""
        neurons = self._bare
        return neurons.centres if isinstance(neurons, RadialNeurons) else None

    @property
    def parts(self) -> tuple["Part", ...]:
        """The layers of a composition, side by side or in sequence. Empty for a single layer."""
        neurons = self._bare
        if isinstance(neurons, SideBySide):
            return tuple(map(Part, neurons.parts))
        return tuple(map(Part, neurons.stages)) if isinstance(neurons, InSequence) else ()


@dataclass(frozen=True, eq=False, repr=False)
class Part(Views):
    """One layer of a composition. In a sequence, it acts on the outputs of the one before."""

    neurons: Neurons

    def __repr__(self) -> str:
        return f"Part({self.neurons.shape[0]} inputs -> {self.neurons.describe()})"

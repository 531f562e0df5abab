"""Built neurons, how they compose, and `Features`, which puts the scaling before them."""

from .base import Neurons
from .composed import DirectLinks, InSequence, Penalised, Rescaled, SideBySide, penalised
from .convolution import ConvNeurons
from .effects import EffectNeurons
from .features import Features
from .hadamard import HadamardNeurons
from .local import Coordinates, LocalNeurons
from .temporal import TemporalNeurons
from .thresholds import BoxNeurons, RampNeurons
from .weighted import (
    ACTIVATIONS,
    PROFILES,
    DenseNeurons,
    KernelNeurons,
    RadialNeurons,
    TrainedNeurons,
)

__all__ = [
    "ACTIVATIONS",
    "PROFILES",
    "BoxNeurons",
    "ConvNeurons",
    "Coordinates",
    "DenseNeurons",
    "DirectLinks",
    "EffectNeurons",
    "Features",
    "HadamardNeurons",
    "InSequence",
    "KernelNeurons",
    "LocalNeurons",
    "Neurons",
    "Penalised",
    "RadialNeurons",
    "RampNeurons",
    "Rescaled",
    "SideBySide",
    "TemporalNeurons",
    "TrainedNeurons",
    "penalised",
]

"""Built layers: arrays plus a transform."""

from .base import Neurons
from .composed import DirectLinks, InSequence, Rescaled, SideBySide
from .convolution import ConvNeurons
from .hadamard import HadamardNeurons
from .weighted import ACTIVATIONS, PROFILES, DenseNeurons, RadialNeurons, TrainedNeurons

__all__ = [
    "ACTIVATIONS",
    "PROFILES",
    "ConvNeurons",
    "DenseNeurons",
    "DirectLinks",
    "HadamardNeurons",
    "InSequence",
    "Neurons",
    "RadialNeurons",
    "Rescaled",
    "SideBySide",
    "TrainedNeurons",
]

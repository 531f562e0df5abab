"""Built neurons, how they compose, and `Features`, which puts the scaling before them."""

from .base import Neurons
from .composed import DirectLinks, InSequence, Rescaled, SideBySide
from .convolution import ConvNeurons
from .features import Features
from .hadamard import HadamardNeurons
from .weighted import ACTIVATIONS, PROFILES, DenseNeurons, RadialNeurons, TrainedNeurons

__all__ = [
    "ACTIVATIONS",
    "PROFILES",
    "ConvNeurons",
    "DenseNeurons",
    "DirectLinks",
    "Features",
    "HadamardNeurons",
    "InSequence",
    "Neurons",
    "RadialNeurons",
    "Rescaled",
    "SideBySide",
    "TrainedNeurons",
]

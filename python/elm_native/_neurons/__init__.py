"""Built layers: arrays plus a transform."""

from .base import Neurons
from .composed import DirectLinks, InSequence, Rescaled, SideBySide
from .weighted import ACTIVATIONS, PROFILES, DenseNeurons, RadialNeurons, TrainedNeurons

__all__ = [
    "ACTIVATIONS",
    "PROFILES",
    "DenseNeurons",
    "DirectLinks",
    "InSequence",
    "Neurons",
    "RadialNeurons",
    "Rescaled",
    "SideBySide",
    "TrainedNeurons",
]

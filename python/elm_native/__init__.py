"""Extreme Learning Machines and wide networks: a fixed hidden layer, a least-squares readout."""

from . import layers, reference, selection, significance
from ._augment import Augment
from ._config import __version__, show_config
from ._fit import fit
from ._linalg import pinv
from ._model import Model, predict
from ._storage import load, save
from ._trainer import Trainer

__all__ = [
    "Augment",
    "Model",
    "Trainer",
    "__version__",
    "fit",
    "layers",
    "load",
    "pinv",
    "predict",
    "reference",
    "save",
    "selection",
    "show_config",
    "significance",
]

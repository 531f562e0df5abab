"""Extreme Learning Machines and wide networks: a fixed hidden layer, a least-squares readout."""

from . import layers, reference, selection, significance
from ._base.config import __version__, show_config
from ._base.linalg import pinv
from ._data.augment import Augment
from ._format.files import load, save
from ._format.pickles import register_pickling as _register_pickling
from ._model.model import Model, predict
from ._stream.trainer import Trainer
from ._train.fit import fit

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

_register_pickling(fit, load, pinv, predict, save, show_config)

"""Extreme Learning Machines and wide networks: a fixed hidden layer, a least-squares readout."""

from . import _state, layers, reference, selection, significance  # noqa: F401  _state registers pickling.
from ._base.config import __version__, show_config
from ._base.linalg import pinv
from ._data.augment import Augment
from ._format.files import load, save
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

"""Recipes for the hidden layer. They are immutable and hold no data until `fit` builds them."""

from ._autoencoder import Autoencoder
from ._base import Layer
from ._compose import Chain, Columns, Concat, Identity
from ._conv import Conv
from ._dense import Dense
from ._fields import ReceptiveFields
from ._local import Local
from ._networks import broad, cascade, deep, rvfl
from ._radial import RBF, Kernel
from ._sparse import Effects, Words
from ._temporal import Temporal
from ._thresholds import Boxes, Ramps

__all__ = [
    "RBF",
    "Autoencoder",
    "Boxes",
    "Chain",
    "Columns",
    "Concat",
    "Conv",
    "Dense",
    "Effects",
    "Identity",
    "Kernel",
    "Layer",
    "Local",
    "Ramps",
    "ReceptiveFields",
    "Temporal",
    "Words",
    "broad",
    "cascade",
    "deep",
    "rvfl",
]

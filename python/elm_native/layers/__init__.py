"""Recipes for the hidden layer. They are immutable and hold no data until `fit` builds them."""

from ._base import Layer
from ._compose import Chain, Columns, Concat, Identity
from ._dense import Dense
from ._networks import broad, cascade, rvfl
from ._radial import RBF

__all__ = [
    "RBF",
    "Chain",
    "Columns",
    "Concat",
    "Dense",
    "Identity",
    "Layer",
    "broad",
    "cascade",
    "rvfl",
]

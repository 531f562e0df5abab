"""Recipes for the hidden layer. They are immutable and hold no data until `fit` builds them."""

from ._base import Layer
from ._dense import Dense

__all__ = ["Dense", "Layer"]

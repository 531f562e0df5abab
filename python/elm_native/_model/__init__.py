"""A Model, its report, and its probabilities and intervals."""

from .model import Model, predict

# Release 1 pickled references to these as names in this module.
__all__ = ["Model", "predict"]

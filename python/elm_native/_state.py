"""Pickles refer to `elm_native._state.restore`, so this module never moves."""

from ._format.pickles import restore

__all__ = ["restore"]

"""Pickles refer to `elm_native._state.restore`, so this module never moves."""

from ._format.pickles import register_pickling, restore

__all__ = ["restore"]

register_pickling()

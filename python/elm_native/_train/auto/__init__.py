"""Choosing the scaling and the layer from the data. docs/methods.md gives the rules."""

"""Solving for the readout. docs/methods.md gives the mathematics."""

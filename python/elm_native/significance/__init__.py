"""What a kind of neuron is worth, measured against a reference kind.

The definitions are this project's reading of Starzyk, Niemiec and Horzyk (2019), whose own
formulas were not available. docs/significance.md states them.
"""

from ._endpoints import endpoint_features
from ._measure import compare, error_curve, incremental
from ._results import Comparison, ErrorCurve, Increment

__all__ = [
    "Comparison",
    "ErrorCurve",
    "Increment",
    "compare",
    "endpoint_features",
    "error_curve",
    "incremental",
]

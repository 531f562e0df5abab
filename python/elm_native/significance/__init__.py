"""What a column is worth to a model, and a kind of neuron against a reference kind.

The latter is this project's reading of Starzyk, Niemiec and Horzyk (2019), whose own
formulas were not available. docs/significance.md states them.
"""

from ._columns import columns
from ._endpoints import endpoint_features
from ._measure import compare, error_curve, incremental
from ._results import ColumnImportance, Comparison, ErrorCurve, Increment

__all__ = [
    "ColumnImportance",
    "Comparison",
    "ErrorCurve",
    "Increment",
    "columns",
    "compare",
    "endpoint_features",
    "error_curve",
    "incremental",
]

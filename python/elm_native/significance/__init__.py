"""What a column is worth to a model or to one row, and a kind of neuron against a reference.

The latter is this project's reading of Starzyk, Niemiec and Horzyk (2019), whose own
formulas were not available. docs/significance.md states them.
"""

from ._columns import columns
from ._contributions import Contributions, contributions
from ._endpoints import endpoint_features
from ._measure import compare, error_curve, incremental
from ._results import ColumnImportance, Comparison, ErrorCurve, Increment

__all__ = [
    "ColumnImportance",
    "Comparison",
    "Contributions",
    "ErrorCurve",
    "Increment",
    "columns",
    "compare",
    "contributions",
    "endpoint_features",
    "error_curve",
    "incremental",
]

"""Shared by the tests of the kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

TOLERANCE = {"float32": 2e-5, "float64": 1e-12}
SIZES = [1, 2, 7, 8, 9, 23, 24, 25, 47, 49, 97, 193, 250]
BLOCKS = [(1, 1), (2, 5), (7, 47), (65, 48), (257, 49), (513, 195), (4500, 23), (1030, 530)]
precisions = pytest.mark.parametrize("dtype", TOLERANCE)


def assert_close(actual, expected, tolerance):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-300))

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import elm_native as elm

sizes = st.integers(1, 70)


def of_rank(rng, rows, columns, rank):
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))


@given(sizes, sizes, st.integers(0, 70), st.integers(0, 2**32))
def test_the_four_penrose_conditions(rows, columns, rank, seed):
    A = of_rank(np.random.default_rng(seed), rows, columns, rank)
    P = elm.pinv(A)
    assert_allclose(A @ P @ A, A, atol=1e-9 * np.abs(A).max())
    assert_allclose(P @ A @ P, P, atol=1e-9 * np.abs(P).max())
    assert_allclose(A @ P, (A @ P).T, atol=1e-9)
    assert_allclose(P @ A, (P @ A).T, atol=1e-9)


def test_it_gives_the_shortest_least_squares_solution(rng):
    A, t = of_rank(rng, 40, 30, 12), rng.normal(size=40)
    x = elm.pinv(A) @ t
    assert_allclose(A.T @ (A @ x - t), 0, atol=1e-10)
    assert_allclose(np.linalg.svd(A)[2][12:] @ x, 0, atol=1e-12)


def test_matrices_that_defeat_eigen_3_4(rng):
    assert_allclose(elm.pinv(np.ones((500, 500))), 1 / 500**2, rtol=1e-10)
    for rank in rng.integers(1, 60, 150):
        A = of_rank(rng, 60, 60, rank)
        assert_allclose(elm.pinv(A), elm.reference.pinv(A), atol=1e-9)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_extreme_magnitudes(rng, size):
    A = rng.normal(size=(30, 20))
    assert_allclose(elm.pinv(A * size) * size, np.linalg.pinv(A), atol=1e-13)


def test_rtol_sets_the_cut_off():
    A = np.diag([1, 1e-3, 1e-17])
    assert_allclose(elm.pinv(A), np.diag([1, 1e3, 0]))
    assert_allclose(elm.pinv(A, rtol=1e-2), np.diag([1, 0, 0]))


@pytest.mark.parametrize(
    ("A", "rtol", "message"),
    [
        ([1.0, 2.0], None, "A must be a 2-D"),
        (np.empty((0, 3)), None, "A must be a 2-D"),
        ([[1, 2], [3, np.nan]], None, "A has NaN at row 1, column 1"),
        ([[1j]], None, "Complex"),
        ([[1]], -1, "rtol"),
    ],
)
def test_bad_input(A, rtol, message):
    with pytest.raises(ValueError, match=message):
        elm.pinv(A, rtol=rtol)

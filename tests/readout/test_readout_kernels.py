"""The solvers' kernels against the reference, at each CPU level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._stream.online import packed_roots
from kernel_checks import BLOCKS, SIZES, TOLERANCE, assert_close, precisions


def block(rng, rows, width, dtype, weighted):
    H, T = (rng.normal(size=(rows, width)) + 3).astype(dtype), rng.normal(size=(rows, 3))
    weights = rng.random(rows) * 5 if weighted else None
    return H, T, np.average(np.hstack([H, T]), axis=0, weights=weights), weights


@precisions
@pytest.mark.parametrize("weighted", [False, True])
def test_column_means_and_centring(native, rng, dtype, weighted):
    for rows, width in BLOCKS:
        H, T, centre, weights = block(rng, rows, width, dtype, weighted)
        means, centred = np.empty(width), np.empty((rows, width + 3))
        native.column_means(H, weights, means, 3)
        native.write_centred(H, T, centre, weights, centred, 3)
        assert_close(means, centre[:width], 1e-13)
        expected = reference.gram(np.hstack([H, T]), sample_weight=weights)
        assert_allclose(centred.T @ centred, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "products"), [("float32", "float32"), ("float32", "float64"), ("float64", "float64")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_accumulate_gram(native, rng, dtype, products, weighted):
    for rows, width in BLOCKS:
        H, T, centre, weights = block(rng, rows, width, dtype, weighted)
        extra, results = rng.normal(size=width + 3), np.ones((2, width + 3, width + 3))
        for gram, threads in zip(results, (1, 5), strict=True):
            native.accumulate_gram(
                H, T, centre, weights, extra, products == "float64", gram, threads, 0
            )
        added = reference.gram(np.hstack([H, T]), sample_weight=weights) + np.outer(extra, extra)
        assert_close(results[0], 1 + np.triu(added), TOLERANCE[products])
        assert_array_equal(*results)


@precisions
@pytest.mark.parametrize("weighted", [False, True])
def test_accumulate_qr(native, rng, dtype, weighted):
    for rows, width in BLOCKS:
        H, T, centre, weights = block(rng, rows, width, dtype, weighted)
        extra, results = rng.normal(size=width + 3), np.zeros((2, width + 3, width + 3))
        for R, threads in zip(results, (1, 5), strict=True):
            native.accumulate_qr(H, T, centre, weights, 0 * extra, R, threads)
            first = R.copy()
            native.accumulate_qr(H, T, centre, weights, extra, R, threads)
        scatter = reference.gram(np.hstack([H, T]), sample_weight=weights)
        assert_close(R.T @ R, 2 * scatter + np.outer(extra, extra), 1e-12)
        assert_array_equal(R, np.triu(results[0]))
        if rows > width + 3:
            expected = reference.r_factor(np.hstack([H, T]), sample_weight=weights)
            assert_close(np.sign(first.diagonal())[:, None] * first, expected, 1e-12)


@pytest.mark.parametrize("size", [*SIZES, 2100])
def test_cholesky_and_triangular_solves(native, rng, size):
    root = rng.normal(size=(size, size))
    A, R = root.T @ root, np.full((size, size), np.nan)
    assert native.cholesky(np.where(np.tri(size, k=-1), np.nan, A), size, R, 3)
    expected = reference.cholesky(A, alpha=size)
    assert_close(np.triu(R), expected, 1e-12)
    for columns in (1, 10, 53):
        planted = rng.normal(size=(size, columns))
        rhs = expected.T @ (expected @ planted)
        native.solve_forward(R, rhs, 3)
        assert_close(rhs, expected @ planted, 1e-12)
        native.solve_backward(R, rhs, 3)
        assert_close(rhs, planted, 1e-12)
        forms = np.empty(columns)
        native.inverse_forms(R, planted.T, forms, 3)
        assert_close(forms, reference.leverages(expected, planted.T), 1e-12)
    rising, forms = np.triu(rng.normal(size=(size + 50, size))), np.empty(size + 50)
    native.inverse_forms(R, rising, forms, 3)
    assert_close(forms, reference.leverages(expected, rising), 1e-12)


@pytest.mark.parametrize("flaw", [-1.0, 0.0, np.nan, np.inf])
def test_cholesky_refuses_what_is_not_positive_definite(native, flaw):
    A = np.eye(150)
    A[140, 140] = flaw
    assert not native.cholesky(A, 0.0, np.empty_like(A), 2)


@pytest.mark.parametrize("shape", [(1, 1), (3, 4), (25, 25), (49, 257), (130, 1100)])
def test_wide_factorisation(native, rng, shape):
    A = rng.normal(size=shape)
    reflectors, R, rebuilt = A.copy(), np.empty((shape[0],) * 2), np.empty(shape[::-1])
    native.factor_wide(reflectors, R, 3)
    assert_close(R.T @ R, A @ A.T, 1e-13)
    native.apply_wide_q(reflectors, R.copy(), rebuilt, 3)
    assert_close(rebuilt, A.T, 1e-13)


@pytest.mark.parametrize(("width", "count"), [(1, 1), (9, 9), (41, 20)])
def test_select_forward(native, rng, width, count):
    H = rng.normal(size=(60, width)) @ rng.normal(size=(width, width))
    T, order = rng.normal(size=(60, 3)), np.empty(count, np.int64)
    native.select_forward(np.triu(H.T @ H), H.T @ T, 0.5, order, 3)
    assert order.tolist() == reference.forward_selection(H, T, count, alpha=0.5)


@precisions
@pytest.mark.parametrize("width", [1, 2, 7, 8, 9, 33, 100])
def test_following_rows(native, rng, dtype, width):
    H, T = rng.normal(size=(40, width)).astype(dtype), rng.normal(size=(40, 3))
    weights, centre = rng.random(40), rng.normal(size=width + 3)
    rows = np.column_stack([np.ones(40), np.hstack([H, T]) - centre])

    def start():
        return packed_roots(np.eye(width + 1)), np.ones(width + 1), np.zeros((3, width + 1))

    def assert_solves(coef, count, forgetting):
        inputs, targets = rows[:count, :-3], rows[:count, -3:]
        expected = reference.recursive_least_squares(
            inputs, targets, alpha=1, forgetting=forgetting, sample_weight=weights[:count]
        )
        assert_close(coef.T, expected, 1e-10)
        scores = np.empty((40, 3))
        native.score_followed(H, centre, coef, scores)
        assert_close(scores, rows[:, :-3] @ expected + centre[-3:], 1e-10)

    recursion = start()
    assert native.follow_rows(H, T, centre, weights, 1, 0.9, False, *recursion)
    assert_solves(recursion[2], 40, 0.9)
    recursion = start()
    assert native.follow_rows(H, T, centre, weights, 1, 1, False, *recursion)
    assert native.follow_rows(H[25:], T[25:], centre, weights[25:], 1, 1, True, *recursion)
    assert_solves(recursion[2], 25, 1)
    assert not native.follow_rows(100 * H, T, centre, None, 1, 1, True, *recursion)

"""The kernels that read X against the reference, at each CPU level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._data.scaling import FILL, linear_table
from kernel_checks import assert_close, precisions


@precisions
@pytest.mark.parametrize("source", "?bBhHiIlLfd")
def test_scale_rows(native, rng, dtype, source):
    X = rng.uniform(-100 * source.islower(), 100, size=(70, 38)).astype(source)
    for view in (X, X[::-2, ::2], np.asfortranarray(X)):
        table = rng.normal(size=(5, view.shape[1]))
        table[3, ::3] = 0
        out = np.empty(view.shape, dtype)
        assert native.scale_rows(view, table, out, 3)
        assert_allclose(out, reference.scale(view, table), rtol=np.finfo(dtype).eps, atol=1e-14)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_scale_rows_reports_what_is_not_finite(native, value):
    table, out = linear_table(np.zeros(37), 1), np.empty((3, 37), "f")
    for column in (0, 16, 36):
        X = np.zeros((3, 37))
        X[2, column] = value
        assert not native.scale_rows(X, table, out, 1)
    table[FILL] = 7
    assert native.scale_rows(X, table, out, 1) == np.isnan(value)
    assert (out[2, 36] == 7) == np.isnan(value)


@pytest.mark.parametrize("value", [-1.5, -1, 2, 2.5, np.nan, np.inf])
def test_any_outside(native, value):
    low, high = np.full(37, -1.0), np.full(37, 2.0)
    for place in ((0, 0), (99, 36), (50, 16)):
        X = np.zeros((100, 37), "f")
        X[place] = value
        assert native.any_outside(X, low, high, 3) == ((low > X) | (high < X)).any()


@pytest.mark.parametrize(("width", "count"), [(1, 1), (5, 5), (300, 1), (300, 7)])
def test_largest_in_rows(native, rng, width, count):
    values, out = rng.integers(-50, 50, (40, width)).astype("f"), np.empty((40, count), np.int64)
    native.largest_in_rows(values, out, 3)
    assert_array_equal(out, np.argsort(-values, kind="stable")[:, :count])


def test_hash_rows(native, rng):
    X = rng.integers(-1, 2, (3000, 7))
    hashes, of_floats = np.empty((2, len(X)), np.uint64)
    native.hash_rows(X, hashes, 3)
    native.hash_rows(np.asfortranarray(-(-1.0 * X), np.float32), of_floats, 1)
    assert_array_equal(hashes, of_floats)
    _, firsts, groups = np.unique(X, axis=0, return_index=True, return_inverse=True)
    assert_array_equal(hashes, hashes[firsts][groups.ravel()])
    assert len(set(hashes)) == len(firsts)


@pytest.mark.parametrize("weighted", [False, True])
def test_summarise_columns(native, rng, weighted):
    X = rng.normal(size=(3001, 19)) + 1e6 * np.arange(19)
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.integers(0, 3, len(X)).astype(float) if weighted else None
    summary = np.zeros((5, 19))
    summary[3:] = [[np.inf], [-np.inf]]
    for part in (slice(0, 1), slice(1, 700), slice(700, None)):
        native.summarise_columns(X[part], weights[part] if weighted else None, summary, 3)
    total, mean, squares, low, high = summary
    expected = reference.column_summary(X, sample_weight=weights)
    assert_allclose([mean, np.sqrt(squares / total), low, high], expected, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "knots"), [((2, 2, 1), 1), ((9, 14, 3), 5), ((28, 3, 1), 2)])
def test_warp(native, rng, dtype, shape, knots):
    images, moves = rng.random((2, *shape)).astype(dtype), 3 * rng.normal(size=(6, knots, knots, 2))
    moves[3] = 0
    out = np.empty((6, images[0].size), dtype)
    native.warp_images(images.reshape(2, -1), (*shape, False), moves.reshape(6, -1), knots, out, 2)
    expected = [reference.warp(images[at // 3], move).ravel() for at, move in enumerate(moves)]
    assert_close(out, np.array(expected), 1e-12 if dtype is np.float64 else 1e-7)

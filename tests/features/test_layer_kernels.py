"""The layers' kernels against the reference, at each CPU level."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._features import ACTIVATIONS, PROFILES
from kernel_checks import TOLERANCE, assert_close, precisions


def dense(native, X, W, b, activation, threads=3):
    guarded = np.full((len(X), len(b) + 1), 7, W.dtype)
    native.dense_layer(X, native.pack_panels(W, threads), b, activation, guarded[:, :-1], threads)
    assert (guarded[:, -1] == 7).all()
    return guarded[:, :-1]


@precisions
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dense_layer(native, rng, dtype, activation):
    for rows, inputs, width in [(1, 1, 1), (9, 3, 17), (49, 513, 47), (5, 1100, 49), (97, 8, 801)]:
        X = rng.normal(size=(rows, inputs)).astype(dtype)
        W = (rng.normal(size=(inputs, width)) / np.sqrt(inputs)).astype(dtype)
        b = rng.normal(size=width).astype(dtype)
        expected = reference.dense(X.astype(float), W, b, activation=activation)
        assert_close(dense(native, X, W, b, activation), expected, TOLERANCE[dtype])


@precisions
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_over_their_whole_range(native, dtype, activation):
    sizes = np.concatenate([[0], np.geomspace(1e-20, 1e30, 301), np.linspace(0, 760, 999)])
    z = np.concatenate([sizes, -sizes]).astype(dtype)
    actual = dense(native, np.ones((1, 1), dtype), z[None], np.zeros_like(z), activation)
    expected = reference.dense([[1.0]], z[None], 0, activation=activation)
    eps = np.finfo(dtype).eps
    assert_allclose(actual, expected, rtol=8 * eps, atol=4 * eps)


@precisions
def test_a_row_does_not_depend_on_its_neighbours(native, rng, dtype):
    X, W = rng.normal(size=(101, 600)).astype(dtype), rng.normal(size=(600, 77)).astype(dtype)
    together = dense(native, X, W / 20, W[0], "tanh")
    for row in (0, 50, 100):
        assert_array_equal(dense(native, X[row : row + 1], W / 20, W[0], "tanh")[0], together[row])


@precisions
@pytest.mark.parametrize("activation", ["tanh", *(f"radial {profile}" for profile in PROFILES)])
def test_sparse_and_radial_layers(native, rng, dtype, activation):
    for rows, inputs, width in [(1, 1, 1), (9, 17, 47), (49, 600, 49), (97, 33, 801)]:
        X = rng.normal(size=(rows, inputs)) * (rng.random((rows, inputs)) < 0.2) / np.sqrt(inputs)
        C = rng.normal(size=(width, inputs)) / np.sqrt(inputs)
        W, b = (-2 * C.T).astype(dtype), (C**2).sum(axis=1).astype(dtype)
        if activation == "tanh":
            expected = reference.dense(X, W, b, activation="tanh")
        else:
            expected = reference.rbf(
                X, C, 1, laplacian="laplacian" in activation, matern="matern" in activation
            )
        matrix, out = scipy.sparse.csr_array(X), np.empty((rows, width), dtype)
        indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        native.sparse_layer(
            *indices, matrix.data, inputs, native.pack_panels(W, 1), b, activation, out, 3
        )
        assert_close(out, expected, TOLERANCE[dtype])
        assert_close(dense(native, X.astype(dtype), W, b, activation), expected, TOLERANCE[dtype])


@precisions
@pytest.mark.parametrize("density", [0, 0.02, 0.15, 0.35])
@pytest.mark.parametrize("width", [192, 205, 235])
def test_skipping_zeros_changes_no_bit(native, rng, dtype, density, width):
    X = (rng.normal(size=(101, 700)) * (rng.random((101, 700)) < density)).astype(dtype)
    W = rng.normal(size=(700, width)).astype(dtype)
    skipping = dense(native, X, W, W[0], "identity", threads=1)
    assert_close(skipping, reference.dense(X, W, W[0], activation="identity"), TOLERANCE[dtype])
    # Column-major rows take the plain product.
    assert_array_equal(skipping, dense(native, np.asfortranarray(X), W, W[0], "identity"))


def test_readout_of_float32_rows_is_worked_in_float64(native, rng):
    H, B = rng.normal(size=(50, 700)).astype(np.float32), rng.normal(size=(700, 3))
    assert_close(dense(native, H, B, B[0], "identity"), H @ B + B[0], 1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_inputs", "length"), [(1, 4), (7, 8), (64, 64), (300, 512), (785, 1024)]
)
@pytest.mark.parametrize("n_rows", [1, 35])
@pytest.mark.parametrize("rounds", [2, 3])
def test_hadamard_layer(native, rng, dtype, n_inputs, length, n_rows, rounds):
    X, diagonals = (
        rng.normal(size=(n_rows, n_inputs)),
        rng.normal(size=(3, rounds, length)) / length**0.5,
    )
    picks = np.delete(np.arange(3 * length - 1), np.s_[length - 1 : 2 * length + 1])
    bias, out = rng.normal(size=len(picks)), np.empty((n_rows, len(picks)), dtype)
    inputs, factors, biases = (
        each.astype(dtype) for each in (X, diagonals.reshape(-1, length), bias)
    )
    native.hadamard_layer(inputs, factors, rounds, picks, biases, "tanh", out, 2)
    W = reference.hadamard_weights(diagonals, n_inputs)[:, picks]
    assert_close(
        out, reference.dense(X, W, bias, activation="tanh"), 1e-12 if dtype is np.float64 else 2e-5
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    ("shape", "count", "size", "stride", "grid"),
    [
        ((2, 2, 1), 1, 2, 1, 1),
        ((9, 13, 3), 17, 4, 1, 3),
        ((28, 28, 1), 49, 6, 3, 8),
        ((7, 5, 2), 800, 3, 2, 2),
    ],
)
def test_convolution(native, rng, dtype, planar, shape, count, size, stride, grid):
    images = rng.random((3, *shape)).astype(dtype)
    images[1, : shape[0] // 2], images[2] = 0.25, 1
    filters = rng.normal(size=(count, size, size, shape[2])) / size
    filters -= filters.mean(axis=(1, 2, 3), keepdims=True)
    rows = (images.transpose(0, 3, 1, 2) if planar else images).reshape(3, -1).copy()
    panels = native.pack_panels(filters.reshape(count, -1).T.astype(dtype), 1)
    out = np.empty((3, 2 * count * grid**2), dtype)
    native.convolve(rows, (*shape, planar), panels, count, size, stride, grid, 0.01, 0.25, out, 2)
    expected = reference.conv(images, filters, stride=stride, grid=grid, floor=0.01, threshold=0.25)
    assert expected.any()
    # Squared, since a root magnifies rounding errors near zero.
    assert_close(out**2, expected**2, 1e-12 if dtype is np.float64 else 1e-5)


@precisions
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "identity"])
def test_edited_scores(native, rng, dtype, activation):
    for rows, edits, inputs, width, outputs in [
        (1, 1, 1, 1, 1),
        (9, 0, 1, 8, 1),
        (7, 300, 3, 49, 2),
    ]:
        sums, steps, W, terms, coef = (
            rng.normal(size=shape).astype(dtype)
            for shape in ((rows, width), (edits, inputs), (inputs, width), edits, (outputs, width))
        )
        steps[::3, -1], origins = 0, rng.integers(rows, size=edits)
        out = np.empty((edits, outputs))
        native.edited_scores(sums, origins, steps, W, terms, activation, coef, out, 3)
        expected = reference.edited_scores(
            sums[origins].astype(float), steps, W, terms, coef.T, activation=activation
        )
        assert_allclose(out, expected, atol=10 * TOLERANCE[dtype])
    with pytest.raises(ValueError, match="out of range"):
        native.edited_scores(sums, origins + 1, steps, W, terms, activation, coef, out, 1)

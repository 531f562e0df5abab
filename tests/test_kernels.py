"""Every kernel against the reference, at each CPU level, over sizes that straddle its tiles."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._inputs.scaling import FILL, linear_table
from elm_native._neurons import ACTIVATIONS, PROFILES
from elm_native._stream.online import packed_roots

TOLERANCE = {"float32": 2e-5, "float64": 1e-12}
SIZES = [1, 2, 7, 8, 9, 23, 24, 25, 47, 49, 97, 193, 250]
BLOCKS = [(1, 1), (2, 5), (7, 47), (65, 48), (257, 49), (513, 195), (4500, 23), (1030, 530)]
precisions = pytest.mark.parametrize("dtype", TOLERANCE)


def assert_close(actual, expected, tolerance):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-300))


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
            expected = reference.rbf(X, C, 1, laplacian="laplacian" in activation)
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


@pytest.mark.parametrize("order", ["CC", "CF", "FC", "FF"])
def test_multiply(native, rng, order):
    for rows, depth, columns in [*rng.choice(SIZES, (25, 3)), (3, 0, 2), (5, 1500, 900)]:
        A = np.asarray(rng.normal(size=(rows, depth)), order=order[0])
        B = np.asarray(rng.normal(size=(depth, columns)), order=order[1])
        out = np.full((rows, columns), np.nan)
        native.multiply(A[::-1], B, out, 3)
        assert_close(out, A[::-1] @ B, 1e-13)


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


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (15, 17), (60, 60), (200, 33), (33, 200)])
def test_thin_svd(native, rng, shape):
    A, count = rng.normal(size=shape), min(shape)
    U, s, V = np.empty((shape[0], count)), np.empty(count), np.empty((shape[1], count))
    assert native.thin_svd(A, U, s, V)
    assert_close((V / s) @ U.T, reference.pinv(A), 1e-11)


@pytest.mark.parametrize(("inputs", "width"), [(1, 4), (5, 5), (7, 30), (100, 9), (70, 150)])
def test_orthogonalise_rows(native, rng, inputs, width):
    vectors = rng.normal(size=(width, inputs))
    expected = reference.orthogonalise(vectors.T).T
    native.orthogonalise_rows(vectors, 3)
    assert_close(vectors, expected, 1e-11)


@pytest.mark.parametrize(("width", "count"), [(1, 1), (9, 9), (41, 20)])
def test_select_forward(native, rng, width, count):
    H = rng.normal(size=(60, width)) @ rng.normal(size=(width, width))
    T, order = rng.normal(size=(60, 3)), np.empty(count, np.int64)
    native.select_forward(np.triu(H.T @ H), H.T @ T, 0.5, order, 3)
    assert order.tolist() == reference.forward_selection(H, T, count, alpha=0.5)


@pytest.mark.parametrize(("height", "width", "grid"), [(1, 1, 1), (28, 28, 4), (9, 31, 3)])
def test_count_endpoints(native, rng, height, width, grid):
    images = scipy.ndimage.uniform_filter(rng.random((40, height, width)), (1, 3, 3)) ** 2
    counts = np.empty((40, grid * grid))
    native.count_endpoints(images.reshape(40, -1), width, grid, counts, 3)
    assert_array_equal(counts, reference.endpoint_features(images, grid=grid))


def test_bindings_refuse_arrays_that_do_not_fit(native):
    A = np.ones((4, 4))
    for out, message in [
        (np.empty((4, 3)), "wrong shape"),
        (np.empty((4, 4), np.float32), "wrong dtype"),
        (np.empty((4, 4), order="F"), "not row-major"),
        (np.empty(16), "dimensions"),
    ]:
        with pytest.raises(ValueError, match=message):
            native.multiply(A, A, out, 1)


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_inputs", "length"), [(1, 4), (7, 8), (64, 64), (300, 512), (785, 1024)]
)
@pytest.mark.parametrize("n_rows", [1, 35])
def test_hadamard_layer(native, rng, dtype, n_inputs, length, n_rows):
    X, diagonals = (
        rng.normal(size=(n_rows, n_inputs)),
        rng.normal(size=(3, 3, length)) / length**0.5,
    )
    picks = np.delete(np.arange(3 * length - 1), np.s_[length - 1 : 2 * length + 1])
    bias, out = rng.normal(size=len(picks)), np.empty((n_rows, len(picks)), dtype)
    inputs, factors, biases = (each.astype(dtype) for each in (X, diagonals.reshape(9, -1), bias))
    native.hadamard_layer(inputs, factors, picks, biases, "tanh", out, 2)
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "knots"), [((2, 2, 1), 1), ((9, 14, 3), 5), ((28, 3, 1), 2)])
def test_warp(native, rng, dtype, shape, knots):
    images, moves = rng.random((2, *shape)).astype(dtype), 3 * rng.normal(size=(6, knots, knots, 2))
    moves[3] = 0
    out = np.empty((6, images[0].size), dtype)
    native.warp_images(images.reshape(2, -1), (*shape, False), moves.reshape(6, -1), knots, out, 2)
    expected = [reference.warp(images[at // 3], move).ravel() for at, move in enumerate(moves)]
    assert_close(out, np.array(expected), 1e-12 if dtype is np.float64 else 1e-7)

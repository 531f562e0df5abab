"""The solvers' kernels against the reference, at each CPU level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._base.arrays import aligned_bytes
from elm_native._base.triangle import Triangle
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


def gram_of(native, H, T, centre, weights, extra, precision, threads):
    """The upper triangle of H'H beside H'T, and the kernel's account of its rounding."""
    width, n_outputs = H.shape[1], T.shape[1]
    square, cross = Triangle.zeros(width), np.zeros((width, n_outputs))
    rounding = np.zeros((2, width + n_outputs))
    workspace = aligned_bytes(native.gram_workspace_bytes(len(H), width, n_outputs, precision))
    sums = square.blocks, cross, rounding.ravel()
    native.accumulate_gram(H, T, centre, weights, extra, precision, 0, workspace, *sums, threads)
    return np.hstack([square.dense(), cross]), rounding


@pytest.mark.parametrize(
    ("dtype", "products"), [("float32", "float32"), ("float32", "float64"), ("float64", "float64")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_accumulate_gram(native, rng, dtype, products, weighted):
    for rows, width in BLOCKS:
        H, T, centre, weights = block(rng, rows, width, dtype, weighted)
        extra = rng.normal(size=width + 3)
        one, five = (gram_of(native, H, T, centre, weights, extra, products, n)[0] for n in (1, 5))
        added = reference.gram(np.hstack([H, T]), sample_weight=weights) + np.outer(extra, extra)
        assert_close(one, np.triu(added)[:width], TOLERANCE[products])
        assert_array_equal(one, five)


def partly_sparse(rng, rows, width):
    """Dense columns lie before, among and after the sparse ones."""
    shares = np.geomspace(0.4, 0.002, width)
    H = np.where(rng.random((rows, width)) < shares, rng.normal(size=(rows, width)), 0)
    dense = np.r_[: width // 8, width // 2, -width // 12 : 0]
    H[:, dense] = rng.normal(100, 1, (rows, len(dense)))
    return H


@pytest.mark.parametrize(
    ("dtype", "products"), [("float32", "float32"), ("float32", "float64"), ("float64", "float64")]
)
@pytest.mark.parametrize("weights_are", ["absent", "uneven", "on the entries"])
@pytest.mark.parametrize("shape", [(127, 500), (128, 500), (1300, 191), (2100, 380), (1300, 701)])
def test_gram_of_sparse_columns(native, rng, dtype, products, weights_are, shape):
    H, T = partly_sparse(rng, *shape).astype(dtype), rng.normal(size=(shape[0], 3))
    H[:, 2 * shape[1] // 3] = 7
    weights = None if weights_are == "absent" else rng.random(len(H)) * (rng.random(len(H)) < 0.9)
    if weights_are == "on the entries":
        # This column is sparse by its rows, but nearly constant by their weights.
        H[:, -shape[1] // 5], weights = 5 * (H[:, 0] > 101), np.where(H[:, 0] > 101, 1, 1e-6)
    both, extra = np.hstack([H, T]), 1e-3 * rng.normal(size=shape[1] + 3)
    given = H, T, np.average(both, axis=0, weights=weights), weights, extra, products
    one, five = (gram_of(native, *given, n)[0] for n in (1, 5))
    assert_array_equal(one, five)
    exact = reference.gram(both, sample_weight=weights) + np.outer(extra, extra)
    norms = np.sqrt(exact.diagonal())
    units = np.outer(norms[: shape[1]], norms)
    assert_close(one / units, np.triu(exact)[: shape[1]] / units, TOLERANCE[products])


HARD_COLUMNS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape),
    "in many units": lambda rng, shape: rng.normal(size=shape) * np.geomspace(1e-9, 1e9, shape[1]),
    # Every sum is then as large as the bound allows.
    "all alike": lambda rng, shape: rng.choice([-1.0, 1.0], (shape[0], 1)).repeat(shape[1], 1),
    "one spike": lambda rng, shape: np.eye(*shape),
    "mostly zeros": lambda rng, shape: partly_sparse(rng, *shape),
}


@pytest.mark.parametrize("columns", HARD_COLUMNS)
@pytest.mark.parametrize("weighted", [False, True])
def test_integer_products(native, rng, columns, weighted):
    if not native.integer_instruction:
        pytest.skip("this CPU has no 16-bit products")
    for rows, width in BLOCKS[1:]:
        H, T = HARD_COLUMNS[columns](rng, (rows, width)).astype(np.float32), rng.random((rows, 3))
        both, weights = np.hstack([H, T]), rng.random(rows) if weighted else None
        given = H, T, np.average(both, axis=0, weights=weights), weights, np.zeros(width + 3)
        (one, rounding), (five, _) = (gram_of(native, *given, "int16", n) for n in (1, 5))
        assert_array_equal(one, five)
        exact = reference.gram(both, sample_weight=weights)
        norms = np.sqrt(exact.diagonal())
        # Half a step in each of a run's 1024 rows moves a column by 16 / 46000 of its norm.
        bound = 2 * 16 / 46000 * np.outer(norms[:width], norms)
        assert (np.abs(one - np.triu(exact)[:width]) <= bound + 1e-30).all()
        assert_allclose(rounding[1], exact.diagonal(), rtol=1e-3, atol=1e-12 * norms.max() ** 2)
        # These are the exact products of rounded rows, so no eigenvalue is negative.
        units = np.where(norms[:width] > 0, norms[:width], 1)
        scaled = one[:, :width] / np.outer(units, units)
        assert np.linalg.eigvalsh(scaled, "U").min() > -1e-12 * width


def test_integer_products_know_their_rounding(native, rng):
    """Between two copies of a column in different units, only rounding is left."""
    if not native.integer_instruction:
        pytest.skip("this CPU has no 16-bit products")
    x = rng.normal(size=(4096, 1))
    H, zeros = np.hstack([x, x + 0.01]).astype(np.float32), np.zeros(2)
    sums, rounding = gram_of(native, H, x[:, :0], zeros, None, zeros, "int16", 1)
    gap = sums[0, 0] + sums[1, 1] - 2 * sums[0, 1] - 4096 * 0.01**2
    assert gap == pytest.approx(rounding[0].sum(), abs=4 * 0.02 * np.sqrt(rounding[0].sum()))
    assert rounding[0] == pytest.approx(4096 / 12 * 1024 / 46000**2, rel=0.1)


@precisions
@pytest.mark.parametrize("weighted", [False, True])
def test_accumulate_qr(native, rng, dtype, weighted):
    for rows, width in BLOCKS:
        H, T, centre, weights = block(rng, rows, width, dtype, weighted)
        extra, results = rng.normal(size=width + 3), np.zeros((2, width, width + 3))
        for R, threads in zip(results, (1, 5), strict=True):
            native.accumulate_qr(H, T, centre, weights, 0 * extra, R, threads)
            first = R.copy()
            native.accumulate_qr(H, T, centre, weights, extra, R, threads)
        scatter = reference.gram(np.hstack([H, T]), sample_weight=weights)
        assert_close(R[:, :width].T @ R, (2 * scatter + np.outer(extra, extra))[:width], 1e-12)
        assert_array_equal(R, np.triu(results[0]))
        if rows > width + 3:
            expected = reference.r_factor(np.hstack([H, T]), sample_weight=weights)[:width]
            assert_close(np.sign(first.diagonal())[:, None] * first, expected, 1e-12)


@pytest.mark.parametrize("size", [90, 97, 400])
def test_a_float32_factor_bears_neurons_that_are_much_alike(native, rng, size):
    X = rng.normal(size=(3000, 8))
    H = np.exp(-np.square(X[:, None] - X[:size]).sum(axis=2) / 200)
    A, kernel = reference.gram(H), Triangle.of(H[:size]).blocks
    shifts, factor = np.full(size, 1e-7 * A.diagonal().mean()), Triangle.empty(size, "float32")
    given = Triangle.of(A).blocks, shifts, None, kernel, size, 0.0
    assert native.cholesky(*given, 1, 0, factor.blocks, 3)
    ratio = np.linalg.solve(factor.dense().T, reference.cholesky(A + np.diag(shifts)).T)
    assert_allclose(np.linalg.svd(ratio, compute_uv=False), 1, atol=0.01)


@precisions
@pytest.mark.parametrize("size", [*SIZES, 95, 96, 1100])
def test_cholesky_and_triangular_solves(native, rng, dtype, size):
    root, extra, tolerance = rng.normal(size=(size, size)), rng.normal(size=size), TOLERANCE[dtype]
    A = root.T @ root
    matrix = Triangle.of(np.where(np.tri(size, k=-1), np.nan, A)).blocks
    shifts, added = (
        size * (1 + rng.random(size)),
        np.cov(root[: size // 2 + 1], ddof=0) * np.ones((1, 1)),
    )
    corner = Triangle.of(added).blocks, len(added), 2.0
    factors = [Triangle.empty(size, dtype) for _ in range(2)]
    for factor, threads in zip(factors, (1, 5), strict=True):
        assert native.cholesky(matrix, shifts, extra, *corner, 1, 0, factor.blocks, threads)
    whole = A + np.outer(extra, extra) + np.diag(shifts) + 2 * np.pad(added, (0, size - len(added)))
    expected, R = reference.cholesky(whole), factor.blocks
    assert_close(factor.dense(), expected, tolerance)
    assert_array_equal(factor.dense(), factors[0].dense())
    for columns in (1, 10, 53):
        planted = rng.normal(size=(size, columns))
        rhs = expected.T @ (expected @ planted)
        native.solve_triangular(R, True, rhs, 3)
        assert_close(rhs, expected @ planted, tolerance)
        native.solve_triangular(R, False, rhs, 3)
        assert_close(rhs, planted, tolerance)
        native.multiply_symmetric(matrix, planted, rhs, 3)
        assert_close(rhs, A @ planted, 1e-13)
        forms = np.empty(columns)
        native.inverse_forms(R, planted.T, forms, 3)
        assert_close(forms, reference.leverages(expected, planted.T), tolerance)
    rising, forms = np.triu(rng.normal(size=(size + 50, size))), np.empty(size + 50)
    native.inverse_forms(R, rising, forms, 3)
    assert_close(forms, reference.leverages(expected, rising), tolerance)


@precisions
@pytest.mark.parametrize("flaw", [-1.0, 0.0, np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 140, 399])
def test_cholesky_refuses_what_is_not_positive_definite(native, dtype, flaw, place):
    A = np.eye(400)
    A[place, place] = flaw
    factor = Triangle.empty(400, dtype)
    assert not native.cholesky(
        Triangle.of(A).blocks, np.zeros(400), None, None, 0, 0, 1, 0, factor.blocks, 4
    )


@pytest.mark.parametrize("size", [1, 95, 96, 97, 250])
def test_a_triangle_packs_as_lapack_does(rng, size):
    upper = np.triu(rng.normal(size=(size, size)))
    packed = Triangle.of(upper).packed()
    assert_array_equal(packed, upper.T[np.tri(size, dtype=bool)])
    assert_array_equal(Triangle.unpack(packed, size).dense(), upper)
    assert_array_equal(Triangle.of(upper).diagonal(), upper.diagonal())


@precisions
def test_copy_rows_and_all_finite(native, rng, dtype):
    rows, out = rng.normal(size=(300, 37)).astype(dtype), np.zeros((50, 37), dtype)
    sources, places = rng.integers(300, size=50), rng.permutation(50)
    native.copy_rows(rows, sources, places, out, 3)
    assert_array_equal(out[places], rows[sources])
    with pytest.raises(ValueError, match="range"):
        native.copy_rows(rows, sources + 300, places, out, 3)
    assert native.all_finite(rows, 3)
    for place, flaw in zip([(0, 0), (299, 36), (150, 16)], (np.nan, np.inf, -np.inf), strict=True):
        flawed = rows.copy()
        flawed[place] = flaw
        assert not native.all_finite(flawed, 3)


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


@pytest.mark.parametrize("n_categories", [100, 260, 400])
def test_qr_of_chunks_far_from_full_rank(native, rng, n_categories):
    for _ in range(4):
        H = np.eye(n_categories)[rng.integers(n_categories, size=1000)]
        R, zeros = np.zeros((n_categories,) * 2), np.zeros(n_categories)
        native.accumulate_qr(H, H[:, :0], H.mean(axis=0), None, zeros, R, 2)
        assert_close(R.T @ R, reference.gram(H), 1e-12)

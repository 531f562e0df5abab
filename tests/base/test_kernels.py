"""Every kernel against the reference, at each CPU level, over sizes that straddle its tiles."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from numpy.testing import assert_array_equal

from elm_native import reference
from kernel_checks import SIZES, assert_close


@pytest.mark.parametrize("order", ["CC", "CF", "FC", "FF"])
def test_multiply(native, rng, order):
    for rows, depth, columns in [*rng.choice(SIZES, (25, 3)), (3, 0, 2), (5, 1500, 900)]:
        A = np.asarray(rng.normal(size=(rows, depth)), order=order[0])
        B = np.asarray(rng.normal(size=(depth, columns)), order=order[1])
        out = np.full((rows, columns), np.nan)
        native.multiply(A[::-1], B, out, 3)
        assert_close(out, A[::-1] @ B, 1e-13)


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

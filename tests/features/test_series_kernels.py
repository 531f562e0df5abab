import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from elm_native._data.series import padded
from kernel_checks import precisions


def random_banks(rng, length, n_channels):
    """One bank with the least dilation, then some up to the largest that fits."""
    forms = [(1, 0, 0), (max((length - 1) // 8, 1), 0, 0), (2, 8, 1), (length // 4, length, 1)]
    count = len(forms)
    return (
        np.array(forms),
        rng.integers(n_channels, size=(count, 2)),
        np.array([[1, 0], [-1, 1], [1, 1], [0, -1]]),
        rng.integers(-5, 6, (count, 9 * 16)).astype(np.float32),
        rng.integers(-99, 99, (count, 16)) + 0.5,
    )


def pooled(native, series, banks, factors, threads=2):
    out = np.empty((len(series), len(factors)), series.dtype)
    rows = series.reshape(len(series), -1)
    native.temporal_layer(rows, series.shape[2], 16.0, *banks, factors, out, threads)
    return out


@precisions
@pytest.mark.parametrize(("length", "n_channels"), [(9, 1), (10, 2), (33, 3), (257, 1), (1500, 2)])
def test_the_temporal_layer_is_the_reference(native, rng, dtype, length, n_channels):
    series = rng.normal(size=(5, n_channels, length)).astype(dtype)
    series[0] = 0
    banks, factors = random_banks(rng, length, n_channels), rng.random(4 * 96 - 7)
    expected = [
        [
            reference.temporal(signs @ row[channels], form, weights.reshape(9, 16), thresholds)
            for form, channels, signs, weights, thresholds in zip(*banks, strict=True)
        ]
        for row in np.rint(16.0 * series).astype(float)
    ]
    out = pooled(native, series, banks, factors)
    assert_allclose(out, np.reshape(expected, (5, -1))[:, :-7] * factors, rtol=2e-5, atol=1e-6)
    assert_array_equal(out, pooled(native, series, banks, factors, threads=1))


@precisions
def test_a_padded_series_is_pooled_over_its_own_length(native, rng, dtype):
    series, banks = (
        [rng.normal(size=(2, count)) for count in (40, 33, 66)],
        random_banks(rng, 33, 2),
    )
    series[0][:, -5:] = 0
    rows, out = padded(series).astype(dtype), np.empty((3, 384), dtype)
    native.temporal_layer(rows.reshape(3, -1), 133, 16.0, *banks, np.ones(384), out, 2, True)
    for each, found in zip(series, out, strict=True):
        assert_array_equal(found, pooled(native, each[None].astype(dtype), banks, np.ones(384))[0])


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [(0, 5, "do not fit"), (0, -1, "do not fit"), (1, 2, "out of range"), (1, -1, "out of range")],
)
def test_banks_that_reach_outside_are_refused(native, rng, part, value, message):
    banks = random_banks(rng, 33, 2)
    banks[part][0, 0] = value
    with pytest.raises(ValueError, match=message):
        pooled(native, np.ones((1, 2, 33)), banks, np.ones(4 * 96))


@pytest.mark.parametrize(("size", "n_outputs"), [(1, 1), (5, 3), (33, 2)])
def test_the_drift_filters_are_the_reference(native, rng, size, n_outputs):
    X, residuals = rng.normal(size=(50, size)), rng.normal(size=(50, 2 * n_outputs))
    weights, settings = rng.integers(3, size=50) / 2, np.array([[1, 0], [0.99, 3], [0.8, 100]])
    covariances, coef = settings[:, 1:] * np.eye(size).ravel(), np.zeros((3, 2 * n_outputs * size))
    losses, shares, errors = np.zeros((3, 2)), np.full((3, 2), 1 / 6), np.empty((50, n_outputs))

    def follow(rows):
        state = settings, covariances, coef, losses, shares, errors[rows]
        native.follow_drift(X[rows], residuals[rows], weights[rows], 0.9, 4, 10, *state)

    follow(slice(49))
    misses = np.empty((3, 2, n_outputs))
    for at, (keep, variance) in enumerate(settings):
        fitted, covariance = reference.drifting_coefficients(
            X[:49], residuals[:49], weights[:49], keep=keep, variance=variance
        )
        assert_allclose(coef[at], fitted.T.ravel(), atol=1e-9)
        assert_allclose(covariances[at], covariance.ravel(), atol=1e-9)
        misses[at] = (residuals[49] - X[49] @ fitted).reshape(2, -1)
    mixed = np.einsum("fr,fro->o", shares, misses)
    expected = 0.9 * losses + weights[49] * np.square(misses).sum(axis=2)
    follow(slice(49, 50))
    assert_allclose(errors[49], mixed)
    assert_allclose(losses, expected)
    odds = expected**-4 * [[10, 1], [1, 1], [1, 1]]
    assert_allclose(shares, odds / odds.sum())


def test_float64_series_at_a_high_level_are_exact(native, rng):
    series = rng.normal(size=(5, 2, 40)) + 1e7
    banks, factors = random_banks(rng, 40, 2), np.ones(4 * 96)
    taps = banks[3].reshape(4, 9, 16)
    taps[:, 0] -= taps.sum(axis=1)
    expected = [
        np.concatenate(
            [
                reference.temporal(signs @ row[channels], form, weights.reshape(9, 16), thresholds)
                for form, channels, signs, weights, thresholds in zip(*banks, strict=True)
            ]
        ).ravel()
        for row in np.rint(16 * series)
    ]
    assert_allclose(pooled(native, series, banks, factors), expected, rtol=1e-6, atol=1e-6)

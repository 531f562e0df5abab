"""The kernels of ramps, boxes and trees against the reference, at each CPU level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference
from kernel_checks import TOLERANCE, assert_close, precisions

SHAPES = [(1, 1, 1), (31, 3, 17), (65, 9, 64), (300, 40, 257)]


@precisions
@pytest.mark.parametrize(("rows", "inputs", "width"), SHAPES)
def test_ramps(native, rng, dtype, rows, inputs, width):
    X, out = (
        np.asfortranarray(rng.normal(size=(rows, inputs)), dtype),
        np.empty((rows, width), dtype),
    )
    knots, slopes = rng.normal(size=(2, width)).astype(dtype)
    given = (
        rng.integers(inputs, size=width),
        knots,
        slopes,
        rng.choice([1, np.inf], width).astype(dtype),
    )
    native.ramp_layer(X, *given, out, 3)
    assert_close(out, reference.ramps(X, *given), TOLERANCE[dtype])


@precisions
@pytest.mark.parametrize(("rows", "inputs", "width"), SHAPES)
def test_boxes(native, rng, dtype, rows, inputs, width):
    """With whole numbers, many rows lie on a bound."""
    X, out = rng.integers(5, size=(rows, inputs)).astype(dtype), np.empty((rows, width), dtype)
    columns = -np.sort(-rng.integers(-1, inputs, (width, 3)))
    lows, highs = rng.choice([-np.inf, 0, 1], (width, 3)), rng.choice([3, np.inf], (width, 3))
    given = X, columns, lows.astype(dtype), highs.astype(dtype)
    native.box_layer(*given, out, 3)
    assert_array_equal(out, reference.boxes(*given))
    for n in (1, 2, 3, 9):
        coef, scores = rng.normal(size=(width, n)), np.ones((rows, n))
        native.add_box_scores(*given, coef, scores, 3)
        assert_close(scores, 1 + out @ coef, 1e-13)
        values, sums = rng.normal(size=(rows, n)), np.ones((width, n))
        native.add_box_sums(*given, values, sums, 3)
        assert_close(sums, 1 + out.T @ values, 1e-13)
    with pytest.raises(ValueError, match="out of range"):
        native.box_layer(X, columns + inputs + 1, *given[2:], out, 3)


def boost(native, X, T, weights, *, rounds=1, splits=1, threads=1, least_kept=-np.inf, link=None):
    """The splits, and what is left of the targets, or under a link the scores."""
    out, residuals = np.empty((2 * rounds * splits, 8)), T.astype(np.float32)
    X, weights = X.astype(np.float32), weights.astype(np.float32)
    options = 255, rounds, splits, 8, 0.5, 3, 2, 1, least_kept, 7
    scores = np.zeros_like(residuals)
    options += link or "identity", 1, 4, scores
    native.boost_trees(
        X, np.sort(X.T.copy()), weights, np.arange(len(weights)), residuals, *options, out, threads
    )
    return out, scores if link else residuals


@pytest.mark.parametrize("outputs", [1, 2, 5, 15])
def test_each_tree_finds_the_best_split_of_its_half(native, rng, outputs):
    X, weights = rng.integers(12, size=(80, 4)), rng.uniform(0.5, 1.5, 80)
    T, rows = rng.normal(size=(80, outputs)) + (X[:, 2:3] > 7), np.arange(80)
    # Only the half that a row is in can gain from its target.
    is_first = [
        boost(native, rows[:, None], 1.0 * (rows[:, None] == row), weights)[0][0, 6] > 0
        for row in rows
    ]
    found = boost(native, X, T, weights)[0]
    for split, half in zip(found, (np.array(is_first), ~np.array(is_first)), strict=True):
        column, value, gain = reference.best_split(
            X[half], T[half], weights[half], least_weight=3, penalty=2
        )
        assert (split[2], X[half, column][X[half, column] <= split[3]].max()) == (column, value)
        assert split[6] == pytest.approx(gain, rel=1e-4)
        assert split[4] == pytest.approx(weights[X[:, column] <= split[3]].sum(), rel=1e-4)


def test_boosting_explains_rows_that_it_never_saw_on_any_threads(native, rng):
    X = rng.integers(10, size=(6000, 5))
    T = ((X[:, :1] > 3) & (X[:, 1:2] < 6)) + 0.5 * (X[:, 2:3] > 4) - 0.6
    (one, left), (five, _) = (
        boost(native, X, T, np.ones(5000), rounds=20, splits=7, threads=n) for n in (1, 5)
    )
    assert_array_equal(one, five)
    assert_allclose(left[5000:], 0, atol=0.01)


@pytest.mark.parametrize("link", ["sigmoid", "softmax", "exponential"])
def test_boosting_under_a_link_finds_the_scores_of_rows_that_it_never_saw(native, rng, link):
    X = rng.integers(4, size=(30_000, 3))
    scores = np.c_[X[:, 0] > 1, -1.0 * (X[:, 1] > 0), 0.5 * (X[:, 2] > 2)]
    expected = reference.LINKS[link](scores)
    # These targets are the expectations themselves, which leaves no noise.
    (one, found), (five, _) = (
        boost(native, X, expected, np.ones(25_000), rounds=70, splits=7, threads=n, link=link)
        for n in (1, 5)
    )
    assert_array_equal(one, five)
    assert_allclose(reference.LINKS[link](found[25_000:]), expected[25_000:], atol=0.01)


def test_chance_splits_keep_no_gain_and_end_the_boosting(native, rng):
    X, T = rng.normal(size=(4000, 5)), rng.normal(size=(4000, 1))
    splits = boost(native, X, T, np.ones(4000), rounds=50, splits=15, least_kept=0.2)[0]
    made = splits[splits[:, 2] >= 0]
    assert len(made) == 5 * 2 * 15
    assert abs(made[:, 7].sum()) < 0.2 * made[:, 6].sum()


@precisions
@pytest.mark.parametrize(("rows", "others", "width"), [(1, 1, 1), (7, 64, 17), (40, 131, 90)])
def test_shares_of_boxes(native, rng, dtype, rows, others, width):
    """Some players own two inputs, and some boxes bound one input twice."""
    X, background = (rng.integers(5, size=(count, 7)).astype(dtype) for count in (rows, others))
    columns, owners = -np.sort(-rng.integers(-1, 7, (width, 4))), np.array([0, 1, 1, 2, 3, 3, 4])
    lows, highs = rng.choice([-np.inf, 0, 1], (width, 4)), rng.choice([3, np.inf], (width, 4))
    boxes, coef = (columns, lows.astype(dtype), highs.astype(dtype)), rng.normal(size=(width, 2))
    out = np.ones((rows, 10))
    native.add_box_shares(X, background, *boxes, owners, coef, out, 3)
    exact = reference.shapley_values(
        lambda Z: reference.boxes(Z, *boxes) @ coef, X, background, owners
    )
    assert_allclose(out, 1 + exact.reshape(rows, -1), atol=1e-12)

"""The kernels of local neurons, and of products with a few columns, against the reference."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from elm_native import reference
from kernel_checks import BLOCKS, TOLERANCE, assert_close, precisions

WIDTH = 64


def partition(native, points, n_cells, seed=1, threads=3):
    planes = np.empty((n_cells, points.shape[1] + 1), np.float32)
    order, starts = np.empty(len(points), np.int64), np.empty(n_cells + 1, np.int64)
    native.grow_partition(points, seed, planes, threads)
    native.sort_into_cells(points, planes, order, starts, threads)
    return planes, order, starts


def placed(native, points, weights, residuals, n_cells, seed=1, threads=3):
    planes, *sorting = partition(native, points, n_cells, seed, threads)
    frames = np.empty((n_cells, points.shape[1] + 2), np.float32)
    centres = np.empty((n_cells, points.shape[1] * WIDTH), np.int8)
    rows = points, weights, *sorting
    native.place_neurons(*rows, residuals, 0.7, seed, frames, centres, threads)
    return planes, rows, frames, centres


def sample(rng, rows, size, outputs=1):
    points, residuals = (rng.normal(size=(rows, n)).astype("f") for n in (size, outputs))
    return points, rng.uniform(0.5, 2, rows).astype("f"), residuals


@pytest.mark.parametrize("n_cells", [1, 2, 3, 7, 64, 100])
def test_a_partition_has_cells_of_about_one_size(native, rng, n_cells):
    points = sample(rng, 3000, 16)[0]
    planes, order, starts = partition(native, points, n_cells)
    assert_array_equal(np.sort(order), np.arange(3000))
    found = np.arange(n_cells).repeat(np.diff(starts))
    assert_array_equal(found, reference.cells(points.astype(float), planes)[order])
    assert np.abs(np.diff(starts) - 3000 / n_cells).max() <= 3


@precisions
@pytest.mark.parametrize(("size", "outputs", "n_missing"), [(8, 1, 0), (16, 2, 5), (24, 7, 63)])
def test_outputs_and_scores(native, rng, dtype, size, outputs, n_missing):
    """Two partitions of five cells, two of which have no neurons, while the last lacks a few."""
    made = [placed(native, *sample(rng, 600, size), 5, seed) for seed in (1, 2)]
    planes, frames, centres = (np.concatenate([each[at] for each in made]) for at in (0, 2, 3))
    slots = np.array([[0, -1, 1, 2, 3], [4, 5, -1, 6, 7]])
    frames, centres = frames[slots.ravel() >= 0], centres[slots.ravel() >= 0]
    points, expected = rng.normal(size=(203, size)).astype(dtype), np.zeros((203, 8, WIDTH))
    for own_planes, own_slots in zip(np.split(planes, 2), slots, strict=True):
        found = own_slots[reference.cells(points, own_planes)]
        for slot in own_slots[own_slots >= 0]:
            inside = points[found == slot].astype(float)
            expected[found == slot, slot] = reference.cell_neurons(
                inside, frames[slot], centres[slot]
            )
    expected = expected.reshape(203, -1)[:, : 8 * WIDTH - n_missing]
    out, layer = np.full(expected.shape, np.nan, dtype), (planes, slots, frames, centres)
    native.local_layer(points, *layer, out, 3)
    assert_close(out, expected, TOLERANCE[dtype])
    coef, scores = rng.normal(size=(out.shape[1], outputs)), np.ones((203, outputs))
    native.add_local_scores(points, *layer, coef, scores, 3)
    assert_close(scores, 1 + expected @ coef, TOLERANCE[dtype])
    with pytest.raises(ValueError, match="slots do not fit"):
        native.local_layer(points, planes, slots + 1, frames, centres, out, 3)


def fitted(native, rows, frames, centres, residuals, least_gain=0.0, threads=3):
    coef, left = np.empty((len(frames) * WIDTH, residuals.shape[1])), residuals.copy()
    native.fit_cells(*rows, frames, centres, 0.15, 0.6, least_gain, left, coef, threads)
    return coef.reshape(len(frames), WIDTH, -1), left


@pytest.mark.parametrize(("n_rows", "outputs"), [(90, 1), (1000, 3), (2000, 16)])
def test_each_cell_is_a_ridge_fit_that_also_predicts_rows_without_weight(
    native, rng, n_rows, outputs
):
    points, weights, residuals = sample(rng, n_rows, 8, outputs)
    weights[::7] = 0
    _, rows, frames, centres = placed(native, points, weights, residuals, 3)
    coef, left = fitted(native, rows, frames, centres, residuals)
    for cell, inside in enumerate(np.split(rows[2], rows[3][1:-1])):
        neurons, own = (frames[cell], centres[cell]), points[inside].astype(float)
        hidden = reference.cell_neurons(own, *neurons)
        exact = reference.cell_readout(
            own, residuals[inside], weights[inside], *neurons, alpha=0.15
        )
        # The sums are in float32, and the cell's neurons are much alike.
        assert_close(hidden @ coef[cell], 0.6 * hidden @ exact, 2e-3)
        assert_close(residuals[inside] - left[inside], hidden @ coef[cell], 2e-4)


def test_a_cell_that_gains_too_little_keeps_its_residuals(native, rng):
    points, weights, residuals = sample(rng, 600, 8)
    _, rows, frames, centres = placed(native, points, weights, residuals, 2)
    residuals[rows[2][: rows[3][1]]] *= 1e-3
    coef, left = fitted(native, rows, frames, centres, residuals, least_gain=1)
    assert [each.any() for each in coef] == [False, True]
    assert np.count_nonzero(left != residuals) == rows[3][2] - rows[3][1]


def test_no_centre_is_a_row_even_where_rows_recur(native, rng):
    points, weights, residuals = sample(rng, 400, 8)
    points = points[np.arange(400) % 40]
    _, _, frames, centres = placed(native, points, weights, residuals, 1)
    steps = ((points - frames[0, :-2]) * frames[0, -2])[:, :, None] - centres.reshape(8, -1)
    assert np.linalg.norm(steps, axis=1).min() > 10


@pytest.mark.parametrize("n_distinct", [1, 2])
def test_a_cell_with_too_few_distinct_rows_has_no_neurons(native, rng, n_distinct):
    points, weights, residuals = sample(rng, 50, 8)
    _, rows, frames, centres = placed(
        native, points[np.arange(50) % n_distinct], weights, residuals, 1
    )
    assert not frames.any()
    assert not fitted(native, rows, frames, centres, residuals)[0].any()


def test_the_threads_do_not_change_the_result(native, rng):
    given, results = sample(rng, 5000, 8, 2), []
    for threads in (1, 5):
        planes, *cells = placed(native, *given, 17, threads=threads)
        results.append((planes[1:], *cells[1:], *fitted(native, *cells, given[2], threads=threads)))
    for one, five in zip(*results, strict=True):
        assert_array_equal(one, five)


@precisions
@pytest.mark.parametrize(("rows", "width"), BLOCKS)
@pytest.mark.parametrize("n", [1, 2, 5])
def test_thin_products(native, rng, dtype, rows, width, n):
    hidden = rng.normal(size=(rows, width)).astype(dtype)
    coef, scores = rng.normal(size=(width, n)), np.ones((rows, n))
    native.add_scores(hidden, coef, scores, 3)
    assert_close(scores, 1 + hidden @ coef, TOLERANCE[dtype])
    for squares in (False, True):
        values, sums = rng.normal(size=(rows, n)), np.ones((width, n))
        native.add_sums(hidden, values, squares, sums, 3)
        expected = hidden.T @ values
        expected[:, -1] = hidden.T ** (1 + squares) @ values[:, -1]
        assert_close(sums, 1 + expected, TOLERANCE[dtype])

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import Augment, reference
from elm_native._data.images import ImageLayout
from elm_native.layers import Conv, Dense

EVERYTHING = Augment(2, shift=1, flip=True, rotate=10, zoom=0.1, distort=0.5)


def with_copies(augment, X):
    layout = ImageLayout(*np.atleast_3d(X[0]).shape)
    return augment._with_copies(X.reshape(len(X), -1), layout, 2).reshape(len(X), -1, *X.shape[1:])


@pytest.fixture
def images(rng):
    X = rng.random((60, 6, 7))
    return X, X[:, :3].mean(axis=(1, 2)) + 0.01 * rng.normal(size=60)


def test_a_flip_is_the_mirror_image(rng):
    X = rng.integers(0, 256, (5, 6, 9, 3), np.uint8)
    assert_array_equal(with_copies(Augment(flip=True), X), np.stack([X, X[:, :, ::-1]], axis=1))


def test_shifts_are_whole_pixels_up_to_the_limit():
    X = np.zeros((1, 9, 9))
    X[0, 4, 4] = 1
    copies = with_copies(Augment(100, shift=1), X)[0]
    assert_allclose(copies.max(axis=(1, 2)), 1)
    assert_array_equal(copies.max(axis=0) > 0.5, np.pad(np.ones((3, 3)), 3))


def test_a_rotation_keeps_the_distance_from_the_centre():
    places = np.moveaxis(np.indices((11, 15)), 0, -1) - [5.0, 7.0]
    down, right = with_copies(Augment(100, rotate=30), places[None])[0, :, 5, 11].T
    assert_allclose(np.hypot(down, right), 4)
    assert 28 < np.abs(np.degrees(np.arctan2(down, right))).max() < 30


@pytest.mark.parametrize("solver", ["cholesky", "svd"])
@pytest.mark.parametrize("width", [12, 200])
def test_the_fit_is_that_of_stored_copies_and_leaves_them_out_together(images, rng, solver, width):
    (X, y), weights = images, rng.random(60) + 0.5
    options = {"hidden": Dense(width), "alpha": 0.5, "solver": solver, "sample_weight": weights}
    model = elm.fit(X, y, augment=EVERYTHING, **options)
    H = model.transform(with_copies(EVERYTHING, X).reshape(-1, 6, 7))

    def readout(row_weights):
        return reference.readout(
            H, y.repeat(3), alpha=0.5, fit_intercept=True, sample_weight=row_weights.repeat(3)
        )

    assert_allclose(model.coef[:, 0], readout(weights)[0], atol=1e-9)
    misses = []
    for row in range(60):
        coef, intercept = readout(weights * (np.arange(60) != row))
        misses.append(H[3 * row] @ coef + intercept - y[row])
    expected = np.sqrt(np.average(np.square(misses), weights=weights))
    assert model.report.estimated_error == pytest.approx(expected, rel=1e-8)
    assert model.report.n_samples == 60

    trainer = elm.Trainer(hidden=model.features, alpha=0.5, solver=solver, augment=EVERYTHING)
    for rows in np.split(np.arange(60), [1, 40]):
        trainer.update(X[rows], y[rows], sample_weight=weights[rows])
    trainer.update(1 - X[:3], y[:3])
    trainer.remove(1 - X[:3], y[:3])
    assert_allclose(trainer.solve().coef, model.coef, atol=1e-8)
    assert trainer.solve().report.estimated_error == pytest.approx(expected, rel=1e-6)


def test_forgetting_counts_rows_and_not_copies(images):
    X, y = images
    options = {"alpha": 0.5, "augment": EVERYTHING}
    model = elm.fit(X, y, hidden=10, sample_weight=0.9 ** np.arange(60)[::-1], **options)
    trainer = elm.Trainer(hidden=model.features, forgetting=0.9, **options)
    trainer.update(X[:25], y[:25])
    trainer.update(X[25:], y[25:])
    assert_allclose(trainer.solve().coef, model.coef, atol=1e-9)


def test_growing_and_pruning_with_copies(images):
    X, y = images
    grown = elm.selection.grow(X, y, hidden=60, step=10, alpha=0.5, augment=EVERYTHING)
    expected = elm.fit(X, y, hidden=grown.features, alpha=0.5, augment=EVERYTHING)
    assert_allclose(grown.coef, expected.coef, atol=1e-9)
    assert grown.report.estimated_error == pytest.approx(expected.report.estimated_error)
    assert elm.selection.prune(grown, X, y, augment=EVERYTHING).n_hidden <= grown.n_hidden


def test_flips_teach_what_the_rows_alone_do_not(rng):
    X, y = 0.1 * rng.random((200, 8, 8)), np.arange(200) % 2
    X[np.arange(200), 7 * y, 0] = 1
    plain, flipped = (
        elm.fit(X, y, hidden=50, augment=augment, random_state=0).score(X[:, :, ::-1], y)
        for augment in (None, Augment(flip=True))
    )
    assert plain < 0.9 < flipped


def test_copies_are_never_all_stored(rng):
    X = rng.integers(0, 256, (3000, 24, 24), np.uint8)
    tracemalloc.start()
    elm.fit(X, rng.random(3000), hidden=Conv(1, grid=1), alpha=1.0, augment=Augment(99, shift=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * X.nbytes / 3


def test_bad_input(images):
    X, y = images
    with pytest.raises(ValueError, match="alters nothing"):
        Augment(3)
    with pytest.raises(ValueError, match="zoom is a share"):
        Augment(zoom=1.1)
    with pytest.raises(TypeError, match="recipe such as"):
        elm.fit(X, y, augment="flip")
    with pytest.raises(ValueError, match="further than the 6 x 7"):
        elm.fit(X, y, augment=Augment(shift=6))
    with pytest.raises(ValueError, match="augment needs images"):
        elm.Trainer(augment=EVERYTHING).update(X[:, 0], y)
    features = elm.fit(X, y, hidden=5).features
    ours, theirs = elm.Trainer(hidden=features, augment=EVERYTHING), elm.Trainer(hidden=features)
    theirs.update(X, y)
    with pytest.raises(ValueError, match="differ in augment"):
        ours.merge(theirs)
    X[41, 2, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 41"):
        ours.update(X, y)

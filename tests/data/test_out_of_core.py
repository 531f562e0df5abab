"""Data on disk gives the model of the same data in memory, and is never read whole."""

import tracemalloc

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native._stream import state

OPTIONS = {"hidden": 30, "alpha": 0.1, "random_state": 0}


@pytest.fixture(params=["memmap", "hdf5", "zarr"])
def store(request, tmp_path):
    def write(name, array, chunk_rows=20_000):
        if request.param == "memmap":
            np.save(tmp_path / name, array)
            return np.load(tmp_path / f"{name}.npy", mmap_mode="r")
        if request.param == "hdf5":
            return file.create_dataset(name, data=array)
        chunks = (chunk_rows, *array.shape[1:])
        stored = zarr.open(
            tmp_path / name, mode="w", shape=array.shape, chunks=chunks, dtype=array.dtype
        )
        stored[:] = array
        return stored

    with h5py.File(tmp_path / "data.h5", "w") as file:
        yield write


def peak_bytes(job):
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_fit_and_predict(store, rng):
    X = rng.normal(size=(400_000, 40))
    y = X[:, 0] * X[:, 1]
    # Zarr's thread frees its buffers at no fixed time, so they must be small beside the bound.
    stored = store("X", X, chunk_rows=4000), store("y", y)
    model, peak = peak_bytes(lambda: elm.fit(*stored, **OPTIONS))
    assert peak < X.nbytes / 2
    assert_array_equal(model.coef, elm.fit(X, y, **OPTIONS).coef)
    assert_array_equal(model.predict(stored[0]), model.predict(X))


def test_a_trainer_reads_targets_and_weights_in_parts_too(store, rng, monkeypatch):
    monkeypatch.setattr(state, "_STORED_ROWS", 30_000)
    X, weights = rng.normal(size=(100_000, 4)), rng.random(100_000)
    y = (X[:, 0] > 0) + (np.arange(len(X)) > 90_000).astype(int)
    trainer = elm.Trainer(**OPTIONS)
    trainer.update(store("X", X), store("y", y), sample_weight=store("w", weights))
    model = trainer.solve()
    expected = elm.fit(X, y, hidden=model.features, alpha=0.1, sample_weight=weights)
    assert_allclose(model.coef, expected.coef, atol=1e-9)

    X[95_000, 2] = np.nan
    with pytest.raises(ValueError, match="from row 90000: X has NaN at row 5000, column 2"):
        trainer.update(store("bad", X), store("y2", y))
    assert trainer.n_samples == len(X)


def test_batches_from_an_iterator_take_constant_memory(rng):
    def train(n_batches):
        trainer = elm.Trainer(**OPTIONS)
        for X in (rng.normal(size=(2000, 10)) for _ in range(n_batches)):
            trainer.update(X, X[:, 0])

    assert peak_bytes(lambda: train(200))[1] < 1.1 * peak_bytes(lambda: train(10))[1]
    with pytest.raises(TypeError, match="Trainer"):
        elm.fit(iter([np.eye(2)]), [0.0, 1.0])


def test_stored_images_sorted_by_class(store, rng, monkeypatch):
    monkeypatch.setattr(state, "_STORED_ROWS", 9000)
    y = np.arange(30_000) // 10_000
    X = rng.random((len(y), 3, 4)) + y[:, None, None]
    trainer = elm.Trainer(hidden=30, alpha=0.1, random_state=0)
    trainer.update(store("X", X), store("y", y))
    model = trainer.solve()
    assert model.score(X, y) > 0.99
    assert_allclose(model.coef, elm.fit(X, y, hidden=model.features, alpha=0.1).coef, atol=1e-8)

"""Dask, on a real cluster of worker processes on loopback."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.dask
from elm_native._readout.statistics import Statistics
from elm_native.layers import RBF


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


def assert_equals_one_process(model, X, y, **options):
    expected = elm.fit(X, y, hidden=model.features, alpha=model.alpha, **options)
    assert model.report.n_samples == len(X)
    # Local neurons are fitted in stages, which depend on the rows that are held out.
    ours, theirs = model._dense_readout.weights, expected._dense_readout.weights
    assert_allclose(ours, theirs, rtol=0, atol=1e-6 * np.abs(theirs).max())


@pytest.mark.parametrize("options", [{"hidden": 100, "alpha": 0}, {"hidden": RBF(300)}, {}])
def test_data_sorted_by_class(client, satellite, options):
    X, y, X_test, y_test = satellite
    X, y = X[np.argsort(y)], np.sort(y)
    model = elm.dask.fit(da.from_array(X, (250, 20)), y, random_state=0, **options)
    assert_equals_one_process(model, X, y)
    predicted = elm.dask.predict(model, da.from_array(X_test, (700, 9)))
    assert predicted.shape == y_test.shape
    assert_array_equal(predicted.compute(), model.predict(X_test))
    assert model.score(X_test, y_test) > (0.89 if not options else 0.83)


def test_frames_with_text_weights_and_an_empty_partition(client, smooth, rng):
    X, y = smooth
    frame = pd.DataFrame(X).add_prefix("x")
    frame = frame.assign(site=np.repeat(list("abcd"), 250), w=rng.random(1000), y=y > 1)
    whole = dd.from_pandas(frame, npartitions=8)
    parts, frame = whole.map_partitions(lambda part: part[part.index >= 130]), frame[130:]
    inputs = list(frame.columns[:-2])
    options = {"class_weight": "balanced"}
    model = elm.dask.fit(parts[inputs], parts.y, sample_weight=parts.w, hidden=50, **options)
    assert_equals_one_process(model, frame[inputs], frame.y, sample_weight=frame.w, **options)
    predicted = elm.dask.predict(model, parts).compute()
    assert_array_equal(predicted.index, frame.index)
    assert_array_equal(predicted, model.predict(frame))


def test_a_worker_killed_midway(client, smooth, tmp_path):
    X, y = smooth

    def load(block, block_id=None):
        """The second read of one partition, which is the summing pass, kills its worker."""
        if block_id[0] == 6:
            for name in ("surveyed", "killed"):
                if not (tmp_path / name).exists():
                    (tmp_path / name).touch()
                    return block if name == "surveyed" else os._exit(9)
        return block

    rows = da.from_array(X, (100, 5)).map_blocks(load, meta=X[:0])
    model = elm.dask.fit(rows, y, hidden=50, alpha=0.1)
    assert (tmp_path / "killed").exists()
    assert_equals_one_process(model, X, y)
    client.wait_for_workers(2)


@pytest.mark.parametrize(("n_threads", "expected"), [(None, 1), (3, 3)])
def test_a_task_uses_one_thread_unless_told(smooth, monkeypatch, n_threads, expected):
    """In this process, where the default is not 1. Dask sets OMP_NUM_THREADS=1 for its workers."""
    seen, add = set(), Statistics.add
    monkeypatch.setattr("elm_native._train.options.thread_count", lambda asked: asked or 8)
    monkeypatch.setattr(Statistics, "add", lambda *given: (seen.add(given[2]), add(*given)))
    with dask.config.set(scheduler="synchronous"):
        X, y = (da.from_array(each, 250) for each in smooth)
        elm.dask.fit(X, y, hidden=30, alpha=0.1, n_threads=n_threads)
    assert seen == {expected}


def test_rows_need_not_travel():
    """No task takes two partitions, and all that tasks make of the rows is small."""
    X = da.random.default_rng(0).normal(size=(800_000, 20), chunks=(100_000, 20))
    partitions, sizes = set(), []

    def measure(key, result, graph, state, worker):
        assert len(partitions & state["dependencies"][key]) <= 1
        if np.shape(result) == X.chunksize:
            partitions.add(key)
        elif not isinstance(result, np.ndarray):
            sizes.append(len(pickle.dumps(result)))

    with dask.config.set(scheduler="synchronous"), Callback(posttask=measure):
        model = elm.dask.fit(X, X[:, 0] * 2, hidden=30, alpha=0.1)
    assert model.report.n_samples == len(X)
    assert len(partitions) >= 8
    assert 0 < sum(sizes) < X.nbytes / 10


def test_bad_input(client, smooth):
    X, y = smooth
    rows = da.from_array(X, (300, 5))
    with pytest.raises(TypeError, match="must be a Dask array"):
        elm.dask.fit(X, y)
    with pytest.raises(ValueError, match="1000 rows but y has 999"):
        elm.dask.fit(rows, y[1:])
    with pytest.raises(ValueError, match="task="):
        elm.dask.fit(rows, np.arange(1000) % 7 * 2)
    with pytest.raises(ValueError, match="NaN"):
        elm.dask.fit(da.where(rows > 3, np.nan, rows), y, hidden=9)


def test_rows_that_became_neurons_do_not_judge_the_fit(smooth):
    X, y = (da.from_array(each, 250) for each in smooth)
    with dask.config.set(scheduler="synchronous"):
        assert (
            elm.dask.fit(X, y, hidden=elm.layers.RBF(100), random_state=0).report.n_held_out == 250
        )


@pytest.mark.parametrize("step", ["shuffle", "merge", "set_index", "parquet"])
def test_rows_keep_their_targets(smooth, tmp_path, step):
    rows = pd.DataFrame(smooth[0], columns=list("abcde")).assign(
        y=smooth[1], key=np.arange(1000) % 50
    )
    frame = dd.from_pandas(rows, npartitions=8)
    if step == "parquet":
        frame.to_parquet(tmp_path)
    frame = {
        "shuffle": lambda: frame.shuffle("key"),
        "merge": lambda: frame.merge(dd.from_pandas(rows[["key"]][:50], 4), broadcast=False),
        "set_index": lambda: frame.set_index("key"),
        "parquet": lambda: dd.read_parquet(tmp_path),
    }[step]()
    X, options = list("abcde"), {"alpha": 0.1, "sample_weight": 2.0}
    model = elm.dask.fit(frame[X], frame["y"], hidden=30, **options)
    in_memory = elm.fit(frame[X], frame["y"], hidden=model.features, **options)
    assert_allclose(in_memory.coef, model.coef, atol=1e-8)
    assert_allclose(
        model.coef, elm.fit(rows[X], rows.y, hidden=model.features, **options).coef, atol=1e-8
    )


@pytest.mark.parametrize("labels", [["low", "high"], [False, True], [3, 8]])
def test_predictions_have_the_type_that_they_declare(smooth, labels):
    rows, y = pd.DataFrame(smooth[0], columns=list("abcde")), np.array(labels)[(smooth[1] > 0) * 1]
    model = elm.fit(rows, y, hidden=10, task="classification")
    lazy = elm.dask.predict(model, dd.from_pandas(rows, npartitions=3))
    assert lazy.dtype == lazy.compute().dtype
    assert lazy.compute().tolist() == model.predict(rows).tolist()

"""Frames and sparse matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
from elm_native.layers import RBF, Chain, Columns, Concat, Dense, Identity

libraries = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
LINEAR = {"hidden": Identity(), "alpha": 1e-6, "scale": None}


@pytest.fixture
def people(rng):
    towns = rng.choice(["Oslo", "Lima", "Bern"], 200)
    columns = {
        "age": rng.integers(18, 80, 200),
        "town": towns.tolist(),
        "pays": rng.random(200) < 0.5,
    }
    return columns, columns["age"] + 10.0 * (towns == "Lima")


@libraries
def test_columns_are_matched_by_name(frame, people, tmp_path):
    columns, y = people
    elm.save(elm.fit(frame(columns), y, random_state=0), tmp_path / "model")
    model = elm.load(tmp_path / "model")
    assert model.score(frame(columns), y) > 0.99
    shuffled = {"extra": ["x"] * 200} | dict(reversed(columns.items()))
    for same in (pd.DataFrame(shuffled), pl.DataFrame(shuffled), pd.DataFrame(columns).to_numpy()):
        assert_array_equal(model.predict(same), model.predict(frame(columns)))
    with pytest.raises(ValueError, match=r"lacks columns.*'town', 'pays'"):
        model.predict(frame({"age": [1]}))


@libraries
def test_a_numeric_frame_equals_its_array(frame, smooth):
    X, y = smooth
    table = frame({f"x{index}": column for index, column in enumerate(X.T)})
    of_array, of_frame = (elm.fit(each, y, hidden=40, random_state=0) for each in (X, table))
    assert_array_equal(of_frame.predict(X), of_array.predict(table))


@libraries
def test_text_is_one_hot_and_an_unseen_category_is_none_of_them(frame, people):
    columns, y = people
    model = elm.fit(frame(columns), y, **LINEAR)
    new = frame({"age": [30, 40], "town": ["Lima", "Quito"], "pays": [True, False]})
    assert_array_equal(model.transform(new), [[30, 0, 1, 0, 1], [40, 0, 0, 0, 0]])
    picked = elm.fit(frame(columns), y, **LINEAR | {"hidden": Columns(["town", 0])})
    assert_array_equal(picked.transform(new), [[0, 1, 0, 30], [0, 0, 0, 40]])


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.DataFrame({"c": pd.Categorical(values, categories=["z", "b", "a"])}),
        lambda values: pd.DataFrame({"c": pd.array(values, dtype="string")}),
        lambda values: pd.DataFrame({"c": pd.Series(values, dtype=object)}),
        lambda values: pd.DataFrame({"c": pd.Categorical([v and ord(v) for v in values])}),
        lambda values: pl.DataFrame({"c": pl.Series(values, dtype=pl.Categorical)}),
        lambda values: pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(["b", "a"]))}),
    ],
)
def test_categorical_types_and_their_missing_values(make):
    with pytest.raises(ValueError, match="NaN at row 3, column 'c'"):
        elm.fit(make(["a", "b", "b", None]), np.arange(4.0), **LINEAR)
    model = elm.fit(make(["a", "b", "b", None]), np.arange(4.0), missing="impute", **LINEAR)
    assert_allclose(model.transform(make(["b", "a"])), [[0, 1], [1, 0]])
    assert_allclose(model.transform(make([None])), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"n": pd.array([1, None, 3], "Int64"), "b": pd.array([True, False, None])}),
        pl.DataFrame({"n": [1, None, 3], "b": [True, False, None]}),
    ],
)
def test_nullable_numbers(table):
    model = elm.fit(table, np.arange(3.0), missing="impute", **LINEAR)
    assert_array_equal(model.transform(table), [[1, 1], [2, 0], [3, 0.5]])


def test_an_identifier_column_is_reported(people):
    columns, y = people
    model = elm.fit(pd.DataFrame(columns | {"id": [f"p{n}" for n in range(200)]}), y, **LINEAR)
    assert model.n_hidden == 6
    assert "column 'id'" in str(model.report)


def test_series_as_targets(people):
    columns, _ = people
    X, grades = pd.DataFrame(columns), 10 * (columns["age"] // 40 + 1)
    for y in (
        pd.Series(grades, dtype="category"),
        pd.Series(columns["town"]),
        pl.Series(columns["town"]),
    ):
        assert elm.fit(X, y, hidden=100, random_state=0).score(X, y) > 0.95


def test_bad_frames(people):
    columns, y = people
    model = elm.fit(pd.DataFrame(columns), y, **LINEAR)
    with pytest.raises(TypeError, match="'old' at row 1, column 'age'"):
        model.predict(pd.DataFrame({"age": [1, "old"], "town": "Lima", "pays": True}))
    for column, message in [
        (np.arange(200) * 1j, "in column 'c'"),
        (
            [*map(str, range(199)), "n/a"],
            "numbers written as text in column 'c', which holds 'n/a'",
        ),
    ]:
        with pytest.raises(TypeError, match=message):
            elm.fit(pd.DataFrame({"c": column}), y, hidden=5)
    with pytest.raises(ValueError, match="two columns named 'a'"):
        elm.fit(pd.DataFrame(np.ones((200, 2)), columns=["a", "a"]), y)
    with pytest.raises(TypeError, match="collect"):
        elm.fit(pl.LazyFrame(columns), y)


def test_penguins_as_they_are(shared):
    X = pd.read_csv(shared(datasets.locate, "penguins.csv")).sample(frac=1, random_state=0)
    y = X.pop("species")
    assert (
        elm.fit(X[:258], y[:258], missing="impute", random_state=0).score(X[258:], y[258:]) > 0.96
    )


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", None])
@pytest.mark.parametrize(
    "layer",
    [
        Concat(Dense(20), Dense(20, weights="pairs"), Identity()),
        Concat(RBF(20), RBF(5, centers="kmeans"), Chain(Columns([3, 1]), Dense(5))),
        "auto",
    ],
)
def test_sparse_equals_dense(rng, layer, scale):
    X = rng.lognormal(size=(300, 12)) * (rng.random((300, 12)) < np.linspace(0, 1, 12))
    X[5, 4], weights = np.nan, rng.integers(0, 3, 300)
    y, matrix = np.sqrt(X[:, 6:].sum(axis=1)), scipy.sparse.csr_array(X)
    options = {"hidden": layer, "scale": scale, "missing": "impute", "sample_weight": weights}
    dense, sparse = (elm.fit(each, y, random_state=0, **options) for each in (X, matrix))
    assert_allclose(sparse.predict(matrix), dense.predict(X), atol=1e-5)
    assert_allclose(sparse.predict(X), dense.predict(matrix), atol=1e-5)


@pytest.mark.parametrize("kind", ["csc_matrix", "coo_array", "lil_matrix", "csr_matrix"])
def test_sparse_formats_and_types(rng, kind):
    X, y = rng.integers(0, 2, (50, 6)).astype(bool), rng.normal(size=50)
    model = elm.fit(getattr(scipy.sparse, kind)(X), y, hidden=9, random_state=0)
    assert_allclose(model.predict(X), elm.fit(X, y, hidden=9, random_state=0).predict(X), atol=1e-4)


def test_sparse_entries_are_summed_and_left_as_they_were():
    matrix = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [1, 1, 0], [0, 2, 3]), shape=(2, 2))
    model = elm.fit(matrix, [0.0, 1.0], **LINEAR)
    assert_array_equal(model.transform(matrix), [[0, 3], [4, 0]])
    assert matrix.nnz == 3


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_sparse_values_are_located(value, word):
    X = np.eye(9)
    X[7, 2] = value
    with pytest.raises(ValueError, match=f"{word} at row 7, column 2"):
        elm.fit(scipy.sparse.csr_array(X), np.arange(9.0), missing="error")


def test_a_sparse_column_far_from_zero(smooth):
    X = (smooth[0] * [0.03, 1, 1, 1, 1] + [40.7, 0, 0, 0, 0]).astype(np.float32)
    model = elm.fit(X, smooth[1], hidden=Concat(RBF(50), Identity()), alpha=1.0)
    X[3, 0] = 0
    assert_allclose(model.transform(scipy.sparse.csr_array(X)), model.transform(X), atol=1e-5)


def test_hashed_text_uses_only_its_columns(rng):
    y, vocabulary = rng.integers(0, 4, 800), rng.choice(2**20, 400, replace=False)
    topical = 100 * y[:, None] + rng.integers(0, 100, (800, 6))
    words = vocabulary[np.hstack([topical, rng.integers(0, 400, (800, 6))])]
    X = scipy.sparse.csr_array(
        (np.ones(words.size), words.ravel(), 12 * np.arange(801)), (800, 2**20)
    )
    model = elm.fit(X[:600], y[:600], random_state=0)
    assert model.score(X[600:], y[600:]) > 0.93
    assert "400 of 1048576 columns" in str(model.report)
    assert_allclose(
        model.decision_function(X[:2].toarray()), model.decision_function(X[:2]), atol=1e-8
    )


def test_a_sparse_matrix_is_never_made_dense(rng):
    rows, columns = 100_000, 50_000  # 40 GB if dense.
    y = rng.integers(0, 2, rows)
    words = np.column_stack([y, rng.integers(2, columns, (rows, 4))])
    X = scipy.sparse.csr_array((np.ones(5 * rows), words.ravel(), 5 * np.arange(rows + 1)))
    tracemalloc.start()
    accuracy = elm.fit(X, y, hidden=64, random_state=0).score(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert accuracy > 0.95
    assert peak < 200e6

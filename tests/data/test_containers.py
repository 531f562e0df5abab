"""The same table gives the same model in every container, or a word of warning."""

import datetime
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native.sklearn import ELMClassifier, ELMRegressor, ELMTransformer

OPTIONS = {"hidden": 20, "alpha": 0.1, "random_state": 0, "missing": "impute", "dtype": "float64"}
CONTAINERS = [
    lambda frame: frame,
    lambda frame: pl.from_arrow(pa.Table.from_pandas(frame)),
    pa.Table.from_pandas,
    pa.RecordBatch.from_pandas,
    lambda frame: dd.from_pandas(frame, npartitions=2),
]


@settings(max_examples=40)
@given(
    st.integers(0, 99),
    st.sampled_from([30, 150]),
    st.sampled_from(CONTAINERS),
    st.sampled_from(["float64", "float32", "Int16", "Float64", "int64[pyarrow]"]),
    st.sampled_from([object, "string", "category", "string[pyarrow]"]),
    st.sampled_from([20, "auto"]),
)
def test_any_container_and_type(seed, rows, contain, numbers, text, hidden):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": rng.integers(99, size=rows) * 1.0, "b": rng.choice(list("pqr"), rows)}
    )
    y = frame.a.to_numpy() / 50 + (frame.b == "q").to_numpy() + rng.normal(size=rows)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    other, options = frame.astype({"a": numbers, "b": text}), OPTIONS | {"hidden": hidden}
    expected = elm.fit(frame, y, **options).predict(frame)
    model = elm.fit(contain(other), y, **options)
    assert_allclose(model.predict(contain(other[["b", "a"]])), expected, atol=1e-9)


@pytest.mark.parametrize("contain", CONTAINERS[:3])
def test_categories_that_are_numbers_keep_their_identity(rng, contain):
    code = rng.integers(4, size=200)
    dose, ids = np.array([0.1, 0.2, 0.123456789, 7])[code], code + 2**60
    frame = pd.DataFrame({"dose": pd.Categorical(dose), "id": pd.Categorical(ids)})
    model = elm.fit(frame, code % 2 * 1.0, **OPTIONS)
    new = pd.DataFrame({"dose": dose.astype("float32"), "id": pd.array([None, *ids[1:]], "Int64")})
    assert_array_equal(model.predict(contain(new))[1:], model.predict(frame)[1:])
    with pytest.warns(UserWarning, match="column 'id', 100% .* unseen"):
        model.predict(new.assign(id=code))


def test_text_in_a_column_that_was_empty_is_ignored(smooth):
    frame = pd.DataFrame({"x": smooth[0][:, 0], "remark": None})
    model = elm.fit(frame, smooth[1], **OPTIONS)
    assert_array_equal(model.predict(frame.assign(remark="late")), model.predict(frame))


def test_an_index_in_another_order_is_refused(smooth):
    X, y = pd.DataFrame(smooth[0]), pd.Series(smooth[1])
    model, shuffled = elm.fit(X, y.set_axis(y.index + 5000), **OPTIONS), y[::-1]
    for call in (
        lambda: elm.fit(X, shuffled, **OPTIONS),
        lambda: elm.fit(X, y, sample_weight=shuffled.abs(), **OPTIONS),
        lambda: model.score(X, shuffled),
        lambda: elm.Trainer(**OPTIONS).update(X, shuffled),
        lambda: ELMRegressor(**OPTIONS).fit(X, shuffled),
    ):
        with pytest.raises(ValueError, match="index"):
            call()


@pytest.mark.parametrize("kind", ["bytes", "StringDType"])
def test_labels_of_other_text_types_survive_a_file(smooth, tmp_path, kind):
    if kind == "StringDType" and not hasattr(np.dtypes, kind):
        pytest.skip("this NumPy has no StringDType")
    y = np.where(smooth[0][:, 0] > 0, "a rather long first label", "a rather long other label")
    y = y.astype(bytes).astype(object) if kind == "bytes" else y.astype("T")
    trainer = elm.Trainer(**OPTIONS)
    trainer.update(smooth[0][:500], y[:500])
    for fitted in (elm.fit(smooth[0], y, **OPTIONS), trainer):
        elm.save(fitted, tmp_path / "file")
        predicted = elm.load(tmp_path / "file").predict(smooth[0]).astype(object)
        assert np.mean(predicted == y.astype(object)) > 0.9


def test_decimals_are_quantities_and_times_are_refused(smooth):
    X, y = smooth[0], smooth[1].round(2)
    prices = [Decimal(str(each)) for each in y]
    assert_array_equal(elm.fit(X, prices, **OPTIONS).coef, elm.fit(X, y, **OPTIONS).coef)
    days = np.arange(1000)
    for times in (days.astype("M8[D]"), (days % 3).astype("m8[h]"), [datetime.timedelta(1)] * 1000):
        with pytest.raises(TypeError, match="y holds times"):
            elm.fit(X, times, **OPTIONS)


def test_estimators_take_integer_labels_by_position(smooth):
    frame, y = pd.DataFrame(smooth[0]), smooth[1]
    regressor = ELMRegressor(**OPTIONS).fit(frame, y)
    transformer = ELMTransformer(hidden=5).fit(frame)
    for other in (frame[[4, 3, 2, 1, 0]], frame.set_axis(range(10, 15), axis=1)):
        assert_array_equal(regressor.predict(other), regressor.predict(other.to_numpy()))
        assert_array_equal(transformer.transform(other), transformer.transform(other.to_numpy()))


def test_partial_fit_honours_or_refuses_a_change(smooth):
    X, y = smooth[0], (smooth[1] > 0) * 1
    classifier = ELMClassifier(**OPTIONS).fit(X, y).set_params(n_threads=1)
    classifier.partial_fit(X, y, classes=[0, 1, 2])
    assert (classifier.classes_.tolist(), classifier.predict_proba(X).shape) == (
        [0, 1, 2],
        (1000, 3),
    )
    with pytest.raises(ValueError, match="alpha has changed"):
        classifier.set_params(alpha=5.0).partial_fit(X, y)
    assert classifier.fit(X, y).partial_fit(X, y).alpha_ == 5

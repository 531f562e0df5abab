"""A column means the same through every way in."""

import datetime
import json
from pathlib import Path

import dask.dataframe
import dateutil.tz
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
import elm_native.dask
import elm_native.onnx
from elm_native.sklearn import ELMRegressor
from streams import feed

N = 400


def kind_of(values, name="c", y=None, **options):
    X = pd.DataFrame({name: values, "other": np.sin(np.arange(len(values)) ** 2)})
    y = np.cos(np.arange(len(values)) ** 2) if y is None else y
    return elm.fit(X, y, random_state=0, **options).features.schema.kinds[0]


def cycled(*cells):
    return [cells[at * 7 % len(cells)] for at in range(60)]


@pytest.mark.parametrize(
    ("values", "name", "kind"),
    [
        (cycled("1,200 km", "950 km", "310 km", "475 km", "n/a"), "c", "number"),
        (cycled("<0.4", "0.7", "1.9", ">3", "2.2"), "c", "number"),
        (cycled("2h 50m", "45m", "1h"), "c", "number"),
        (pd.timedelta_range("1h", periods=60, freq="5h").astype(str), "c", "number"),
        (pd.timedelta_range("1h", periods=60), "c", "number"),
        (cycled("01234", "02139", "10001"), "c", "category"),
        (cycled(1234, 2139, 10001), "zip_code", "category"),
        (cycled(1234, 2139, 10001), "area", "number"),
        (cycled("1", "2", "3"), "c", "category"),
        (pd.Categorical(cycled("1.5 kg", "2 kg", "3 kg")), "c", "category"),
        (pd.Categorical(cycled("2024-01-01", "2024-02-01")), "c", "category"),
        (cycled(20240331, 20231201, 20240229), "c", "date"),
        (cycled(20240331, 20231201, 20230229), "c", "number"),
        (cycled(1_700_000_000, 1_710_000_123, 1_690_000_007), "c", "date"),
        (cycled(1_700_000_000_000, 1_710_000_123_000), "created_at", "date"),
        (cycled("2023/01/31", "2023/02/01"), "c", "date"),
        (cycled("31.01.2023 2:30 PM", "01.02.2023 11:05 AM"), "c", "date"),
        (cycled("01/02/2023", "03/02/2023"), "c", "set aside"),
        (np.arange(60) * 7 + 1000, "customer_id", "set aside"),
        (np.arange(60), "c", "set aside"),
        (np.arange(60), "week", "number"),
        ([f"INV-{at:04}" for at in range(60)], "c", "set aside"),
    ],
)
def test_what_a_column_is_taken_for(values, name, kind):
    assert kind_of(values, name).kind == kind


def test_a_counter_stays_if_the_target_follows_it_but_not_if_that_sorted_the_rows(rng):
    counter, noise = np.arange(300), rng.normal(size=300)
    for y in (counter / 50 + noise, 2.0 * counter, np.sin(counter / 20)):
        assert kind_of(counter, y=y).kind == "number"
    for y in (np.sort(noise), np.sort(noise) > 0):
        assert kind_of(counter, y=y).kind == "set aside"


def test_a_named_layer_takes_a_frame_by_its_types():
    for values, kind in ((np.arange(60), "number"), (cycled("2023/01/31", "5 km"), "category")):
        assert kind_of(values, "row_id", hidden=5).kind == kind


def test_an_identifier_is_named_hides_no_copies_and_is_not_needed_later(rng):
    X = pd.DataFrame(rng.normal(size=(150, 4))).add_prefix("x").loc[np.arange(600) % 150]
    y = rng.normal(size=150)[X.index]
    model = elm.fit(X.assign(order_id=range(600)), y, random_state=0, ordered=False)
    assert "'order_id' is set aside" in str(model.report)
    assert model.report.estimated_error > 0.85
    assert_allclose(model.predict(X), model.predict(X.assign(order_id="new")))


def test_a_monotone_column_is_a_quantity_whatever_its_name():
    assert kind_of(cycled(1, 2, 3, 4), "grade_code", monotone={"grade_code": 1}).kind == "number"


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "Pacific/Auckland"])
def test_one_instant_gets_one_prediction(zone):
    times = pd.date_range("2038", periods=900, freq="11h", tz="UTC").tz_convert(zone)
    y = 1.0 * (times.hour == 9)
    in_dateutil = times.tz_convert(dateutil.tz.gettz(zone))
    forms = [times, times.astype(str), in_dateutil, times.tz_convert("UTC").astype(str)]
    for fitted in forms[:3]:
        # So rare a target might get the Poisson loss, which shrinks a sharp peak.
        model = elm.fit(pd.DataFrame({"at": fitted}), y, loss="squared", random_state=0)
        first, *others = (model.predict(pd.DataFrame({"at": form})) for form in forms)
        assert_allclose(first, y, atol=0.1)
        for other in others:
            assert_allclose(other, first, atol=1e-9)


def test_a_year_of_two_digits_falls_near_the_training_dates():
    born = pd.date_range("1940", "2000", periods=200).normalize()
    for cells in (born, born.strftime("%d-%b-%y")[born.year > datetime.date.today().year - 80]):
        model = elm.fit(
            pd.DataFrame({"born": cells}), born.year[-len(cells) :] * 1.0, random_state=0
        )
        assert model.predict(pd.DataFrame({"born": ["25-Dec-65"]})) == pytest.approx(1965, abs=1.5)


def test_the_end_of_the_month_is_learnt(rng):
    days = pd.date_range("2019", periods=1500)
    X, y = pd.DataFrame({"day": days}), 3.0 * days.is_month_end + 0.1 * rng.normal(size=1500)
    assert elm.fit(X[:1200], y[:1200], random_state=0).score(X[1200:], y[1200:]) > 0.9


def table(seed):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2022") + pd.to_timedelta(rng.integers(700, size=N), "D")
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N).round(3)),
            "flag": rng.random(N) < 0.5,
            "town": rng.choice(["Ayr", "Bath", "Köln", "New York", None], N),
            "zip": rng.choice(["01234", "02139", "10001", "94110"], N),
            "shop_id": rng.integers(100, 120, N),
            "day": days,
            "stamp": days.strftime("%Y%m%d").astype(int),
            "way": [f"{each:,} km" for each in rng.integers(100, 3000, N)],
            "row_id": np.arange(N),
        }
    )
    y = X["size"].fillna(2) + X.flag + (X.town == "Bath") + (X.zip == "01234") + X.shop_id % 3
    return X, (y + (days.day_of_week > 4) + 0.1 * rng.normal(size=N)).round(4)


def written(frame, form):
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[form](
        f"t.{form}", index=False
    )
    return f"t.{form}"


def by_file(form):
    def fit(X, y, cli):
        cli("fit", written(X.assign(y=y), form), "--target", "y", "-o", "model")
        return elm.load("model")

    return fit


def by_dask(X, y, cli):
    parts = dask.dataframe.from_pandas(X.assign(y=y), npartitions=2)
    with dask.config.set(scheduler="sync"):
        return elm.dask.fit(parts[list(X)], parts.y, random_state=0)


FITS = {
    "pandas": lambda X, y, cli: elm.fit(X, y, random_state=0),
    "polars": lambda X, y, cli: elm.fit(pl.from_pandas(X), y, random_state=0),
    "estimator": lambda X, y, cli: ELMRegressor(random_state=0).fit(X, y).model_,
    "trainer": lambda X, y, cli: feed(elm.Trainer(random_state=0), X, y, 100).solve(),
    "dask": by_dask,
    **{form: by_file(form) for form in ("csv", "xlsx", "parquet")},
}


def by_onnx(model, X):
    elm.onnx.export(model, "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    facts = {
        key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()
    }
    X = X.assign(
        day=(X.day - pd.Timestamp(0)).dt.total_seconds(),
        way=X.way.str.replace(r"\D", "", regex=True),
    )
    columns = [
        X[name]
        if labels is None
        else X[name].map(
            lambda cell, known=labels: np.nan if pd.isna(cell) else known.index(str(cell))
        )
        for name, labels in zip(facts["columns"], facts["categories"], strict=True)
    ]
    return session.run(None, {"X": np.array(columns, float).T})[0]


@pytest.mark.parametrize(("seed", "route"), list(enumerate(FITS)))
def test_a_table_fitted_by_any_route_is_predicted_alike_by_every_other(cli, seed, route):
    (X, y), (X_new, y_new) = table(seed), table(99)
    model = FITS[route](X, y, cli)
    expected = model.predict(X_new)
    assert model.score(X_new, y_new) > 0.85
    Path("model").exists() or elm.save(model, "model")
    for other in (
        pl.from_pandas(X_new),
        pa.table(X_new),
        X_new.astype({"zip": int}),
        X_new.astype(str),
    ):
        assert_allclose(model.predict(other), expected, atol=1e-9)
    for form in ("csv", "xlsx", "parquet"):
        rows = cli.json("predict", "model", written(X_new, form))["predictions"]
        assert_allclose([row["prediction"] for row in rows], expected, atol=1e-9)
    assert_allclose(by_onnx(model, X_new), expected, atol=1e-6)


@pytest.mark.parametrize(
    "written",
    [
        lambda v: f"{v} g" if v < 500 else f"{v / 1000:.4f} kg",
        lambda v: f"${v}K" if v < 500 else f"${v / 1000:.4f}M",
        lambda v: f"{v} {['months', 'Months', 'month'][v % 3]}",
        lambda v: f"USD {v}.00",
        lambda v: f"R$ {v}",
        lambda v: f"{v} sq ft",
        lambda v: f"{v // 10}:{v % 10 * 6:02}",
        lambda v: str(pd.Timedelta(hours=v - 500)),
    ],
)
def test_one_quantity_in_several_spellings(rng, written):
    y = rng.integers(1, 999, N)
    X = pd.DataFrame({"c": list(map(written, y.tolist()))})
    model = elm.fit(X, 1.0 * y, random_state=0)
    assert_allclose(model.predict(X), y, atol=5)
    assert_allclose([model.predict(X[at : at + 1])[0] for at in range(9)], y[:9], atol=5)


def test_a_cell_in_a_foreign_unit_is_named(rng):
    model = elm.fit(pd.DataFrame({"c": [f"{at} kg" for at in range(N)]}), np.arange(1.0 * N))
    with pytest.warns(UserWarning, match="'3 km' at row 2"):
        model.predict(pd.DataFrame({"c": ["1 kg", "2 kg", "3 km"]}))


@pytest.mark.parametrize(
    "labels",
    [
        2**60 + np.arange(40),
        (2**60 + np.arange(40)).astype(str),
        np.array(["1A", "2A", "3A", "4A", "5A", "1B"]),
    ],
)
def test_codes_are_not_merged_as_numbers(rng, labels):
    kind = kind_of(rng.choice(labels, 4 * N))
    assert (kind.kind, len(kind.labels)) == ("category", len(labels))


def test_reused_words_do_not_flatter_the_estimate(rng):
    """The rows come back rounded, so they are not recognised."""
    words, drawn = (
        ["".join(each) for each in rng.choice(list("abcdefgh"), (150, 6))],
        rng.integers(150, size=(1500, 7)),
    )
    X = pd.DataFrame(
        {"note": list(map(" ".join, np.take(words, drawn))), "x": rng.normal(size=1500)}
    )
    y = rng.normal(size=150)[drawn].sum(axis=1) + X.x + 0.3 * rng.normal(size=1500)
    first = elm.fit(X[:900], y[:900], random_state=0)
    model = elm.fit(X[:900].round(3), y[:900], hidden=first.features, random_state=0)
    error = np.sqrt(np.mean((model.predict(X[900:]) - y[900:]) ** 2))
    assert model.report.estimated_error > 0.85 * error


def test_a_dict_is_one_row(rng):
    X = pd.DataFrame({"town": rng.choice(["Ayr", "Bath"], N), "area": rng.random(N)})
    y, trainers = X.area + (X.town == "Ayr"), [elm.Trainer(hidden=9, random_state=0) for _ in "ab"]
    for at, row in enumerate(X[:60].to_dict("records")):
        trainers[0].update(row, y[at])
        trainers[1].update(X[at : at + 1], y[at : at + 1])
    row = {"area": 0.5, "town": "Ayr"}
    assert_allclose(trainers[0].predict(row), trainers[1].solve().predict(pd.DataFrame([row])))


def test_a_dict_with_numbered_keys_and_several_targets(rng):
    X, trainer = rng.normal(size=(30, 2)), elm.Trainer(hidden=9, random_state=0)
    for a, b in X:
        trainer.update({"a": a, "b": b}, [a, 2 * b])
    assert trainer.solve().coef.shape == (9, 2)
    model = elm.fit(X, X[:, 0], hidden=9)
    assert model.predict({1: 5.0, 0: -1.0}) == model.predict([[-1.0, 5.0]])

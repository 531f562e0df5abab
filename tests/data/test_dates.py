import datetime

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
import elm_native.dask
from elm_native.layers import Identity
from elm_native.sklearn import ELMRegressor
from streams import feed

PLAIN = {"hidden": Identity(), "alpha": 1, "scale": None, "missing": "impute"}


def frame(times):
    return pd.DataFrame({"at": times})


def inputs_of(X):
    return elm.fit(X, np.arange(len(X), dtype=float), **PLAIN).transform(X)


@pytest.fixture
def demand(rng):
    """Three years of a load that follows the local clock."""
    times = pd.date_range("2021", periods=3700, freq="7h", tz="Europe/Paris")
    season = np.cos(2 * np.pi * times.day_of_year / 365)
    y = (
        np.isin(times.hour, (8, 9, 17))
        + 2.0 * (times.day_of_week > 4)
        + season
        + np.arange(3700) / 2000
    )
    return frame(times), np.asarray(y + 0.05 * rng.normal(size=3700))


def test_the_hour_weekday_season_and_trend_carry_into_the_future(demand):
    X, y = demand
    model = elm.fit(X[:3000], y[:3000], ordered=True, random_state=0)
    assert np.sqrt(np.mean((model.predict(X[3000:]) - y[3000:]) ** 2)) < 0.2


def test_the_inputs_are_what_the_calendar_says():
    times = pd.date_range("1969-03-01 05:30", periods=500, freq="23h")
    trend, hour, sine, cosine, weekday, _, _, season, _, _ = inputs_of(frame(times)).T
    assert_allclose(trend, np.linspace(0, 1, 500))
    assert_allclose(24 * hour, times.hour + 0.5)
    assert_allclose(cosine + 1j * sine, np.exp(2j * np.pi * hour))
    assert_allclose(7 * weekday, times.day_of_week)
    assert np.abs((season - times.day_of_year / 365 + 0.5) % 1 - 0.5).max() < 0.01


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("min", 600, ()),
        ("h", 100, ("hour",)),
        ("h", 500, ("hour", "weekday")),
        ("D", 100, ("weekday",)),
        ("7D", 100, ("season",)),
        ("MS", 30, ("season",)),
        ("YS", 30, ()),
    ],
)
def test_a_cycle_needs_the_span_to_support_it(step, count, cycles):
    X = frame(pd.date_range("2020", periods=count, freq=step))
    assert elm.fit(X, np.arange(count) / 2, **PLAIN).features.schema.kinds[0].names == cycles


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_every_container_gives_the_same_inputs(zone):
    times = pd.Series(pd.date_range("2024-03-01", periods=90, freq="11h", tz=zone))
    times[5] = pd.NaT
    X = frame(times)
    model = elm.fit(X, np.arange(90.0), **PLAIN)
    objects = [None if each is pd.NaT else each.to_pydatetime() for each in times]
    same = [
        pl.from_pandas(X),
        pa.table(X),
        frame(times.dt.as_unit("s")),
        frame(pd.Series(objects, dtype=object)),
        X.convert_dtypes(dtype_backend="pyarrow"),
    ]
    for other in same:
        assert_allclose(inputs_of(other), model.transform(X))
    for other in (*same, frame([each and each.isoformat() for each in objects])):
        assert_allclose(model.transform(other), model.transform(X))


def test_days_in_any_type():
    days = pd.date_range("2024", periods=40)
    for other in (frame(days.date), frame(days.to_period()), pl.DataFrame({"at": list(days.date)})):
        assert_allclose(inputs_of(other), inputs_of(frame(days)))


def test_times_are_brought_to_the_zone_of_the_fit(demand):
    X, y = demand
    model, times = elm.fit(X, y, **PLAIN), X["at"].dt
    for other in (times.tz_convert("Asia/Tokyo"), times.tz_localize(None)):
        assert_allclose(model.transform(frame(other)), model.transform(X))
    with pytest.raises(ValueError, match="'at' has a time zone, but the earlier rows had none"):
        elm.fit(frame(times.tz_localize(None)), y, **PLAIN).predict(X)


def test_a_missing_date_is_named_or_imputed(demand):
    X, y = demand
    X.loc[::10, "at"], y[::10] = pd.NaT, 9
    with pytest.raises(ValueError, match="row 0, column 'at'"):
        elm.fit(X, y, hidden=5)
    model = elm.fit(X[:1000], y[:1000], missing="impute", random_state=0)
    for nothing in (pd.NaT, None, np.nan):
        assert model.predict(frame([nothing])) == pytest.approx(9, abs=0.2)


def test_text_is_a_date_only_where_it_leaves_no_doubt():
    days, y = pd.date_range("2024", periods=12).repeat(10), np.arange(120.0)
    assert elm.fit(frame(days.strftime("%Y-%m-%d")), y).features.schema.kinds[0].kind == "date"
    doubtful = frame(days.strftime("%d/%m/%Y"))
    assert "the day and the month" in str(elm.fit(doubtful.assign(x=y % 7), y).report)
    with pytest.raises(ValueError, match=r"no column to predict from.*the day and the month"):
        elm.fit(doubtful, y)
    with pytest.raises(ValueError, match="'03/04/2024' the day and the month are ambiguous"):
        elm.fit(frame(days), y, hidden=5).predict(frame(["03/04/2024"]))


def test_rows_out_of_order_are_noted(demand):
    X, y = demand
    rows = np.random.default_rng(0).permutation(len(y))
    assert "do not rise" in str(elm.fit(X.iloc[rows], y[rows], hidden=5, ordered=True).report)


def test_streams_estimators_and_dask_take_dates(demand, tmp_path):
    X, y = demand[0][:1500], demand[1][:1500]
    trainer = feed(elm.Trainer(random_state=0), X[:700], y[:700], 100)
    elm.save(trainer, tmp_path / "trainer")
    later = frame(X["at"].dt.tz_convert("UTC"))
    parts = dask.dataframe.from_pandas(X.assign(y=y), npartitions=3)
    for model in (
        feed(elm.load(tmp_path / "trainer"), later[700:], y[700:], 100).solve(),
        ELMRegressor(random_state=0).fit(X, y),
        elm.dask.fit(parts[["at"]], parts["y"], random_state=0),
    ):
        assert model.score(X, y) > 0.97


def test_a_stream_whose_first_date_is_missing():
    trainer, days = (
        elm.Trainer(missing="impute", random_state=0),
        pd.date_range("2024", periods=300),
    )
    trainer.update(frame([None]), [0.0])
    y = (days.day_of_week > 4).astype(float)
    assert (
        feed(trainer, frame(days), y, 100).solve().score(frame(days + datetime.timedelta(301)), y)
        > 0.9
    )


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York", "Australia/Sydney"])
def test_offsets_in_text_keep_the_clock_through_daylight_saving(zone):
    times = pd.date_range("2024", periods=1200, freq="5h", tz=zone)
    text, y = frame(times.astype(str)), (times.hour == 8) * 1.0
    for count in (300, 700):
        model = elm.fit(text[:count], y[:count], loss="squared", random_state=0)
        assert_allclose(model.predict(text[700:]), y[700:], atol=0.2)
        assert_allclose(model.predict(text[900:901]), model.predict(text)[900], atol=1e-9)
    in_utc = frame(times[:300].tz_convert("UTC").astype(str))
    assert_allclose(model.predict(in_utc), model.predict(text[:300]))


def test_a_word_among_dates_is_named_and_an_empty_cell_is_missing():
    text = frame(pd.date_range("2024", periods=200).astype(str))
    y, text.loc[5, "at"] = np.arange(200.0), ""
    model = elm.fit(text, y, missing="impute", random_state=0)
    assert model.predict(frame([""])) == model.predict(frame([None]))
    text.loc[5, "at"] = "unknown"
    assert "'unknown' among dates" in elm.fit(text, y, random_state=0).report.notes[0]

"""Reasons, the formats that `predict` writes, and the figures and words of the reports."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import elm_native as elm
from elm_native._base.labels import percent, readable
from elm_native._cli import writing

NOTES = ["=1+1", "007", "#N/A", "@_x0041_", "12345678901234567890", "a\x07b", "東京"]


@pytest.fixture
def houses(cli, rng):
    X = pd.DataFrame({"area": rng.uniform(50, 150, 600), "town": rng.choice(["Ayr", "=Bath"], 600)})
    X = X.assign(
        noise=rng.normal(size=600), sold=rng.choice(pd.date_range("2024", periods=200), 600)
    )
    X["price"] = 2e4 * X.area + 1e6 * (X.town == "Ayr") + 1.1e5 * rng.normal(size=600)
    X.to_csv("train.csv", index=False)
    new = X[:7].assign(note=NOTES, area=[100, 149, 51, 100, 100, 100, 100])
    new.to_csv("new.csv", index=False)
    return X, new, cli("fit", "train.csv", "--target", "price", "-o", "model").out


def predicted(cli, data, *flags):
    return pd.DataFrame(cli.json("predict", "model", data, *flags)["predictions"])


def test_reasons_are_measured_from_a_usual_row_of_the_fit(cli, houses):
    X, new, _ = houses
    found = predicted(cli, "new.csv", "--reasons", 9)
    assert list(found.reason_1[:3]) == ["town", "area", "area"]
    assert_allclose(found.effect_1[1:3], 2e4 * (new.area[1:3] - X.area.mean()), rtol=0.1)
    assert_allclose(
        found.prediction - found.filter(like="effect").sum(axis=1), X.price.mean(), rtol=0.01
    )
    new[1:2].to_csv("one.csv", index=False)
    cli("update", "model", "train.csv", "-o", "later")
    assert predicted(cli, "one.csv", "--reasons", 1).effect_1[0] == pytest.approx(found.effect_1[1])
    assert "area" in cli("predict", "later", "one.csv", "--reasons", 1).out


def test_a_model_from_python_is_compared_with_the_table(cli, houses):
    X = houses[0]
    elm.save(elm.fit(X[["area", "noise"]], np.digitize(X.area, [80, 120]), random_state=0), "model")
    assert "at least 10 rows" in cli.fails("predict", "model", "new.csv", "--reasons", 1)
    found = predicted(cli, "train.csv", "--reasons", 1)
    assert ((found.reason_1 == "area") & (found.effect_1 > 0)).mean() > 0.95


def test_text_stays_text_in_a_workbook_and_in_parquet(cli, houses):
    for name in ("out.xlsx", "out.parquet"):
        cli("predict", "model", "new.csv", "--copy", "note", "-o", name)
    table, expected = pd.read_parquet("out.parquet"), predicted(cli, "new.csv").prediction
    assert (list(table.note), list(table.prediction)) == (NOTES, list(expected))
    notes, prices = openpyxl.load_workbook("out.xlsx").active.iter_cols(min_row=2)
    assert {each.data_type for each in notes} == {"s"}
    assert [openpyxl.utils.escape.unescape(each.value) for each in notes] == NOTES
    assert_allclose([each.value for each in prices], expected, rtol=1e-14)


def test_copied_columns_keep_their_types(cli, houses):
    new = houses[1].assign(flag=True, stay=pd.Timedelta("3h"), note=" x ")
    new.to_parquet("new.parquet")
    names = ["sold", "flag", "stay", "note"]
    for name in ("out.xlsx", "out.parquet"):
        cli("predict", "model", "new.parquet", *(f"--copy={each}" for each in names), "-o", name)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[names], new[names])
    _, row, *_ = openpyxl.load_workbook("out.xlsx").active.values
    assert (row[0], row[1], row[3]) == (new.sold[0], True, " x ")


def test_update_names_far_inputs(cli, houses):
    X = houses[0][:5]
    X.assign(area=X.area * [1, 1000, 1, 1, 1]).to_csv("far.csv", index=False)
    notes = " ".join(cli.json("update", "model", "far.csv")["notes"])
    assert "far beyond all the others: line 3;" in notes
    assert "'area'" in notes


def test_reasons_are_for_the_positive_class(cli, houses):
    cli("fit", "train.csv", "--target", "town", "-o", "model")
    ayr, bath = (
        predicted(cli, "new.csv", "--reasons", 1, *each) for each in ([], ["--positive==Bath"])
    )
    assert_allclose(ayr.effect_1, -bath.effect_1, atol=1e-5)
    assert "favours 'Ayr'" in cli("predict", "model", "new.csv", "--reasons", 1).err


def test_a_sheet_that_would_be_cut_short_is_refused(cli, houses, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 8)
    cli("predict", "model", "new.csv", "-o", "full.xlsx")
    assert ".parquet" in cli.fails("predict", "model", "train.csv", "-o", "over.xlsx")
    houses[1].assign(note="x" * 2**15).to_csv("new.csv", index=False)
    assert "in a cell" in cli.fails(
        "predict", "model", "new.csv", "--copy", "note", "-o", "over.xlsx"
    )
    assert not Path("over.xlsx").exists()


def test_an_empty_row_is_named(cli, houses):
    Path("gap.csv").write_text(
        "area,town,noise,sold\n60,Ayr,0,2024-02-02\n,,,\n70,Ayr,0,2024-02-02\n"
    )
    assert "as at line 3, get no prediction" in cli("predict", "model", "gap.csv").err


def test_no_report_has_an_exponent(cli, houses):
    commands = (
        ("evaluate", "model", "train.csv"),
        ("explain", "model", "train.csv"),
        ("info", "model"),
    )
    for text in (houses[2], *(cli(*each).out for each in commands)):
        assert not re.search(r"\de[-+]\d", text), text
    assert re.search(r"RMSE 1\d\d,\d00", houses[2])


@pytest.mark.parametrize(
    ("value", "text"),
    [(108_412.0, "108,400"), (-0.00012, "-0.00012"), (0.0, "0"), (9.99996, "10"), (1e30, "1e+30")],
)
def test_numbers_as_people_write_them(value, text):
    assert readable(value) == text


def test_a_rare_share_is_not_rounded_away():
    assert list(map(percent, [0.5, 0.9983, 0.00004, 1])) == ["50.0%", "99.83%", "0.0040%", "100.0%"]


def test_a_rare_class_gets_a_threshold_a_lift_and_calibration(cli, rng):
    X = pd.DataFrame(rng.normal(size=(9000, 2)), columns=["amount", "noise"])
    X["fraud"] = 1 * (rng.logistic(size=9000) + 1.5 * X.amount > 5.5)
    X[:5000].to_csv("train.csv", index=False)
    (test := X[5000:]).to_csv("test.csv", index=False)
    fitted = cli.json("fit", "train.csv", "--target", "fraud", "-o", "model")
    found = cli.json("evaluate", "model", "test.csv", "--plot", "plot.svg")
    left = found["log_loss"] / found["baseline_log_loss"]
    assert fitted["estimated_loss"] / fitted["baseline_loss"] == pytest.approx(left, abs=0.1)
    given = predicted(cli, "test.csv", "--probabilities").probability_1.to_numpy()
    precision, recall, _ = metrics.precision_recall_curve(test.fraud, given)
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()
    assert metrics.f1_score(test.fraud, given >= found["suggested"]["threshold"]) == pytest.approx(
        best
    )
    top = test.fraud.to_numpy()[np.argsort(-given)[:400]]
    assert found["lift_in_top_tenth"] == pytest.approx(top.mean() / test.fraud.mean(), rel=0.02)
    assert len(found["calibration"]) >= 8
    worth = cli.json("explain", "model", "test.csv")
    assert (worth["metric"], worth["columns"][0]["name"]) == ("log loss", "amount")
    assert worth["columns"][0]["importance"] > 0.01


def test_a_rate_is_scored_by_its_weighted_deviance(cli, rng):
    X = pd.DataFrame({"age": rng.normal(size=1000), "years": rng.uniform(0.1, 2, 1000)})
    X["rate"] = rng.poisson(np.exp(X.age - 1) * X.years) / X.years
    X.to_csv("all.csv", index=False)
    X.drop(columns="years").to_csv("bare.csv", index=False)
    cli(
        "fit",
        "all.csv",
        "--target",
        "rate",
        "--weight",
        "years",
        "--loss",
        "poisson",
        "-o",
        "model",
    )
    means = predicted(cli, "all.csv").prediction
    for name, weights in {"all.csv": X.years, "bare.csv": None}.items():
        found = cli.json("evaluate", "model", name, "--plot", "plot.png")
        expected = metrics.mean_poisson_deviance(X.rate, means, sample_weight=weights)
        assert found["deviance"] == pytest.approx(expected, rel=1e-3)
        assert found["mean_target"] == pytest.approx(np.average(X.rate, weights=weights))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target", "noise", "--loss", "poisson"], "but the target is"),
        (["--target", "price", "--task", "multilabel"], "--task|0 and 1"),
    ],
)
def test_messages_name_flags(cli, houses, flags, words):
    message = cli.fails("fit", "train.csv", "-o", "other", *flags)
    assert re.search(words, message)
    assert not re.search(r"\w=|\b[Xy] (has|is)", message)

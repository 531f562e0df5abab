"""`explain`, and what `evaluate` and `predict` say of a rare class."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import elm_native as elm
from elm_native._cli import ranking
from elm_native._cli.dependence import Dependence


@pytest.fixture
def table(cli, rng):
    """Few different rows, so that probabilities tie."""
    frame = pd.DataFrame(
        {
            "amount": rng.integers(8, size=900) / 2,
            "shop $": rng.choice(["web", "till", "phone"], 900),
            "day": rng.choice(pd.date_range("2024", periods=4), 900),
        }
    )
    risk = frame.amount + 2 * (frame["shop $"] == "web") + 0.7 * rng.normal(size=900)
    frame["risk"], frame["card"] = risk, np.where(risk > 4.5, "fraud", "ok")
    frame["band"] = np.array(["low", "mid", "top"])[np.digitize(risk, [2, 4])]
    frame["a"], frame["b"] = 1 * (risk > 4), 1 * (risk < 1)
    frame[600:].to_csv("test.csv", index=False)

    def fit(*targets):
        frame[:600][["amount", "shop $", "day", *targets]].to_csv("train.csv", index=False)
        cli("fit", "train.csv", "-o", "model", *(f"--target={each}" for each in targets))
        return frame[600:]

    return fit


def predicted(cli, *flags):
    return pd.DataFrame(cli.json("predict", "model", "test.csv", *flags)["predictions"])


@pytest.mark.parametrize("targets", [["risk"], ["card"], ["band"], ["a", "b"]])
def test_explain_ranks_the_columns_and_draws_them(cli, table, targets):
    table(*targets)
    found = cli.json("explain", "model", "test.csv", "--plot", "plot.svg")
    assert {each["name"] for each in found["columns"][:2]} == {"amount", "shop $"}
    assert found["columns"][1]["importance"] > 0.02 > found["columns"][2]["importance"]
    assert Path("plot.svg").read_text().count('id="axes_') == 4
    lines = cli("explain", "model", "test.csv").out.splitlines()
    assert float(lines[3].split()[-2]) == pytest.approx(found["columns"][0]["importance"], rel=0.01)


@pytest.fixture
def drawn(cli, monkeypatch):
    """Runs `explain --plot`, and gives each panel by its label."""

    def run(data):
        panels = {}
        draw = Dependence.draw
        monkeypatch.setattr(
            Dependence, "draw", lambda self, *rest: draw(panels.setdefault(self.label, self), *rest)
        )
        cli("explain", "model", data, "--plot", "plot.png")
        return panels

    return run


def test_the_drawn_dependence_is_the_planted_one(table, drawn):
    table("risk")
    panels = drawn("test.csv")
    amount, shop = (
        dict(zip(panels[name].places, panels[name].means[:, 0], strict=True))
        for name in ("amount", "shop $")
    )
    assert amount[3] - amount[0.5] == pytest.approx(2.5, abs=0.3)
    assert shop["web"] - shop["till"] == pytest.approx(2, abs=0.3)


def test_weekdays_missing_cells_and_targets_of_any_size_are_drawn(cli, rng, drawn):
    when = pd.date_range("2021", periods=1100, freq="D")
    is_ticked = rng.random(1100) < 0.5
    frame = pd.DataFrame({"when": when, "tick": np.where(is_ticked, "x", "")})
    noise = 0.05 * rng.normal(size=1100)
    frame.assign(u=(when.day_of_week > 4) + noise, w=1e4 * (is_ticked + noise)).to_csv(
        "data.csv", index=False
    )
    cli("fit", "data.csv", "--target", "u", "--target", "w", "-o", "model")
    panels = drawn("data.csv")
    days, tick = panels["when: weekday"], panels["tick"]
    assert days.places[days.means[:, 0] > 1].tolist() == ["Sat", "Sun"]
    assert tick.means[0, 1] - tick.if_missing[1] == pytest.approx(2, abs=0.1)


def test_explain_takes_the_log_loss_and_refuses_other_labels(cli, table):
    rows = table("card")
    found = cli.json("explain", "model", "test.csv", "--metric", "log_loss")
    assert found["score"] == pytest.approx(cli.json("evaluate", "model", "test.csv")["log_loss"])
    rows.assign(card=1 * (rows.card == "ok")).to_csv("coded.csv", index=False)
    assert "none of the model's classes" in cli.fails("explain", "model", "coded.csv")


def test_infinite_bounds_and_missing_glyphs_get_a_note(cli, table):
    table("risk")
    for coverage in (0.9, 0.9999):
        notes = cli.json("predict", "model", "test.csv", "--interval", coverage)["notes"]
        assert any("too few rows" in note for note in notes) == (coverage > 0.9)
    pd.read_csv("train.csv").rename(columns={"amount": "金额"}).to_csv("train.csv", index=False)
    cli("fit", "train.csv", "--target", "risk", "-o", "model")
    assert cli("explain", "model", "train.csv", "--plot", "a.png").err.count("in the plot") == 1


def test_explain_opens_a_model_from_python(cli, smooth):
    X, y = smooth
    elm.save(elm.fit(X, y, hidden=80, random_state=0), "model")
    pd.DataFrame(X).assign(y=y).to_csv("data.csv", index=False)
    assert "pass --target" in cli.fails("explain", "model", "data.csv")
    found = cli.json("explain", "model", "data.csv", "--target", "y", "--plot", "plot.pdf")
    assert {each["name"] for each in found["columns"][:3]} == {"0", "1", "2"}


@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_two_classes_score_as_in_scikit_learn(cli, table, positive):
    truth, flags = (
        table("card").card.to_numpy() == positive,
        ["--positive", positive.title()],
    )
    given = predicted(cli, "--probabilities")[f"probability_{positive}"]
    found = cli.json("evaluate", "model", "test.csv", *flags)
    assert found["positive"] == positive
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, given))
    assert found["average_precision"] == pytest.approx(
        metrics.average_precision_score(truth, given)
    )
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, given))
    assert any("common class" in note for note in found["notes"]) == (positive == "ok")

    threshold = np.sort(given)[200]
    flags += ["--threshold", repr(float(threshold))]
    assert ((predicted(cli, *flags).prediction == positive) == (given >= threshold)).all()
    moved = cli.json("evaluate", "model", "test.csv", *flags)
    assert moved["accuracy"] == pytest.approx(np.mean((given >= threshold) == truth))
    assert moved["accuracy"] != found["accuracy"]
    assert moved["roc_auc"] == found["roc_auc"]


def test_reports_are_about_a_rare_class_that_sorts_first(cli, table):
    table("card")
    found = cli.json("evaluate", "model", "test.csv")
    assert found == cli.json("evaluate", "model", "test.csv", "--positive", "fraud")
    assert "--positive fraud has the best F1" in cli("evaluate", "model", "test.csv").out
    assert "favours 'fraud'" in cli("predict", "model", "test.csv", "--reasons", 1).err
    assert cli.json("evaluate", "model", "test.csv", "--threshold", 0.5)["positive"] == "ok"
    model, X = elm.load("model"), pd.read_csv("test.csv")[["amount", "shop $", "day"]]
    reasons = elm.significance.contributions(model, X[:1], background=X[:50])
    assert reasons.plot().get_xlabel() == "score for fraud"


def test_many_classes_are_each_ranked_against_the_rest(cli, table):
    rows = table("band")
    given = predicted(cli, "--probabilities").filter(like="probability")
    found = cli.json("evaluate", "model", "test.csv", "--plot", "plot.svg")
    assert found["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(rows.band, given, multi_class="ovr")
    )
    assert all(title in Path("plot.svg").read_text() for title in ("ROC", "calibration"))
    assert "--positive" in cli.fails("predict", "model", "test.csv", "--threshold", 0.2)
    labels = predicted(cli, "--threshold", 0.2, "--positive", "top").prediction
    assert ((labels == "top") == (given.probability_top >= 0.2)).all()
    assert set(labels) == {"low", "mid", "top"}

    rows[rows.band == "low"].to_csv("low.csv", index=False)
    assert cli.json("evaluate", "model", "low.csv", "--plot", "plot.png")["roc_auc"] is None


def test_labels_each_take_the_threshold(cli, table):
    truth = table("a", "b")[["a", "b"]].to_numpy()
    found = predicted(cli, "--probabilities", "--threshold", 0.1)
    given = found.filter(like="probability").to_numpy()
    assert (found.filter(like="prediction").to_numpy() == (given >= 0.1)).all()
    scores = cli.json("evaluate", "model", "test.csv", "--plot", "plot.png")
    assert scores["average_precision"] == pytest.approx(
        metrics.average_precision_score(truth, given)
    )
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth.ravel(), given.ravel()))


def test_a_huge_table_is_ranked_from_a_sample(cli, table, monkeypatch):
    table("card")
    whole = cli.json("evaluate", "model", "test.csv")
    monkeypatch.setattr(ranking, "_MOST_PROBABILITIES", 400)
    found = cli.json("evaluate", "model", "test.csv")
    assert 0 < abs(found["roc_auc"] - whole["roc_auc"]) < 0.03
    assert any("from a sample" in note for note in found["notes"])


def test_thresholds_that_mean_nothing_are_refused(cli, table):
    table("card")
    for flags, message in [
        ("--threshold 20", "probability from 0 to 1"),
        ("--threshold nan", "probability from 0 to 1"),
        ("--threshold 0.2 --positive theft", "'fraud', 'ok'"),
        ("--positive fraud", "--threshold"),
    ]:
        assert message in cli.fails("predict", "model", "test.csv", *flags.split())
    table("risk")
    assert "regression" in cli.fails("evaluate", "model", "test.csv", "--threshold", 0.2)

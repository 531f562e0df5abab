"""What is handed on holds no training row, and what an update needs is kept safe beside it."""

import os
import pickle
import shutil
import stat
import subprocess
import sys
import xml.dom.minidom
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native._features import InSequence, Penalised, RadialNeurons, SideBySide
from elm_native.sklearn import ELMClassifier, ELMRegressor
from make_golden import GOLDEN


def patients(count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 100, (count, 6)).round(4), columns=list("abcdef"))
    return X, (np.sin(X.a / 20) * X.b + X.c / 10 + rng.normal(size=count)).round(4).to_numpy()


def share_in(content, values):
    forms = ((each.tobytes(), np.float32(each).tobytes()) for each in np.ravel(values))
    return np.mean([double in content or single in content for double, single in forms])


def kernels(neurons, inputs):
    """Each radial layer, with the inputs that it sees."""
    match neurons:
        case RadialNeurons():
            yield neurons, inputs
        case Penalised():
            yield from kernels(neurons.neurons, inputs)
        case SideBySide():
            for part in neurons.parts:
                yield from kernels(part, inputs)
        case InSequence():
            for stage in neurons.stages:
                yield from kernels(stage, inputs)
                inputs = stage.outputs(inputs, float, 1)


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize(
    ("count", "options"),
    [(4, {}), (50, {}), (200, {}), (2000, {}), (200, {"effort": "high"}), (400, {"alpha": 0})],
)
def test_no_centre_is_a_training_row(count, options, copies):
    X, y = patients(count)
    rows = np.arange(count).repeat(copies)
    features = elm.fit(X.iloc[rows], y[rows], ordered=False, random_state=0, **options).features
    inputs = features.scaling.apply(features.schema.read(X), slice(None), np.dtype(float), 1)
    found = list(kernels(features.neurons, inputs))
    assert found
    for kernel, points in found:
        distances = np.linalg.norm((kernel.centres[:, None] - points) * kernel.stretch, axis=2)
        nearest, second = np.sort(distances)[:, :2].T
        assert nearest.min() > 0
        assert np.mean(nearest < 0.1 * second) < 0.02


@pytest.mark.parametrize("hidden", ["auto", 20, 900])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_pickled_estimator_holds_no_rows_and_goes_on(hidden, start):
    X, y = patients(500)
    estimator = getattr(ELMRegressor(hidden=hidden, random_state=0), start)(X[:300], y[:300])
    content = pickle.dumps(estimator)
    assert share_in(content, y[:300]) < 0.02
    assert share_in(content, X[:300]) < 0.05
    loaded = pickle.loads(content)
    assert_allclose(loaded.predict(X), estimator.predict(X), atol=1e-6)
    assert_allclose(loaded.feature_importances_, estimator.feature_importances_)
    before = loaded.model_
    after = pickle.loads(pickle.dumps(loaded)).partial_fit(X[300:301], y[300:301]).model_
    expected = elm.fit(X[:301], y[:301], hidden=after.features, alpha=after.alpha)
    assert_allclose(after.predict(X), expected.predict(X), atol=0.01 * y.std())
    assert after.report.estimated_error == before.report.estimated_error
    assert_allclose(after.novelty(X), before.novelty(X))
    assert loaded.partial_fit(*patients(2000, 1)).model_.report.n_held_out > 300


def test_the_sums_of_few_rows_do_not_single_those_rows_out():
    X, y = patients(50)
    loaded = pickle.loads(pickle.dumps(ELMRegressor(random_state=0).fit(X, y)))
    sums = loaded._sums.sums
    values, vectors = np.linalg.eigh(sums.square.dense(), "U")
    null_space = vectors[:, values < 1e-10 * values.max()]
    hidden = loaded.model_.transform(X) - sums.mean[:-1]
    assert np.linalg.norm(hidden @ null_space, axis=1).min() > 1e-3


def test_an_unpickled_classifier_learns_a_new_class():
    X = patients(600)[0]
    estimator = ELMClassifier(random_state=0).fit(X[X.a < 70], np.digitize(X.a[X.a < 70], [35]))
    loaded = pickle.loads(pickle.dumps(estimator))
    labels = np.digitize(X.a, [35, 70])
    assert loaded.partial_fit(X[X.a >= 70], labels[X.a >= 70]).score(X, labels) > 0.9


@pytest.fixture
def tables(cli):
    X, y = patients(600)
    mails = np.where(np.arange(600) % 10, np.arange(600) % 3, np.arange(600) + 3)
    table = X.assign(mail=[f"reader{each}@example.org" for each in mails], y=y)
    for at, name in enumerate(("old", "one", "two")):
        table[200 * at : 200 * at + 200].to_csv(f"{name}.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "-o", "model")
    return table


def test_a_model_file_holds_no_rows_and_its_state_is_private(cli, tables):
    for command in (("info", "model"), ("update", "model", "one.csv")):
        cli(*command)
        content = Path("model").read_bytes()
        assert share_in(content, tables.y) < 0.02
        assert content.count(b"@example.org") == 3  # The common ones.
        assert stat.S_IMODE(Path("model.state").stat().st_mode) == 0o600
        assert not cli.json("info", "model")["holds_rows"]


def test_info_says_where_rows_are(cli):
    X, y = patients(100)
    trainer = elm.Trainer()
    trainer.update(X, y)
    elm.save(trainer, "trainer")
    elm.save(elm.fit(X, y, hidden=elm.layers.RBF(10)), "named")
    for path in ("trainer", "named", GOLDEN / "2/frame-command.elm", GOLDEN / "2/frame-model.elm"):
        assert cli.json("info", path)["holds_rows"]


def test_a_missing_or_foreign_state_is_refused(cli, tables):
    shutil.copy("model.state", "earlier")
    cli("update", "model", "one.csv")
    shutil.copy("earlier", "model.state")
    assert "another version" in cli.fails("update", "model", "two.csv")
    Path("model.state").unlink()
    assert "model.state, which is missing" in cli.fails("update", "model", "two.csv")
    assert not cli.json("info", "model")["updatable"]
    assert "state file of a model" in cli.fails("predict", "earlier", "two.csv")
    cli("predict", "model", "two.csv")


@pytest.mark.parametrize("second", range(4))
@pytest.mark.parametrize("first", range(3))
def test_the_pair_survives_a_kill_before_any_rename(cli, tables, monkeypatch, first, second):
    rename = os.replace
    for n_renames in (first, second):
        done = []

        def dying(source, target, done=done, n_renames=n_renames):
            if len(done) == n_renames:
                raise KeyboardInterrupt
            done.append(rename(source, target))

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying)
            cli._run(["update", "model", "one.csv"])
    before = elm.load("model").report.n_samples
    assert cli.json("update", "model", "two.csv")["rows"] == before + 200


def test_two_updates_at_once_lose_no_rows(tables):
    command = [sys.executable, "-m", "elm_native", "update", "model"]
    running = [subprocess.Popen([*command, name]) for name in ("one.csv", "two.csv")]
    assert [each.wait() for each in running] == [0, 0]
    assert elm.load("model").report.n_samples == 600


def test_labels_that_are_spelt_otherwise_need_a_flag(cli):
    X, y = patients(200)
    X.assign(y=np.where(y > 0, "yes", "no")).to_csv("old.csv", index=False)
    X.assign(y=np.where(y > 0, "Y", "N")).to_csv("new.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "-o", "model")
    assert "--new-classes" in cli.fails("update", "model", "new.csv")
    assert len(cli.json("update", "model", "new.csv", "--new-classes")["classes"]) == 4


@pytest.mark.parametrize("command", ["explain", "evaluate"])
def test_control_characters_stay_text(cli, command):
    X, y = patients(200)
    table = X.rename(columns={"a": "a\x1b[2J"}).assign(y=np.where(y > 0, "u\x07p", "down"))
    table.to_csv("table.csv", index=False)
    cli("fit", "table.csv", "--target", "y", "-o", "model")
    assert "\x1b" not in cli(command, "model", "table.csv", "--plot", "plot.svg").out
    assert xml.dom.minidom.parse("plot.svg").documentElement.tagName == "svg"
    assert "\x1b" not in str(elm.significance.columns(elm.load("model"), table, table.y))

import io
import json
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import datasets
import elm_native as elm
from elm_native._base import rules
from elm_native._cli.reading import delimited, files
from sample_tables import HEADER, fitted, text, write

COMMANDS = (
    "fit",
    "predict",
    "evaluate",
    "explain",
    "update",
    "significance",
    "export",
    "info",
    "demo",
)


@pytest.fixture
def table(cli, smooth):
    """train.csv and test.csv, with inputs a to e."""
    frame = pd.DataFrame(smooth[0], columns=list("abcde"))
    frame["y"] = smooth[1]
    frame["grade"] = pd.cut(frame["y"], [-99, -0.5, 0.5, 99], labels=["low", "mid", "high"]).astype(
        str
    )
    frame[:300].to_csv("train.csv", index=False)
    frame[300:].to_csv("test.csv", index=False)
    return frame


def fit(cli, target, *flags):
    other = {"y": "grade", "grade": "y"}[target]
    return cli.json("fit", "train.csv", "--target", target, "--drop", other, "-o", "model", *flags)


def read(text):
    return pd.read_csv(io.StringIO(text))


def test_penguins_as_they_are(cli, shared):
    path = shared(datasets.locate, "penguins.csv")
    out = cli("fit", path, "--target", "species", "-o", "model").out
    for expected in (
        "classification",
        "category: 'female', 'male'; 11 missing",
        "out of sample",
        "44.2%",
    ):
        assert expected in out
    assert cli.json("evaluate", "model", path)["accuracy"] > 0.98


def test_a_classification_from_fit_to_onnx(cli, table):
    result, test = fit(cli, "grade"), table[300:]
    model, predicted = (
        elm.load("model"),
        read(cli("predict", "model", "test.csv", "--probabilities").out),
    )
    assert predicted["prediction"].tolist() == model.predict(test).tolist()
    assert_allclose(
        predicted[["probability_high", "probability_low", "probability_mid"]],
        model.predict_proba(test),
    )
    assert round(300 * result["baseline"], 9) == table["grade"][:300].value_counts().max()

    scores, pair = (
        cli.json("evaluate", "model", "test.csv", "--plot", "plot.png"),
        (test["grade"], predicted["prediction"]),
    )
    assert abs(scores["accuracy"] - result["score"]) < 0.1
    assert scores["confusion_matrix"] == metrics.confusion_matrix(*pair).tolist()
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(pair[0], model.predict_proba(test)))
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert "confusion matrix" in cli("evaluate", "model", "test.csv").out

    cli("export", "model", "-o", "model.onnx")
    labels = onnxruntime.InferenceSession("model.onnx").run(
        ["label"], {"X": test[list("abcde")].to_numpy()}
    )[0]
    assert labels.tolist() == predicted["prediction"].tolist()
    assert cli.json("info", "model")["classes"] == ["high", "low", "mid"]


def test_a_regression(cli, table):
    result, test = fit(cli, "y"), table[300:]
    model = elm.load("model")
    judges = model.features.provenance.held_out_rows
    assert result["baseline"] == pytest.approx(table["y"][judges].std(ddof=0))
    cli("predict", "model", "test.csv", "--interval", 0.9, "--copy", "grade", "-o", "out.csv")
    out, scores = (
        read(Path("out.csv").read_text()),
        cli.json("evaluate", "model", "test.csv", "--plot", "plot.svg"),
    )
    assert list(out) == ["grade", "prediction", "lower", "upper"]
    assert scores["r2"] == pytest.approx(metrics.r2_score(test["y"], out["prediction"]))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(test["y"], out["prediction"]))
    assert (
        scores["interval_coverage"]
        == test["y"].reset_index(drop=True).between(out["lower"], out["upper"]).mean()
    )
    records = cli.json("predict", "model", "test.csv")["predictions"]
    assert_allclose([each["prediction"] for each in records], out["prediction"], atol=1e-14)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_several_targets(cli, table, task):
    targets = table[["a", "b"]] if task == "regression" else (table[["a", "b"]] > 0) * 1
    table[["a", "b"]].assign(p=targets["a"], q=targets["b"]).to_csv("data", index=False)
    assert (
        cli.json("fit", "data", "--target", "p", "--target", "q", "--hidden", 80, "-o", "model")[
            "task"
        ]
        == task
    )
    assert list(read(cli("predict", "model", "data").out)) == ["prediction_p", "prediction_q"]
    assert (
        cli.json("evaluate", "model", "data", "--plot", "plot.pdf")[
            "r2" if task == "regression" else "macro_f1"
        ]
        > 0.9
    )


def test_runs_repeat_unless_the_seed_changes(cli, table):
    contents = [
        fit(cli, "y", "--hidden", 9, *flags) and Path("model").read_bytes()
        for flags in ([], [], ["--seed", 1])
    ]
    assert contents[0] == contents[1] != contents[2]


@pytest.mark.parametrize("hidden", [20, 400])
def test_an_update_equals_one_fit_and_takes_new_classes(cli, table, hidden):
    fit(cli, "grade", "--hidden", hidden, "--alpha", 0.5)
    table.loc[900:, "grade"] = "extra"
    table[300:].to_csv("more.csv", index=False)
    assert cli.json("update", "model", "more.csv")["rows"] == 1000
    model = elm.load("model")
    assert_allclose(
        model.coef, elm.fit(table, table["grade"], hidden=model.features, alpha=0.5).coef, atol=1e-8
    )


def test_a_failed_update_leaves_the_file(cli, table):
    fit(cli, "y", "--hidden", 9, "--missing", "error")
    before, table.loc[999, "a"] = Path("model").read_bytes(), np.nan
    table.to_csv("more.csv", index=False)
    assert "'a' has no usable value at line 1001" in cli.fails("update", "model", "more.csv")
    assert "line 1001" in cli.fails("predict", "model", "more.csv")
    assert Path("model").read_bytes() == before
    fit(cli, "y", "--hidden", 9, "--compact")
    assert "--compact" in cli.fails("update", "model", "test.csv")


def test_a_small_tables_model_stays_small(cli, rng):
    table = pd.DataFrame(rng.normal(size=(3000, 6)).round(3), columns=list("abcdey"))
    table["y"] += table.a * table.b
    cli("fit", write("table", table.to_csv(index=False)), "--target", "y", "-o", "model")
    assert (
        cli.json("update", "model", write("more", table[:99].add(0.01).to_csv(index=False)))[
            "score"
        ]
        > 0.9
    )
    assert Path("model").stat().st_size < 1e6
    assert cli.json("update", "model", "more")["rows"] == 3198


def test_an_update_that_fails_late_changes_nothing(cli, monkeypatch):
    fitted(cli, text())
    before = Path("model").read_bytes()
    many = text([HEADER, *([f"k{at}", 1, 2, "red", 3] for at in range(999))])
    assert "over 1000 classes" in cli.fails("update", "model", write("many", many), "--new-classes")
    monkeypatch.setattr(
        "elm_native._cli.update.show", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    assert "interrupted" in cli.fails("update", "model", "table")
    assert Path("model").read_bytes() == before
    assert not list(Path().glob(".*partial"))


def test_a_large_file_sorted_by_class_streams(cli, rng, monkeypatch):
    monkeypatch.setattr(rules.Files, "MOST_SAMPLE_ROWS", 2000)
    monkeypatch.setattr(files, "_MOST_KEPT_BYTES", 80_000)
    monkeypatch.setattr(delimited, "_BLOCK", 2**17)
    peaks, in_arrow, parse = [], [], delimited.Dialect.chunk

    def watched(*arguments):
        # tracemalloc does not see what PyArrow allocates.
        in_arrow[-1] = max(in_arrow[-1], pa.total_allocated_bytes() - before)
        return parse(*arguments)

    monkeypatch.setattr(delimited.Dialect, "chunk", watched)
    for count in (20_000, 100_000):
        y = np.append(np.sort(rng.integers(3, size=count - 1)), 3)
        frame = pd.DataFrame(
            {"a": y + 0.2 * rng.normal(size=count), "b": rng.random(count), "y": y}
        )
        frame.to_csv("data", index=False)
        before = pa.total_allocated_bytes()
        in_arrow.append(0)
        tracemalloc.start()
        result = cli.json(
            "fit",
            "data",
            "--target",
            "y",
            "--hidden",
            30,
            "--alpha",
            1,
            "--balanced",
            "-o",
            "model",
        )
        cli("predict", "model", "data", "-o", "out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert in_arrow[1] < 1.2 * in_arrow[0]
    assert (result["rows"], result["classes"]) == (count, [0, 1, 2, 3])
    model = elm.load("model")
    assert_allclose(
        model.coef,
        elm.fit(frame, y, hidden=model.features, alpha=1, class_weight="balanced").coef,
        atol=1e-7,
    )


def test_arrays_and_files_without_a_header(cli, smooth):
    X, y = smooth
    np.save("data.npy", np.column_stack([X, y]))
    np.savetxt("inputs.csv", X, delimiter=",")
    cli("fit", "data.npy", "--target", "-1", "--hidden", 50, "-o", "model")
    expected = elm.load("model").predict(X)
    for data in (["data.npy"], ["inputs.csv", "--no-header"]):
        assert_allclose(read(cli("predict", "model", *data).out)["prediction"], expected)


def test_models_and_trainers_from_python(cli, table):
    X, y = table[list("abcde")], table["y"] > 0
    elm.save(model := elm.fit(X.to_numpy(), y, hidden=30), "model")
    X.assign(truth=y).to_csv("data", index=False)
    assert "pass --target" in cli.fails("evaluate", "model", "data")
    assert cli.json("evaluate", "model", "data", "--target", "truth")["accuracy"] == model.score(
        X, y
    )
    assert "takes 5 columns, and the table has 6" in cli.fails("predict", "model", "data")
    trainer = elm.Trainer(hidden=30)
    trainer.update(X, y)
    elm.save(trainer, "trainer")
    cli("update", "trainer", "data", "--target", "truth")
    assert elm.load("trainer").n_samples == 2000
    assert elm.load("trainer").solve().classes.tolist() == [False, True]


def test_formulas_stay_text(cli):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-1", "plain"]
    pd.DataFrame({"=x": np.arange(50) % 5, "y": labels * 10}).to_csv("data", index=False)
    cli("fit", "data", "--target", "y", "-o", "model")
    lines = cli("predict", "model", "data", "--copy", "=x").out.splitlines()
    assert lines[:6] == ["'=x,prediction", "0,'=1+1", "1,'@SUM(A1)", "2,'-2+3", "3,-1", "4,plain"]


def test_significance(cli, table):
    result = cli.json(
        "significance",
        "test.csv",
        "--target",
        "y",
        "--drop",
        "grade",
        "--neurons",
        "rbf",
        "--plot",
        "plot.png",
    )
    assert list(result["neurons"]) == ["random", "rbf"]
    assert len(result["neurons"]["rbf"]["equivalent_neurons"]) == len(result["widths"])
    assert (
        "has no significance"
        in cli("significance", "test.csv", "--target", "y", "--widths", "5").out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required"),
        ("fit train.csv -o new", "required: --target"),
        ("fit train.csv --target y -o new --hidden many", "'many' is not a whole number"),
        ("fit absent.csv --target y -o new", "Cannot read absent.csv: No such file"),
        ("fit . --target y -o new", "Is a directory"),
        ("fit train.csv --target y -o train.csv", "also an input"),
        ("fit train.csv --target y -o absent/new", "does not exist"),
        ("fit train.csv --target grade --task regression -o new", "needs numbers"),
        ("fit train.csv --target y --target grade -o new", "Several targets"),
        ("fit train.csv --target y --hidden 99999999999 -o new", "GB of memory"),
        ("fit train.csv --target y --encoding utf-16 -o new", "--encoding"),
        ("predict train.csv model", "not an elm_native model file"),
        ("predict absent test.csv", "absent: No such file"),
        ("predict model test.csv --probabilities -o new", "no probabilities"),
        ("predict model test.csv --copy z -o new", "no column 'z'"),
        ("evaluate model test.csv --target grade", "should hold numbers"),
        ("evaluate model test.csv --plot new", "must end in"),
        ("export model -o model", "also an input"),
    ],
)
def test_mistakes(cli, table, arguments, message):
    fit(cli, "y", "--hidden", 3)
    assert message in cli.fails(*arguments.split())
    files = {"model", "model.state", ".model.lock", "test.csv", "train.csv"}
    assert {path.name for path in Path().iterdir()} == files


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(cli, command):
    assert f"examples:\n  elm-native {command}" in cli(command, "--help").out


def test_the_installed_command_in_a_pipe(table):
    def run(*arguments):
        command = [Path(sys.executable).with_name("elm-native"), *arguments]
        return subprocess.run(
            command, input=table.to_csv(), capture_output=True, text=True, check=True
        )

    done = run("fit", "-", "--target", "y", "--hidden", "9", "-o", "model", "--json", "--progress")
    assert json.loads(done.stdout)["rows"] == 1000
    assert "100%" in done.stderr
    assert len(run("predict", "model", "-").stdout.splitlines()) == 1001


def test_a_missing_extra_is_named(cli, table, monkeypatch):
    table[:20].to_excel("data.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "'cli' extra" in cli.fails("fit", "data.xlsx", "--target", "y", "-o", "model")


def test_subtotals_and_the_output_format(cli, tmp_path):
    rows = [f"{'DE' if at % 2 else 'US'},{at % 17},{at % 17 * 1.5}" for at in range(60)]
    rows.insert(30, "DE Total,300,450.0")
    (tmp_path / "t.csv").write_text("\n".join(["country,size,price", *rows, "Grand Total,9,9"]))
    printed = cli("fit", "t.csv", "--target", "price", "--hidden", 10, "-o", "m")
    assert "line 32 looks like a subtotal" in printed.out + printed.err
    assert ".csv, .tsv" in cli.fails("predict", "m", "t.csv", "-o", "out.xls")
    cli("predict", "m", "t.csv", "--copy", "size", "-o", "out.tsv")
    assert (tmp_path / "out.tsv").read_text().startswith("size\tprediction")
    assert "Repeat the flag" in cli.fails("predict", "m", "t.csv", "--copy", "size,country")

"""Writes a file and a pickle of every kind, and what each must give for ever.

It uses public names alone, so that any release can run it:

python tests/make_golden.py tests/golden/VERSION
"""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import elm_native as elm
from elm_native import significance
from elm_native.layers import (
    RBF,
    Autoencoder,
    Chain,
    Columns,
    Concat,
    Conv,
    Dense,
    Identity,
    ReceptiveFields,
    cascade,
)
from elm_native.sklearn import ELMClassifier, ELMRegressor, ELMTransformer

GOLDEN = Path(__file__).with_name("golden")
ROWS = 48
OPTIONS = {"alpha": 0.1, "random_state": 0, "missing": "impute"}
TABLE_LAYERS = Concat(
    *(Dense(2, weights=each) for each in ("gaussian", "hadamard", "pairs")),
    Dense.from_weights(np.eye(4), np.ones(4), activation="sin"),
    Chain(Columns([0, 1]), RBF(4)),
    Identity(),
    Autoencoder(2),
    cascade(2, 3, modified=True),
)
IMAGE_LAYERS = Concat(Chain(Conv(2, grid=3), Conv(2, size=2)), ReceptiveFields(3))
AUGMENT = elm.Augment(flip=True, rotate=9)


def inputs(kind):
    """Made without a random generator, whose stream may change."""
    values = np.sin(np.arange(ROWS * 36.0) ** 2).reshape(ROWS, 36)
    if kind == "images":
        return values.reshape(ROWS, 6, 6)
    if kind == "series":
        return values.reshape(ROWS, 2, 18)
    if kind == "dates":
        times = pd.date_range("2020", periods=ROWS, freq="199h", tz="Europe/Paris")
        shops, is_late = np.digitize(values[:, 0], [0]), np.arange(ROWS) >= 20
        late = {"shop": np.array(list("abcd"))[shops + 2 * is_late], "sale": values[:, 1] * is_late}
        return pd.DataFrame({"at": times} | late)
    if kind == "notes":
        words = np.array(["good", "bad", "late", "東京", "cheap"])[
            (values[:, :3] * 2.4 + 2.5).astype(int)
        ]
        shops = np.digitize(values[:, 0], [-0.5, 0, 0.5])
        days = 20240101 + 100 * (np.arange(ROWS) // 12) + np.arange(ROWS) % 12 * 2
        columns = {"row_id": range(ROWS), "shop_code": 7 * shops, "day": days}
        return pd.DataFrame(columns | {"note": list(map(" ".join, words))})
    if kind == "ragged":
        return [row[: 12 + at % 7] for at, row in enumerate(values)]
    if kind == "frame":
        size = np.where(np.arange(ROWS) == 3, np.nan, np.exp(5 * values[:, 0]))
        return pd.DataFrame({"size": size, "kind": np.where(values[:, 1] > 0, "up", "down")})
    return scipy.sparse.csr_array(values[:, :4]) if kind == "sparse" else values[:, :4]


def targets(kind):
    values = inputs("rows")
    if kind == "frame":
        return np.array(["low", "mid", "high"], object)[np.digitize(values[:, 0], [-0.5, 0.5])]
    return values[:, :2] > 0 if kind == "images" else values[:, 0] * values[:, 1]


def outcome(stored, kind):
    """Numbers that depend on every part of a loaded object. What can learn first gets more rows."""
    X, y = inputs(kind), targets(kind)
    if isinstance(stored, ELMTransformer):
        return stored.transform(X)
    if isinstance(stored, ELMRegressor | ELMClassifier):
        stored = stored.partial_fit(X[30:], y[30:]).model_
    elif isinstance(stored, elm.Trainer):
        stored.update(X[30:], y[30:])
        stored = stored.solve()
    elif isinstance(stored, elm.Augment):
        stored = elm.fit(X, y, hidden=5, augment=stored, **OPTIONS)
    elif hasattr(stored, "to_frame"):
        return stored.to_frame().to_numpy(float)
    elif hasattr(stored, "alpha_path"):
        return np.array([stored.alpha, stored.n_samples, stored.estimated_error])
    elif not isinstance(stored, elm.Model):
        stored = elm.fit(X, y, hidden=stored, **OPTIONS)
    if stored.task == "regression":
        return np.array(stored.predict_interval(X, coverage=0.5))
    return stored.predict_proba(X)


def newer_layers():
    radial = RBF(3, shape="laplacian", metric="learnt")
    kernel = elm.layers.Kernel(4, shape="matern", penalty=2)
    return Concat(elm.layers.Ramps(12), elm.layers.Boxes(5, penalty=3), radial, kernel)


def models():
    for kind, hidden in {"rows": TABLE_LAYERS, "images": IMAGE_LAYERS, "frame": "auto"}.items():
        yield f"{kind}-model", elm.fit(inputs(kind), targets(kind), hidden=hidden, **OPTIONS)
    yield "rows-mixture", elm.fit(inputs("rows"), np.sign(inputs("rows")[:, 0]), **OPTIONS)
    if hasattr(elm.layers, "Boxes"):
        yield (
            "rows-thresholds",
            elm.fit(inputs("rows"), targets("rows"), hidden=newer_layers(), **OPTIONS),
        )


def local_neurons():
    """Solved exactly; fitted cell by cell; and held fixed by an estimator that goes on."""
    if hasattr(elm.layers, "Local"):
        X, y, staged = inputs("rows"), targets("rows"), Concat(Dense(3), elm.layers.Local())
        yield "rows-local", elm.fit(X, y, hidden=elm.layers.Local(9), **OPTIONS)
        yield "rows-staged", elm.fit(X, y, hidden=staged, **OPTIONS)
        yield "rows-local-recipe", elm.Trainer(hidden=elm.layers.Local(9), **OPTIONS)
        many = np.sin(np.arange(8000.0) ** 2).reshape(-1, 4)
        features = elm.fit(X, y, hidden=staged, **OPTIONS).features
        trainer = elm.Trainer(hidden=features, **OPTIONS)
        trainer.update(many, many[:, 0] * many[:, 1])
        yield "rows-local-trainer", trainer.spawn()


def other_losses():
    """Each link, a monotone column, and the quantiles of an amount."""
    if hasattr(elm.Model, "predict_quantiles"):
        for kind in ("frame", "images"):
            X, y = inputs(kind), targets(kind)
            yield f"{kind}-logistic", elm.fit(X, y, hidden=5, loss="logistic", **OPTIONS)
        X = np.sin(np.arange(2000.0) ** 2).reshape(-1, 5)
        amounts = np.maximum(X[:, 4] - 0.7, 0) * np.exp(X[:, 0])
        options = OPTIONS | {"loss": "poisson", "monotone": {0: 1}}
        yield "rows-poisson", elm.fit(X[:, :4], amounts, hidden=5, **options)


def sparse_neurons():
    """Words, effects and their joint scores, codes and dates as numbers, and ragged series."""
    if hasattr(elm.layers, "Words"):
        hidden = Concat(elm.layers.Words(), elm.layers.Effects(penalty=2), Identity())
        yield "notes-model", elm.fit(inputs("notes"), targets("notes"), hidden=hidden, **OPTIONS)
        by_shop = targets("notes") + inputs("notes").shop_code.to_numpy() % 3
        yield "notes-joint", elm.fit(inputs("notes"), by_shop, hidden=hidden, **OPTIONS)
        yield "notes-held", started("notes", hidden=hidden)
        series = elm.layers.Temporal(100)
        yield "ragged-model", elm.fit(inputs("ragged"), targets("ragged"), hidden=series, **OPTIONS)


def started(kind, **options):
    trainer = elm.Trainer(**OPTIONS | options)
    trainer.update(inputs(kind)[:30], targets(kind)[:30])
    return trainer


def trainers():
    """One in each state."""
    yield "rows-empty", elm.Trainer(hidden=RBF(5), n_threads=1, progress=False, **OPTIONS)
    for kind in ("rows", "sparse", "frame"):
        yield f"{kind}-unsolved", started(kind, hidden=6)
    for name, options in {
        "rows-held": {"hidden": TABLE_LAYERS},
        "images-held": {"hidden": IMAGE_LAYERS, "augment": AUGMENT},
        "frame-held": {"hidden": 5, "class_weight": {"low": 2}},
        "sparse-trainer": {"hidden": 6, "forgetting": 0.99},
        "rows-trainer": {"hidden": 6, "alpha": 0},
        "rows-float32": {"hidden": 6, "dtype": "float32"},
        "rows-uncentred": {"hidden": 6, "fit_intercept": False, "alpha": [0.01, 10]},
        "images-augmented": {"hidden": 6, "augment": AUGMENT},
    }.items():
        trainer = started(name.split("-")[0], **options)
        trainer.solve() if name.endswith("held") else trainer.spawn()
        yield name, trainer

    if hasattr(elm.layers, "Boxes"):
        trainer = started("rows", hidden=newer_layers(), effort="high")
        trainer.spawn()
        yield "rows-penalised", trainer

    trainer = started("rows")
    trainer.update(inputs("rows")[:1], [1e6])
    trainer.spawn()
    trainer.update(1e3 * inputs("rows")[1:2], [0.0])
    yield "rows-screened", trainer

    X, y, trainer = inputs("rows"), targets("rows"), started("rows", hidden=6)
    worker = trainer.spawn()
    yield "rows-spawned", worker
    yield "rows-given", elm.Trainer(hidden=trainer.solve().features, **OPTIONS)
    worker.update(X[30:33], y[30:33])
    worker.predict(X)
    worker.update(X[33:34], y[33:34])
    yield "rows-waiting", worker
    trainer.merge(worker)
    yield "rows-merged", trainer
    trainer.remove(X[:5], y[:5])
    yield "rows-removed", trainer


def over_time():
    """Series, dates, validation in time, and the states of a trainer that follows rows."""
    if not hasattr(elm.layers, "Temporal"):
        return
    series = elm.layers.Temporal(100)
    yield "series-model", elm.fit(inputs("series"), targets("series"), hidden=series, **OPTIONS)
    yield "series-held", started("series", hidden=series)
    X, y = inputs("dates"), targets("dates")
    yield "dates-model", elm.fit(X, y, hidden=8, ordered=True, **OPTIONS)
    for name, forgetting in {"dates-late": 1, "dates-drifting": "auto"}.items():
        trainer = elm.Trainer(hidden=4, forgetting=forgetting, random_state=0)
        trainer.update(X.iloc[np.arange(1000) % 20], y[np.arange(1000) % 20])
        for _ in range(4):
            trainer.predict(X)
            trainer.update(X, y)
        yield name, trainer
    yield "dates-held", started("dates", hidden=4)


def results():
    X, y = inputs("rows"), inputs("rows")[:, 0]
    curve = significance.error_curve(X, y, hidden=20, widths=[1, 2, 4, 8, 16], repeats=5, **OPTIONS)
    yield "rows-curve", curve
    yield "rows-comparison", significance.compare(curve, curve)
    added = significance.incremental(
        X, y, base=Dense(1), added=Dense(2), reference=curve, **OPTIONS
    )
    yield "rows-increment", added


def explained():
    """Intervals whose width follows the prediction and a column, and the worth of columns."""
    if not hasattr(significance, "columns"):
        return
    values = np.sin(np.arange(3000.0) ** 2).reshape(-1, 5)
    X, noise = values[:, :4], values[:, 4] * np.exp(2 * values[:, 0] + 2 * values[:, 1])
    model = elm.fit(X, 30 * X[:, 0] + noise, hidden=Identity(), **OPTIONS)
    yield "rows-scaled", model
    yield "rows-importance", significance.columns(model, X, X[:, 0], random_state=0)
    if hasattr(significance, "contributions"):
        yield "rows-contributions", significance.contributions(model, X[:3], background=X[:9])


def only_pickled():
    X, y, frame, labels = inputs("rows"), targets("rows"), inputs("frame"), targets("frame")
    yield "rows-regressor", ELMRegressor(hidden=RBF(6), **OPTIONS).fit(X, y)
    yield "rows-regressor-wide", ELMRegressor(hidden=40, **OPTIONS).fit(X[:30], y[:30])
    yield "rows-regressor-wider", ELMRegressor(hidden=80, **OPTIONS).fit(X[:30], y[:30])
    yield "rows-regressor-unfitted", ELMRegressor(hidden=Dense(6), **OPTIONS)
    balanced = ELMClassifier(hidden=6, class_weight="balanced", **OPTIONS)
    yield "frame-classifier", balanced.fit(frame, labels)
    if hasattr(elm.Model, "predict_quantiles"):
        logistic = ELMClassifier(hidden=6, loss="logistic", **OPTIONS)
        yield "frame-classifier-logistic", logistic.fit(frame, labels)
    partial = ELMClassifier(hidden=6, **OPTIONS)
    yield "frame-classifier-partial", partial.partial_fit(frame[:4], labels[:4], np.unique(labels))
    yield "rows-transformer", ELMTransformer(hidden=TABLE_LAYERS, random_state=0).fit(X, y)
    yield "rows-recipe", TABLE_LAYERS
    yield "images-recipe", IMAGE_LAYERS
    yield "images-augment", AUGMENT
    model = elm.fit(X, y, hidden=RBF(6), **OPTIONS)
    yield "rows-features", model.features
    yield "rows-report", model.report


def write_commands(folder):
    table = folder / "table.csv"
    inputs("frame").assign(y=targets("frame")).to_csv(table, index=False)
    commands = {"frame-command": [], "frame-compact": ["--compact"]}
    if hasattr(elm.Model, "predict_quantiles"):
        commands["frame-logistic-command"] = ["--loss", "logistic"]
    commands |= {"frame-ordered": ["--ordered"]} if hasattr(elm.layers, "Temporal") else {}
    for name, flags in commands.items():
        fit = ["fit", table, "--target", "y", "--hidden", "5", "-o", folder / f"{name}.elm"]
        subprocess.run([sys.executable, "-m", "elm_native", *fit, *flags], check=True)
    for lock in folder.glob(".*.lock"):
        lock.unlink()


def write(folder):
    """Each file is named for its kind of input, and then for what it shows."""
    folder.mkdir(parents=True)
    for group in (
        models,
        local_neurons,
        other_losses,
        sparse_neurons,
        trainers,
        over_time,
        results,
        explained,
        only_pickled,
    ):
        for name, stored in group():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored))
            if group is not only_pickled:
                elm.save(stored, folder / f"{name}.elm")
    write_commands(folder)
    expected = {path.stem: outcome(read(path), kind_of(path)) for path in stored_files(folder)}
    np.savez(folder / "expected", **expected)


def stored_files(folder):
    return sorted(path for path in folder.iterdir() if path.suffix in (".elm", ".pickle"))


def kind_of(path):
    return path.stem.split("-")[0]


def read(path):
    return elm.load(path) if path.suffix == ".elm" else pickle.loads(path.read_bytes())


if __name__ == "__main__":
    write(Path(sys.argv[1]))

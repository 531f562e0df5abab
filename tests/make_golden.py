"""Writes tests/golden/VERSION: a file of every kind, and what each must give for ever.

python tests/make_golden.py
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import elm_native as elm
from elm_native import significance
from elm_native._cli import main
from elm_native._state import FORMAT_VERSION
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

GOLDEN = Path(__file__).with_name("golden")
ROWS = 48


def inputs(kind):
    """Made without a random generator, whose stream may change."""
    values = np.sin(np.arange(ROWS * 36.0) ** 2).reshape(ROWS, 36)
    if kind == "images":
        return values.reshape(ROWS, 6, 6)
    if kind == "frame":
        size = np.where(np.arange(ROWS) == 3, np.nan, np.exp(5 * values[:, 0]))
        return pd.DataFrame({"size": size, "kind": np.where(values[:, 1] > 0, "up", "down")})
    return scipy.sparse.csr_array(values[:, :4]) if kind == "sparse" else values[:, :4]


def targets(kind):
    values = inputs("rows")
    if kind == "frame":
        return np.array(["low", "mid", "high"], object)[np.digitize(values[:, 0], [-0.5, 0.5])]
    return values[:, :2] > 0 if kind == "images" else values[:, 0] * values[:, 1]


def outcome(document, kind):
    """Numbers that depend on every part of a loaded file. A trainer first gets more rows."""
    if isinstance(document, elm.Trainer):
        document.update(inputs(kind)[30:], targets(kind)[30:])
        document = document.solve()
    if not isinstance(document, elm.Model):
        return document.to_frame().to_numpy(float)
    if document.task == "regression":
        return np.array(document.predict_interval(inputs(kind), coverage=0.5))
    return document.predict_proba(inputs(kind))


def documents():
    """Each is named for its kind of input, and then for what it shows."""
    table_layers = Concat(
        *(Dense(2, weights=each) for each in ("gaussian", "hadamard", "pairs")),
        Dense.from_weights(np.eye(4), np.ones(4), activation="sin"),
        Chain(Columns([0, 1]), RBF(4)),
        Identity(),
        Autoencoder(2),
        cascade(2, 3, modified=True),
    )
    image_layers = Concat(Chain(Conv(2, grid=3), Conv(2, size=2)), ReceptiveFields(3))
    options = {"alpha": 0.1, "random_state": 0, "missing": "impute"}
    for kind, hidden in {"rows": table_layers, "images": image_layers, "frame": "auto"}.items():
        yield f"{kind}-model", elm.fit(inputs(kind), targets(kind), hidden=hidden, **options)
    yield "rows-mixture", elm.fit(inputs("rows"), np.sign(inputs("rows")[:, 0]), **options)

    for name, more in {
        "rows-held": {"hidden": table_layers},
        "images-held": {"hidden": image_layers, "augment": elm.Augment(flip=True, rotate=9)},
        "frame-held": {"hidden": 5, "class_weight": {"low": 2}},
        "sparse-trainer": {"hidden": 6, "forgetting": 0.99},
        "rows-trainer": {"hidden": 6, "alpha": 0},
    }.items():
        kind, trainer = name.split("-")[0], elm.Trainer(**options | more)
        trainer.update(inputs(kind)[:30], targets(kind)[:30])
        trainer.solve() if name.endswith("held") else trainer.spawn()
        yield name, trainer

    X, y = inputs("rows"), inputs("rows")[:, 0]
    curve = significance.error_curve(X, y, hidden=20, widths=[1, 2, 4, 8, 16], repeats=5, **options)
    yield "rows-curve", curve
    yield "rows-comparison", significance.compare(curve, curve)
    yield (
        "rows-increment",
        significance.incremental(X, y, base=Dense(1), added=Dense(2), reference=curve, **options),
    )


def write(folder):
    folder.mkdir(parents=True)
    for name, document in documents():
        elm.save(document, folder / f"{name}.elm")
    table = folder / "table.csv"
    inputs("frame").assign(y=targets("frame")).to_csv(table, index=False)
    main(
        [
            "fit",
            str(table),
            "--target",
            "y",
            "--hidden",
            "5",
            "-o",
            str(folder / "frame-command.elm"),
        ]
    )
    (folder / "rows-model.pickle").write_bytes(pickle.dumps(elm.load(folder / "rows-model.elm")))
    paths = sorted(folder.glob("*.elm"))
    np.savez(
        folder / "expected",
        **{path.stem: outcome(elm.load(path), path.stem.split("-")[0]) for path in paths},
    )


if __name__ == "__main__":
    if (new := GOLDEN / str(FORMAT_VERSION)).exists():
        sys.exit(f"{new} exists. The files of a released version never change.")
    write(new)

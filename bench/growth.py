"""How the time, memory, file and error of `elm.fit(X, y)` grow with the rows.

python bench/growth.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import elm_native as elm
import measures
from extra_memory import extra_megabytes


def hard_function(n_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Forty waves across six of ten inputs, with a deviation of 1, and noise of 0.05."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(5)
    X = rng.normal(size=(n_rows, 10))
    y = 0.05 * rng.normal(size=n_rows)
    for direction, phase in zip(
        fixed.normal(0, 0.9, (40, 6)), fixed.uniform(0, 6, 40), strict=True
    ):
        y += np.cos(X[:, :6] @ direction + phase) / 4.5
    return X, y


def timed_fit(
    X: np.ndarray, y: np.ndarray, threads: int | None = None
) -> tuple[elm.Model, float, float]:
    """The model, the seconds and the extra megabytes."""
    models, start = [], time.perf_counter()
    megabytes = extra_megabytes(
        lambda: models.append(elm.fit(X, y, random_state=0, n_threads=threads))
    )
    return models[0], time.perf_counter() - start, megabytes


def main() -> None:
    new = hard_function(20_000, seed=1)
    print("| rows | seconds | extra MB | neurons | file, MB | RMSE |\n" + "| --- " * 6 + "|")
    for n_rows in (50_000, 500_000, 1_000_000, 5_000_000):
        model, seconds, megabytes = timed_fit(*hard_function(n_rows))
        with tempfile.TemporaryDirectory() as folder:
            elm.save(model, path := Path(folder, "model.elm"))
            size = path.stat().st_size / 1e6
        cells = f"{seconds:.1f} | {megabytes:.0f} | {model.n_hidden:,} | {size:.0f}"
        print(f"| {n_rows:,} | {cells} | {measures.error(model, *new):.3f} |", flush=True)
    rows = hard_function(500_000)
    one, two = np.min([[timed_fit(*rows, each)[1] for each in (1, 2)] for _ in range(5)], axis=0)
    print(f"A second thread makes the fit of 500,000 rows {one / two:.2f} times as fast.")


if __name__ == "__main__":
    main()

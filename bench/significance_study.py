"""The study of Starzyk, Niemiec and Horzyk (2019) on MNIST. Writes its plots to docs/figures.

python bench/significance_study.py [section ...]
"""

import argparse
import functools
import time

import matplotlib.pyplot as plt
import numpy as np

import datasets
import elm_native as elm
import peers
from elm_native import significance
from elm_native.layers import RBF, Chain, Columns, Dense, Layer, broad, cascade, rvfl
from figures import error_axes, finish

WIDTHS = [50, 75, 100, 150, 200, 300, 500, 750, 1000, 1500, 2000, 3000, 4000, 5000, 6000]
KINDS = {"random": Dense(6000), "RBF": RBF(6000, gain=1.5), "pairs": Dense(6000, weights="pairs")}
PIXELS, OPTIONS = 784, {"random_state": 0, "progress": False}


def digits() -> tuple[np.ndarray, ...]:
    return (*datasets.mnist("train"), *datasets.mnist("t10k"))


@functools.cache
def curve(kind: str) -> significance.ErrorCurve:
    X, y, *test = digits()
    return significance.error_curve(
        X, y, hidden=KINDS[kind], widths=WIDTHS, validation=test, repeats=3, **OPTIONS
    )


def timed_fit(layer: Layer) -> tuple[elm.Model, float, float]:
    """The model, its test error and the seconds that fitting took."""
    X, y, *test = digits()
    time.sleep(0.3)  # The last contender's idle threads spin for a while.
    start = time.perf_counter()
    model = elm.fit(X, y, hidden=layer, **OPTIONS)
    seconds = time.perf_counter() - start
    return model, 1 - model.score(*test), seconds


def kinds_of_neuron() -> None:
    figure, (errors, worth) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for index, kind in enumerate(KINDS):
        print(curve(kind))
        curve(kind).plot(errors).get_lines()[-1].set_label(kind)
        if index:
            comparison = significance.compare(curve("random"), curve(kind))
            print(comparison)
            comparison.plot(worth).get_lines()[-1].set(label=kind, color=f"C{index}")
    errors.set_yscale("log")
    errors.set_yticks([0.02, 0.03, 0.05, 0.1, 0.2, 0.3])
    error_axes(errors, "neurons", "Error against width")
    worth.set(title="Significance against random neurons", ylabel="random neurons' extra error, %")
    finish(figure, "significance")


def endpoints() -> None:
    def with_endpoints(pixels: np.ndarray) -> np.ndarray:
        counts = significance.endpoint_features(pixels.reshape(-1, 28, 28))
        return np.hstack([pixels / 255, counts], dtype=np.float32)

    X, y, X_test, y_test = digits()
    X, test = with_endpoints(X), (with_endpoints(X_test), y_test)
    widths, savings = [50, 100, 200, 500, 1000, 2000], []
    for width in widths:
        result = significance.incremental(
            X,
            y,
            base=Chain(Columns(range(PIXELS)), Dense(width)),
            added=Columns(range(PIXELS, X.shape[1])),
            reference=curve("random"),
            validation=test,
            repeats=3,
            scale=None,  # Scaling by column would make the base worse than the reference.
            **OPTIONS,
        )
        print(f"beside {width} random neurons: {result}")
        savings.append(result.neurons_saved)
    figure, axes = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
    axes.semilogx(widths, savings, marker="o", label="16 endpoint features")
    axes.set(xlabel="random neurons beside them", ylabel="random neurons saved", ylim=(0, None))
    finish(figure, "endpoints")


def networks() -> None:
    """Each network's readouts have ten trained weights for each of `budget` features."""
    families = {
        "wide": lambda budget: Dense(budget),
        "wide with direct links": lambda budget: rvfl(budget - PIXELS),
        "cascade, 4 stages": lambda budget: cascade(4, (budget - PIXELS) // 4),
        "modified cascade, 2 stages": lambda budget: cascade(
            2, (budget - 10) // 2 - PIXELS, modified=True
        ),
        "broad, 10 x 10 mapped": lambda budget: broad(10, 10, budget - 100),
    }
    figure, (by_weights, by_depth) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for name, make in families.items():
        points = []
        for budget in (2000, 3000, 4000):
            model, error, seconds = timed_fit(make(budget))
            trained, fixed = model.report.trained_connections, model.report.fixed_connections
            print(f"{name}: {trained} trained, {fixed} fixed, error {error:.2%}, {seconds:.1f} s")
            points.append((trained, error))
        by_weights.plot(*zip(*points, strict=True), marker="o", label=name)
    by_weights.set_xticks([20000, 30000, 40000])
    error_axes(by_weights, "trained weights", "Networks at equal trained weights")

    depths = [1, 2, 4, 8]
    for name, make in {
        "cascade": lambda depth: cascade(depth, 2000 // depth),
        "modified cascade": lambda depth: cascade(depth, 2000 // depth, modified=True),
        "plain stack": lambda depth: Chain(*[Dense(2000 // depth)] * depth),
    }.items():
        errors = [timed_fit(make(depth))[1] for depth in depths]
        print(f"2000 neurons as a {name} of {depths} stages:", *(f"{e:.2%}" for e in errors))
        by_depth.semilogx(depths, errors, marker="o", label=name)
    by_depth.set_xticks(depths)
    error_axes(by_depth, "stages", "Width against depth: 2000 neurons in all")
    finish(figure, "networks")


def back_propagation() -> None:
    """The network gets the first moment that it reaches an error."""
    X, y, X_test, y_test = digits()
    X, X_test = X.astype(np.float32) / 255, X_test.astype(np.float32) / 255
    times, accuracies = np.transpose(peers.mlp_history(X, y, X_test, y_test, epochs=20))
    errors = 1 - accuracies
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    axes.semilogx(times, np.minimum.accumulate(errors), color="grey", label="MLP, 256 units, Adam")
    for name, make in {
        "random": Dense,
        "pairs": lambda width: Dense(width, weights="pairs"),
        "broad": lambda width: broad(10, 10, width - 100),
    }.items():
        points = []
        for width in (250, 500, 1000, 2000, 4000):
            _, error, seconds = timed_fit(make(width))
            needed = times[errors <= error].min(initial=np.inf)
            print(
                f"{name}, {width}: {error:.2%} in {seconds:.2f} s; "
                f"the MLP takes {needed:.2f} s, {needed / seconds:.2f}x"
            )
            points.append((seconds, error))
        axes.plot(*zip(*points, strict=True), marker="o", label=f"{name}, 250 to 4000 neurons")
    error_axes(axes, "training seconds", "Error against training time")
    finish(figure, "training-time")


SECTIONS = {job.__name__: job for job in (kinds_of_neuron, endpoints, networks, back_propagation)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    began = time.perf_counter()
    for section in parser.parse_args().sections or SECTIONS:
        print(f"\n## {section}", flush=True)
        SECTIONS[section]()
    print(f"\n{(time.perf_counter() - began) / 60:.1f} minutes in all")

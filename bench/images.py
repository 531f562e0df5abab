"""Accuracy on MNIST and CIFAR-10 (a JPEG copy), without back-propagation or pretrained weights.

python bench/images.py ROW [--validate]

--validate trains on five sixths of the training set and scores the rest, for choosing settings.
"""

import argparse
import resource
import time

import matplotlib.pyplot as plt
import numpy as np

import datasets
import elm_native as elm
import peers
from elm_native.layers import RBF, Chain, Concat, Conv, Dense, ReceptiveFields, deep
from figures import error_axes, finish


def measure(data: tuple[np.ndarray, ...], name: str, **options) -> tuple[float, float]:
    """The seconds of one whole `fit`, and its accuracy."""
    time.sleep(0.3)
    start = time.perf_counter()
    model = elm.fit(*data[:2], random_state=0, **options)
    seconds, accuracy = time.perf_counter() - start, model.score(*data[2:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{name}: {accuracy:.2%} in {seconds:.2f} s; {model.n_hidden} features, "
        f"alpha {model.alpha:.3g}, the process's peak so far {peak:.1f} GB",
        flush=True,
    )
    return seconds, accuracy


def flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)


def mnist_default(data) -> None:
    measure(data, "no options")


def mnist_best(data) -> None:
    hidden = Chain(Conv(48, size=7), RBF(8000, gain=1.3))
    augment = elm.Augment(3, shift=1, rotate=10, zoom=0.1, distort=0.8)
    # Radial neurons overlap so much that so small an alpha needs float64.
    measure(data, "Conv into RBF", hidden=hidden, augment=augment, alpha=3e-4, dtype="float64")


def mnist_fields(data) -> None:
    for width in (2048, 8000):
        measure(data, "receptive fields", hidden=ReceptiveFields(width), alpha=1.0)


def mnist_deep(data) -> None:
    for widths in ([700, 700, 15000], [15000]):
        measure(data, f"deep({widths})", hidden=deep(widths), alpha=[10, 100, 1000])


def mnist_race(data) -> None:
    """Every peer gets the first moment that it reaches an accuracy, and its scoring is free."""
    X, y, X_test, y_test = flat(data[0]), data[1], flat(data[2]), data[3]
    curves = {
        "elm_native, Conv": [
            measure(data, f"{count} filters", hidden=Conv(count), alpha=0.3)
            for count in (4, 8, 16, 24, 32, 64, 128)
        ],
        "elm_native, Dense": [
            measure(data, "random ReLUs", hidden=width, alpha=1.0)
            for width in (512, 1024, 2048, 4096)
        ],
        "hpelm": [
            peers.hpelm_default(X, y, X_test, y_test, width) for width in (512, 1024, 2048, 4096)
        ],
        "MLP, 256 units": peers.mlp_history(X, y, X_test, y_test, epochs=12),
    }

    def needs(name: str, accuracy: float) -> float:
        return min((seconds for seconds, each in curves[name] if each >= accuracy), default=np.inf)

    ours, (hpelm, its_best) = needs("elm_native, Conv", 0.97), curves["hpelm"][-1]
    mlp, better = needs("MLP, 256 units", 0.97), needs("elm_native, Conv", 0.985)
    print(f"97% in {ours:.2f} s; the MLP takes {mlp:.2f} s, {mlp / ours:.1f}x")
    print(f"hpelm, 4096 neurons: {its_best:.2%} in {hpelm:.1f} s, {hpelm / ours:.1f}x")
    print(
        f"98.5% in {better:.2f} s; the MLP takes {needs('MLP, 256 units', 0.975):.2f} s for 97.5%"
    )

    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for name, points in curves.items():
        seconds, accuracy = np.transpose(points)
        axes.loglog(seconds, 1 - accuracy, marker="o" if len(points) < 10 else None, label=name)
    axes.set(yticks=[0.01, 0.02, 0.03, 0.05, 0.1], ylim=(0.006, 0.12))
    error_axes(axes, "training seconds, two cores", "MNIST: accuracy against training time")
    axes.yaxis.set_major_formatter(lambda error, _: f"{1 - error:.0%}")
    axes.set(ylabel="test accuracy")
    axes.invert_yaxis()
    finish(figure, "images")


def cifar_best(data) -> None:
    hidden = Concat(Dense(1000), Conv(950, size=5, grid=3))
    measure(data, "Conv with flips", hidden=hidden, augment=elm.Augment(flip=True))


def cifar_plain(data) -> None:
    X, y, X_test, y_test = flat(data[0]), data[1], flat(data[2]), data[3]
    for width in (1000, 3000, 3500):
        ours, _ = measure(data, "random ReLUs on pixels", hidden=width)
        theirs, accuracy = peers.hpelm_default(X, y, X_test, y_test, width)
        print(f"  hpelm: {accuracy:.2%} in {theirs:.1f} s, {theirs / ours:.1f}x")


ROWS = {
    job.__name__: job
    for job in (
        mnist_default,
        mnist_best,
        mnist_fields,
        mnist_deep,
        mnist_race,
        cifar_best,
        cifar_plain,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    if arguments.row.startswith("cifar"):
        X, y, *test = datasets.cifar10()
    else:
        X, y, *test = *datasets.mnist_images("train"), *datasets.mnist_images("t10k")
    cut = len(X) * 5 // 6
    ROWS[arguments.row](
        (X[:cut], y[:cut], X[cut:], y[cut:]) if arguments.validate else (X, y, *test)
    )


if __name__ == "__main__":
    main()

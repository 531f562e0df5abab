"""What ramps, boxes, the learnt metric and the kernel ELM are worth against random neurons.

python bench/neuron_kinds.py [NAME ...]

Tables are split as in public_tables.py. Figures are means over three seeds.
"""

import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import NullFormatter, ScalarFormatter

import datasets
from elm_native import significance
from elm_native.layers import RBF, Boxes, Dense, Kernel, Ramps
from figures import finish

SETS = ["california", "bike_sharing", "kin8nm", "pol", "electricity", "pendigits", "mnist"]
KINDS = {
    "random": Dense,
    "ramps": Ramps,
    "boxes": Boxes,
    "RBF": RBF,
    "learnt metric": partial(RBF, metric="learnt"),
    "kernel": Kernel,
}
WIDTHS, TABLE_WIDTH, ADDED = [30, 100, 300, 1000], 300, 50
REFERENCE_WIDTHS = [30, 50, 100, 200, 300, 500, 1000, 2000, 3000]


def load(name: str) -> tuple:
    """The training rows and their targets, and the same pair for the test rows."""
    if name == "mnist":
        return (*datasets.mnist("train"), datasets.mnist("t10k"))
    X, y = datasets.benchmark_table(name, datasets.table_index().task[name])
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    return X.iloc[train], y[train], (X.iloc[test], y[test])


def study(name: str, axes) -> tuple[list[str], list[str]]:
    """For each kind: its error, and the random neurons that it saves beside 100 of them."""
    X, y, test = load(name)
    options = {"validation": test, "repeats": 3, "missing": "impute", "random_state": 0}
    curve = partial(significance.error_curve, X, y, progress=False, **options)
    reference = curve(hidden=Dense(REFERENCE_WIDTHS[-1]), widths=REFERENCE_WIDTHS)
    added = partial(significance.incremental, X, y, base=Dense(100), reference=reference, **options)
    errors, saved = [], []
    for label, kind in KINDS.items():
        # A fit for each width, so that each has its own alpha and its own boxes.
        points = [curve(hidden=kind(width), widths=[width]).errors[0] for width in WIDTHS]
        axes.loglog(WIDTHS, points, marker=".", label=label)
        errors.append(points[WIDTHS.index(TABLE_WIDTH)])
        result = added(added=kind(ADDED), progress=False)
        saved.append(f"{result.neurons_saved:.0f}" + "*" * result.extrapolated)
    axes.set(title=name, xlabel="neurons", ylabel=reference.metric)
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(np.unique([float(f"{each:.2g}") for each in np.geomspace(*axes.get_ylim(), 6)]))
    return [f"{errors[0]:.3g}", *(f"{each / errors[0]:.2f}" for each in errors[1:])], saved


def main() -> None:
    names = sys.argv[1:] or SETS
    figure, grid = plt.subplots(2, 4, figsize=(13, 6), layout="constrained")
    found = {name: study(name, axes) for name, axes in zip(names, grid.flat, strict=False)}
    titles = f"error at {TABLE_WIDTH} neurons, over random ones'", f"saved by {ADDED} (* beyond)"
    for at, title in enumerate(titles):
        print(f"\n{title}\n| set | {' | '.join(KINDS)} |")
        for name, cells in found.items():
            print(f"| {name} | {' | '.join(cells[at])} |")
    for axes in grid.flat[len(names) :]:
        axes.remove()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="lower right", borderaxespad=5)
    if names == SETS:
        finish(figure, "kinds", legends=False)


if __name__ == "__main__":
    main()

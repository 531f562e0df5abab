"""The command `significance`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..layers import RBF, Boxes, Dense, Kernel, Layer, Ramps
from ..significance import compare, error_curve
from .fit import sample_of
from .output import plotting, progress_of, show
from .tables import learning
from .targets import as_targets

KINDS: dict[str, Callable[[int], Layer]] = {
    "rbf": RBF,
    "learnt": partial(RBF, metric="learnt"),
    "kernel": Kernel,
    "ramps": Ramps,
    "boxes": Boxes,
    **{name: partial(Dense, weights=name) for name in ("pairs", "orthogonal", "hadamard")},
    **{name: partial(Dense, activation=name) for name in ("sigmoid", "tanh", "sin")},
}
_NARROWEST, _WIDEST, _N_WIDTHS, _ROWS_A_NEURON = 2, 1000, 10, 5


def _widths(n_rows: int) -> list[int]:
    widest = min(max(n_rows // _ROWS_A_NEURON, 20), _WIDEST)
    return sorted(
        {round(each) for each in np.geomspace(max(widest / 50, _NARROWEST), widest, _N_WIDTHS)}
    )


def run(arguments: Namespace) -> None:
    kinds = {"random": Dense} | {
        name: KINDS[name] for name in arguments.neurons or ("rbf", "pairs")
    }
    with (
        plotting(arguments.plot, arguments.data) as figure,
        learning(arguments, imputes=True) as learnt,
        progress_of(arguments) as progress,
    ):
        batch, groups, summary, _ = sample_of(learnt.dataset, arguments.seed)
        X, y = batch.X, batch.y
        task, widths = (
            summary.task(arguments.task, arguments.loss)[0],
            arguments.widths or _widths(len(y)),
        )
        measure = partial(
            error_curve,
            X,
            as_targets(y, summary.coding(task)),
            widths=widths,
            repeats=arguments.repeats,
            task=task,
            loss=arguments.loss,
            sample_weight=batch.weights,
            groups=groups,
            ordered=arguments.ordered,
            missing="impute",
            random_state=arguments.seed,
            n_threads=arguments.threads,
            progress=False,
        )
        curves, axes = {}, figure.subplots() if figure else None
        for name, make in kinds.items():
            curves[name] = measure(hidden=make(max(widths)))
            progress.reach(len(curves) / len(kinds))
            if axes:
                curves[name].plot(axes).get_lines()[-1].set_label(name)
                axes.legend(frameon=False)

    notes = [
        *learnt.dataset.notes(),
        *learnt.notes,
        *(
            f"column {name!r} is set aside: {kind.reason}"
            for name, kind in learnt.set_aside.items()
        ),
    ]
    notes += [f"a sample of {len(y)} rows is used"] * (len(y) < summary.n_rows)
    lines = [f"{task}; errors on about a quarter of the rows, held out"]
    neurons: dict[str, Any] = {}
    for name, curve in curves.items():
        lines += ["", f"{name}:", *repr(curve).splitlines()]
        neurons[name] = {"errors": curve.errors, "spread": curve.spread}
        if name == "random":
            continue
        try:
            comparison = compare(curves["random"], curve)
        except ValueError as error:
            notes.append(f"{name} has no significance: {error}")
            continue
        lines += repr(comparison).splitlines()
        neurons[name] |= {
            key: getattr(comparison, key)
            for key in ("error_increase", "equivalent_neurons", "extrapolated")
        }
    show(
        arguments,
        lines,
        {"task": task, "metric": curves["random"].metric, "widths": widths, "neurons": neurons},
        notes,
    )

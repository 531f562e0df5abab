"""Projects the speed-up on many cores, from the tasks of a fit.

python bench/scaling.py [--table]

The fit cuts its work as it would for that many threads, and one thread runs and times every task.
The tasks are then laid out on the cores in their order, each waiting where it would wait. This
leaves out memory bandwidth and shared caches, so it is an upper bound.
"""

import heapq
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import datasets
import elm_native as elm
import growth
from elm_native._base.kernels import native
from elm_native.layers import Dense

START, WAIT, ADVANCE, END = range(4)
# Allowed for handing a phase to the other threads, and for collecting them.
FORK_JOIN_SECONDS = 2e-5
HEAVY_SHARE = 0.03


def span_of(events: np.ndarray, cores: int) -> float:
    """The seconds that a phase would take. A task waits only for earlier ones."""
    free, reached = [0.0] * cores, defaultdict(list)
    now = before = 0.0
    for kind, seconds, counter, steps in events.tolist():
        now = heapq.heappop(free) if kind == START else now + seconds - before
        before = seconds
        if kind == WAIT:
            now = max(now, next(when for done, when in reached[counter] if done >= steps))
        elif kind == ADVANCE:
            reached[counter].append((steps, now))
        elif kind == END:
            heapq.heappush(free, now)
    return max(free)


@dataclass
class Kernel:
    seconds: float = 0.0
    projected: float = 0.0
    tasks: list[int] = field(default_factory=list)


def project(job: Callable[..., object], cores: int) -> tuple[float, dict[str, Kernel]]:
    """The serial seconds, and the phases by name."""
    start = time.perf_counter()
    phases = native.phases_of(partial(job, n_threads=cores))
    serial, kernels = time.perf_counter() - start, defaultdict(Kernel)
    for name, threads, events in phases:
        if threads > 1:
            kernel, seconds = kernels[name.partition("<")[0]], span_of(events, 1)
            serial -= seconds
            kernel.seconds += seconds
            kernel.projected += span_of(events, threads) + FORK_JOIN_SECONDS
            kernel.tasks.append(int((events[:, 0] == START).sum()))
    return serial, kernels


def report(
    name: str, job: Callable[..., object], heavy: float = HEAVY_SHARE, rounds: int = 3
) -> None:
    job()
    for cores in (16, 64):
        serial, kernels = min(
            (project(job, cores) for _ in range(rounds)), key=lambda each: each[0]
        )
        whole = serial + sum(kernel.seconds for kernel in kernels.values())
        projected = serial + sum(kernel.projected for kernel in kernels.values())
        print(
            f"{name}, {cores} cores: {whole:.3g} s on one, serial share {serial / whole:.1%}, "
            f"speed-up {whole / projected:.1f}"
        )
    for phase, kernel in sorted(kernels.items(), key=lambda item: -item[1].seconds):
        if kernel.seconds > heavy * whole:
            print(
                f"  {phase:<18}{kernel.seconds / whole:6.1%} in {len(kernel.tasks)} calls, of "
                f"{np.median(kernel.tasks):.0f} tasks (fewest {min(kernel.tasks)}): "
                f"speed-up {kernel.seconds / kernel.projected:.1f}"
            )


def main() -> None:
    if "--table" in sys.argv:
        job = partial(elm.fit, *growth.hard_function(10**6), random_state=0)
        return report("a million rows, no options", job, rounds=1)
    X, y = datasets.mnist("train")
    layer = Dense(1024, activation="sigmoid", weights="uniform")
    fit = partial(elm.fit, (X / 255).astype(np.float32), y, hidden=layer, scale="minmax")
    report("MNIST, 1024 sigmoids", partial(fit, alpha=1.0))
    report("the same with alpha=0", partial(fit, alpha=0))
    X = np.random.default_rng(0).standard_normal((20_000, 100), np.float32)
    wide = {"hidden": Dense(4000, activation="sigmoid"), "alpha": 1.0, "scale": None}
    report("20000 x 100, 4000 sigmoids", partial(elm.fit, X, np.sin(X[:, :10]), **wide))
    return None


if __name__ == "__main__":
    main()

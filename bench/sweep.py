"""A ridge fit against its peers and the limit, as one thing at a time moves from a base case.

python bench/sweep.py [--widest 15000] [--only width]   (Linux only; about 8 minutes and 6 GB)
"""

import argparse
import ctypes
import time
import timeit
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import elm_native as elm
import peers
from elm_native.layers import Dense
from extra_memory import extra_megabytes
from measures import GEMM_FLOPS, gemm

ALPHA, OUTPUTS, SHORT_SECONDS = 1.0, 10, 0.05
SECONDS_A_CELL, MOST_ROUNDS = 8, 5


@dataclass(frozen=True)
class Cell:
    rows: int = 20_000
    inputs: int = 100
    width: int = 1000
    dtype: str = "float32"
    threads: int = 2

    @property
    def flops(self) -> float:
        """Of the layer, the smaller of H'H and HH', and its Cholesky factor."""
        side, length = sorted((self.rows, self.width))
        return 2 * self.rows * self.inputs * self.width + side**2 * (length + side / 3)


def cells(widest: int, only: str | None) -> list[Cell]:
    changes = {
        "rows": (500, 2000, 500_000),
        "inputs": (10, 4000),
        "width": [each for each in (50, 250, 4000, 8000, 15_000) if each <= widest],
        "dtype": ("float64",),
        "threads": (1,),
    }
    moved = [
        replace(Cell(), **{name: each})
        for name in ([only] if only else changes)
        for each in changes[name]
    ]
    return [Cell(), *moved]


def contenders(cell: Cell) -> list[Callable[[], np.ndarray]]:
    """Ours, careful NumPy and SciPy, then hpelm at two batch sizes. Each returns coefficients."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((cell.rows, cell.inputs), cell.dtype)
    T = np.sin(X[:, :OUTPUTS])
    W = (2 * rng.standard_normal((cell.inputs, cell.width)) / cell.inputs**0.5).astype(cell.dtype)
    b = rng.standard_normal(cell.width, cell.dtype)
    layer = Dense.from_weights(W, b, activation="sigmoid")
    options = {"alpha": ALPHA, "fit_intercept": False, "n_threads": cell.threads}
    return [
        lambda: elm.fit(X, T, hidden=layer, **options).coef,
        partial(peers.numpy_cholesky, X, T, W, b, ALPHA),
        partial(peers.scipy_blocked, X, T, W, b, ALPHA),
        *(partial(peers.hpelm_fit, X, T, W, b, ALPHA, batch) for batch in (1000, 6000)),
    ]


def measure(job: Callable[[], np.ndarray], with_memory: bool) -> tuple[float, float]:
    """Seconds and extra megabytes."""
    time.sleep(0.3)  # The last contender's idle threads spin for a while.
    if with_memory:
        ctypes.CDLL(None).malloc_trim(0)
    start = time.perf_counter()
    megabytes = extra_megabytes(job) if with_memory else (job(), 0)[1]
    seconds = time.perf_counter() - start
    if seconds < SHORT_SECONDS:
        # One call of a few milliseconds would time the waking of the cores.
        seconds = min(timeit.repeat(job, number=1, repeat=5))
    return seconds, megabytes


def row_for(cell: Cell) -> str:
    jobs, began = contenders(cell), time.perf_counter()
    if cell.width > 4000:
        del jobs[3]  # Small batches only cost hpelm time at this width.
    jobs.append(gemm(cell.dtype))
    with threadpool_limits(cell.threads):
        seconds, megabytes = np.transpose([measure(job, True) for job in jobs])
        for _ in range(MOST_ROUNDS - 1):
            if time.perf_counter() - began > SECONDS_A_CELL:
                break
            seconds[:-1] = np.minimum(seconds[:-1], [measure(job, False)[0] for job in jobs[:-1]])
        product = min(seconds[-1], measure(jobs[-1], False)[0])
    ours, careful, hpelm = seconds[0], 1 + np.argmin(seconds[1:3]), 3 + np.argmin(seconds[3:-1])
    ratios = [f"{each:.2f}" if each >= 1 else f"**{each:.2f}**" for each in seconds / ours]
    return (
        f"| {cell.rows} | {cell.inputs} | {cell.width} | {cell.dtype} | {cell.threads} "
        f"| {ours:.3g} | {ratios[careful]} | {ratios[hpelm]} "
        f"| {cell.flops / GEMM_FLOPS * product / ours:.0%} "
        f"| {megabytes[0]:.0f}, {megabytes[careful]:.0f}, {megabytes[hpelm]:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widest", type=int, default=15_000)
    parser.add_argument("--only", choices=[field.name for field in fields(Cell)])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="hpelm")
    print(
        "| rows | inputs | width | precision | threads | seconds | NumPy | hpelm | of the limit "
        "| MB: ours, NumPy, hpelm |\n" + "| --- " * 10 + "|"
    )
    for cell in cells(arguments.widest, arguments.only):
        print(row_for(cell), flush=True)


if __name__ == "__main__":
    main()

"""Trains on 10 million rows of 50 inputs at 512 neurons, from memory and from disk.

python bench/out_of_core.py FOLDER [--rows N]     (writes about 6 GB there, and removes it)
"""

import argparse
import multiprocessing
import re
import tempfile
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import zarr

import elm_native as elm

INPUTS, BATCH = 50, 2**16
SOURCES = ("memory", "memory map", "HDF5", "Zarr", "batches from a file")


def write(folder: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, INPUTS), np.float32)
    with h5py.File(folder / "data.h5", "w") as file:
        for name, array in {"X": X, "y": np.sin(X[:, 0]) + X[:, 1]}.items():
            np.save(folder / name, array)
            file[name] = array
            chunks = (BATCH, *array.shape[1:])
            zarr.create_array(folder / name, data=array, chunks=chunks, compressors=None)


def batches(folder: Path, source: str):
    if source == "HDF5":
        file = h5py.File(folder / "data.h5")
        return [(file["X"], file["y"])]
    if source == "Zarr":
        return [(zarr.open(folder / "X"), zarr.open(folder / "y"))]
    X, y = (np.load(folder / f"{name}.npy", None if source == "memory" else "r") for name in "Xy")
    if source != "batches from a file":
        return [(X, y)]
    starts = range(0, len(X), BATCH)
    return ((np.array(X[at : at + BATCH]), np.array(y[at : at + BATCH])) for at in starts)


def private_megabytes() -> float:
    """Pages of a mapped file are left out: the kernel takes them back at will."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 976.6


def train(folder: Path, source: str) -> tuple[float, float]:
    """The seconds and the peak working memory."""
    data, done = batches(folder, source), threading.Event()
    sizes = [private_megabytes()]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(private_megabytes())

    threading.Thread(target=watch).start()
    start, trainer = time.perf_counter(), elm.Trainer(hidden=512, alpha=1.0, random_state=0)
    try:
        for X, y in data:
            trainer.update(X, y)
        assert trainer.solve().score(X[:1000], y[:1000]) > 0.9
    finally:
        done.set()
    return time.perf_counter() - start, max(sizes) - sizes[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder, processes:
        processes.apply(write, (Path(folder), arguments.rows))
        results = [processes.apply(train, (Path(folder), source)) for source in SOURCES]
    for source, (seconds, megabytes) in zip(SOURCES, results, strict=True):
        share = results[0][0] / seconds
        print(f"from {source}: {share:6.0%} of the rate ({seconds:.1f} s), {megabytes:.0f} MB")


if __name__ == "__main__":
    main()

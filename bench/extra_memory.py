"""Prints the resident megabytes that one float32 ridge fit adds, on some copies of MNIST."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import datasets
import elm_native as elm
from elm_native.layers import Dense


def extra_megabytes(job: Callable[[], object]) -> float:
    def read(field: str) -> float:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = read("VmRSS")
    job()
    return read("VmHWM") - before


if __name__ == "__main__":
    pixels, labels = datasets.mnist("train")
    copies = int(sys.argv[1])
    X, y = np.tile(pixels.astype(np.float32), (copies, 1)), np.tile(labels, copies)
    layer = Dense(1024, activation="sigmoid", weights="uniform")
    print(extra_megabytes(lambda: elm.fit(X, y, hidden=layer, alpha=1.0, scale="minmax")))

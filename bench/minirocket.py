"""aeon's MiniRocketClassifier, for bench/series.py. It runs in an environment of its own.

Each line of standard input names a data file. The answer is its accuracy and seconds.
"""

import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier


def race(path: str, threads: int) -> tuple[float, float]:
    data = dict(np.load(path))
    start = time.perf_counter()
    model = MiniRocketClassifier(n_jobs=threads, random_state=0)
    predicted = model.fit(data["X_train"], data["y_train"]).predict(data["X_test"])
    return float(np.mean(predicted == data["y_test"])), time.perf_counter() - start


if __name__ == "__main__":
    for line in sys.stdin:
        print(*race(line.strip(), int(sys.argv[1])), flush=True)

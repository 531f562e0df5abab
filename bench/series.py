"""`Temporal` against aeon's MiniRocketClassifier, on the series in the data folder.

python bench/series.py [--threads N] [--seeds N]

aeon pins NumPy, so it gets an environment of its own in build/aeon. Times are of a fit and a
prediction, the least of three, once everything is compiled.
"""

import argparse
import subprocess
import time
import venv
from pathlib import Path

import numpy as np

import datasets
import elm_native as elm
from elm_native.layers import Temporal

HERE = Path(__file__).parent
ENVIRONMENT = HERE.parent / "build" / "aeon"
ROUNDS = 3


def start_peer(threads: int) -> subprocess.Popen:
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "aeon.txt"], check=True)
    command = [python, HERE / "minirocket.py", str(threads)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def theirs(peer: subprocess.Popen, path: Path) -> tuple[float, ...]:
    print(path, file=peer.stdin, flush=True)
    return tuple(map(float, peer.stdout.readline().split()))


def ours(data: dict, seed: int, threads: int) -> tuple[float, float]:
    start = time.perf_counter()
    model = elm.fit(
        data["X_train"],
        data["y_train"],
        hidden=Temporal(),
        task="classification",
        random_state=seed,
        n_threads=threads,
    )
    predicted = model.predict(data["X_test"], n_threads=threads)
    return float(np.mean(predicted == data["y_test"])), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    results = {"univariate": [], "multivariate": []}
    print("| set | accuracy | MiniRocket's | seconds | times faster |")
    with start_peer(arguments.threads) as peer:
        for path in sorted(datasets.locate("series").glob("*.npz")):
            data = dict(np.load(path))
            peers = np.array([theirs(peer, path) for _ in range(ROUNDS)])
            time.sleep(0.3)  # Its idle threads spin for a while.
            own = np.array([ours(data, seed, arguments.threads) for seed in range(arguments.seeds)])
            row = (
                100 * own[:, 0].mean(),
                100 * peers[0, 0],
                own[:ROUNDS, 1].min(),
                peers[:, 1].min(),
            )
            results["univariate" if data["X_train"].shape[1] == 1 else "multivariate"].append(row)
            cells = f"{row[0]:.2f} | {row[1]:.2f} | {row[2]:.3f} | {row[3] / row[2]:.1f}"
            print(f"| {path.stem} | {cells} |", flush=True)
    for kind, rows in results.items():
        print(kind, "accuracy: ours {:.2f}, MiniRocket {:.2f}".format(*np.mean(rows, axis=0)))
    own, peers = np.concatenate(list(results.values()))[:, 2:].T
    mean, least = np.exp(np.log(peers / own).mean()), (peers / own).min()
    print(f"times faster: {mean:.2f} in the geometric mean, at least {least:.2f}")


if __name__ == "__main__":
    main()

"""The command line on 500,000 rows of ten numbers, over a pandas process that only reads them.

python bench/command_line.py
"""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

COMMANDS = {
    "pandas": ["-c", "import pandas; pandas.read_csv('table.csv')"],
    "fit": ["-m", "elm_native", "fit", "table.csv", "--target", "y", "--hidden", "50", "-o", "m"],
    "predict": ["-m", "elm_native", "predict", "m", "table.csv", "-o", "out.csv"],
}


def main() -> None:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500_000, 9)), columns=[*"abcdefghi"])
    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=np.sin(table.a)).round(5).to_csv(Path(folder, "table.csv"), index=False)
        # An installed package has its bytecode.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        run = partial(subprocess.run, cwd=folder, env=environment, check=True, capture_output=True)
        jobs = [partial(run, [sys.executable, *words]) for words in COMMANDS.values()]
        seconds = np.min([[timeit.timeit(job, number=1) for job in jobs] for _ in range(4)], axis=0)
    for name, each in zip(COMMANDS, seconds, strict=True):
        print(f"{name}: {each:.2f} s, {each / seconds[0]:.1f} times pandas")


if __name__ == "__main__":
    main()

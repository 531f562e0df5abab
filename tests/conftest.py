import importlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import settings

import datasets
from elm_native import _kernels
from elm_native._demo import load_satellite

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=_kernels.available_levels)
def native(request):
    """The kernels of each CPU level that this machine has."""
    return importlib.import_module(f"elm_native._kernels.{request.param}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def smooth(rng):
    """A noisy nonlinear regression on five columns."""
    X = rng.normal(size=(1000, 5))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * rng.normal(size=1000)


@pytest.fixture(scope="session")
def satellite():
    X, y = load_satellite()
    train, test = datasets.split(len(X), 4400, 0)
    return X[train], y[train], X[test], y[test]


@pytest.fixture(scope="session")
def shared():
    """Calls a loader of `datasets`, and skips the test if its files are absent."""

    def load(loader, *arguments):
        try:
            return loader(*arguments)
        except datasets.MissingDataError as error:
            pytest.skip(str(error))

    return load


@pytest.fixture
def python():
    """Runs code in a new interpreter, and returns what it printed."""

    def run(code, **environment):
        prelude = "import numpy as np, elm_native as elm\nfrom elm_native.layers import *\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(code)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    return run

import importlib
import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import settings

import datasets
import elm_native as elm
from elm_native._base import kernels
from elm_native._cli import main
from elm_native._cli.demo import load_satellite
from elm_native.layers import Dense

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=kernels.available_levels)
def native(request):
    """The kernels of each CPU level that this machine has."""
    return importlib.import_module(f"elm_native._base.kernels.{request.param}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def smooth(rng):
    """A noisy nonlinear regression on five columns."""
    X = rng.normal(size=(1000, 5))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * rng.normal(size=1000)


@pytest.fixture
def features(smooth):
    return elm.fit(*smooth, hidden=Dense(60, activation="tanh"), random_state=0).features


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


class CommandLine:
    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, self._capsys.readouterr()

    def __call__(self, *arguments):
        status, printed = self._run(arguments)
        assert status == 0, printed.err
        return printed

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").out)

    def fails(self, *arguments):
        """The one line of a command that fails and prints nothing else."""
        status, printed = self._run(arguments)
        assert (status > 0, printed.out, printed.err.count("\n")) == (True, "", 1), printed
        return printed.err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `elm-native` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys)

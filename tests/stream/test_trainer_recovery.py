"""A trainer outlives an interruption, a kill and its own process."""

import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import Trainer
from elm_native.layers import RBF, Chain, Concat, Dense, Identity, cascade
from streams import feed


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("call", ["update", "remove"])
def test_an_interruption_at_any_line_leaves_all_or_nothing(smooth, features, call, size):
    X, y = smooth
    start = feed(Trainer(hidden=features, alpha=0.1), X[:300], y[:300], 300)

    def run(stop_at):
        trainer, lines = pickle.loads(pickle.dumps(start)), iter(range(stop_at))
        trainer.predict(X[:1])

        def trace(frame, event, _):
            if event == "line" and next(lines, None) is None:
                raise KeyboardInterrupt
            return trace if "elm_native" in frame.f_code.co_filename else None

        sys.settrace(trace)
        try:
            getattr(trainer, call)(X[:size], y[:size])
            trainer.predict(X[:1])
        except KeyboardInterrupt:
            return trainer, False
        finally:
            sys.settrace(None)
        return trainer, True

    outcomes = {each.n_samples: each.predict(X) for each in (start, run(10**6)[0])}
    stop_at, finished = 0, False
    while not finished:
        trainer, finished = run(stop_at := stop_at + 1)
        assert_allclose(trainer.predict(X), outcomes[trainer.n_samples], atol=1e-9)
    assert stop_at > 50


@pytest.mark.parametrize("seen", [0, 7, 2500])
@pytest.mark.parametrize(
    "hidden", ["auto", Chain(Concat(RBF(20), Identity()), Dense(30)), cascade(2, 9, modified=True)]
)
def test_a_saved_trainer_resumes_in_a_new_process(satellite, tmp_path, python, hidden, seen):
    X, y = satellite[0][:3000, :8], satellite[1][:3000]
    trainer = feed(Trainer(hidden=hidden, random_state=0), X[:seen], y[:seen], 500)
    elm.save(trainer, tmp_path / "trainer")
    np.savez(tmp_path / "rest", X=X[seen:], y=y[seen:])
    python(f"""
        import os; os.chdir({str(tmp_path)!r})
        trainer = elm.load("trainer")
        trainer.update(**np.load("rest.npz"))
        elm.save(trainer.solve(), "model")
    """)
    trainer.update(X[seen:], y[seen:])
    assert_array_equal(elm.load(tmp_path / "model").coef, trainer.solve().coef)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_save_leaves_the_old_file(smooth, tmp_path):
    path = tmp_path / "trainer"
    elm.save(feed(Trainer(hidden=1500, alpha=1.0), *smooth, 1000).spawn(), path)
    code = (
        "import sys, elm_native as e\nt = e.load(sys.argv[1])\nwhile True: e.save(t, sys.argv[1])"
    )
    before = path.read_bytes()
    with subprocess.Popen([sys.executable, "-c", code, path]) as saver:
        while saver.poll() is None:
            saver.send_signal(signal.SIGSTOP)
            time.sleep(0.02)
            midway = len(list(tmp_path.iterdir())) > 1
            saver.send_signal(signal.SIGKILL if midway else signal.SIGCONT)
            time.sleep(0.02)
    assert saver.returncode == -signal.SIGKILL
    assert path.read_bytes() == before

"""CPU levels, threads, signals and forks."""

import ast
import importlib.metadata
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import elm_native as elm
from elm_native._base import kernels, limits
from elm_native._cli.demo import run_demo

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and affinity")


@pytest.mark.parametrize("level", kernels.available_levels)
def test_a_forced_level_is_used_and_right(python, level):
    printed = python(
        """
        X = np.random.default_rng(0).normal(size=(500, 9))
        for alpha in (0, 1.0):
            model = elm.fit(X, X**2, hidden=Dense(70), alpha=alpha)
            H = model.transform(X)
            coef, _ = elm.reference.readout(H, X**2, alpha=alpha, fit_intercept=True)
            np.testing.assert_allclose(model.coef, coef, atol=1e-9)
        elm.show_config()
        """,
        ELM_NATIVE_CPU=level,
    )
    assert f"CPU level   {level}" in printed
    assert ("AVX512" in printed) == (level == "avx512")


def test_a_level_that_cannot_run_is_refused(python):
    with pytest.raises(RuntimeError, match="ELM_NATIVE_CPU=avx9 is set, but there is no such"):
        python("", ELM_NATIVE_CPU="avx9")
    with pytest.raises(ValueError, match=r"this CPU does not support it.*baseline, avx2\.$"):
        kernels.choose_level("avx512", ("baseline", "avx2"))


def test_show_config(capsys):
    elm.show_config()
    printed = capsys.readouterr().out
    assert f"elm_native  {importlib.metadata.version('elm-native')}" in printed
    assert "Eigen       5.0.1" in printed


def test_the_stub_lists_the_extension_and_its_argument_names(native):
    stub = ast.parse(Path(kernels.__file__).with_name("baseline.pyi").read_text())
    declared = {
        node.name: [argument.arg for argument in node.args.args]
        for node in stub.body
        if isinstance(node, ast.FunctionDef)
    }
    bound = {
        name: re.findall(r"(\w+): ", function.__doc__)
        for name, function in vars(native).items()
        if callable(function)
    }
    assert declared == bound


def test_a_quiet_fit_imports_numpy_alone(python):
    printed = python("""
        import sys
        X = np.random.default_rng(0).normal(size=(50, 3))
        elm.fit(X, X[:, 0] > 0).predict(X)
        names = {name.split(".")[0] for name, module in sys.modules.items()
                 if "site-packages" in (getattr(module, "__file__", None) or "")}
        print(*sorted(name for name in names if not name.startswith("_")))
    """)
    assert set(printed.split()) - {"elm_native"} == {"numpy"}


@linux_only
def test_threads_follow_the_environment_and_affinity(python):
    assert "threads     1 " in python("elm.show_config()", OMP_NUM_THREADS="1")
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); elm.show_config()"
    assert "threads     1 " in python(pin, OMP_NUM_THREADS="8")


def test_threads_follow_threadpoolctl_and_the_quota(monkeypatch):
    with threadpool_limits(1):
        assert limits.thread_count(None) == 1
    monkeypatch.setattr(limits, "cpu_quota", lambda: 1)
    assert limits.thread_count(None) == 1


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 1024),
    ],
)
def test_cpu_quota(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits.cpu_quota(tmp_path) == expected


@linux_only
def test_a_forked_child_can_fit(python):
    printed = python("""
        import os, signal
        X = np.random.default_rng(0).normal(size=(5000, 30))
        fit = lambda: elm.fit(X, X[:, 0], hidden=Dense(300), alpha=1.0, random_state=0, n_threads=2)
        coef = fit().coef
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if np.array_equal(fit().coef, coef) else 1)
        print(os.waitpid(child, 0)[1])
    """)
    assert printed == "0"


@linux_only
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_kernel_midway(python, threads):
    printed = python(f"""
        import signal
        from elm_native._base.kernels import native
        size = 9000
        A, out = np.broadcast_to(1.0, (size, 4 * size)), np.zeros((size, 2000))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            native.multiply(A, A.T[:, :2000], out, {threads})
        except KeyboardInterrupt:
            print("unfinished" if not out.all() else "finished")
    """)
    assert printed == "unfinished"


def test_exiting_while_a_daemon_thread_fits(python):
    assert (
        python("""
        import threading, time
        X = np.random.default_rng(0).normal(size=(20000, 30))
        def keep_fitting():
            while True:
                elm.fit(X, X[:, 0], hidden=200, alpha=1.0)
        threading.Thread(target=keep_fitting, daemon=True).start()
        time.sleep(0.5)
        print("done")
    """)
        == "done"
    )


def test_kernels_release_the_gil():
    A, out = np.broadcast_to(1.0, (3000, 3000)), np.zeros((3000, 3000))
    worker = threading.Thread(target=kernels.native.multiply, args=(A, A, out, 1))
    worker.start()
    seen_midway = False
    while worker.is_alive():
        seen_midway |= bool(out[0, 0] and not out[-1, -1])
        os.sched_yield()
    assert seen_midway


def test_the_demo(capsys):
    run_demo()
    lines = capsys.readouterr().out.splitlines()
    ours, theirs = (
        line.split("%")[0].split()[-1] for line in lines if "%" in line and " ms" in line
    )
    assert float(ours) == float(theirs) > 87


def test_a_progress_bar_leaves_the_process_as_it_was(python):
    printed = python("""
        import multiprocessing, sys, threading
        fit = lambda: elm.fit(np.eye(9), np.arange(9.0), hidden=3, progress=True)
        fit()
        sys.stderr = None
        fit()
        print(multiprocessing.get_start_method(allow_none=True), threading.active_count())
    """)
    assert printed == "None 1"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_threads_end_and_come_back(python):
    """Threads that stayed would make libgomp slow every other library's regions."""
    counts = python("""
        import os, time
        count = lambda: len(os.listdir("/proc/self/task"))
        X, before = np.random.default_rng(0).normal(size=(5000, 20)), count()
        for _ in range(2):
            most = []
            elm.fit(X, X[:, 0], hidden=300, n_threads=4, progress=lambda *_: most.append(count()))
            deadline = time.monotonic() + 60
            while count() > before and time.monotonic() < deadline:
                time.sleep(0.01)
            print(max(most) > before, count() - before)
    """)
    assert counts.split() == [str(elm._base.kernels.native.has_openmp), "0"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="uses libgomp and resource limits")
def test_a_fork_after_another_library_used_openmp():
    code = """
import ctypes, os, signal
region = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(region, None, 4, 0)
if os.fork() == 0:
    signal.alarm(120)
    import numpy as np, elm_native as elm
    X = np.random.default_rng(0).normal(size=(5000, 20))
    os._exit(elm.fit(X, X[:, 0], hidden=300, n_threads=4).score(X, X[:, 0]) < 0.9)
raise SystemExit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="uses resource limits")
def test_more_threads_than_the_system_allows(python):
    """There is room for the fit, but not for a thread's stack."""
    code = """
        import ctypes, resource
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**36))
        libc.pthread_setattr_default_np(attributes)
        resource.setrlimit(resource.RLIMIT_AS, (2**35, 2**35))
        X = np.random.default_rng(0).normal(size=(5000, 20))
        print(elm.fit(X, X[:, 0], hidden=300, n_threads=1024).score(X, X[:, 0]) > 0.9)
    """
    assert python(code) == "True"


def test_the_deepest_layers_work_and_deeper_ones_are_refused(python):
    code = """
        import pickle
        layer = Identity()
        for _ in range(150):
            layer = Chain(layer)
        model = elm.fit(np.eye(9), np.arange(9.0), hidden=pickle.loads(pickle.dumps(layer)))
        print(pickle.loads(pickle.dumps(model)).n_hidden)
        for deeper in (lambda: Concat(layer), lambda: cascade(51, 2, modified=True)):
            try:
                deeper()
            except ValueError as error:
                print("limit" in str(error))
    """
    assert python(code).split() == ["9", "True", "True"]

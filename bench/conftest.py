"""Shared by the benchmark suites: the data, and a closing table of ratios within this run."""

import time

import pytest

import datasets

LINES = pytest.StashKey[list]()


def pytest_configure(config):
    config.stash[LINES] = []


@pytest.fixture(scope="session")
def mnist():
    try:
        return (*datasets.mnist("train"), *datasets.mnist("t10k"))
    except datasets.MissingDataError as error:
        pytest.skip(str(error))


@pytest.fixture
def record(request):
    """Adds a line to the closing table."""
    return lambda label, figure: request.config.stash[LINES].append((label, figure))


def settle():
    """Waits until the last contender's idle threads have stopped spinning."""
    time.sleep(0.3)


@pytest.fixture
def race(benchmark):
    """Times `ours` and its peers in turns, so that a noisy spell hits them all.

    Returns the fastest time of each, ours first, and the result of each.
    """

    def run(ours, *peers, rounds=5, calls=1):
        jobs = (ours, *peers)
        times, results = [[] for _ in jobs], [None] * len(jobs)

        def take_turn(index):
            start = time.perf_counter()
            for _ in range(calls):
                results[index] = jobs[index]()
            times[index].append((time.perf_counter() - start) / calls)

        def run_peers():
            for index in range(1, len(jobs)):
                settle()
                take_turn(index)
            settle()

        benchmark.pedantic(lambda: take_turn(0), setup=run_peers, rounds=rounds)
        fastest = [min(each) for each in times]
        benchmark.extra_info["peer_seconds"] = fastest[1:]
        return fastest, results

    return run


def pytest_terminal_summary(terminalreporter, config):
    if config.stash[LINES]:
        terminalreporter.section("ratios within this run")
        for label, figure in config.stash[LINES]:
            terminalreporter.line(f"{label:<58}{figure}")

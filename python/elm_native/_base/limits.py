"""What the machine, or the container around this process, allows."""

import functools
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path

from .checks import as_count
from .kernels import native

_MOST_THREADS = 1024
_ALWAYS_ALLOWED_BYTES = 2**27
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """This process's cgroup folders (version 1 or 2) and their parents, whose limits bind too."""
    for line in _words(root / "proc/self/cgroup"):
        _, _, entry = line.partition(":")
        controllers, _, group = entry.partition(":")
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            relative = Path(group.lstrip("/"))
            yield from (mount / folder for folder in (relative, *relative.parents))


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The CPUs' worth of time that cgroups allow, rounded up."""
    quota = _MOST_THREADS
    for group in _control_groups("cpu", root):
        words = _words(group / "cpu.max") or (
            _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        )
        if len(words) == 2 and all(word.isdigit() and int(word) > 0 for word in words):
            quota = min(quota, math.ceil(int(words[0]) / int(words[1])))
    return quota


def _usable_cpus() -> int:
    # When OpenMP binds threads, the calling thread's mask is one place, not the process's share.
    binding = os.environ.get("OMP_PROC_BIND", "").strip().lower()
    has_places = os.environ.get("OMP_PLACES") or os.environ.get("GOMP_CPU_AFFINITY")
    bound = binding != "false" and bool(binding or has_places)
    if hasattr(os, "sched_getaffinity") and not bound:
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(n_threads: int | None) -> int:
    """The threads to use now for the option `n_threads`."""
    if n_threads is None or n_threads == -1:
        count = min(native.openmp_thread_limit(), _usable_cpus(), cpu_quota())
    else:
        count = min(as_count("n_threads", n_threads), _MOST_THREADS)
    # GNU OpenMP waits for ever on the pool threads that a fork leaves behind.
    return 1 if _forked or not native.has_openmp else count


class TooLargeError(MemoryError, ValueError):
    """A request that cannot fit in memory."""


def _counters(path: Path) -> dict[str, int]:
    words = _words(path)
    pairs = itertools.pairwise(words)
    return {name.rstrip(":"): int(value) for name, value in pairs if value.isdigit()}


def available_memory(root: Path = Path("/")) -> float:
    """The bytes that this process could still use, by the tightest limit known."""
    bounds = [1024 * _counters(root / "proc/meminfo").get("MemAvailable", math.inf)]
    if hasattr(os, "sysconf"):
        bounds.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for group in _control_groups("memory", root):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            # Cached file pages count as used too, but the kernel gives them up on demand.
            # It cannot give up shared memory, which is counted among them.
            used = _counters(group / "memory.stat")
            shared = used.get("total_shmem", used.get("shmem", 0))
            bounds.append(int(limit[0]) - used.get("anon", used.get("total_rss", 0)) - shared)
    address_space = _counters(root / "proc/self/limits").get("space")
    if address_space is not None:
        bounds.append(address_space - 1024 * _counters(root / "proc/self/status").get("VmSize", 0))
    return min(bounds)


def require_memory(size: float, what: str, remedy: str) -> None:
    if size > _ALWAYS_ALLOWED_BYTES and size > (available := available_memory()):
        raise TooLargeError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB "
            f"is available. {remedy}"
        )

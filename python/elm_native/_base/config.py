"""What was built, and how it runs here."""

import platform

import numpy as np

from . import kernels
from .kernels import native
from .limits import thread_count

__version__ = "0.3.0"


def show_config() -> None:
    """Print the version, Eigen, the compiler, the CPU level in use and the default threads."""
    openmp = "OpenMP" if native.has_openmp else "built without OpenMP, so single-threaded"
    lines = {
        "elm_native": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "Eigen": native.eigen_version,
        "compiler": native.compiler,
        "CPU level": f"{kernels.level} ({native.instruction_sets})",
        "int16": native.integer_instruction or "not used on this CPU",
        "threads": f"{thread_count(None)} ({openmp})",
    }
    for name, value in lines.items():
        print(f"{name:<11} {value}")

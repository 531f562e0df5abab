"""Optional dependencies."""

import importlib
from typing import Any


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs {package}. Install elm_native with its {extra!r} extra; "
        f"in a checkout, that is pip install '.[{extra}]'."
    )


def import_extra(module: str, feature: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(feature, module.partition(".")[0], extra) from error

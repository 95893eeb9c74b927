"""The names that programs import from `lightgbm.compat`. Each is looked up when used."""

import importlib
import importlib.util
from typing import Any

PANDAS_INSTALLED = importlib.util.find_spec("pandas") is not None
SKLEARN_INSTALLED = importlib.util.find_spec("sklearn") is not None

_HOMES = {
    "LGBMNotFittedError": ("sklearn.exceptions", "NotFittedError"),
    "_sklearn_version": ("sklearn", "__version__"),
    "pd_DataFrame": ("pandas", "DataFrame"),
    "pd_Series": ("pandas", "Series"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, member = _HOMES[name]
    return getattr(importlib.import_module(module), member)

"""Fast, reproducible boosted trees, networks and segment reductions on the CPU."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from gradfold import _core, ops
from gradfold._callbacks import CallbackEnv, early_stopping, log_evaluation, record_evaluation
from gradfold._dataset import Dataset
from gradfold._estimators import BoostedClassifier, BoostedRanker, BoostedRegressor, load
from gradfold._net import Graph, Net, train_chess
from gradfold._net_estimators import NetClassifier, NetRegressor

__version__ = _core.version

__all__ = [
    "BoostedClassifier",
    "BoostedRanker",
    "BoostedRegressor",
    "CallbackEnv",
    "Dataset",
    "Graph",
    "Net",
    "NetClassifier",
    "NetRegressor",
    "devices",
    "early_stopping",
    "load",
    "log_evaluation",
    "ops",
    "record_evaluation",
    "train_chess",
]


def devices() -> dict[str, str]:
    """Describe the usable devices, by name. `gradfold devices` also says why the others are not."""
    return {name: description for name, usable, description in _core.devices() if usable}


def __getattr__(name: str) -> _ModuleType:
    """Import the modules that bring PyTorch or scikit-learn with them only when they are used."""
    if name in ("lightgbm", "torch"):
        return _import_module(f"gradfold.{name}")
    raise AttributeError(f"module 'gradfold' has no attribute {name!r}")

"""Fast, reproducible boosted trees on the CPU."""

from gradfold import _core
from gradfold._callbacks import CallbackEnv, early_stopping, log_evaluation, record_evaluation
from gradfold._estimators import BoostedClassifier, BoostedRegressor, load

__version__ = _core.version

__all__ = [
    "BoostedClassifier",
    "BoostedRegressor",
    "CallbackEnv",
    "early_stopping",
    "load",
    "log_evaluation",
    "record_evaluation",
]

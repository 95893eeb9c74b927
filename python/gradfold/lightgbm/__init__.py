"""LightGBM 4's Python interface, over Gradfold's trees: `import gradfold.lightgbm as lgb`.

docs/from-lightgbm.md says what differs.
"""

import copyreg
import importlib.util
import sys
from typing import Any

from gradfold.lightgbm import basic, callback, compat, engine, plotting
from gradfold.lightgbm._booster import blank_booster
from gradfold.lightgbm.basic import Booster, Dataset, EvalResult, Sequence, register_logger
from gradfold.lightgbm.callback import (
    EarlyStopException,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from gradfold.lightgbm.engine import CVBooster, cv, train
from gradfold.lightgbm.plotting import (
    create_tree_digraph,
    plot_importance,
    plot_metric,
    plot_split_value_histogram,
    plot_tree,
)

__version__ = "4.7.0"  # the release of LightGBM whose interface this is

__all__ = [
    "Booster",
    "CVBooster",
    "Dataset",
    "EarlyStopException",
    "EvalResult",
    "Sequence",
    "basic",
    "callback",
    "compat",
    "create_tree_digraph",
    "cv",
    "early_stopping",
    "engine",
    "log_evaluation",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
    "plotting",
    "record_evaluation",
    "register_logger",
    "reset_parameter",
    "stand_in",
    "train",
]

if importlib.util.find_spec("sklearn") is not None:
    from gradfold.lightgbm.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

    __all__ += ["LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor"]


def stand_in() -> None:
    """From now on in this process, make `import lightgbm` give this package.

    It is for libraries that import LightGBM themselves, or know its classes by name.
    """
    if sys.modules.get("lightgbm") not in (None, sys.modules[__name__]):
        raise RuntimeError("LightGBM itself is imported already; call stand_in() before that")
    for name, module in list(sys.modules.items()):
        if name.startswith(__name__):
            sys.modules[name.removeprefix("gradfold.")] = module
    # MLflow stores a model as LightGBM's text only if its class has this name.
    Booster.__module__ = "lightgbm.basic"
    copyreg.pickle(Booster, lambda booster: (blank_booster, (), booster.__getstate__()))


def __getattr__(name: str) -> Any:
    if name.startswith("DaskLGBM"):
        raise AttributeError(f"there is no {name}; use gradfold.dask.Boosted{name[8:]}")
    if name.startswith("LGBM"):
        raise AttributeError(f"{name} needs scikit-learn: pip install scikit-learn")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

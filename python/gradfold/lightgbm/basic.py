"""The names that programs import from `lightgbm.basic`."""

from gradfold._lightgbm_parameters import PARAMETERS
from gradfold.lightgbm._booster import Booster
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._features import Sequence
from gradfold.lightgbm._log import LGBMDeprecationWarning, LightGBMError, register_logger
from gradfold.lightgbm._metrics import EvalResult

__all__ = [
    "Booster",
    "Dataset",
    "EvalResult",
    "LGBMDeprecationWarning",
    "LightGBMError",
    "Sequence",
    "register_logger",
]


class _ConfigAliases:
    """Wrappers of LightGBM look up a parameter's spellings under this private name."""

    @staticmethod
    def get(*names: str) -> set[str]:
        known = (PARAMETERS[name].aliases for name in names if name in PARAMETERS)
        return set(names).union(*known)

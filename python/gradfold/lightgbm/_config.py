"""A dictionary of LightGBM's parameters, read once and turned into Gradfold's options."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gradfold import _core
from gradfold._arrays import device_choice
from gradfold._lightgbm_parameters import BY_ANY_NAME, PARAMETERS, Parameter
from gradfold.lightgbm._log import LightGBMError, warn


def by_any_name(aliases: Mapping[str, str]) -> dict[str, str]:
    """From names with their aliases, make a map from every spelling to its name."""
    return {word: name for name, others in aliases.items() for word in (name, *others.split())}


OBJECTIVES = by_any_name(
    {
        "regression": "regression_l2 l2 mean_squared_error mse l2_root "
        "root_mean_squared_error rmse",
        "regression_l1": "l1 mean_absolute_error mae",
        "huber": "",
        "fair": "",
        "poisson": "",
        "quantile": "",
        "mape": "mean_absolute_percentage_error",
        "gamma": "",
        "tweedie": "",
        "binary": "",
        "multiclass": "softmax",
        "multiclassova": "multiclass_ova ova ovr",
        "cross_entropy": "xentropy",
        "cross_entropy_lambda": "xentlambda",
        "lambdarank": "",
        "rank_xendcg": "xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
        "custom": "none null na",
    }
)
MULTICLASS = ("multiclass", "multiclassova")
RANKING = ("lambdarank", "rank_xendcg")
BINNING = (
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "bin_construct_sample_cnt",
    "zero_as_missing",
)

# The objectives that read each parameter of the loss.
_READ_BY = {
    "scale_pos_weight": ("binary", "multiclassova"),
    "sigmoid": ("binary", "multiclassova", "lambdarank"),
    "boost_from_average": tuple(set(OBJECTIVES.values()) - {"custom", *RANKING}),
    "reg_sqrt": ("regression", "regression_l1", "fair", "quantile", "mape"),
    "alpha": ("huber", "quantile"),
    "fair_c": ("fair",),
    "poisson_max_delta_step": ("poisson",),
    "tweedie_variance_power": ("tweedie",),
    "lambdarank_truncation_level": ("lambdarank",),
    "lambdarank_norm": ("lambdarank",),
    "label_gain": ("lambdarank",),
    "lambdarank_position_bias_regularization": ("lambdarank",),
}
# Gradfold's defaults for these are not LightGBM's, so they are always passed.
_ALWAYS_PASSED = (
    "min_data_in_bin",
    "bin_construct_sample_cnt",
    "alpha",
    "poisson_max_delta_step",
    "uniform_drop",
)
_OF_BAGGING = (
    "bagging_freq",
    "bagging_fraction",
    "pos_bagging_fraction",
    "neg_bagging_fraction",
    "bagging_by_query",
)
_OF_DART = ("drop_rate", "max_drop", "skip_drop", "xgboost_dart_mode", "uniform_drop")
_SEEDS = ("bagging_seed", "feature_fraction_seed", "extra_seed", "drop_seed", "objective_seed")
_OF_THE_LOOP = ("num_iterations", "early_stopping_round", "metric", "eval_at")
OF_THE_MACHINE = ("num_threads", "device_type", "verbosity")
_OF_GROWTH = [
    name
    for name, parameter in PARAMETERS.items()
    if parameter.use == "option"
    and name not in (*BINNING, *_READ_BY, *_OF_THE_LOOP, *OF_THE_MACHINE, "objective", "seed")
]


def spellings(params: Mapping[str, Any], name: str) -> list[str]:
    """List the keys that set a parameter. The first wins: its own name, or the shortest alias."""
    names = (name, *sorted(PARAMETERS[name].aliases, key=lambda alias: (len(alias), alias)))
    return [key for key in names if params.get(key) is not None]


def overridden(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params` with `changes`, and without their other spellings."""
    changed = {BY_ANY_NAME[key].name for key in changes if key in BY_ANY_NAME}
    kept = (key for key in params if key not in BY_ANY_NAME or BY_ANY_NAME[key].name not in changed)
    return {key: params[key] for key in kept} | dict(changes)


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.strip("[]").split(",") if item.strip()]
    if isinstance(value, set | frozenset):
        return sorted(value)  # whose own order changes from one process to the next
    items = value if isinstance(value, Iterable) else [value]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _parsed(parameter: Parameter, key: str, value: Any) -> Any:
    kind = type(parameter.default)
    if parameter.name == "objective" and callable(value):
        return "custom"
    if parameter.name == "interaction_constraints" and not isinstance(value, str):
        return ",".join(f"[{','.join(map(str, _items(group)))}]" for group in value)
    if isinstance(value, Mapping):
        raise TypeError(f"Unknown type of parameter {key}: it cannot be a {type(value).__name__}")
    if kind is list:
        return [item for item in _items(value) if item is not None]
    if isinstance(value, list | tuple | set) and len(value) == 1:
        [value] = value
    if kind is str:
        return str(value).strip()
    flags = {"true": True, "+": True, "1": True, "false": False, "-": False, "0": False}
    try:
        if kind is bool:
            return flags[str(value).lower()]
        number = float(value)
        if kind is float or number == int(number):
            return kind(number)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise LightGBMError(f"Parameter {key} should be of type {kind.__name__}; got {value!r}")


class Config:
    """The value of every parameter, by its main name.

    `strict` refuses the parameters that Gradfold lacks, and warns of those that count for nothing.
    """

    def __init__(self, params: Mapping[str, Any], strict: bool = False) -> None:
        self.given: dict[str, Any] = {}
        for key in params:
            parameter = BY_ANY_NAME.get(key)
            if parameter is None and strict:
                warn(f"Unknown parameter: {key}; {_core.suggest(key, list(BY_ANY_NAME))}")
            if parameter is None or parameter.use == "inert" or params[key] is None:
                continue
            value, first = (
                _parsed(parameter, key, params[key]),
                spellings(params, parameter.name)[0],
            )
            if key == first:
                self.given[parameter.name] = value
            elif strict and value not in (
                parameter.default,
                _parsed(parameter, key, params[first]),
            ):
                warn(f"{key}={params[key]} is ignored, since {first}={params[first]} is set too")
        if strict:
            self._refuse_the_unsupported()

    def _refuse_the_unsupported(self) -> None:
        for name, value in self.given.items():
            parameter = PARAMETERS[name]
            is_moot = (
                name == "monotone_constraints_method"
                and not any(map(float, self["monotone_constraints"]))
            ) or (name.startswith("cegb") and not np.any(np.array(value, float)))
            if parameter.use == "refused" and value != parameter.default and not is_moot:
                raise LightGBMError(f"Gradfold does not have {name}={value}; {parameter.target}")

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name, PARAMETERS[name].default)

    @property
    def objective(self) -> str:
        name = self["objective"].lower()
        if name not in OBJECTIVES:
            hint = _core.suggest(name, list(OBJECTIVES))
            raise LightGBMError(f"Unknown objective type name: {name}; {hint}")
        return OBJECTIVES[name]

    @property
    def boosting(self) -> str:
        name: str = self["boosting"].lower()
        return {"gbrt": "gbdt", "random_forest": "rf"}.get(name, name)

    @property
    def outputs(self) -> int:
        """Count a row's raw scores."""
        classes: int = self["num_class"]
        if self.objective in MULTICLASS and classes < 2:
            raise LightGBMError(
                "Number of classes should be specified and greater than 1 for multiclass "
                "training; set num_class"
            )
        if classes < 1 or (classes > 1 and self.objective not in (*MULTICLASS, "custom")):
            raise LightGBMError(
                f"Number of classes must be 1 for non-multiclass training; num_class is {classes}"
            )
        return classes

    @property
    def threads(self) -> int:
        return max(int(self["num_threads"]), 0)

    @property
    def device(self) -> tuple[str, str]:
        name = self["device_type"].lower()
        return device_choice("cuda" if name == "gpu" else name, None)

    def _options(self, names: Iterable[str]) -> dict[str, Any]:
        return {
            PARAMETERS[name].target: self[name]
            for name in names
            if name in _ALWAYS_PASSED or self[name] != PARAMETERS[name].default
        }

    def bin_options(self) -> dict[str, Any]:
        return self._options(
            name for name in BINNING if self["use_missing"] or name != "zero_as_missing"
        )

    def loss_options(self) -> dict[str, Any]:
        objective = self.objective
        options = self._options(name for name, users in _READ_BY.items() if objective in users)
        return options | {"objective": "regression" if objective == "custom" else objective}

    def growth_options(self) -> dict[str, Any]:
        """Return the options that may change from one round to the next."""
        unread = set(() if self.boosting == "dart" else _OF_DART)
        if self["bagging_freq"] <= 0:
            unread.update(_OF_BAGGING)
        if self.objective != "binary":
            unread.update(("pos_bagging_fraction", "neg_bagging_fraction"))
        if self["max_delta_step"] <= 0:
            unread.add("max_delta_step")
        options = self._options(name for name in _OF_GROWTH if name not in unread)
        options["boosting_type"] = self.boosting
        options["max_depth"] = max(self["max_depth"], -1)
        if self.boosting == "rf":  # whose one step is otherwise as short as a boosted tree's
            options.setdefault("max_delta_step", 1e30)
        if options.get("max_drop", 1) <= 0:
            options["max_drop"] = 2**31 - 1
        # One seed serves every purpose here, so the others are stirred into it.
        others = [(name, self[name]) for name in _SEEDS if self[name] != PARAMETERS[name].default]
        stirred = zlib.crc32(repr(others).encode()) << 20 if others else 0
        return options | {"random_state": self["seed"] % 2**32 ^ stirred}

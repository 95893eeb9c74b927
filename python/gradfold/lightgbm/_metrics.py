"""LightGBM's metrics, under its names and by its definitions."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._parameters import as_texts
from gradfold.lightgbm._config import Config, by_any_name
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._log import LightGBMError, core_errors, warn

_Vector = NDArray[np.float64]

METRICS = by_any_name(
    {
        "l1": "mean_absolute_error mae regression_l1",
        "l2": "mean_squared_error mse regression_l2 regression",
        "rmse": "root_mean_squared_error l2_root",
        "mape": "mean_absolute_percentage_error",
        "ndcg": "lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
        "map": "mean_average_precision",
        "binary_logloss": "binary",
        "multi_logloss": "multiclass softmax multiclassova multiclass_ova ova ovr",
        "cross_entropy": "xentropy",
        "cross_entropy_lambda": "xentlambda",
        "kullback_leibler": "kldiv",
        "None": "none na null custom",
    }
    | dict.fromkeys(("quantile", "huber", "fair", "poisson", "gamma", "gamma_deviance"), "")
    | dict.fromkeys(("tweedie", "r2", "auc", "average_precision", "binary_error"), "")
    | dict.fromkeys(("auc_mu", "multi_error"), "")
)
_OUR_NAMES = {"cross_entropy": "logloss"}
_OF_TWO_CLASSES = ("auc", "average_precision", "binary_logloss", "binary_error")
_OF_MANY_CLASSES = ("multi_logloss", "multi_error", "auc_mu")
_HIGHEST_GRADE = 30


class EvalResult(tuple[Any, ...]):
    """One metric on one set: a tuple of four items, or of five if it comes from `cv`."""

    __slots__ = ()

    def __new__(
        cls,
        dataset_name: str,
        metric_name: str,
        metric_value: float,
        maximize: bool,
        metric_std_dev: float | None = None,
    ) -> "EvalResult":
        spread = () if metric_std_dev is None else (metric_std_dev,)
        return super().__new__(cls, (dataset_name, metric_name, metric_value, maximize, *spread))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    dataset_name = property(lambda self: self[0])
    metric_name = property(lambda self: self[1])
    metric_value = property(lambda self: self[2])
    maximize = property(lambda self: self[3])
    metric_std_dev = property(lambda self: self[4] if len(self) > 4 else None)

    def is_cv_result(self) -> bool:
        """Tell whether it has the fifth item, the deviation over folds."""
        return len(self) > 4


def choose_metrics(config: Config) -> list[str]:
    """List the metrics that the parameters ask for, or else the objective's."""
    chosen = []
    for word in config["metric"] or [config["objective"]]:
        if (name := METRICS.get(str(word).lower())) is None:
            warn(f"Unknown metric: {word}; {_core.suggest(str(word), list(METRICS))}")
        elif name != "None" and name not in chosen:
            chosen.append(name)
    for name in chosen:
        if (name in _OF_MANY_CLASSES) != (config.outputs > 1):
            raise LightGBMError(
                f"Multiclass objective and metrics don't match: {name} does not suit "
                f"{config.objective} with num_class={config.outputs}"
            )
    return chosen


def _log(values: _Vector, least: float = 1e-12) -> _Vector:
    return np.log(np.maximum(values, least))


def _cross_entropy(y: _Vector, p: _Vector) -> _Vector:
    return -y * _log(p) - (1 - y) * _log(1 - p)


def _tweedie(y: _Vector, p: _Vector, config: Config) -> Any:
    power, p = config["tweedie_variance_power"], np.maximum(p, 1e-10)
    return p ** (2 - power) / (2 - power) - y * p ** (1 - power) / (1 - power)


def _misses(y: _Vector, p: _Vector, config: Config) -> Any:
    """A class that ties with the true one counts against it."""
    own = p[np.arange(len(y)), y.astype(np.intp)]
    return (p >= own[:, None]).sum(axis=1) > config["multi_error_top_k"]


# The loss of each row, for the metrics that the core lacks or defines otherwise.
_BY_ROW: dict[str, Callable[[_Vector, _Vector, Config], Any]] = {
    "poisson": lambda y, p, _: np.maximum(p, 1e-10) - y * _log(p, 1e-10),
    "gamma": lambda y, p, _: y / p + np.log(p),
    "tweedie": _tweedie,
    "kullback_leibler": lambda y, p, _: _cross_entropy(y, p) - _cross_entropy(y, y),
    "multi_error": _misses,
}


def check_codes(labels: _Vector, count: int, remedy: str) -> None:
    wrong = (labels < 0) | (labels >= count) | (labels != np.floor(labels))
    if wrong.any():
        raise LightGBMError(
            f"Label must be a whole number in [0, {count}), but row {wrong.argmax()} has "
            f"{labels[wrong.argmax()]:g}; {remedy}"
        )


class Scorer:
    """Measures predictions of one Dataset."""

    def __init__(self, data: Dataset, config: Config, metrics: list[str]) -> None:
        self._config, self._metrics = config, metrics
        if metrics and data.label is None:
            raise LightGBMError("a set that is scored needs a label")
        self._labels, self._weights = data.label, data.weight
        self._queries = None if data.group is None else data._queries().astype(np.float64)
        if config.outputs > 1 and metrics:
            check_codes(self._labels, config.outputs, "set num_class, or number the classes from 0")
        if self._queries is None and {"ndcg", "map"} & set(metrics):
            raise LightGBMError("the metrics ndcg and map need the Dataset's group")
        if "ndcg" in metrics:
            grades = len(config["label_gain"]) or _HIGHEST_GRADE + 1
            check_codes(self._labels, grades, "label_gain sets how many grades there are")

    def measure(self, name: str, predict: Callable[[bool], _Vector]) -> list[EvalResult]:
        """`predict(raw)` gives (rows,) or (rows, classes)."""
        results = []
        for metric in self._metrics:
            with np.errstate(all="ignore"):
                values = self._values(metric, predict(metric == "auc_mu"))
            results += [EvalResult(name, *value) for value in values]
        return results

    def _values(self, metric: str, p: _Vector) -> list[tuple[str, float, bool]]:
        y, config = self._labels, self._config
        weights = 1 if self._weights is None else self._weights
        if metric in _BY_ROW:
            losses = _BY_ROW[metric](y, p, config)
            mean = np.mean(losses * weights) / np.mean(weights)
            top = config["multi_error_top_k"] if metric == "multi_error" else 1
            return [(metric if top == 1 else f"{metric}@{top}", float(mean), False)]
        if metric == "gamma_deviance":  # a sum, and not a mean
            ratio = y / (p + 1e-9)
            return [(metric, float(2 * np.sum(weights * (ratio - np.log(ratio) - 1))), False)]
        if metric == "cross_entropy_lambda":
            return [(metric, float(np.mean(_cross_entropy(y, -np.expm1(-weights * p)))), False)]
        if metric == "auc_mu":
            return [(metric, self._auc_mu(p), True)]
        is_binary = metric in _OF_TWO_CLASSES or metric == "map"
        return [
            # LightGBM counts the area as 1 where the rows hold a single class.
            (
                metric + "".join(name.partition("@")[1:]),
                1.0 if np.isnan(value) and is_binary else value,
                higher,
            )
            for _, name, value, higher in self._in_core(metric, y > 0 if is_binary else y, p)
        ]

    def _in_core(self, metric: str, y: Any, p: _Vector, rows: Any = None) -> list[Any]:
        weights, queries = self._weights, self._queries if metric in ("ndcg", "map") else None
        if weights is not None and not weights.all():
            rows = weights > 0 if rows is None else rows & (weights > 0)
        arrays = [y, weights, queries]
        if rows is not None:
            arrays, p = [one if one is None else one[rows] for one in arrays], p[rows]
        if len(p) == 0:
            raise LightGBMError("a set that is scored has no row with a weight above 0")
        options = {"metric": _OUR_NAMES.get(metric, metric), "alpha": self._config["alpha"]}
        options["fair_c"] = self._config["fair_c"]
        if queries is not None:
            options["eval_at"] = sorted(map(int, self._config["eval_at"])) or [1, 2, 3, 4, 5]
            options["label_gain"] = self._config["label_gain"] or None
        labels, weights, queries = (np.asarray([] if a is None else a, np.float64) for a in arrays)
        with core_errors():
            return _core.measure(
                labels,
                weights,
                queries,
                np.ascontiguousarray(p.T),
                as_texts(options),
                self._config.threads,
            )

    def _auc_mu(self, raw: _Vector) -> float:
        """Average, over the pairs of classes, the AUC of the difference of their expected costs."""
        y, classes = self._labels, raw.shape[1]
        costs = np.array(self._config["auc_mu_weights"] or np.ones(classes**2), np.float64)
        if costs.size != classes**2:
            raise LightGBMError(f"auc_mu_weights must hold {classes**2} numbers")
        costs = costs.reshape(classes, classes) * (1 - np.eye(classes))
        areas = []
        for first, second in itertools.combinations(range(classes), 2):
            direction = costs[first] - costs[second]
            margin = (direction[first] - direction[second]) * (raw * direction).sum(axis=1)
            rows = (y == first) | (y == second)
            areas.append(
                self._in_core("auc", y == first, margin, rows)[0][2] if rows.any() else np.nan
            )
        return float(np.mean(areas))

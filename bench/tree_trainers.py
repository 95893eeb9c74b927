"""Each library's fit of the same trees, from a float32 array, with binning included."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from datasets import Dataset
from harness import THREADS

ROUNDS = 100
RATE = 0.1

Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Shape:
    """Best split first up to `leaves`, or level by level if there is a `depth`."""

    leaves: int
    depth: int = 0
    rounds: int = ROUNDS
    threads: int = THREADS

    def __str__(self) -> str:
        return f"depth {self.depth}" if self.depth else f"{self.leaves} leaves"


def gradfold_model(
    data: Dataset, shape: Shape, options: Mapping[str, Any] | None = None, **arguments: Any
) -> Any:
    import gradfold

    kind = gradfold.BoostedClassifier if data.classes else gradfold.BoostedRegressor
    model = kind(n_estimators=shape.rounds, num_leaves=shape.leaves, n_jobs=shape.threads)
    model.set_params(**options or {})
    if shape.depth:
        model.set_params(max_depth=shape.depth, grow_policy="depthwise")
    return model.fit(*data.training, categorical_feature=data.categorical, **arguments)


def fit_gradfold(data: Dataset, shape: Shape, **options: Any) -> Predict:
    model = gradfold_model(data, shape, options)
    return model.predict_proba if data.classes else model.predict


def lightgbm_settings(data: Dataset, shape: Shape) -> dict[str, Any]:
    settings: dict[str, Any] = {"objective": "binary" if data.classes else "regression"}
    if data.classes > 2:
        settings = {"objective": "multiclass", "num_class": data.classes}
    size = {"num_leaves": shape.leaves, "max_depth": shape.depth}
    return settings | size | {"num_threads": shape.threads, "verbose": -1}


def fit_lightgbm(data: Dataset, shape: Shape, **mode: bool) -> Predict:
    import lightgbm

    matrix = lightgbm.Dataset(*data.training, categorical_feature=data.categorical)
    booster = lightgbm.train(lightgbm_settings(data, shape) | mode, matrix, shape.rounds)
    return partial(booster.predict, num_threads=shape.threads)


def xgboost_settings(data: Dataset, shape: Shape) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "objective": "binary:logistic" if data.classes else "reg:squarederror"
    }
    if data.classes > 2:
        settings = {"objective": "multi:softprob", "num_class": data.classes}
    if not shape.depth:
        settings |= {"grow_policy": "lossguide", "max_leaves": shape.leaves}
    return settings | {"max_depth": shape.depth, "eta": RATE, "nthread": shape.threads}


def xgboost_types(data: Dataset) -> dict[str, Any]:
    types = ["c" if column in data.categorical else "q" for column in range(data.x.shape[1])]
    return {"feature_types": types, "enable_categorical": True}


def fit_xgboost(data: Dataset, shape: Shape) -> Predict:
    import xgboost

    matrix = xgboost.QuantileDMatrix(*data.training, nthread=shape.threads, **xgboost_types(data))
    return xgboost.train(xgboost_settings(data, shape), matrix, shape.rounds).inplace_predict


def fit_hessboost(data: Dataset, shape: Shape, **mode: object) -> Predict:
    import hessboost

    matrix = partial(hessboost.DMatrix, **xgboost_types(data))
    settings = xgboost_settings(data, shape) | {"tree_method": "hist"} | mode
    booster = hessboost.train(settings, matrix(*data.training), shape.rounds)
    return lambda x: booster.predict(matrix(x))


def fit_catboost(data: Dataset, shape: Shape) -> Predict:
    """Fit symmetric trees, with the category codes as numbers, which is its fastest way."""
    import catboost

    kind = catboost.CatBoostClassifier if data.classes else catboost.CatBoostRegressor
    model = kind(
        iterations=shape.rounds,
        learning_rate=RATE,
        depth=shape.depth or shape.leaves.bit_length(),
        boosting_type="Plain",
        leaf_estimation_iterations=1,
        thread_count=shape.threads,
        verbose=False,
        allow_writing_files=False,
    ).fit(*data.training)
    return model.predict_proba if data.classes else model.predict


def fit_scikit_learn(data: Dataset, shape: Shape) -> Predict:
    from sklearn import ensemble
    from threadpoolctl import threadpool_limits

    kind = "Classifier" if data.classes else "Regressor"
    model = getattr(ensemble, f"HistGradientBoosting{kind}")(
        max_iter=shape.rounds,
        max_leaf_nodes=shape.leaves,
        max_depth=shape.depth or None,
        early_stopping=False,
        categorical_features=data.small_categorical or None,  # it takes no more than its bins
    )
    with threadpool_limits(shape.threads):
        model.fit(*data.training)
    return model.predict_proba if data.classes else model.predict


def fit_ydf(data: Dataset, shape: Shape) -> Predict:
    import ydf

    def columns(x: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{index}": column for index, column in enumerate(x.T)}

    size: dict[str, Any] = {"max_depth": shape.depth + 1}  # it counts the root
    if not shape.depth:
        size = {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": shape.leaves}
        size["max_depth"] = -1
    x, y = data.training
    model = ydf.GradientBoostedTreesLearner(
        "y",
        ydf.Task.CLASSIFICATION if data.classes else ydf.Task.REGRESSION,
        num_trees=shape.rounds,
        discretize_numerical_columns=True,
        use_hessian_gain=True,
        min_examples=20,
        validation_ratio=0.0,
        early_stopping="NONE",
        num_threads=shape.threads,
        **size,
    ).train(columns(x) | {"y": y.astype(np.int32) if data.classes else y}, verbose=0)
    return lambda x: model.predict(columns(x))


LIGHTGBM_MODES = {
    f"LightGBM {layout}{', quantised' if quantised else ''}": {
        option: True,
        "use_quantized_grad": quantised,
    }
    for layout, option in (("row-wise", "force_row_wise"), ("column-wise", "force_col_wise"))
    for quantised in (False, True)
}

# The first word of each name, in lower case, is its module.
TRAINERS: dict[str, Callable[[Dataset, Shape], Predict]] = {
    "Gradfold": fit_gradfold,
    **{name: partial(fit_lightgbm, **mode) for name, mode in LIGHTGBM_MODES.items()},
    "XGBoost": fit_xgboost,
    "hessboost": fit_hessboost,
    "hessboost quantised": partial(fit_hessboost, use_quantized_grad=True),
    "CatBoost": fit_catboost,
    "sklearn": fit_scikit_learn,
    "YDF": fit_ydf,
}
FASTEST_PEERS = [
    name for name in TRAINERS if name.split()[0] in ("LightGBM", "XGBoost", "hessboost")
]

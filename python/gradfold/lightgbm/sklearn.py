"""LightGBM's estimators. They need scikit-learn 1.6 or later."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from gradfold._custom import argument_count
from gradfold._estimator import as_pairs, listed
from gradfold._lightgbm_parameters import BY_ANY_NAME
from gradfold._parameters import thread_count
from gradfold._signatures import named_arguments
from gradfold.lightgbm._booster import Booster
from gradfold.lightgbm._config import MULTICLASS, Config, overridden, spellings
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._features import as_numbers, is_frame
from gradfold.lightgbm._log import warn
from gradfold.lightgbm.callback import record_evaluation
from gradfold.lightgbm.engine import train

__all__ = ["LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor"]

_Self = TypeVar("_Self", bound="LGBMModel")
_Sets = Sequence[Any] | None  # an item for each validation set


def _on_dataset(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt a function of (y_true, y_pred, weight, group), or of fewer, to what `train` passes."""
    count = argument_count(function)
    return lambda values, data: function(*(data.label, values, data.weight, data.group)[:count])


def _item(sets: Any, place: int) -> Any:
    if isinstance(sets, Mapping):
        return sets.get(place)
    return sets[place] if sets is not None and place < len(sets) else None


def _weights(y: NDArray[Any], weights: Any, class_weight: Any) -> Any:
    """Multiply the rows' weights by their classes'."""
    if class_weight is None:
        return weights
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if isinstance(class_weight, Mapping):
        if not class_weight.keys() & set(classes.tolist()):
            raise ValueError(f"class_weight names none of the classes {classes.tolist()}")
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()])
    elif class_weight == "balanced":
        factors = len(y) / (len(classes) * counts)
    else:
        raise ValueError(f"class_weight must be 'balanced' or a dictionary; got {class_weight!r}")
    return factors[codes] * (1 if weights is None else np.ravel(as_numbers(weights, "weight")))


def _checked(X: Any, fewest_rows: int) -> Any:
    if is_frame(X):
        return X
    return check_array(
        X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=fewest_rows
    )


class LGBMModel(BaseEstimator):  # type: ignore[misc]
    """Boosted trees behind scikit-learn's interface, with LightGBM's parameters and defaults.

    Args:
        boosting_type: "gbdt", "dart" or "rf".
        num_leaves: The most leaves in a tree.
        max_depth: The most splits from the root to a leaf. 0 or less sets no limit.
        learning_rate: The factor on each tree.
        n_estimators: The number of rounds.
        subsample_for_bin: The rows that are sampled to place the bins.
        objective: The loss: a name, or a function of (y_true, y_pred) that returns (gradients,
            hessians). It may take the weights and the groups too.
        class_weight: A weight for each class, or "balanced".
        min_split_gain: The least gain of a split.
        min_child_weight: The least sum of hessians in a leaf.
        min_child_samples: The fewest rows in a leaf.
        subsample: The fraction of the rows that a tree sees, if `subsample_freq` is above 0.
        subsample_freq: The rounds between draws of those rows.
        colsample_bytree: The fraction of the features that a tree sees.
        reg_alpha: The L1 penalty on leaf values.
        reg_lambda: The L2 penalty on leaf values.
        random_state: The seed, or a NumPy generator to draw it from.
        n_jobs: The number of threads, which does not change the model.
        importance_type: "split" or "gain", for `feature_importances_`.
        **kwargs: Any other parameter of LightGBM.
    """

    _usual_objective = "regression"
    _booster: Booster

    def __init__(
        self,
        *,
        boosting_type: str = "gbdt",
        num_leaves: int = 31,
        max_depth: int = -1,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample_for_bin: int = 200_000,
        objective: str | Callable[..., Any] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        min_split_gain: float = 0.0,
        min_child_weight: float = 1e-3,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        **kwargs: Any,
    ) -> None:
        self.boosting_type = boosting_type
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample_for_bin = subsample_for_bin
        self.objective = objective
        self.class_weight = class_weight
        self.min_split_gain = min_split_gain
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.importance_type = importance_type
        self.set_params(**kwargs)

    def _signature(self) -> dict[str, object]:
        kind: type = type(self)
        return named_arguments(kind, "__init__")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name, with those that were given by keyword."""
        names = [*self._signature(), *vars(self).get("_other_params", ())]
        return {name: getattr(self, name) for name in names}

    def set_params(self: _Self, **params: Any) -> _Self:
        """Set any of LightGBM's parameters."""
        for name, value in params.items():
            if name in vars(self) or name in self._signature():
                setattr(self, name, value)
            if name not in self._signature():
                self._other_params = vars(self).get("_other_params", {}) | {name: value}
        return self

    def __getattr__(self, name: str) -> Any:
        """scikit-learn allows a new estimator no attributes but those of its signature."""
        others = vars(self).get("_other_params", {})
        return others[name] if name in others else object.__getattribute__(self, name)

    def _more_tags(self) -> dict[str, Any]:
        """Return the tags in the form that scikit-learn had before 1.6."""
        reason = "rows of weight 0 help to place the bins, and a leaf's size counts rows"
        checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
        return {
            "allow_nan": True,
            "X_types": ["2darray", "sparse", "1dlabels"],
            "_xfail_checks": dict.fromkeys(checks, reason),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = tags.target_tags.one_d_labels = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_booster" in vars(self)

    def _params(self) -> dict[str, Any]:
        """Return the parameters for `train`, but for those that the estimator applies itself."""
        params, of_subclass = self.get_params(), set(self._signature())
        for name in (of_subclass - BY_ANY_NAME.keys()) | {"n_estimators"}:
            del params[name]
        threads = next((params[key] for key in spellings(params, "num_threads")), None)
        return overridden(params, {"num_threads": thread_count(threads)})

    def _learn_labels(self, y: NDArray[Any], params: dict[str, Any]) -> None:
        """Settle `params["objective"]`, and whatever else follows from the training labels."""
        params["objective"] = params["objective"] or self._usual_objective

    def _encoded(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def _metric_names(self, asked: list[str], params: dict[str, Any]) -> list[str]:
        """Put `eval_metric` before the parameter `metric`, or before the objective's own."""
        usual = (
            params["objective"] if isinstance(params["objective"], str) else self._usual_objective
        )
        return [*asked, *(Config(params)["metric"] or [usual])]

    def fit(
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: _Sets = None,
        eval_class_weight: _Sets = None,
        eval_init_score: _Sets = None,
        eval_group: _Sets = None,
        eval_metric: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> _Self:
        """Train, and return this estimator.

        Args:
            X: The features, as (rows, features): an array, a sparse matrix or a table.
            y: A target for each row.
            sample_weight: A weight of 0 or more for each row.
            init_score: This, `group`, `feature_name` and `categorical_feature` are as for
                `Dataset`.
            eval_set: Pairs of (X, y) to score after every round. Or give `eval_X` and `eval_y`.
            eval_names: A name for each pair. `eval_sample_weight`, `eval_class_weight`,
                `eval_init_score` and `eval_group` also have an item for each.
            eval_metric: Metrics to measure before the usual one: names, or functions of (y_true,
                y_pred) that return (name, value, higher_is_better).
            callbacks: Functions to call at every round, such as `early_stopping(20)`.
            init_model: A `Booster`, an estimator or a model's file, to train on from.

        Raises:
            ValueError: The data is bad, or a parameter is refused.
        """
        pairs = as_pairs(eval_set, eval_X, eval_y)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        rows, labels = _checked(X, 2), column_or_1d(y, warn=True)
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            raise ValueError("y contains NaN or infinity")
        params = self._params()
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            params["random_state"] = int.from_bytes(self.random_state.bytes(4), "little") >> 1
        objective = next((params[key] for key in spellings(params, "objective")[::-1]), None)
        params = overridden(params, {"objective": objective})
        self._learn_labels(labels, params)
        objective = params["objective"]
        asked = [metric for metric in listed(eval_metric) if isinstance(metric, str)]
        params = overridden(params, {"metric": self._metric_names(asked, params)})
        if callable(objective):
            params["objective"] = _on_dataset(objective)

        weights = _weights(labels, sample_weight, self.class_weight)
        more = init_score, feature_name, categorical_feature
        data = Dataset(rows, self._encoded(labels), None, weights, group, *more)
        sets = []
        for place, (other_X, other_y) in enumerate(pairs):
            if other_X is X and other_y is y:
                sets.append(data)
                continue
            labels = column_or_1d(other_y)
            weights = _weights(
                labels, _item(eval_sample_weight, place), _item(eval_class_weight, place)
            )
            fields = weights, _item(eval_group, place), _item(eval_init_score, place)
            sets.append(data.create_valid(other_X, self._encoded(labels), *fields))
        history: dict[str, dict[str, list[float]]] = {}
        self._booster = train(
            params,
            data,
            self.n_estimators,
            sets,
            eval_names,
            [_on_dataset(metric) for metric in listed(eval_metric) if callable(metric)],
            init_model.booster_ if isinstance(init_model, LGBMModel) else init_model,
            callbacks=[*(callbacks or []), record_evaluation(history)],
        )
        self._evals_result, self._objective = history, objective
        self._has_names = is_frame(X) or not (isinstance(feature_name, str) or feature_name is None)
        return self

    def _predict(self, X: Any, **choices: Any) -> Any:
        booster, rows = self.booster_, _checked(X, 1)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if "n_jobs" in choices:
            choices["n_jobs"] = thread_count(choices["n_jobs"])
        params = self._params()
        names = {key: BY_ANY_NAME[key].name for key in params if key in BY_ANY_NAME}
        own = {
            key: params[key]
            for key, name in names.items()
            if name.startswith(("pred_", "num_threads"))
        }
        return booster.predict(rows, **overridden(own, choices))

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return what `Booster.predict` does for these arguments. It needs a fitted estimator."""
        return self._predict(
            X,
            raw_score=raw_score,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            validate_features=validate_features,
            **kwargs,
        )

    def explanation(self, X: Any) -> Any:
        """Return SHAP values as a `shap.Explanation`, for shap's plots."""
        return self.booster_.explanation(X)

    def _fitted(self: _Self) -> _Self:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self

    @property
    def booster_(self) -> Booster:
        """The trained `Booster`."""
        return self._fitted()._booster

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Every round's scores, by set and metric."""
        return self._fitted()._evals_result

    @property
    def objective_(self) -> Any:
        """The objective that was trained for."""
        return self._fitted()._objective

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """The scores of the best round, by set and metric."""
        return self.booster_.best_score

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that early stopping chose, or 0."""
        return self.booster_.best_iteration

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return self.booster_.current_iteration()

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self.booster_.num_feature()

    n_iter_, n_features_ = n_estimators_, n_features_in_

    @property
    def feature_importances_(self) -> NDArray[Any]:
        """Each feature's splits or gain, as `importance_type` says."""
        return self.booster_.feature_importance(self.importance_type)

    @property
    def feature_name_(self) -> list[str]:
        """The features' names."""
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names that the training data had, as an array."""
        if not self._fitted()._has_names:
            raise AttributeError("The training data did not have feature names; see feature_name_")
        return np.array(self.feature_name_)


class LGBMRegressor(RegressorMixin, LGBMModel):  # type: ignore[misc]
    """An `LGBMModel` that predicts a number."""

    def fit(  # type: ignore[override]
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: _Sets = None,
        eval_init_score: _Sets = None,
        eval_metric: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> _Self:
        """Train, and return this estimator. The arguments are those of `LGBMModel.fit`."""
        LGBMModel.fit(**locals())
        return self


class LGBMClassifier(ClassifierMixin, LGBMModel):  # type: ignore[misc]
    """An `LGBMModel` that predicts one of two or more classes."""

    def _learn_labels(self, y: NDArray[Any], params: dict[str, Any]) -> None:
        check_classification_targets(y)
        self._classes = np.unique(y)
        if len(self._classes) > 2:
            params.update(overridden(params, {"num_class": len(self._classes)}))
            if params["objective"] == "binary":
                raise ValueError(
                    f"the objective binary needs 2 classes; y has {len(self._classes)}"
                )
        has_many = Config(params)["num_class"] > 1
        self._usual_objective = "multiclass" if has_many else "binary"
        super()._learn_labels(y, params)

    def _encoded(self, y: NDArray[Any]) -> NDArray[Any]:
        if not (known := np.isin(y, self._classes)).all():
            raise ValueError(f"y contains previously unseen labels, such as {y[known.argmin()]}")
        return np.searchsorted(self._classes, y)

    def _metric_names(self, asked: list[str], params: dict[str, Any]) -> list[str]:
        has_many = self._usual_objective == "multiclass" or Config(params).objective in MULTICLASS
        kind = "multi" if has_many else "binary"
        bare = (name.removeprefix("multi_").removeprefix("binary_") for name in asked)
        suited = [f"{kind}_{name}" if name in ("logloss", "error") else name for name in bare]
        return super()._metric_names(suited, params)

    def fit(  # type: ignore[override]
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: _Sets = None,
        eval_class_weight: _Sets = None,
        eval_init_score: _Sets = None,
        eval_metric: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> _Self:
        """Train, and return this estimator. The arguments are those of `LGBMModel.fit`."""
        LGBMModel.fit(**locals())
        return self

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return each row's likeliest class. A custom objective gives raw scores instead."""
        choices = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        values = self.predict_proba(X, *choices, validate_features, **kwargs)
        if raw_score or pred_leaf or pred_contrib or callable(self._objective):
            return values
        return self._classes[np.minimum(values.argmax(axis=1), len(self._classes) - 1)]

    def predict_proba(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return probabilities of (rows, classes). A custom objective gives raw scores instead."""
        choices = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        values = LGBMModel.predict(self, X, *choices, validate_features, **kwargs)
        if raw_score or pred_leaf or pred_contrib:
            return values
        if callable(self._objective):
            warn("a custom objective has no probabilities or labels, so these are raw scores")
            return values
        return values if values.ndim == 2 else np.column_stack([1 - values, values])

    def decision_function(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return raw scores: (rows,) for a binary model, or else (rows, classes)."""
        rounds = start_iteration, num_iteration
        return self.predict(X, True, *rounds, validate_features=validate_features, **kwargs)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of the probabilities."""
        return self._fitted()._classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)


class LGBMRanker(LGBMModel):
    """An `LGBMModel` that orders the rows of each query."""

    _usual_objective = "lambdarank"

    def _learn_labels(self, y: NDArray[Any], params: dict[str, Any]) -> None:
        if not spellings(params, "eval_at"):
            params["eval_at"] = self._eval_at
        super()._learn_labels(y, params)

    def fit(  # type: ignore[override]
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: _Sets = None,
        eval_init_score: _Sets = None,
        eval_group: _Sets = None,
        eval_metric: Any = None,
        eval_at: Sequence[int] = (1, 2, 3, 4, 5),
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> _Self:
        """Train, and return this estimator. The other arguments are those of `LGBMModel.fit`.

        Args:
            y: Each row's relevance, as a whole number from 0.
            group: The sizes of consecutive queries.
            eval_group: The same for each validation set.
            eval_at: The depths of the list at which ranking metrics are measured.

        Raises:
            ValueError: A set has no groups.
        """
        arguments = dict(locals())
        if group is None:
            raise ValueError("Should set group for ranking task: the sizes of the queries")
        if eval_group is None and any(one is not None for one in (eval_set, eval_X, eval_y)):
            raise ValueError("a ranker's validation sets need eval_group, with their queries")
        if len(eval_group or []) != (count := len(as_pairs(eval_set, eval_X, eval_y))):
            raise ValueError(f"eval_group has {len(eval_group or [])} items for {count} sets")
        self._eval_at = arguments.pop("eval_at")
        LGBMModel.fit(**arguments)
        return self

"""What it takes to be a classifier or a regressor, whatever the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._estimator import Estimator
from gradfold._labelled import as_targets, as_weights
from gradfold._tables import as_array

_OF_CLASSES = ("classification", "binary", "multiclass", "multiclassova", "multilabel")


class Regressor(Estimator):
    _estimator_type = "regressor"

    def _prepare(self, options: dict[str, Any], targets: NDArray[Any] | None) -> None:
        if self.class_weight is not None:
            raise ValueError(f"class_weight needs a {self._sibling()}")
        if _objective_name(options.setdefault("objective", "regression")) in _OF_CLASSES:
            raise ValueError(f"the objective {self.objective!r} needs a {self._sibling()}")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², or for survival the concordance index.

        Args:
            X: Rows in any form that `fit` takes.
            y: The true targets.
            sample_weight: A weight for each row.
        """
        predicted = as_array(self.predict(X))
        actual = as_targets(y, len(predicted), True).astype(np.float64)
        if (objective := self._fitted().options.get("objective")) in ("cox", "aft"):
            weights = as_weights(sample_weight, len(predicted))
            return _concordance(objective, actual, predicted, weights)
        if actual.shape != predicted.shape:
            raise ValueError(
                f"y has the shape {actual.shape}, and the predictions {predicted.shape}"
            )
        weights = as_weights(sample_weight, len(predicted))
        error = np.average((actual - predicted) ** 2, 0, weights)
        spread = np.average((actual - np.average(actual, 0, weights)) ** 2, 0, weights)
        return float(
            np.mean(np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0))
        )


class Classifier(Estimator):
    _estimator_type = "classifier"
    classes_: NDArray[Any]
    n_classes_: int
    _has_sigmoids = False  # each class against the rest, so the outputs need not add up to 1

    def _prepare(self, options: dict[str, Any], targets: NDArray[Any] | None) -> None:
        if _objective_name(options.setdefault("objective", "classification")) not in _OF_CLASSES:
            raise ValueError(f"the objective {self.objective!r} needs a {self._sibling()}")
        if targets is not None:
            _check_labels(targets)
        if options["objective"] == "multilabel" and "," not in options["target"]:
            options["objective"] = "binary"

    def _describe_model(self, named: bool, targets: NDArray[Any] | None) -> None:
        super()._describe_model(named, targets)
        labels = len(self._model.targets)
        self.classes_ = np.arange(labels) if labels else _typed_classes(self._model, targets)
        self.n_classes_ = len(self.classes_)
        self._has_sigmoids = self._model.options.get("objective") == "multiclassova"
        self._flag_type = np.dtype(np.int64) if targets is None else targets.dtype

    def predict(self, X: Any, raw_score: bool = False) -> NDArray[Any]:
        """Return each row's likeliest class, or with `raw_score` its `decision_function`.

        With several labels a row, it is (rows, labels) of 0 and 1.

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        if raw_score:
            return self.decision_function(X)
        if self._fitted().targets:
            return (as_array(self._predict(X, False)) > 0.5).astype(self._flag_type)
        likeliest = as_array(self._predict(X, False)).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[likeliest]
        return labels

    def predict_proba(self, X: Any, raw_score: bool = False) -> NDArray[np.float64]:
        """Return probabilities of (rows, classes), or with `raw_score` the `decision_function`.

        Args:
            X: Rows in any form that `fit` takes. The columns of the result follow `classes_`.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        values = self._predict_flat(X, raw_score)
        if self._has_sigmoids and not raw_score:
            values /= values.sum(axis=1, keepdims=True)
        return values

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return scores before the link: (rows,) for a binary model, or else (rows, classes).

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        return self._predict_flat(X, True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Args:
            X: Rows in any form that `fit` takes.
            y: The true targets.
            sample_weight: A weight for each row.
        """
        predicted = self.predict(X)
        matches = predicted == as_targets(y, len(predicted), predicted.ndim == 2)
        hits = matches.reshape(len(predicted), -1).all(axis=1)
        return float(np.average(hits, weights=as_weights(sample_weight, len(predicted))))


def _objective_name(objective: Any) -> str:
    return _core.choice_name("objective", str(objective))


def _concordance(
    objective: str, actual: NDArray[Any], predicted: NDArray[Any], weights: NDArray[Any] | None
) -> float:
    """Pass the core one column of times, which are negative where they are censored."""
    if actual.ndim == 2:
        first, second = actual[:, 0], actual[:, -1]
        is_cox = objective == "cox"
        ended = second == 1 if is_cox else np.isfinite(second)
        if actual.shape[1] > 2 or not np.all(ended | (second == 0) if is_cox else second >= first):
            raise ValueError(f"y must be {'a time and an event' if is_cox else 'two bounds'}")
        times = np.where(ended, first if is_cox else (first + second) / 2, first)
        actual = np.where(ended, 1, -1) * np.maximum(times, np.finfo(np.float64).tiny)
    if not np.isfinite(actual).all():
        raise ValueError("y holds a time that is missing or infinite")
    nothing = np.empty(0)
    options: dict[str, str | list[str]] = {"objective": objective, "metric": "concordance"}
    weights = nothing if weights is None else np.ascontiguousarray(weights)
    scores = _core.measure(np.ascontiguousarray(actual), weights, nothing, predicted, options, 1)
    return float(scores[0][2])


def _check_labels(targets: NDArray[Any]) -> None:
    if targets.dtype.kind == "f" and np.any(np.isfinite(targets) & (targets != np.floor(targets))):
        raise ValueError(
            "Unknown label type: y is continuous. Use a regressor, or labels that are "
            "whole numbers or strings"
        )


def _as_numbers(labels: list[str]) -> NDArray[Any]:
    if not all(label.removeprefix("-").isdigit() for label in labels):
        return np.array(labels, dtype=np.float64)
    wholes = [int(label) for label in labels]
    return np.array(wholes, dtype=np.int64 if max(wholes) < 2**63 else np.uint64)


def _typed_classes(model: _core.Model, targets: NDArray[Any] | None) -> NDArray[Any]:
    """Return the model's labels, which it stores as text, as the kind of value that `y` held."""
    labels = model.classes
    classes: NDArray[Any] = np.array(labels, dtype=object)
    if model.target_type == "boolean":
        classes = np.array([label == "true" for label in labels])
        if targets is not None and targets.dtype.kind in "OU":  # such as "True" and "False"
            spelled = {str(value).lower(): value for value in set(targets.tolist())}
            classes = np.array([spelled.get(label, label) for label in labels])
    elif model.target_type == "number":
        classes = _as_numbers(labels)
    if targets is not None and targets.dtype.kind in "biufUS":
        return classes.astype(targets.dtype.kind if targets.dtype.kind in "US" else targets.dtype)
    return classes

"""The tree estimators, and loading."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._callbacks import Reporter
from gradfold._estimator import Estimator, read_model
from gradfold._explanations import (
    as_explanation,
    positions_of,
    sparse_contributions,
    values_to_show,
)
from gradfold._gpu_arrays import exported, room_beside
from gradfold._labelled import Labels, either_group
from gradfold._net import Net
from gradfold._net_estimators import NetClassifier, NetRegressor
from gradfold._parameters import TreeParameters, as_texts, from_text
from gradfold._tables import is_sparse
from gradfold._tasks import Classifier, Regressor

if TYPE_CHECKING:
    from gradfold.lightgbm import Booster

_OF_RANKERS = ("lambdarank", "rank_xendcg")


class Boosted(TreeParameters, Estimator):
    n_estimators_: int
    best_iteration_: int

    def _describe_model(self, named: bool, targets: NDArray[Any] | None) -> None:
        super()._describe_model(named, targets)
        self.n_estimators_ = self.best_iteration_ = self._model.rounds

    @property
    def n_iter_(self) -> int:
        """The number of rounds in the model."""
        return self._fitted().rounds

    @property
    def n_features_(self) -> int:
        """LightGBM's other name for `n_features_in_`."""
        self._fitted()
        return self.n_features_in_

    @property
    def objective_(self) -> Any:
        """The objective that was trained for, or None for an imported model."""
        stored = self._fitted().options.get("objective")
        return self.objective if callable(self.objective) else stored

    @property
    def booster_(self) -> "Booster":
        """A copy of the trees as a `gradfold.lightgbm.Booster`, which takes LightGBM's inputs."""
        from gradfold.lightgbm import Booster

        model = self._fitted()
        try:
            return Booster(model_str=_core.lightgbm_text(model))
        except ValueError as error:
            raise AttributeError(f"this model has no booster_: {error}") from None

    @property
    def feature_importances_(self) -> NDArray[Any]:
        """Each feature's number of splits or total gain, as `importance_type` says."""
        by_gain = self._importance_is_gain()
        totals = self._fitted().importances(by_gain)
        importances = np.zeros(self.n_features_in_, np.float64 if by_gain else np.int64)
        importances[positions_of(self._model)] = totals
        return importances

    def explain(self, X: Any) -> Any:
        """Return SHAP values on the raw scale, as (rows, features + 1).

        The last is the mean raw score in training, and with it they add up to the row's. A model
        with several raw scores gives (rows, scores, features + 1). Sparse rows, or a model of a
        very wide sparse table, give a sparse matrix, in which the scores lie side by side.
        The trees' part is exact, and that of a blend's nets is an estimate that adds up too.

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        model = self._fitted()
        table = self._table_to_predict(X)
        width, threads, device = self.n_features_in_ + 1, self._threads(), self._device(table)
        if not is_sparse(X) and not model.sparse_width:
            values = room_beside(X, device[0], (table.rows, model.outputs(True) * width))
            if values is not None:
                _core.explain_there(model, table, threads, device, exported(values, table.device))
            else:
                values = model.explain(table, list(range(width - 1)), threads, device)
            return values if values.shape[1] == width else values.reshape(table.rows, -1, width)
        from scipy.sparse import csr_matrix, spmatrix

        values = sparse_contributions(model, table, threads)
        return csr_matrix(values) if isinstance(X, spmatrix) else values

    def explain_interactions(self, X: Any) -> NDArray[np.float64]:
        """Return exact SHAP interaction values, as (rows, features + 1, features + 1).

        Each row's matrix is symmetric, and adds up along an axis to the values of `explain`. With
        several raw scores, they lie on an axis after that of the rows.

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        model, table = self._fitted(), self._table_to_predict(X)
        width = len(model.feature_names) + 1
        values = model.explain_interactions(table, self._threads())
        values = values.reshape(table.rows, -1, width, width)
        return values[:, 0] if values.shape[1] == 1 else values

    def explanation(self, X: Any) -> Any:
        """Return the values of `explain` as a `shap.Explanation`, for shap's plots.

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        model, table = self._fitted(), self._table_to_predict(X)
        shown = values_to_show(model, table)
        return as_explanation(model, table, self._threads(), model.feature_names, shown)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the leaf that each row reaches, as (rows, trees).

        Args:
            X: Rows in any form that `fit` takes.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        model = self._fitted()
        table = self._table_to_predict(X)
        leaves = np.empty((table.rows, model.trees), np.int32)
        model.leaves(table, leaves, self._threads())
        return leaves

    def predict(
        self, X: Any, raw_score: bool = False, pred_leaf: bool = False, pred_contrib: bool = False
    ) -> Any:
        """Return each row's prediction, or its raw scores.

        `pred_leaf` and `pred_contrib` are LightGBM's spellings of `apply` and `explain`.

        Args:
            X: Rows in any form that `fit` takes. Named columns match by name, and extra ones are
                ignored.
            raw_score: Gives the scores before the link function, such as logits.

        Returns:
            (rows,), or (rows, outputs) for several targets or quantiles.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        if pred_leaf:
            return self.apply(X)
        if pred_contrib:
            values = self.explain(X)
            return values.reshape(len(values), -1) if values.ndim == 3 else values
        return super().predict(X, raw_score)

    def cross_validate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        folds: int = 5,
        init_score: Any = None,
        group: Any = None,
        groups: Any = None,
        time: Any = None,
        position: Any = None,
        eval_metric: Any = None,
        categorical_feature: Sequence[str | int] | str = "auto",
    ) -> dict[str, dict[str, float]]:
        """Return scores by set ("fold_0" and so on, "mean" and "sd") and metric, without fitting.

        Folds keep groups whole, or else spread each class evenly. With `time`, each holds out a
        span of it and trains on the earlier rows. The rest is as for `fit`.

        Args:
            folds: How many there are, from 2. The others are as in `fit`: `X`, `y`,
                `sample_weight`, `init_score`, `group`, `groups`, `time`, `position`, `eval_metric`,
                `eval_at` and `categorical_feature`.

        Raises:
            ValueError: As `fit` does, or if there are too few rows or groups for the folds.
        """
        labels = Labels(y, sample_weight, either_group(group, groups), init_score, position, time)
        data = self._labelled(X, labels, categorical_feature)
        options = self._fit_options(data, eval_metric)
        reporter = Reporter([], {}, self.verbose)
        scores = _core.cross_validate(
            data.table,
            data.binned,
            as_texts(options),
            folds,
            self._custom(eval_metric),
            self._threads(),
            self._device(data.table),
            reporter,
        )
        return reporter.by_set(scores)


class BoostedRegressor(Boosted, Regressor):
    """Boosted trees that predict a number, several, or quantiles.

    The parameters carry the names of LightGBM's scikit-learn classes, and are listed in
    docs/reference/options.md. Given `n_estimators`, a fit grows that many rounds with LightGBM's
    defaults for the rest. Without it the fit is automatic, and chooses whatever is unset.
    `objective` may be a function of (y_true, raw scores) that returns (gradients, hessians).

    Attributes:
        best_iteration_: The number of rounds in the model; also `n_estimators_`.
        best_score_: The validation scores at that round, by set and metric.
        evals_result_: The validation scores after every round, by set and metric.
        n_features_in_: The number of features.
        feature_names_in_: Their names, if `X` had names.
    """

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Return (rows, 2): the ends of intervals that hold that fraction of new targets.

        They are conformal, from the errors on the rows that an automatic fit held out.

        Args:
            X: Rows in any form that `fit` takes.
            coverage: That fraction, from 0 to 1.

        Raises:
            ValueError: If the fit was not automatic, or held out too few rows for that coverage.
        """
        table = self._table_to_predict(X)
        return self._fitted().predict_interval(
            table, coverage, self._threads(), self._device(table)
        )


class BoostedClassifier(Boosted, Classifier):
    """Boosted trees that predict one of two or more classes.

    It has the parameters and attributes of `BoostedRegressor`. Labels may be whole numbers,
    booleans or strings. `class_weight` is "balanced" or a dictionary from labels to weights. A
    `y` of (rows, labels) holding 0 and 1 gives each row any number of labels.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        n_classes_: Their number.
    """


class BoostedRanker(Boosted):
    """Boosted trees that order the rows of each query, by LambdaRank or XE-NDCG.

    It has the parameters and attributes of `BoostedRegressor`. `fit` needs `group`, and `y` holds
    relevances from 0 to 30, or as far as `label_gain` goes. A higher prediction ranks first.
    """

    _estimator_type = "ranker"

    def _prepare(self, options: dict[str, Any], targets: NDArray[Any] | None) -> None:
        objective = _core.choice_name("objective", options.setdefault("objective", "lambdarank"))
        if objective not in _OF_RANKERS:
            raise ValueError(
                "a ranker's objective is 'lambdarank', 'rank_xendcg' or a function; "
                f"got {self.objective!r}"
            )
        if "group" not in options:
            raise ValueError(
                "a ranker needs group: the sizes of the queries, or their column's name"
            )


def load(
    path: str | os.PathLike[str],
) -> BoostedClassifier | BoostedRegressor | BoostedRanker | NetClassifier | NetRegressor | Net:
    """Read a Gradfold model, or import LightGBM text, an XGBoost model or a Stockfish net.

    A network that was trained on positions or on batches comes back as a `Net`.

    Args:
        path: The file, whose format is known by its contents.

    Raises:
        OSError: If it cannot be read.
        ValueError: If it is damaged, or of a newer or an unknown format.
    """
    model = read_model(path)
    estimator: BoostedClassifier | BoostedRegressor | BoostedRanker | NetClassifier | NetRegressor
    objective = model.options.get("objective")
    if objective in _OF_RANKERS:
        estimator = BoostedRanker()
    elif model.family == "trees":
        classifies = model.classes or objective == "multilabel"
        estimator = BoostedClassifier() if classifies else BoostedRegressor()
    elif model.family == "batches":
        return Net._of_model(model, None, {})
    else:
        estimator = NetClassifier() if model.classes else NetRegressor()
        estimator.net = model.graph
    estimator.set_params(**{name: from_text(text) for name, text in model.options.items()})
    estimator._model = model
    estimator.evals_result_ = {}
    estimator.best_score_ = {}
    estimator._describe_model(
        not all(name.isdigit() for name in model.feature_names) and not model.takes_images, None
    )
    return estimator

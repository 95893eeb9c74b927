"""What every estimator shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._callbacks import Callback, Reporter, split_early_stopping
from gradfold._custom import core_loss, core_metrics, flattened
from gradfold._dataset import Dataset
from gradfold._gpu_arrays import exported, gpu_of, room_beside
from gradfold._labelled import (
    LabelledTable,
    Labels,
    either_group,
    is_automatic,
    sklearn_class,
    with_plain_classes,
)
from gradfold._parameters import Parameters, TreeParameters, as_texts, with_summary
from gradfold._routing import Routable
from gradfold._tables import as_matrix, as_table, has_names, is_matrix, is_sparse

_Self = TypeVar("_Self", bound="Estimator")

# Fewer rows than one block of the predictor are not worth a second thread.
FEW_ROWS = 256
_ON_THE_HOST = _core.Table()


@dataclass(frozen=True)
class Cluster:
    """A worker's part in a fit."""

    collective: Any
    parts: list[list[tuple[int, int]]]  # by set: the order and the rows of each of its partitions


class Estimator(Parameters, Routable):
    """A model behind scikit-learn's estimator interface."""

    _estimator_type: str
    _model: _core.Model
    # The groups that a search hands to its splitter reach `fit` only on request.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}
    _summary = ""
    _cluster: Cluster | None = None
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]

    def fit(
        self: _Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        group: Any = None,
        groups: Any = None,
        time: Any = None,
        position: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | tuple[Any, Any] | None = None,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: Sequence[Any] | None = None,
        eval_init_score: Sequence[Any] | None = None,
        eval_group: Sequence[Any] | None = None,
        eval_metric: Any = None,
        eval_at: Sequence[int] | None = None,
        categorical_feature: Sequence[str | int] | str = "auto",
        callbacks: Sequence[Callback] | None = None,
        init_model: "str | os.PathLike[str] | Estimator | None" = None,
    ) -> _Self:
        """Train, and return this estimator.

        Args:
            X: A NumPy array of (rows, features), or one on a GPU; a pandas, Polars or PyArrow
                table; or the path of a Parquet, Feather or .xlsx file. Strings, categories, times
                and missing values need no encoding. Trees also take SciPy sparse matrices, and a
                network images. Or a `Dataset`, which holds the targets, weights, offsets and
                groups too.
            y: The target for each row, or the name of the column of `X` that holds it. Trees
                take (rows, targets) too; for "cox" those are a time and an event, and for "aft"
                the bounds of a time.
            sample_weight: A weight of 0 or more for each row.
            init_score: Offsets for the raw scores to start from. Predictions leave them out.
            group: The sizes of consecutive queries, or the name of the column that tells them
                apart. Other estimators than the ranker keep groups whole when they hold rows out.
            groups: In place of `group`, a label for each row, such as its customer; or the name of
                that column.
            time: A date or a number for each row, or the name of that column, which stays a
                feature. Folds and target statistics then learn only from earlier rows.
            position: For a ranker, where each row was shown, as whole numbers or labels; or the
                name of that column. It learns each position's bias, which predictions leave out.
            eval_set: Pairs of (X, y) to score after every round or epoch. The first that does not
                hold the training rows decides early stopping.
            eval_X: Or the X of one such set, or a tuple of several.
            eval_y: Their y, likewise.
            eval_names: Their names in `evals_result_`, in place of "valid_0" and so on.
            eval_sample_weight: Their weights.
            eval_init_score: Their offsets.
            eval_group: Their groups.
            eval_metric: What to measure, in place of the option `metric`: names, or for trees
                functions of (y_true, y_pred) that return (name, value, higher_is_better).
            eval_at: How many of a query's top rows the ranking metrics look at.
            categorical_feature: Columns of numbers to treat as categories, by name or position.
            callbacks: Functions to call with a `CallbackEnv` after every round or epoch.
            init_model: A model file, or fitted trees, to train on from.

        Raises:
            ValueError: If an option or the data is wrong. The message says where, and the way out.
            OSError: If a file cannot be read or written.
            RuntimeError: If the device is absent or fails.
        """
        start = None
        if isinstance(init_model, Estimator):
            if not isinstance(self, TreeParameters):
                raise ValueError("a network's init_model must be a file; save the model first")
            start = init_model._fitted()
        elif init_model is not None and (is_sparse(X) or isinstance(X, Dataset)):
            start = read_model(init_model)  # which says what columns to keep
        labels = Labels(y, sample_weight, either_group(group, groups), init_score, position, time)
        data = self._labelled(X, labels, categorical_feature, start, bool(eval_sample_weight))
        table, group, init_score = data.table, data.labels.group, data.labels.init_score
        patience, callbacks = split_early_stopping(callbacks or [])
        options = self._fit_options(data, eval_metric)
        overrides = {"early_stopping_rounds": patience, "eval_at": eval_at}
        if init_model is not None and not isinstance(init_model, Estimator):
            options["init_model"] = os.fspath(init_model)
        options |= {name: value for name, value in overrides.items() if value is not None}

        pairs = as_pairs(eval_set, eval_X, eval_y)
        set_names = _one_each("eval_names", eval_names, [f"valid_{i}" for i in range(len(pairs))])
        sets = eval_labels(pairs, eval_sample_weight, eval_group, eval_init_score, group)
        is_ranker = self._estimator_type == "ranker"
        if is_ranker and group is not None and any(one.group is None for one in sets):
            raise ValueError("eval_set needs eval_group, with the queries of each set")
        if init_score is not None and any(one.init_score is None for one in sets):
            raise ValueError("with init_score, eval_set needs eval_init_score")
        # A checkpoint knows its sets in this order, with the training data last.
        order = sorted(range(len(pairs)), key=lambda index: pairs[index][0] is X)
        features = [name for name in data.columns if name != options["target"]]
        valid = []
        for index in order:
            rows = with_plain_classes(*pairs[index])
            valid.append(self._table_like(rows, features, table.sparse_width))
            labels = replace(sets[index], group=None) if group is None else sets[index]
            data.labeller.attach(valid[-1], labels)
        if self._cluster is not None:
            for part, index in zip([table, *valid], [-1, *order], strict=True):
                part.distribute(self._cluster.parts[index + 1])
        renamed = {f"valid_{place}": set_names[index] for place, index in enumerate(order)}

        reporter = Reporter(callbacks, renamed, self.verbose)
        self._train(table, options, valid, reporter, eval_metric, start, data.binned)
        self._describe_model(data.named, data.targets)
        return self

    def _labelled(
        self,
        X: Any,
        labels: Labels,
        categorical: Sequence[str | int] | str,
        start: _core.Model | None = None,
        needs_weights: bool = False,
    ) -> LabelledTable:
        """Join the labels to `X`. Validation sets can have weights only if these rows do."""
        compact = self._sparse_columns_to_keep(start) if is_automatic(categorical) else None
        if isinstance(X, Dataset):
            if any(v is not None for v in vars(labels).values()) or not is_automatic(categorical):
                raise ValueError(
                    "X is a Dataset; give y, sample_weight, init_score, group, groups, time, "
                    "position and categorical_feature when you make it"
                )
            if needs_weights and X._data.labels.weights is None:
                raise ValueError("eval_sample_weight needs a Dataset that has sample_weight")
            is_enough = X._wide is None or compact == []
            return X._data if is_enough else X._bin(X._wide, X._data.labels, "auto", compact)
        table = self._as_table(with_plain_classes(X, labels.y), compact)
        if needs_weights and labels.weights is None:
            labels = replace(labels, weights=np.broadcast_to(1.0, table.rows))
        several = isinstance(self, TreeParameters)
        return LabelledTable(table, has_names(X), labels, categorical, several)

    def _sparse_columns_to_keep(self, start: _core.Model | None) -> list[int] | None:
        """Return the columns that a sparse `X` keeps even if they are empty, or None for all."""
        by_position = ("monotone_constraints", "interaction_constraints")
        if self._cluster or any(getattr(self, name, None) is not None for name in by_position):
            return None
        if start is None:
            return []
        return [int(name) for name in start.feature_names] if start.sparse_width else None

    def _fit_options(self, data: LabelledTable, metrics: Any) -> dict[str, Any]:
        options = self._options() | data.options
        self._prepare(options, data.targets)
        if names := [metric for metric in listed(metrics) if not callable(metric)]:
            options["metric"] = ",".join(names)
        return options

    def _custom(self, metrics: Any) -> tuple[Any, Any]:
        """Return the loss and the metrics that are functions, as the core calls them."""
        functions = [metric for metric in listed(metrics) if callable(metric)]
        classifier = self._estimator_type == "classifier"
        return core_loss(self.objective), core_metrics(functions, classifier)

    def _train(
        self,
        table: _core.Table,
        options: dict[str, Any],
        valid: list[_core.Table],
        reporter: Reporter,
        metrics: Any = None,
        start: _core.Model | None = None,
        binned: _core.Dataset | None = None,
    ) -> None:
        self._model, scores, self._summary = reporter.follow(
            lambda texts, listener: _core.fit(
                table,
                binned,
                texts,
                valid,
                start,
                self._custom(metrics),
                self._threads(),
                self._device(table),
                listener,
                self._cluster and self._cluster.collective,
            ),
            as_texts(with_summary(options)),
        )
        self.evals_result_ = reporter.history
        self.best_score_ = reporter.by_set(scores)

    def _prepare(self, options: dict[str, Any], targets: NDArray[Any] | None) -> None:
        """Settle the objective in `options`."""
        raise NotImplementedError

    def _sibling(self) -> str:
        """Name the estimator of the same family for the other kind of target."""
        family = "Boosted" if isinstance(self, TreeParameters) else "Net"
        return family + ("Classifier" if self._estimator_type == "regressor" else "Regressor")

    def _describe_model(self, named: bool, targets: NDArray[Any] | None) -> None:
        """Set the fitted attributes from `_model`."""
        names = self._model.feature_names
        self.n_features_in_ = self._model.sparse_width or len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _repr_html_(self) -> str | None:
        if not self.__sklearn_is_fitted__():
            return None
        return self._summary or self._model.summary()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _fitted(self) -> _core.Model:
        if not hasattr(self, "_model"):
            error = sklearn_class("NotFittedError", _NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _as_table(self, X: Any, compact: list[int] | None = None) -> _core.Table:
        return as_table(X, self._threads(), memory=getattr(self, "memory", None), compact=compact)

    def _table_like(self, X: Any, features: list[str], sparse_width: int) -> _core.Table:
        """View `X` as a table. Columns without names are the features in order.

        Unless `sparse_width` is 0, there are that many, and the features name their positions.
        """
        if has_names(X):
            return as_table(X, self._threads())
        if not hasattr(X, "columns") and not is_sparse(X) and not (gpu_of(X) and is_matrix(X)):
            X = as_matrix(X)
        if X.shape[-1] != (width := sparse_width or len(features)):
            raise ValueError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting "
                f"{width} features as input"
            )
        return as_table(X, self._threads(), features)

    def _table_to_predict(self, X: Any) -> _core.Table:
        model = self._fitted()
        return self._table_like(X, model.feature_names, model.sparse_width)

    def _predict(self, X: Any, raw: bool) -> NDArray[np.float64]:
        """Return (rows, outputs), which stay beside `X` if that is on the GPU that predicts."""
        model, raw = self._fitted(), bool(raw)
        direct = type(X) is np.ndarray and self._device(_ON_THE_HOST) == ("cpu", "")
        if direct and (few := model.predict_few(X, raw)) is not None:
            return few
        table = self._table_to_predict(X)
        device, threads = self._device(table), self._threads() if table.rows > FEW_ROWS else 1
        if table.device:
            shape = (table.rows, model.outputs(raw))
            out: NDArray[np.float64] | None = room_beside(X, device[0], shape)
            if out is not None:
                _core.predict_there(model, table, raw, threads, device, exported(out, table.device))
                return out
        return model.predict(table, raw, threads, device)

    def _predict_flat(self, X: Any, raw: bool) -> NDArray[np.float64]:
        """As `_predict`, but (rows,) if there is one output."""
        return flattened(self._predict(X, raw))

    def predict(self, X: Any, raw_score: bool = False) -> NDArray[Any]:
        """Return a value for each row. Named columns match by name, and extra ones are ignored.

        Args:
            X: Rows in any form that `fit` takes.
            raw_score: Gives the scores before the link function, such as logits.

        Raises:
            ValueError: If the model is not fitted, or `X` lacks a feature or holds what it cannot
                read.
        """
        return self._predict_flat(X, raw_score)

    @property
    def feature_name_(self) -> list[str]:
        """The features' names, which are their positions if `X` had none."""
        model = self._fitted()
        return list(map(str, range(model.sparse_width))) or model.feature_names

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `gradfold.load` and the command read.

        Args:
            path: The file, which is replaced in one step.

        Raises:
            OSError: If it cannot be written. What was there before is then left.
        """
        self._fitted().save(os.fsencode(path))

    def export(
        self,
        path: str | os.PathLike[str],
        to: str,
        init_score: str | None = None,
        na: Sequence[str | float] | None = None,
    ) -> dict[str, float]:
        """Write trees as "lightgbm", a network as "raw", or either as ONNX.

        "onnx-columns" takes the raw columns by name. "onnx" and "onnx64" take one matrix of numbers
        and codes, and "onnx-sparse" its stored entries; but "onnx" gives named columns to a model
        with derived features, bags or offsets. `init_score="none"` leaves out a column of offsets,
        which only ONNX can add. `na` replaces the words and numbers that mean missing.

        Args:
            path: The file, which is replaced in one step.
            to: The format.

        Returns:
            The errors of rounding, under names such as "output.weight.rms_error".

        Raises:
            ValueError: If the format cannot carry the model. The message names one that can.
        """
        options = {"init_score": init_score, "na": na}
        return self._fitted().export(os.fsencode(path), to, as_texts(options))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        kind, trees = self._estimator_type, isinstance(self, TreeParameters)
        return Tags(
            estimator_type=None if kind == "ranker" else kind,
            target_tags=TargetTags(required=True, multi_output=trees and kind == "regressor"),
            classifier_tags=ClassifierTags(multi_label=trees) if kind == "classifier" else None,
            regressor_tags=RegressorTags() if kind == "regressor" else None,
            input_tags=InputTags(allow_nan=True, string=True, sparse=trees),
        )


def read_model(path: str | os.PathLike[str]) -> _core.Model:
    """Read a model file of any format."""
    return _core.Model(Path(path).read_bytes(), repr(os.fspath(path)))


class _NotFittedError(ValueError, AttributeError):
    """Stands in for scikit-learn's error."""


def listed(items: Any) -> list[Any]:
    if items is None:
        return []
    return [items] if isinstance(items, str) or callable(items) else list(items)


def as_pairs(eval_set: Any, eval_X: Any = None, eval_y: Any = None) -> list[tuple[Any, Any]]:
    """Return the validation sets, which are given as pairs or as their two halves."""
    if eval_X is not None or eval_y is not None:
        if eval_set is not None:
            raise ValueError("Specify either 'eval_set' or 'eval_X' with 'eval_y', and not both")
        if eval_X is None or eval_y is None:
            raise ValueError("You must specify eval_X and eval_y, not just one of them.")
        if not isinstance(eval_X, tuple):
            return [(eval_X, eval_y)]
        if len(eval_X) != len(eval_y):
            raise ValueError("eval_X and eval_y must be tuples of the same length")
        return list(zip(eval_X, eval_y, strict=True))
    if isinstance(eval_set, tuple) and eval_set and not isinstance(eval_set[0], tuple):
        eval_set = [eval_set]
    pairs = list(eval_set or [])
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError("eval_set must be a list of (X, y) pairs")
    return pairs


def eval_labels(
    pairs: list[tuple[Any, Any]], weights: Any, groups: Any, offsets: Any, training_group: Any
) -> list[Labels]:
    """Return each validation set's labels. A training group that names a column is the default."""
    named_group = training_group if isinstance(training_group, str) else None
    weights = _one_each("eval_sample_weight", weights, [None] * len(pairs))
    groups = _one_each("eval_group", groups, [named_group] * len(pairs))
    offsets = _one_each("eval_init_score", offsets, [None] * len(pairs))
    return list(map(Labels, [y for _, y in pairs], weights, groups, offsets))


def _one_each(name: str, given: Sequence[Any] | None, default: list[Any]) -> Sequence[Any]:
    if given is not None and len(given) != len(default):
        raise ValueError(f"{name} has {len(given)} items, but eval_set has {len(default)}")
    return default if given is None else given

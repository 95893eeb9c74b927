"""LightGBM's Booster: trees, and while it has a training set, the means to add more."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._explanations import as_explanation
from gradfold._lightgbm_parameters import BY_ANY_NAME
from gradfold._parameters import from_text
from gradfold.lightgbm import _dump, _prediction
from gradfold.lightgbm._config import Config, overridden
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._features import Features, as_features
from gradfold.lightgbm._files import read_rows
from gradfold.lightgbm._log import LightGBMError, core_errors, warn
from gradfold.lightgbm._metrics import EvalResult, Scorer, choose_metrics
from gradfold.lightgbm._refit import refitted
from gradfold.lightgbm._training import Training, as_trained_on, offsets_of
from gradfold.lightgbm._trees import Trees, objective_line, stored_parameters

_Path = str | os.PathLike[str]


def _require_dataset(data: Any, role: str) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(f"{role} should be a Dataset instance; got {type(data).__name__}")


class Booster:
    """Boosted trees, to train with `update` or to predict with.

    Give it `train_set`, `model_file` or `model_str`.

    Args:
        params: LightGBM's parameters, for training.
        train_set: The rows to train on.
        model_file: The path of a model's text, from `save_model` or from LightGBM.
        model_str: The same text, as a string.

    Attributes:
        best_iteration: The number of rounds that early stopping chose, or else 0 or less.
        best_score: That round's scores, by set and metric.

    Raises:
        LightGBMError: A parameter is refused, or the model cannot be read.
        TypeError: There is neither data nor a model.
    """

    train_set: Dataset
    valid_sets: list[Dataset]

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: _Path | None = None,
        model_str: str | None = None,
    ) -> None:
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self.name_valid_sets: list[str] = []
        self.params = dict(params or {})
        self._train_data_name = "training"
        self._training: Training | None = None
        self._kept: Trees | None = None  # None while the training has newer trees
        self._shrinkages: list[float] = []
        self._scorers: dict[tuple[Dataset, int], Scorer] = {}
        self._last_part: tuple[Trees, range, Trees] | None = None
        if train_set is not None:
            _require_dataset(train_set, "Training data")
            self.params = overridden(train_set.get_params(), self.params)
            self._configure(Config(self.params, strict=True))
            train_set._read_under(self.params)
            self.train_set, self.valid_sets = train_set, []
            self.pandas_categorical = train_set.pandas_categorical
            return
        if model_file is None and model_str is None:
            raise TypeError("a Booster needs a train_set, a model_file or a model_str")
        if params:
            kind = "string" if model_file is None else "file"
            warn(f"Ignoring params argument, using parameters from model {kind}.")
        if model_file is not None:
            self._load(read_text(model_file), repr(os.fspath(model_file)))
        else:
            self._load(str(model_str))
        self.params = self._get_loaded_param()

    def _configure(self, config: Config) -> None:
        self._metrics, self._outputs = choose_metrics(config), config.outputs
        self._config = config
        self._scorers.clear()

    def _load(self, text: str, source: str = "the model's text") -> None:
        trees, self.pandas_categorical = Trees.parse(text, source)
        self._replace(trees)

    def _replace(self, trees: Trees | None) -> None:
        """Take these trees. Any more rounds will start from them."""
        self._kept, self._training = trees, None
        self._shrinkages = list(trees.shrinkages) if trees is not None else []

    def _get_loaded_param(self) -> dict[str, Any]:
        """Return the parameters that the model's text holds."""
        texts = {k: v for k, v in self._trees.parameters.items() if v and k in BY_ANY_NAME}
        values: dict[str, Any] = Config(texts).given
        for name, value in values.items():
            if isinstance(value, list):
                values[name] = [from_text(item) for item in value]
        return values

    def _running(self) -> Training:
        if not hasattr(self, "train_set"):
            raise LightGBMError(
                "this Booster has no training data; pass keep_training_booster=True to train, or "
                "use it as an init_model"
            )
        if self._training is None or not self._training.is_current(self.train_set):
            start = self._trees if self._shrinkages else None
            self._training = Training(self.train_set, self._config, self.valid_sets, start)
            self._kept = None
        return self._training

    @property
    def _trees(self) -> Trees:
        if self._kept is None:
            training, config = self._training or self._running(), self._config
            header = {
                "objective": objective_line(config),
                "feature_names": " ".join(self.train_set.feature_name),
            }
            if directions := config["monotone_constraints"]:
                header["monotone_constraints"] = " ".join(str(int(one)) for one in directions)
            parameters = stored_parameters(
                config, metric=self._metrics, categorical_feature=training.categorical
            )
            averages = config.boosting == "rf"
            self._kept = Trees(
                training.model(), tuple(self._shrinkages), averages, header, parameters
            )
            if not config["use_missing"]:
                self._kept = self._kept.reading_nan_as_zero()
        return self._kept

    def _part(self, start_iteration: int, num_iteration: int | None) -> Trees:
        """By default, the rounds up to the best. A count of 0 or less takes all that are left."""
        trees, first = self._trees, min(max(start_iteration, 0), self.current_iteration())
        if num_iteration is None:
            num_iteration = self.best_iteration if first == 0 else -1
        end = min(first + num_iteration, trees.rounds) if num_iteration > 0 else trees.rounds
        rounds, last = range(first, end), self._last_part
        if last is None or last[:2] != (trees, rounds):
            last = self._last_part = trees, rounds, trees.of_rounds(rounds)
        return last[2]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's text and the public attributes, and no data."""
        own = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        kept = {key: own[key] for key in own if key not in ("train_set", "valid_sets")}
        return {"text": self._trees.text("split", None), "attributes": kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Booster.__init__(self, model_str=state["text"])
        vars(self).update(state["attributes"])

    def free_dataset(self) -> "Booster":
        """Let go of the data, and with it the means to train."""
        self._replace(self._trees)
        self._scorers.clear()
        for name in ("train_set", "valid_sets"):
            vars(self).pop(name, None)
        return self

    def set_network(self, *_machines: Any, **_settings: Any) -> "Booster":
        """Refuse: clusters have an interface of their own."""
        raise LightGBMError("Gradfold does not have set_network; use gradfold.dask")

    def free_network(self) -> "Booster":
        """Do nothing, since there is no network to leave."""
        return self

    def set_train_data_name(self, name: str) -> "Booster":
        """Name the training set in scores."""
        self._train_data_name = name
        return self

    def add_valid(self, data: Dataset, name: str) -> "Booster":
        """Add `data` to the sets that `eval_valid` scores, under `name`.

        Its scores cost least if it comes before the first round.
        """
        _require_dataset(data, "Validation data")
        if not hasattr(self, "train_set"):
            self._running()
        data.set_reference(self.train_set)._read()
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        return self

    def reset_parameter(self, params: Mapping[str, Any]) -> "Booster":
        """Change parameters for the rounds to come."""
        Config(params, strict=True)
        changed = overridden(self.params, params)
        config = Config(changed)
        if self._training is not None and not self._training.change(config):
            self._replace(self._trees if self._shrinkages else None)
        self.params = changed
        self._configure(config)
        return self

    def update(
        self, train_set: Dataset | None = None, fobj: Callable[..., Any] | None = None
    ) -> bool:
        """Add a round, and return True if no split could be found.

        Args:
            train_set: Other rows to train on, from this round.
            fobj: A function of (raw scores, train_set) that returns the gradients and the hessians
                of a loss. All three are (rows,), or (rows, classes).

        Raises:
            LightGBMError: The booster has no training data, or no objective.
        """
        if train_set is not None:
            _require_dataset(train_set, "Training data")
            if hasattr(self, "train_set"):
                self._replace(self._trees if self._shrinkages else None)
                train_set.set_reference(self.train_set)._read()
                self.train_set = train_set
        if fobj is not None and hasattr(self, "train_set") and self._config.objective != "custom":
            self.reset_parameter({"objective": "none", "metric": self._metrics or "None"})
        training, config = self._running(), self._config
        if fobj is None and config.objective == "custom":
            raise LightGBMError("Cannot update due to null objective function; pass fobj")
        if not training.step(fobj and (lambda scores: fobj(scores, self.train_set))):
            return True
        # A tree that holds the starting scores counts as not shrunk, as in LightGBM.
        starts_at_zero = not config["boost_from_average"] or config.objective == "custom"
        is_shrunk = config.boosting != "rf" and (bool(self._shrinkages) or starts_at_zero)
        self._shrinkages += [config["learning_rate"] if is_shrunk else 1.0] * self._outputs
        self._kept = None
        return False

    def rollback_one_iter(self) -> "Booster":
        """Take the last round away."""
        self._replace(self._trees.of_rounds(range(max(self.current_iteration() - 1, 0))))
        return self

    def current_iteration(self) -> int:
        """Count the rounds."""
        return self.num_trees() // self.num_model_per_iteration()

    def num_model_per_iteration(self) -> int:
        """Count the trees in a round."""
        return self._outputs if self._kept is None else self._kept.outputs

    def num_trees(self) -> int:
        """Count the trees."""
        return len(self._shrinkages)

    def upper_bound(self) -> float:
        """Add up the largest leaf of each tree."""
        return sum(max(self._trees.leaf_values(tree)) for tree in range(self.num_trees()))

    def lower_bound(self) -> float:
        """Add up the smallest leaf of each tree."""
        return sum(min(self._trees.leaf_values(tree)) for tree in range(self.num_trees()))

    def _predictions(self, data: Dataset, raw: bool) -> NDArray[np.float64]:
        if (kept := self._running().predictions(data, raw)) is not None:
            return kept
        trees, features = self._trees, as_trained_on(data, self.train_set)
        model, offsets = trees.predicting_model, offsets_of(data, trees.outputs)
        scores = model.predict(
            features.table(trees.column_names), True, self._config.threads, ("cpu", "")
        )
        scores += offsets.T if len(offsets) else 0
        return _prediction.shaped(scores if raw else _core.apply_link(model, scores), trees.outputs)

    def _evaluate(self, data: Dataset, name: str, feval: Any) -> list[EvalResult]:
        if (data, data.version) not in self._scorers:
            self._scorers[data, data.version] = Scorer(data, self._config, self._metrics)
        predictions = functools.cache(functools.partial(self._predictions, data))
        results = self._scorers[data, data.version].measure(name, predictions)
        for function in filter(None, feval if isinstance(feval, list | tuple) else [feval]):
            answer = function(predictions(False).copy(), data)
            for metric, value, higher_is_better in answer if isinstance(answer, list) else [answer]:
                results.append(EvalResult(name, metric, value, higher_is_better))
        return results

    def eval(self, data: Dataset, name: str, feval: Any = None) -> list[EvalResult]:
        """Score a set, and return an `EvalResult` for each metric.

        Args:
            data: The rows. They become a validation set if they are not one.
            name: What the results call them.
            feval: A function of (predictions, data), or a list of them. Each returns (name, value,
                higher_is_better), or a list of those.
        """
        _require_dataset(data, "The data to evaluate")
        if data not in [getattr(self, "train_set", None), *getattr(self, "valid_sets", [])]:
            self.add_valid(data, name)
        return self._evaluate(data, name, feval)

    def eval_train(self, feval: Any = None) -> list[EvalResult]:
        """Score the training set, as `eval` does."""
        self._running()
        return self._evaluate(self.train_set, self._train_data_name, feval)

    def eval_valid(self, feval: Any = None) -> list[EvalResult]:
        """Score every validation set, as `eval` does."""
        sets = zip(getattr(self, "valid_sets", []), self.name_valid_sets, strict=False)
        return [result for data, name in sets for result in self._evaluate(data, name, feval)]

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the model as text that LightGBM reads too.

        Args:
            num_iteration: The number of rounds: by default up to the best, and all if 0 or less.
            start_iteration: The first round, counted from 0.
            importance_type: "split" or "gain", for the importances that the text lists.
        """
        count = self.best_iteration if num_iteration is None else num_iteration
        return self._part(start_iteration, count).text(importance_type, self.pandas_categorical)

    def save_model(
        self,
        filename: _Path,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> "Booster":
        """Write what `model_to_string` returns for the other arguments to `filename`."""
        write_text(filename, self.model_to_string(num_iteration, start_iteration, importance_type))
        return self

    def model_from_string(self, model_str: str) -> "Booster":
        """Replace the model with one that `model_to_string` or LightGBM wrote."""
        self._load(model_str)
        return self

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """Return the model as nested dictionaries, each of which `object_hook` may replace.

        The other arguments are those of `model_to_string`.
        """
        count = self.best_iteration if num_iteration is None else num_iteration
        model = _dump.dump(self._part(start_iteration, count), importance_type)
        if object_hook is not None:
            model = json.loads(json.dumps(model), object_hook=object_hook)
        return model | {"pandas_categorical": self.pandas_categorical}

    def trees_to_dataframe(self) -> Any:
        """Return a pandas frame with a row for each node."""
        import pandas as pd

        return pd.DataFrame(_dump.node_rows(self._part(0, None)))

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> "Booster":
        """Put the rounds from `start_iteration` up to `end_iteration` in another order.

        The order is always the same one. An end of 0 or less takes all the later rounds.
        """
        order = np.arange(self.current_iteration())
        some = order[max(start_iteration, 0) : end_iteration if end_iteration > 0 else None]
        np.random.default_rng(0).shuffle(some)
        self._replace(self._trees.of_rounds(order.tolist()))
        return self

    def _read_features(self, data: Any, config: Config, validate: bool = False) -> Features:
        trees = self._trees
        if isinstance(data, Dataset):
            raise TypeError("predict takes the raw data, and not a Dataset")
        if isinstance(data, str | os.PathLike):
            data, _ = read_rows(os.fspath(data), config, len(trees.names))
        features = as_features(data)
        for place, (known, name) in enumerate(zip(trees.names, features.names or [], strict=False)):
            if validate and name != known:
                raise LightGBMError(f"Expected {known!r} at position {place} but found {name!r}")
        return _prediction.check_width(
            trees, features.like(trees.names, self.pandas_categorical), config
        )

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return predictions, as (rows,) or (rows, classes). Two classes give the chance of 1.

        Args:
            data: The features, as a `Dataset` takes them. Columns match by position, unless a table
                has the model's names in another order.
            start_iteration: The first round to use, counted from 0.
            num_iteration: The number of rounds: by default up to the best, and all if 0 or less.
            raw_score: Return the trees' sums, before they become probabilities or rates.
            pred_leaf: Return the leaf that each row reaches, as (rows, trees).
            pred_contrib: Return SHAP values and then the mean score, as (rows, features + 1), with
                such a block for each class. Sparse rows give a sparse matrix, or a list of one for
                each class.
            data_has_header: Whether a text file starts with a line of names.
            validate_features: Whether a table's names must be the model's, in order.
            **kwargs: Parameters of prediction, such as `num_threads`.

        Raises:
            LightGBMError: The number of features is not the model's.
        """
        config = Config({"header": data_has_header} | kwargs, strict=True)
        features = self._read_features(data, config, validate_features)
        trees = self._part(start_iteration, num_iteration)
        if pred_leaf or config["predict_leaf_index"]:
            return _prediction.leaves(trees, features, config)
        if pred_contrib or config["predict_contrib"]:
            form = "csc" if getattr(data, "format", "") == "csc" else "csr"
            return _prediction.contributions(trees, features, config, form)
        return _prediction.predict(
            trees, features, bool(raw_score or config["predict_raw_score"]), config
        )

    def explanation(self, data: Any) -> Any:
        """Return SHAP values as a `shap.Explanation`, for shap's plots."""
        features, trees = self._read_features(data, Config({})), self._part(0, None)
        table = features.table(trees.column_names)
        with core_errors():
            return as_explanation(trees.predicting_model, table, 0, trees.names, features.matrix())

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        dataset_params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> "Booster":
        """Return a Booster with the same splits, whose leaves have moved towards new data.

        Args:
            data: The new rows. This, `label`, `weight`, `group`, `init_score`, `feature_name` and
                `categorical_feature` are as for `Dataset`.
            decay_rate: The fraction of each leaf's old value that is kept, from 0 to 1.
            reference: Has no effect, since the splits are kept. Nor has `free_raw_data`.
            dataset_params: Parameters in place of the model's. So are other keywords.
            validate_features: Whether a table's names must be the model's, in order.

        Raises:
            LightGBMError: The trees are linear, the objective is a function, or
                `categorical_feature` is not the model's.
        """
        trees = self._trees
        params = overridden(
            self._get_loaded_param() | self.params, dict(dataset_params or {}) | kwargs
        )
        config = Config(
            overridden(
                params,
                {"objective": trees.header["objective"].split()[0], "num_class": trees.outputs},
            )
        )
        features = self._read_features(data, config, validate_features)
        rows = Dataset(
            features, label, None, weight, group, init_score, feature_name, categorical_feature
        )
        rows._read()
        if "refit_decay_rate" in kwargs:
            decay_rate = config["refit_decay_rate"]
        new = refitted(trees, rows, config, decay_rate)
        if feature_name != "auto":
            names = {"feature_names": " ".join(rows.feature_name)}
            new = dataclasses.replace(new, header=new.header | names)
        booster = Booster(model_str=new.text("split", None))
        booster.pandas_categorical, booster.params = self.pandas_categorical, params
        return booster

    def _leaves_of(self, tree_id: int, leaf_id: int) -> list[float]:
        values = self._trees.leaf_values(tree_id) if 0 <= tree_id < self.num_trees() else []
        if not 0 <= leaf_id < len(values):
            raise LightGBMError(f"the model has no leaf {leaf_id} in a tree {tree_id}")
        return values

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """Return a leaf's value. Both numbers count from 0."""
        return self._leaves_of(tree_id, leaf_id)[leaf_id]

    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> "Booster":
        """Change a leaf's value. Both numbers count from 0."""
        values = self._leaves_of(tree_id, leaf_id)
        values[leaf_id] = value
        self._replace(self._trees.with_leaves({tree_id: values}))
        return self

    def num_feature(self) -> int:
        """Count the features."""
        return len(self.feature_name())

    def feature_name(self) -> list[str]:
        """Return the features' names."""
        return list(self.train_set.feature_name if self._kept is None else self._kept.names)

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> NDArray[Any]:
        """Return a number for each feature.

        Args:
            importance_type: "split" counts its splits, and "gain" adds up their gains.
            iteration: The number of rounds to count: by default up to the best.
        """
        totals = self._part(0, iteration).importances(importance_type)
        return np.array(totals, np.int32 if importance_type == "split" else np.float64)

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        """Return the counts and the edges of a histogram of a feature's thresholds.

        Args:
            feature: Its name or position.
            bins: As for `numpy.histogram`. By default there is one for each distinct threshold.
            xgboost_style: Return a pandas frame of the filled bins instead.

        Raises:
            LightGBMError: The feature is categorical.
        """
        trees = self._part(0, None)
        name = feature if isinstance(feature, str) else trees.names[feature]
        values = [
            row["threshold"] for row in _dump.node_rows(trees) if row["split_feature"] == name
        ]
        if any(isinstance(value, str) for value in values):
            raise LightGBMError("Cannot compute split value histogram for the categorical feature")
        values = [value for value in values if np.isfinite(value)]
        if bins is None or (isinstance(bins, int) and xgboost_style):
            bins = max(min(len(set(values)), bins or len(values)), 1)
        counts, edges = np.histogram(values, bins)
        if not xgboost_style:
            return counts, edges
        import pandas as pd

        filled = np.column_stack([edges[1:], counts])[counts > 0]
        return pd.DataFrame(filled, columns=["SplitValue", "Count"])


def blank_booster() -> Booster:
    """Pickles name this function in place of the class, once the class goes by LightGBM's name."""
    return Booster.__new__(Booster)


def read_text(path: _Path) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise LightGBMError(f"Could not open {path} as a model's text: {error}") from None


def write_text(path: _Path, text: str) -> None:
    """Replace the file in one step, so that a failure leaves what was there."""
    _core.write_file(os.fsencode(path), text.encode())

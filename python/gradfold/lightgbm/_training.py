"""A booster's training, a round at a time, through the core's stepper."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._parameters import as_texts
from gradfold.lightgbm._config import MULTICLASS, RANKING, Config
from gradfold.lightgbm._dataset import Dataset, training_table
from gradfold.lightgbm._features import Features
from gradfold.lightgbm._log import LightGBMError, core_errors, warn
from gradfold.lightgbm._metrics import check_codes
from gradfold.lightgbm._prediction import shaped
from gradfold.lightgbm._trees import Trees

_Array = NDArray[np.float64]
Loss = Callable[[_Array], tuple[Any, Any]]


class _CustomLoss:
    """The garbage collector cannot see the core hold this, so it keeps a loss for a step alone."""

    def __init__(self) -> None:
        self.function: Loss | None = None
        self._has_warned = False

    def __call__(self, _targets: _Array, scores: _Array, *_unused: _Array) -> _Array:
        assert self.function is not None
        rows, outputs = scores.shape
        parts = [np.asarray(one, np.float64) for one in self.function(shaped(scores, outputs))]
        shapes = [part.shape for part in parts]
        if len(parts) != 2 or any(shape not in (scores.shape, (scores.size,)) for shape in shapes):
            raise ValueError(
                f"the objective must return gradients and hessians for {rows} rows times the "
                f"number of models per one iteration ({outputs}); got the shapes {shapes}"
            )
        # A flat array holds one score after another.
        both = np.stack([part.reshape(rows, outputs, order="F") for part in parts])
        if both[1].min() < 0:
            if not self._has_warned:
                warn("the objective returned negative hessians, which count as 0")
            self._has_warned = True
            np.maximum(both[1], 0, out=both[1])
        return np.ascontiguousarray(both)


def offsets_of(data: Dataset, outputs: int) -> _Array:
    """Return (scores, rows), or an empty array."""
    if data.init_score is None:
        return np.empty((0, data.num_data()))
    offsets = np.ascontiguousarray(data.init_score.reshape(data.num_data(), -1).T)
    if len(offsets) != outputs:
        raise LightGBMError(
            f"Number of class for initial score error: init_score has {len(offsets)} for each row, "
            f"and the model needs {outputs}"
        )
    return offsets


def as_trained_on(data: Dataset, training: Dataset) -> Features:
    """Return a validation set's rows with the columns and codes of the training rows."""
    features = data._features().like(training.feature_name, training.pandas_categorical)
    if features.width != training.num_feature():
        raise LightGBMError(
            f"a validation set has {features.width} features, and the training data has "
            f"{training.num_feature()}"
        )
    return features


def _binary_labels(labels: _Array) -> NDArray[np.bool_]:
    positive = labels > 0
    if positive.any() and labels.max() != labels[positive].min():
        raise LightGBMError(
            f"the objective binary would take both {labels[positive].min():g} and {labels.max():g} "
            "for the positive class; use labels of 0 and 1, or the objective cross_entropy"
        )
    return positive


def _labels_and_weights(data: Dataset, config: Config) -> tuple[Any, _Array | None]:
    objective, labels, weights = config.objective, data.label, data.weight
    if objective == "custom":  # which applies the weights itself
        return np.zeros((data.num_data(), config.outputs)), None
    if labels is None:
        raise LightGBMError("the training Dataset needs a label")
    if objective in RANKING and data.group is None:
        raise LightGBMError(f"Ranking tasks require query information; {objective} needs group")
    if objective in MULTICLASS:
        check_codes(labels, config.outputs, "set num_class, or number the classes from 0")
    if objective == "multiclassova" and config["is_unbalance"]:
        raise LightGBMError(
            "multiclassova has no is_unbalance; set scale_pos_weight, or weigh the rows"
        )
    if objective != "binary":
        return labels, weights
    positive = _binary_labels(labels)
    if config["is_unbalance"] and config["scale_pos_weight"] != 1:
        raise LightGBMError("set either is_unbalance or scale_pos_weight, and not both")
    if config["is_unbalance"] and (counts := np.bincount(positive, minlength=2)).all():
        factors = (counts.max() / counts)[positive.view(np.uint8)]
        weights = factors if weights is None else factors * weights
    return positive.view(np.uint8), weights


def _labelled(
    table: _core.Table, data: Dataset, config: Config
) -> tuple[_core.Table, dict[str, Any]]:
    """Add the fields to the source's table, and name them. Rows outside a subset weigh 0."""
    table, roles = _core.copy_table(table), {}

    def add(role: str, values: Any) -> None:
        values = values.reshape(data.num_data(), -1)
        if data._rows is not None:
            spread = np.zeros((table.rows, values.shape[1]), values.dtype)
            spread[data._rows] = values
            values = spread
        names = [f"{role}_{index}" for index in range(values.shape[1])]
        table.add_numbers(names, values)
        roles[role] = ",".join(names)

    labels, weights = _labels_and_weights(data, config)
    add("target", labels)
    if weights is not None or data._rows is not None:
        add("weight", np.ones(data.num_data()) if weights is None else weights)
    if data.init_score is not None:
        add("init_score", offsets_of(data, config.outputs).T)
    if data.group is not None and (config.objective in RANKING or config["bagging_by_query"]):
        add("group", data._queries())
    if data.position is not None and config.objective == "lambdarank":
        add("position", data.position)
    return table, roles


class Training:
    """Rounds on one Dataset, after those of `start`, while its fields and loss stay as they are."""

    def __init__(
        self, data: Dataset, config: Config, valid: list[Dataset], start: Trees | None
    ) -> None:
        source = data._read()
        self.categorical = data._categorical(config)
        features, bins = source.binned(self.categorical, config)
        table, roles = _labelled(features, data, config)
        self._fixed = self._what_is_fixed(data, config)
        self._options = roles | config.bin_options() | config.loss_options()
        self._outputs = config.outputs
        self._loss = _CustomLoss() if config.objective == "custom" else None
        self._data, self._version = data, data.version
        # The core keeps no scores for rows of weight 0, or for a random forest's training rows.
        is_whole = (data.weight is None or data.weight.all()) and config.boosting != "rf"
        self._watched = {one: one.version for one in (valid if is_whole else [*valid, data])}
        watched: list[tuple[_core.Table | None, NDArray[np.uint32] | None, _Array]] = []
        for one in self._watched:
            offsets = offsets_of(one, self._outputs)
            if one._read() is source:
                watched.append((None, one._rows, offsets))
            else:
                other = training_table(as_trained_on(one, data), self.categorical, config)
                watched.append((other, None, offsets))
        if start is not None and start.outputs != self._outputs:
            raise LightGBMError(
                f"the model to start from has {start.outputs} scores, but num_class is "
                f"{self._outputs}"
            )
        classes = (
            2 if config.objective == "binary" else config.outputs * (config.objective in MULTICLASS)
        )
        options = as_texts(self._options | config.growth_options())
        model = start.predicting_model if start is not None and start.rounds > 0 else None
        with core_errors():
            self._stepper = _core.Stepper(
                table,
                bins,
                options,
                classes,
                watched,
                model,
                self._loss,
                config.threads,
                config.device,
            )

    @staticmethod
    def _what_is_fixed(data: Dataset, config: Config) -> tuple[Any, ...]:
        names = (
            "num_class",
            "is_unbalance",
            "bagging_by_query",
            "use_missing",
            "linear_tree",
            "device_type",
        )
        # The core does not bin a sparse feature that is too rare for a leaf.
        rarest = config["min_data_in_leaf"] if data._read().features.is_sparse else 0
        options = config.bin_options(), config.loss_options()
        return config.objective, config.boosting, *options, rarest, *(config[n] for n in names)

    def is_current(self, data: Dataset) -> bool:
        return data is self._data and data.version == self._version

    def change(self, config: Config) -> bool:
        """Follow new parameters, or return False if they need a new Training."""
        if self._what_is_fixed(self._data, config) != self._fixed:
            return False
        options = as_texts(self._options | config.growth_options())
        with core_errors():
            self._stepper.change(options)
        return True

    def step(self, loss: Loss | None) -> bool:
        """Add a round, or return False if no split was found."""
        if self._loss is not None:
            self._loss.function = loss
        try:
            with core_errors():
                return self._stepper.step()
        finally:
            if self._loss is not None:
                self._loss.function = None

    def model(self) -> _core.Model:
        with core_errors():
            return self._stepper.model()

    def predictions(self, data: Dataset, raw: bool) -> _Array | None:
        """Return None if the scores of these rows are not being kept."""
        if self._watched.get(data) == data.version:
            place: int | None = list(self._watched).index(data)
        elif self.is_current(data):
            place = None
        else:
            return None
        return shaped(self._stepper.predictions(place, raw), self._outputs)

    def derivatives(self, scores: _Array) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """All three are (scores, the rows whose weight is above 0)."""
        gradients, hessians = np.empty((2, *scores.shape), np.float32)
        self._stepper.gradients(scores, gradients, hessians)
        return gradients, hessians

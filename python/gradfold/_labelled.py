"""Features, targets and weights as one table, as the core trains on them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._tables import add_array, as_array


def sklearn_class(name: str, fallback: type[Any]) -> Any:
    """Return scikit-learn's exception or warning of that name, if scikit-learn is installed."""
    try:
        import sklearn.exceptions
    except ImportError:
        return fallback
    return getattr(sklearn.exceptions, name)


def as_targets(y: Any, rows: int, several: bool = False) -> NDArray[Any]:
    """Return `y` as an array of one value for each row, or if allowed of several."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    values = as_array(y.toarray() if hasattr(y, "tocsr") else y)
    if several and values.ndim == 2 and values.shape[1] > 1:
        _checked_length("each column of y", values[:, 0], rows)
        return values
    if values.ndim == 2 and values.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            sklearn_class("DataConversionWarning", UserWarning),
            stacklevel=4,
        )
        values = values[:, 0]
    return _checked_length("y", values, rows)


def as_weights(weights: Any, rows: int) -> NDArray[np.float64] | None:
    """Return the weights as an array, or None if there are none."""
    if weights is None:
        return None
    return _checked_length("sample_weight", np.asarray(as_array(weights), np.float64), rows)


def _checked_length(name: str, values: NDArray[Any], rows: int) -> NDArray[Any]:
    if values.shape != (rows,):
        raise ValueError(f"{name} must have the shape ({rows},) to match X; got {values.shape}")
    return values


@dataclass(frozen=True)
class GroupKeys:
    """In place of the groups' sizes, a label for each row that tells them apart."""

    keys: Any


def either_group(group: Any, groups: Any) -> Any:
    """Return what `Labels.group` takes, from LightGBM's argument or from scikit-learn's."""
    if groups is None:
        return group
    if group is not None:
        raise ValueError("give either group, the groups' sizes, or groups, a label for each row")
    return groups if isinstance(groups, str) else GroupKeys(groups)


def _as_groups(group: Any, rows: int) -> NDArray[Any]:
    if isinstance(group, GroupKeys):
        return _checked_length("groups", as_array(group.keys), rows)
    sizes = as_array(group)
    if sizes.ndim != 1 or np.any(sizes < 0) or np.any(sizes % 1 != 0) or sizes.sum() != rows:
        raise ValueError(
            f"group must hold the sizes of consecutive groups, which add up to the {rows} rows; "
            "or be the name of a column of X"
        )
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))


def _as_offsets(init_score: Any, rows: int) -> NDArray[np.float64]:
    """Return (rows, scores). A flat array holds one score after another, as in LightGBM."""
    offsets = np.asarray(as_array(init_score), np.float64)
    if offsets.ndim == 1 and len(offsets) % max(rows, 1) == 0:
        offsets = offsets.reshape(-1 if rows else 1, rows).T
    if offsets.ndim != 2 or len(offsets) != rows:
        raise ValueError(f"init_score must have {rows} rows to match X; got {offsets.shape}")
    return offsets


@dataclass(frozen=True)
class Labels:
    """What goes with one table's features. A string names a column that the table already has."""

    y: Any
    weights: Any = None
    group: Any = None
    init_score: Any = None
    position: Any = None
    time: Any = None


class Labeller:
    """Adds labels to tables, under names that no feature has, and the options that name them."""

    def __init__(self, y: Any, taken: list[str], several: bool) -> None:
        self._taken = set(taken)
        self._several = several
        self._names: dict[str, str] = {}
        # The model stores a named target's name. `_name` is PyArrow's.
        own = getattr(y, "name", None) or getattr(y, "_name", None)
        self._target = own if isinstance(own, str) else "target"
        self._columns = [str(name).replace(",", " ") for name in getattr(y, "columns", [])]
        self.options: dict[str, Any] = {}

    def _name(self, role: str, wanted: str) -> str:
        if role not in self._names:
            while wanted in self._taken:
                wanted += "_"
            self._taken.add(wanted)
            self._names[role] = wanted
        return self._names[role]

    def _add(self, table: _core.Table, role: str, wanted: str, values: NDArray[Any]) -> str:
        add_array(table, self._name(role, wanted), values)
        if role.startswith(("offset", "time")):
            table.mark_argument(self._names[role])
        return self._names[role]

    def attach(self, table: _core.Table, labels: Labels) -> NDArray[Any] | None:
        """Add the labels, and return the targets if they came as an array."""
        rows, targets, named = table.rows, None, {}
        if isinstance(labels.y, str):
            named["target"] = labels.y
        elif (targets := as_targets(labels.y, rows, self._several)).ndim == 1:
            named["target"] = self._add(table, "target", self._target, targets)
        else:
            names = self._columns or [f"target_{k}" for k in range(targets.shape[1])]
            if len(names) != targets.shape[1]:
                raise ValueError(f"y has {targets.shape[1]} columns in one set and not in another")
            named["target"] = ",".join(
                self._add(table, f"target {k}", name, targets[:, k]) for k, name in enumerate(names)
            )
        if (weights := as_weights(labels.weights, rows)) is not None:
            named["weight"] = self._add(table, "weight", "sample weight", weights)
        if isinstance(labels.group, str):
            named["group"] = labels.group
        elif labels.group is not None:
            named["group"] = self._add(table, "group", "group", _as_groups(labels.group, rows))
        if labels.init_score is not None:
            named["init_score"] = ",".join(
                self._add(table, f"offset {k}", f"init_score {k}", column)
                for k, column in enumerate(_as_offsets(labels.init_score, rows).T)
            )
        if isinstance(labels.position, str):
            named["position"] = labels.position
        elif labels.position is not None:
            positions = _checked_length("position", as_array(labels.position), rows)
            named["position"] = self._add(table, "position", "position", positions)
        if isinstance(labels.time, str):
            named["time"] = labels.time
        elif labels.time is not None:
            times = _checked_length("time", as_array(labels.time), rows)
            named["time"] = self._add(table, "time", "time", times)
        if not self.options:
            self.options = named
        elif "init_score" in named.keys() - self.options.keys():
            raise ValueError("eval_init_score needs init_score")
        elif named["target"] != self.options["target"]:
            raise ValueError("each y in eval_set must have the form of the training y")
        return targets


class LabelledTable:
    """Training rows as one table, with the options that name its columns."""

    def __init__(
        self,
        table: _core.Table,
        named: bool,
        labels: Labels,
        categorical: Sequence[str | int] | str,
        several: bool = True,
    ) -> None:
        self.table, self.named, self.labels = table, named, labels
        self.columns = table.names  # without those that are added for the labels
        self.labeller = Labeller(labels.y, self.columns, several)
        self.targets = self.labeller.attach(table, labels)
        self.options = dict(self.labeller.options)
        if not is_automatic(categorical):
            listed = [categorical] if isinstance(categorical, str) else categorical
            self.options["categorical"] = [_column_name(column, self.columns) for column in listed]
        self.binned: _core.Dataset | None = None


def is_automatic(categorical: Any) -> bool:
    """Tell whether `categorical_feature` has its default."""
    return isinstance(categorical, str) and categorical == "auto"


def with_plain_classes(X: Any, y: Any) -> Any:
    """Where `y` names a pandas categorical of numbers, keep its values as numbers."""
    if not isinstance(y, str) or not hasattr(X, "iloc"):
        return X
    categories = getattr(getattr(X.get(y), "dtype", None), "categories", None)
    if categories is None or categories.dtype.kind not in "biuf":
        return X
    plain = X.copy(deep=False)
    plain[y] = np.asarray(X[y])
    return plain


def _column_name(column: str | int, names: list[str]) -> str:
    if isinstance(column, str):
        return column
    if isinstance(column, bool | np.bool_) or not 0 <= column < len(names):
        raise ValueError(f"categorical_feature holds {column}, but X has {len(names)} columns")
    return names[column]

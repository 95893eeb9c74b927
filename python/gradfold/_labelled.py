"""Features, targets and weights as one table, as the core trains on them."""

import warnings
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


def as_targets(y: Any, rows: int) -> NDArray[Any]:
    """Return `y` as an array of one value for each row."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    values = as_array(y)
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
class ColumnNames:
    """The names under which the target and the weights join the features."""

    target: str
    weight: str

    @classmethod
    def choose(cls, y: Any, taken: list[str]) -> "ColumnNames":
        """Keep a named target's name, which the model stores. No name may be a feature's."""
        own = getattr(y, "name", None) or getattr(y, "_name", None)  # the second is PyArrow's
        names = [own if isinstance(own, str) else "target", "sample weight"]
        for index in range(len(names)):
            while names[index] in taken or names[index] in names[:index]:
                names[index] += "_"
        return cls(*names)

    def attach(
        self, table: _core.Table, targets: NDArray[Any] | None, weights: NDArray[np.float64] | None
    ) -> _core.Table:
        """Add to `table` whichever of the two columns are given, and return it."""
        if targets is not None:
            add_array(table, self.target, targets)
        if weights is not None:
            table.add_numbers([self.weight], weights)
        return table

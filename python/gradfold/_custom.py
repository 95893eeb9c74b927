"""Objectives and metrics that are Python functions, in the form that LightGBM takes."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Matrix = NDArray[np.float64]
_Score = tuple[str, str, float, bool]


def flattened(matrix: _Matrix) -> _Matrix:
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def argument_count(function: Callable[..., Any]) -> int:
    """Count the leading arguments: y_true, y_pred, and then perhaps weight and group."""
    count = 0
    for parameter in inspect.signature(function).parameters.values():
        positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        needed = parameter.default is parameter.empty
        if not positional or not (needed or parameter.name.endswith(("weight", "group"))):
            break
        count += 1
    return min(max(count, 2), 4)


def _call(
    function: Callable[..., Any], targets: _Matrix, values: _Matrix, weights: _Matrix, ids: _Matrix
) -> Any:
    count = argument_count(function)
    sizes = None
    if count == 4 and ids.size:
        if np.any(np.diff(ids[:, 0]) < 0):
            raise ValueError("a function that takes group sizes needs each group's rows together")
        sizes = np.bincount(ids[:, 0].astype(np.int64))
    row_weights = weights[:, 0] if weights.size else None
    return function(*[flattened(targets), flattened(values), row_weights, sizes][:count])


def core_loss(objective: Any) -> Callable[..., _Matrix] | None:
    """Wrap a function that returns (gradients, hessians). Without `weight`, we apply it."""
    if not callable(objective):
        return None

    def loss(targets: _Matrix, values: _Matrix, weights: _Matrix, ids: _Matrix) -> _Matrix:
        shape = flattened(values).shape
        parts = [
            np.asarray(part, np.float64) for part in _call(objective, targets, values, weights, ids)
        ]
        if [part.shape for part in parts] != [shape, shape]:
            raise ValueError(
                f"the objective must return gradients and hessians of the shape {shape}; "
                f"got {[part.shape for part in parts]}"
            )
        both = np.stack(parts).reshape(2, *values.shape)
        return both * weights if weights.size and argument_count(objective) == 2 else both

    return loss


def core_metrics(
    functions: Sequence[Callable[..., Any]], classifier: bool
) -> Callable[..., list[_Score]] | None:
    """Wrap functions that each return (name, value, higher is better), or a list of those."""
    if not functions:
        return None

    def metrics(targets: _Matrix, values: _Matrix, weights: _Matrix, ids: _Matrix) -> list[_Score]:
        if classifier and (targets.shape[1], values.shape[1]) == (1, 2):
            values = values[:, 1:]
        scores = []
        for function in functions:
            result = _call(function, targets, values, weights, ids)
            for item in result if isinstance(result, list) else [result]:
                if not isinstance(item, tuple) or len(item) != 3:
                    raise ValueError(
                        f"a metric must return (name, value, higher_is_better); got {item!r}"
                    )
                scores.append(("", str(item[0]), float(item[1]), bool(item[2])))
        return scores

    return metrics

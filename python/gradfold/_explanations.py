"""SHAP values in the forms that other libraries take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._tables import is_sparse


def positions_of(model: _core.Model) -> NDArray[np.int64]:
    """Return the column of X that each of the model's features is."""
    if model.sparse_width:
        return np.array([int(name) for name in model.feature_names])
    return np.arange(len(model.feature_names))


def sparse_contributions(model: _core.Model, table: _core.Table, threads: int) -> Any:
    """Return a CSR array in which each score has the columns of X, and one for its mean."""
    from scipy.sparse import csr_array

    width, used = (model.sparse_width or len(model.feature_names)) + 1, model.features_in_use
    packed = csr_array(model.explain(table, used, threads))
    scores = packed.shape[1] // (len(used) + 1)
    own = np.array([*positions_of(model)[used], width - 1])
    columns = (np.arange(scores)[:, None] * width + own).ravel()
    return csr_array(
        (packed.data, columns[packed.indices], packed.indptr), (table.rows, scores * width)
    )


def values_to_show(model: _core.Model, table: _core.Table) -> NDArray[Any]:
    """Return (rows, features): numbers, and the labels of columns that hold text."""
    columns = _core.feature_values(model, table)
    if any(isinstance(column, list) for column in columns):
        return np.array(columns, object).T
    return np.array(columns).T


def as_explanation(
    model: _core.Model, table: _core.Table, threads: int, names: list[str], rows: Any
) -> Any:
    """Return a `shap.Explanation`. `rows` is an array of the features' values, to show."""
    import shap  # type: ignore[import-untyped]

    values = model.explain(table, list(range(len(names))), threads)
    values = values.reshape(table.rows, -1, len(names) + 1).transpose(0, 2, 1)
    outputs = None
    if values.shape[2] == 1:
        values = values[:, :, 0]
    else:
        outputs = model.classes or model.targets or [str(k) for k in range(values.shape[2])]
    shown = rows.toarray() if is_sparse(rows) else rows
    return shap.Explanation(
        values[:, :-1], values[:, -1], shown, feature_names=list(names), output_names=outputs
    )

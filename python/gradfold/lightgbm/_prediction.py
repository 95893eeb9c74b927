"""What `Booster.predict` returns, in LightGBM's shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._estimator import FEW_ROWS
from gradfold._explanations import sparse_contributions
from gradfold.lightgbm._config import MULTICLASS, RANKING, Config
from gradfold.lightgbm._features import Features
from gradfold.lightgbm._log import LightGBMError
from gradfold.lightgbm._trees import Trees


def check_width(trees: Trees, features: Features, config: Config) -> Features:
    if features.width == len(trees.names):
        return features
    if config["predict_disable_shape_check"]:
        return features.with_width(len(trees.names))
    raise LightGBMError(
        f"The number of features in data ({features.width}) is not the same as it was in training "
        f"data ({len(trees.names)}); predict_disable_shape_check=True reads absent ones as 0"
    )


def shaped(values: NDArray[np.float64], outputs: int) -> NDArray[np.float64]:
    """A model of one score gives (rows,), which for two classes is the second's probability."""
    return values if outputs > 1 else np.ascontiguousarray(values[:, -1])


def predict(trees: Trees, features: Features, raw: bool, config: Config) -> NDArray[np.float64]:
    # As in LightGBM, a random forest's raw scores are sums, and not means.
    model = trees.model if raw else trees.predicting_model
    may_stop = trees.header["objective"].split()[0] in ("binary", *MULTICLASS, *RANKING)
    if config["pred_early_stop"] and may_stop and not trees.averages:
        scores = _scores_until_sure(trees, features, config)
        return shaped(scores if raw else _core.apply_link(model, scores), trees.outputs)
    is_alone = len(features.blocks) == 1 and not features.is_sparse
    values = model.predict_few(features.blocks[0], raw) if is_alone else None
    if values is None:
        threads = config.threads if features.rows > FEW_ROWS else 1
        values = model.predict(features.table(trees.column_names), raw, threads, ("cpu", ""))
    return shaped(values, trees.outputs)


def _scores_until_sure(trees: Trees, features: Features, config: Config) -> NDArray[np.float64]:
    """Stop adding rounds to a row once its best class leads by the margin."""
    scores = np.zeros((features.rows, trees.outputs))
    unsure, period = np.arange(features.rows), max(config["pred_early_stop_freq"], 1)
    for first in range(0, trees.rounds, period):
        some = trees.of_rounds(range(first, min(first + period, trees.rounds))).model
        table = features.take(unsure).table(trees.column_names)
        scores[unsure] += some.predict(table, True, config.threads, ("cpu", ""))
        by_class = scores[unsure] if trees.outputs > 1 else scores[unsure] * [-1, 1]
        second, best = np.sort(by_class)[:, -2:].T
        unsure = unsure[best - second <= config["pred_early_stop_margin"]]
        if len(unsure) == 0:
            break
    return scores


def leaves(trees: Trees, features: Features, config: Config) -> NDArray[np.int32]:
    numbers = np.empty((features.rows, len(trees.shrinkages)), np.int32)
    trees.model.leaves(features.table(trees.column_names), numbers, config.threads)
    return numbers


def contributions(trees: Trees, features: Features, config: Config, form: str) -> Any:
    """Sparse rows give a matrix of the SciPy `form`, or with several classes a list of them."""
    table, width = features.table(trees.column_names), len(trees.names) + 1
    if not features.is_sparse:
        return trees.model.explain(table, list(range(width - 1)), config.threads)
    from scipy.sparse import csr_matrix

    values = csr_matrix(sparse_contributions(trees.model, table, config.threads))
    parts = [values[:, k * width : (k + 1) * width].asformat(form) for k in range(trees.outputs)]
    return parts if trees.outputs > 1 else parts[0]

"""New leaf values for a booster's trees, from other data."""

from typing import Any

import numpy as np

from gradfold.lightgbm import _prediction
from gradfold.lightgbm._config import Config
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._log import LightGBMError
from gradfold.lightgbm._training import Training, offsets_of
from gradfold.lightgbm._trees import Trees


def refitted(trees: Trees, data: Dataset, config: Config, decay: float) -> Trees:
    """Move each leaf from its value towards the one that `data` would give it.

    `decay` is the fraction of the old value that is kept.
    """
    if config.objective == "custom":
        raise LightGBMError("Cannot refit due to null objective function; set objective")
    if any(block.get("is_linear") == "1" for block in trees.blocks[1]):
        raise LightGBMError("Gradfold cannot refit linear trees; train on with init_model")
    if not 0 <= decay <= 1:
        raise LightGBMError(f"decay_rate must be from 0 to 1; got {decay}")
    known = [int(one) for one in Config(trees.parameters)["categorical_feature"]]
    if data.categorical_feature != "auto" and data._categorical(config) != known:
        raise LightGBMError("refit keeps the splits, so it cannot change categorical_feature")
    leaves = _prediction.leaves(trees, data._features(), config)
    training = Training(data, config, [], None)
    rows = np.flatnonzero(np.ones(data.num_data()) if data.weight is None else data.weight)
    offsets = offsets_of(data, trees.outputs)
    scores = (
        np.ascontiguousarray(offsets[:, rows])
        if len(offsets)
        else np.zeros((trees.outputs, len(rows)))
    )
    largest = config["max_delta_step"] if config["max_delta_step"] > 0 else np.inf
    values: dict[int, Any] = {}
    for tree, shrinkage in enumerate(trees.shrinkages):
        output, reached, old = tree % trees.outputs, leaves[rows, tree], trees.leaf_values(tree)
        if output == 0:
            derivatives = training.derivatives(scores)
        pull, curvature = (np.bincount(reached, one[output], len(old)) for one in derivatives)
        pull -= np.clip(pull, -config["lambda_l1"], config["lambda_l1"])
        step = np.clip(-pull / (curvature + config["lambda_l2"] + 1e-15), -largest, largest)
        values[tree] = decay * np.array(old) + (1 - decay) * shrinkage * step
        if not trees.averages:  # a random forest's trees all start from the same scores
            scores[output] += values[tree][reached]
    return trees.with_leaves(values)

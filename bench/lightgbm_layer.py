"""What a script pays for going through gradfold.lightgbm, and what it gains."""

from functools import partial
from types import ModuleType

import gradfold
import gradfold.lightgbm
from datasets import Dataset, interactions
from harness import THREADS, median_seconds, print_table, seconds_of
from tree_trainers import LIGHTGBM_MODES, Shape, lightgbm_settings

ROUNDS = 100


def script(lgb: ModuleType, data: Dataset, leaves: int, mode: dict[str, bool]) -> None:
    lgb.train(lightgbm_settings(data, Shape(leaves)) | mode, lgb.Dataset(*data.training), ROUNDS)


def own_fit(data: Dataset, leaves: int) -> None:
    model = gradfold.BoostedClassifier(n_estimators=ROUNDS, num_leaves=leaves, n_jobs=THREADS)
    model.fit(*data.training)


def speed() -> None:
    """Each time is from the arrays to the model."""
    import lightgbm

    data, rows = interactions(), []
    for leaves in (31, 255):
        own, layer = median_seconds(
            {
                "own": partial(own_fit, data, leaves),
                "layer": partial(script, gradfold.lightgbm, data, leaves, {}),
            }
        ).values()
        theirs = min(  # once in each mode, since they take much longer
            seconds_of(partial(script, lightgbm, data, leaves, mode))
            for mode in LIGHTGBM_MODES.values()
        )
        rows.append([str(leaves), f"{layer:.2f}", f"{layer / own:.3f}", f"{theirs / layer:.2f}"])
    header = ["Leaves", "Seconds", "÷ BoostedClassifier's", "Times as fast as LightGBM"]
    print_table(f"lgb.train for {ROUNDS} rounds on 1M rows of 28 features", header, rows)

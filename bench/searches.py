"""A search over options: many short fits of one table."""

from functools import partial

import lightgbm

import gradfold
from datasets import Dataset, interactions
from harness import THREADS, print_table, single_seconds
from tree_trainers import LIGHTGBM_MODES, Shape, lightgbm_settings

ROUNDS = 20
TRIALS = [(leaves, rate) for leaves in (7, 15, 31, 63, 127) for rate in (0.05, 0.1, 0.2, 0.4)]


def search(*data: object) -> None:
    for leaves, rate in TRIALS:
        gradfold.BoostedClassifier(
            n_estimators=ROUNDS, num_leaves=leaves, learning_rate=rate, n_jobs=THREADS
        ).fit(*data)


def search_lightgbm(data: Dataset, mode: dict[str, bool]) -> None:
    matrix = lightgbm.Dataset(*data.training)
    for leaves, rate in TRIALS:
        settings = lightgbm_settings(data, Shape(leaves)) | mode | {"learning_rate": rate}
        lightgbm.train(settings, matrix, ROUNDS)


def speed() -> None:
    """Each time includes making the library's Dataset."""
    data = interactions()
    seconds = single_seconds(
        {
            "One Dataset": lambda: search(gradfold.Dataset(*data.training, n_jobs=THREADS)),
            "Arrays, binned by each fit": partial(search, *data.training),
        }
    )
    theirs = single_seconds(
        {name: partial(search_lightgbm, data, mode) for name, mode in LIGHTGBM_MODES.items()}
    )
    fastest = min(theirs, key=theirs.__getitem__)
    seconds[f"{fastest}, one Dataset"] = theirs[fastest]
    ours = seconds["One Dataset"]
    print_table(
        f"{len(TRIALS)} fits of {ROUNDS} rounds on 1M rows of 28 features",
        ["From", "Seconds", "÷ ours"],
        ([name, f"{time:.2f}", f"{time / ours:.2f}"] for name, time in seconds.items()),
    )

"""The time to reach a held-out loss, with each library free to sample rows as suits it best."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit, softmax

import datasets
from datasets import Dataset
from harness import THREADS, median_seconds, print_table, single_seconds
from tree_fits import loss_of
from tree_trainers import Shape, gradfold_model, lightgbm_settings

LEAVES = 31
GOAL_ROUNDS = 500
TOLERANCE = 0.003
STRIDE = 5  # rounds between looks at LightGBM's loss
PATIENCE = 50  # rounds with no lower loss, after which a run is given up

TABLES = {
    "1M x 28": datasets.interactions,
    "flights, tail as a number": datasets.flights_with_few_categories,
    "covertype": datasets.covertype,
    "letter": datasets.letter,
    "100 classes": datasets.many_classes,
}
THEIR_SAMPLES: dict[str, dict[str, Any]] = {
    "goss": {"data_sample_strategy": "goss"},
    "bagging 0.2": {"bagging_fraction": 0.2, "bagging_freq": 1},
    "bagging 0.5": {"bagging_fraction": 0.5, "bagging_freq": 1},
    "every row": {},
}
OUR_SAMPLES: dict[str, dict[str, Any]] = {
    **{f"mvs {rate}": {"data_sample_strategy": "mvs", "subsample": rate} for rate in (0.05, 0.2)},
    "every row": {},
}


def lightgbm_curve(data: Dataset, rounds: int, **mode: Any) -> Iterator[tuple[float, float]]:
    """Yield the seconds of binning and training so far, and the held-out loss."""
    start = time.perf_counter()
    matrix = lightgbm.Dataset(*data.training, categorical_feature=data.categorical)
    booster = lightgbm.Booster(lightgbm_settings(data, Shape(LEAVES)) | mode, matrix)
    link = {0: np.asarray, 2: expit}.get(data.classes, partial(softmax, axis=1))
    seconds, raw, best = 0.0, 0.0, (math.inf, 0)
    for first in range(0, rounds, STRIDE):
        for _ in range(STRIDE):
            booster.update()
        seconds += time.perf_counter() - start
        raw += booster.predict(data.held_out[0], first, STRIDE, True, num_threads=THREADS)
        yield seconds, (loss := loss_of(data, link(raw)))
        if first - (best := min(best, (loss, first)))[1] >= PATIENCE:
            return
        start = time.perf_counter()


def lightgbm_best(data: Dataset) -> tuple[float, float, str]:
    """Return the goal, and the seconds and the name of LightGBM's fastest way there."""
    plain = list(lightgbm_curve(data, GOAL_ROUNDS))
    goal = min(loss for _, loss in plain) * (1 + TOLERANCE)
    fastest = next(seconds for seconds, loss in plain if loss <= goal), "every row"
    for name, sample in THEIR_SAMPLES.items():
        for quantised in (True, False) if sample else (True,):
            curve = lightgbm_curve(data, 4 * GOAL_ROUNDS, use_quantized_grad=quantised, **sample)
            for seconds, loss in curve:
                if loss <= goal:
                    fastest = min(fastest, (seconds, name + ", quantised" * quantised))
                if seconds >= fastest[0]:
                    break
    return goal, *fastest


def our_rounds(data: Dataset, options: dict[str, Any], goal: float) -> int | None:
    losses: list[float] = []

    def watch(env: Any) -> bool:
        losses.append(env.evaluation_result_list[0].metric_value)
        return losses[-1] <= goal or len(losses) - np.argmin(losses) > PATIENCE

    shape = Shape(LEAVES, rounds=4 * GOAL_ROUNDS)
    gradfold_model(data, shape, options, eval_set=[data.held_out], callbacks=[watch])
    return len(losses) if losses[-1] <= goal else None


def row(data: Dataset) -> list[str]:
    goal, theirs, their_way = lightgbm_best(data)
    vectors = {"vector_leaves": True} if data.classes > 2 else {}
    fits = {
        f"{name}, {rounds} rounds": partial(
            gradfold_model, data, Shape(LEAVES, rounds=rounds), sample | vectors
        )
        for name, sample in OUR_SAMPLES.items()
        if (rounds := our_rounds(data, sample | vectors, goal))
    }
    if not fits:
        return [f"{goal:.4g}", "not reached", f"{theirs:.2f} ({their_way})", ""]
    first = single_seconds(fits)
    way = min(first, key=first.__getitem__)
    ours = median_seconds({way: fits[way]})[way]
    times = [f"{ours:.2f} ({way})", f"{theirs:.2f} ({their_way})"]
    return [f"{goal:.4g}", *times, f"{theirs / ours:.1f}"]


def speed() -> None:
    """The goal is the lowest loss in LightGBM's 500 rounds. Many classes get vector leaves."""

    def rows() -> Iterator[list[str]]:
        for name, make in TABLES.items():
            try:
                yield [name, *row(make())]
            except FileNotFoundError as error:
                yield [name, f"skipped: {error}"]

    header = ["Table", "Goal", "Gradfold, s", "LightGBM, s", "Times as fast"]
    print_table("The time to a loss", header, rows())

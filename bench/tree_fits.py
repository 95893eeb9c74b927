"""The time to fit trees of many shapes, against every peer."""

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datasets import DATASETS, Dataset
from harness import REPEATS, in_new_process, print_table, time_and_memory, time_limit
from tree_trainers import (
    LIGHTGBM_MODES,
    TRAINERS,
    Shape,
    gradfold_model,
    lightgbm_settings,
)

CASES = [
    ("10,000 x 20", Shape(31)),
    ("10,000 x 20", Shape(256, 8)),
    ("1M x 28, 5% missing", Shape(255)),
    ("100,000 x 500", Shape(31)),
    ("10M x 28", Shape(256, 8, rounds=30)),
]
OTHER_PEERS = [
    name for name in TRAINERS if name.split()[0] not in ("Gradfold", "LightGBM", "XGBoost")
]
# The layout changes LightGBM's loss only by rounding, and this one needs the least memory.
FULL_PRECISION, QUANTISED = "LightGBM column-wise", "LightGBM column-wise, quantised"
# A loss this much above a peer's counts as equal to it.
TOLERANCE = 0.005
# A longer fit evens out the machine's noise by itself, and runs once.
LONG_SECONDS = 7


class Run(NamedTuple):
    seconds: float
    megabytes: float
    loss: float


def opened(stored: Dataset, folder: Path) -> Dataset:
    return replace(stored, x=np.load(folder / "x.npy"))


def loss_of(data: Dataset, predicted: np.ndarray) -> float:
    """Return the held-out RMSE or log loss."""
    y, predicted = data.held_out[1], predicted.astype(np.float64)
    if not data.classes:
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    if predicted.ndim == 1:
        predicted = np.stack([1 - predicted, predicted], axis=1)
    return float(-np.log(predicted[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean())


def measure_fit(trainer: str, stored: Dataset, folder: Path, shape: Shape, limit: float) -> Run:
    data = opened(stored, folder)
    import_module(trainer.split()[0].lower().replace("sklearn", "sklearn.ensemble"))
    with time_limit(limit):
        seconds, megabytes, predict = time_and_memory(lambda: TRAINERS[trainer](data, shape))
    return Run(seconds, megabytes, loss_of(data, predict(data.held_out[0])))


def lightgbm_by_speed(stored: Dataset, folder: Path, shape: Shape) -> list[str]:
    """Race the four modes on a tenth of the rounds, or on all of them if the table is small."""
    import lightgbm

    data = opened(stored, folder)
    matrix = lightgbm.Dataset(*data.training, categorical_feature=data.categorical)
    rounds = shape.rounds // (1 if data.x.size < 1e6 else 10)
    seconds = {}
    for name, mode in LIGHTGBM_MODES.items():
        booster = lightgbm.Booster(lightgbm_settings(data, shape) | mode, matrix)
        try:
            booster.update()
            start = time.perf_counter()
            for _ in range(rounds):
                booster.update()
            seconds[name] = time.perf_counter() - start
        except lightgbm.basic.LightGBMError as error:
            print(f"({name} failed: {str(error).strip()})", file=sys.stderr)
    return sorted(seconds, key=seconds.__getitem__)


def learning_curve(
    stored: Dataset, folder: Path, shape: Shape, goal: float
) -> list[tuple[float, float]]:
    """Return Gradfold's seconds and held-out loss after each round, until it reaches `goal`."""
    data, curve = opened(stored, folder), []

    def watch(env: Any) -> bool:
        curve.append((time.perf_counter() - start, env.evaluation_result_list[0].metric_value))
        return curve[-1][1] <= goal

    import_module("gradfold")
    start = time.perf_counter()
    gradfold_model(
        data, replace(shape, rounds=3 * shape.rounds), eval_set=[data.held_out], callbacks=[watch]
    )
    return curve


class Race:
    """Every library on one table and one shape of tree."""

    def __init__(self, stored: Dataset, folder: Path, shape: Shape) -> None:
        self.task = (stored, folder, shape)
        working = in_new_process(lightgbm_by_speed, *self.task)
        self.lightgbm = working[0]
        runs = {name: [self.run(name)] for name in ("Gradfold", self.lightgbm, "XGBoost")}
        self.rival = min(self.lightgbm, "XGBoost", key=lambda name: runs[name][0].seconds)
        is_long = runs["Gradfold"][0].seconds > LONG_SECONDS
        for _ in range(0 if is_long else REPEATS - 1):
            for name in ("Gradfold", self.rival):
                runs[name].append(self.run(name))
        self.runs = {
            name: Run(*map(statistics.median, zip(*each, strict=True)))
            for name, each in runs.items()
        }
        self.ours = self.runs["Gradfold"]
        others = [QUANTISED] if QUANTISED in working else []
        others = [FULL_PRECISION] if "quantised" in self.lightgbm else others
        self.of_lightgbm = [self.runs[self.lightgbm], *map(self.run, others)]
        self.limit = max(self.ours.seconds * (2 if is_long else 4), LONG_SECONDS)
        for name in OTHER_PEERS:
            with contextlib.suppress(TimeoutError):
                self.runs[name] = self.run(name, self.limit)
        goal = min(run.loss for run in self.runs.values()) * (1 + TOLERANCE)
        self.curve = (
            in_new_process(learning_curve, *self.task, goal) if goal < self.ours.loss else []
        )

    def run(self, trainer: str, limit: float = 0) -> Run:
        return in_new_process(measure_fit, trainer, *self.task, limit)

    def seconds_to_match(self, loss: float) -> float | None:
        """Return our time for the usual rounds, or for as many more as that loss takes."""
        goal = loss * (1 + TOLERANCE)
        if self.ours.loss <= goal:
            return self.ours.seconds
        return next((seconds for seconds, reached in self.curve if reached <= goal), None)

    def against_the_two(self) -> list[str]:
        peers = (self.runs[self.lightgbm], self.runs["XGBoost"])
        both = [*self.of_lightgbm, peers[1]]
        return [
            f"{self.ours.seconds:.3g}",
            f"{peers[0].seconds:.3g} ({self.lightgbm.removeprefix('LightGBM ')})",
            f"{peers[1].seconds:.3g}",
            f"{min(peer.seconds for peer in peers) / self.ours.seconds:.2f}",
            f"{self.ours.loss / min(run.loss for run in both):.3f}",
            f"{self.ours.megabytes:.0f}",
            f"{min(run.megabytes for run in both):.0f}",
        ]

    def against(self, peer: str) -> str:
        if peer not in self.runs:
            return f"over {self.limit / self.ours.seconds:.0f}"
        run = self.runs[peer]
        ours = self.seconds_to_match(run.loss)
        ratio = f"{run.seconds / ours:.1f}" if ours else "not matched"
        return f"{ratio} ({run.loss / self.ours.loss - 1:+.1%})"


def cases() -> Iterator[tuple[list[str], tuple[Dataset, Path, Shape]]]:
    for name, shape in CASES:
        data = DATASETS[name]()
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder) / "x.npy", data.x)
            data = replace(data, x=np.empty(0))
            yield [name, str(shape)], (data, Path(folder), shape)


def speed() -> None:
    """Fit time with binning, held-out loss, and peak memory above the loaded data."""
    others = []

    def rows() -> Iterator[list[str]]:
        for case, task in cases():
            race = Race(*task)
            others.append(case + [race.against(peer) for peer in OTHER_PEERS])
            yield case + race.against_the_two()

    times = ["Gradfold, s", "LightGBM, s", "XGBoost, s", "Times as fast"]
    header = ["Table", "Trees", *times, "Loss ÷ their best", "Peak MB", "Their least"]
    print_table("Against LightGBM and XGBoost", header, rows())
    print_table("Against the others, at equal loss", ["Table", "Trees", *OTHER_PEERS], others)

"""Gradfold beside its peers on 1 to 16 threads, or as many of those as the machine has cores."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import datasets
import defaults
import prediction
from default_tasks import make_task
from harness import REPEATS, in_new_process, print_table, seconds_of
from threads import Work, chess_net, image_net
from tree_trainers import FASTEST_PEERS, TRAINERS, Shape, gradfold_model

COUNTS = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]

# By library and mode. The first is Gradfold's.
Field = dict[str, Work]


class Result(NamedTuple):
    seconds: float
    peer_seconds: float
    peer: str


def trees(make: Callable[[], datasets.Dataset], shape: Shape) -> Field:
    data = make()

    def fit(name: str, threads: int) -> float:
        return seconds_of(partial(TRAINERS[name], data, replace(shape, threads=threads)))

    return {name: partial(fit, name) for name in ("Gradfold", *FASTEST_PEERS)}


def default_fit(table: str, target: str, rows: int | None) -> Field:
    task = make_task(datasets.SHARED_TABLES / f"{table}.csv.gz", target, True, rows)

    def fit(prepare: defaults.Prepare, threads: int) -> float:
        model, x = prepare(task)
        model.set_params(n_jobs=threads)
        return seconds_of(partial(model.fit, x[: task.rows], task.y[: task.rows]))

    libraries = {"Gradfold": defaults.ours, "LightGBM": defaults.lightgbm_defaults}
    return {name: partial(fit, prepare) for name, prepare in libraries.items()}


def batch_prediction() -> Field:
    data = datasets.interactions(250_000)
    model = gradfold_model(data, Shape(255, threads=COUNTS[-1]))

    def predict(name: str, threads: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            model.export(path := Path(folder) / "model.txt", to="lightgbm")
            return seconds_of(partial(prediction.LIBRARIES[name][0](model, path, threads), data.x))

    return {name: partial(predict, name) for name in ("Gradfold", "ONNX Runtime", "LightGBM")}


def chess(preset: str) -> Field:
    """The time of 8 batches."""
    import torch

    import chess_nets

    with tempfile.TemporaryDirectory() as folder:
        records = chess_nets.records(Path(folder), chess_nets.TRAIN)
    chosen = np.random.default_rng(0).choice(records, 2 * chess_nets.BATCH, replace=False)

    def peer(form: str) -> Work:
        steps = chess_nets.peer_steps(preset, form, chosen)
        steps()

        def work(threads: int) -> float:
            torch.set_num_threads(threads)
            return 4 * seconds_of(steps)

        return work

    epochs = chess_net(preset, 8)
    return {"Gradfold": lambda threads: epochs(threads) / 4} | {
        f"PyTorch, {form}": peer(form) for form in ("bag", "compiled bag")
    }


def images(preset: str) -> Field:
    """The time of 2,560 images."""
    import image_nets

    def peer(form: str, threads: int) -> float:
        return 2560 / image_nets.time_peer(preset, form, threads, seconds=0.5)

    epochs = image_net(preset, 2560)
    return {"Gradfold": lambda threads: epochs(threads) / 4} | {
        f"PyTorch, {form}": partial(peer, form) for form in image_nets.PEER_FORMS
    }


FIELDS: dict[str, Callable[[], Field]] = {
    "Trees, 1M x 28, 255 leaves": partial(trees, datasets.interactions, Shape(255)),
    "Trees, 10,000 x 20": partial(trees, partial(datasets.interactions, 10_000, 20), Shape(31)),
    "Trees, flights": partial(trees, datasets.flights_with_few_categories, Shape(31)),
    "Trees, covertype": partial(trees, datasets.covertype, Shape(31)),
    "Default fit, adult": partial(default_fit, "adult", "income", None),
    "Default fit, letter": partial(default_fit, "letter", "lettr", 2500),
    "Prediction": batch_prediction,
    "nnue-768": partial(chess, "nnue-768"),
    "cnn": partial(images, "cnn"),
}


def race(name: str) -> dict[int, Result]:
    """Run every peer on 2 threads and on the most, and the winners of those on the other counts."""
    field = FIELDS[name]()
    ours = field.pop("Gradfold")

    def run(work: Work, threads: int) -> float:
        time.sleep(0.03)  # lets the last library's threads stop spinning
        return work(threads)

    def result(threads: int, peers: set[str]) -> Result:
        theirs = {peer: run(field[peer], threads) for peer in sorted(peers)}
        peer = min(theirs, key=theirs.__getitem__)
        if theirs[peer] < 1:  # short enough for noise to matter
            again = [run(field[peer], threads) for _ in range(REPEATS)]
            theirs[peer] = statistics.median(again)
        own = statistics.median(run(ours, threads) for _ in range(REPEATS))
        return Result(own, theirs[peer], peer)

    results = {threads: result(threads, set(field)) for threads in {COUNTS[-1], *COUNTS[1:2]}}
    winners = {one.peer for one in results.values()}
    return {threads: results.get(threads) or result(threads, winners) for threads in COUNTS}


def scaling() -> None:
    """Each cell is our seconds, and the fastest peer's time over ours."""

    def row(name: str) -> list[str]:
        try:
            results = in_new_process(race, name)
        except FileNotFoundError as error:
            return [name, f"skipped: {error}"]
        cells = [f"{ours:.3g} ({theirs / ours:.2f})" for ours, theirs, _ in results.values()]
        return [name, *cells, results[COUNTS[-1]].peer]

    header = ["Work", *map(str, COUNTS), f"Fastest peer on {COUNTS[-1]}"]
    print_table("Seconds on each number of threads, and the lead", header, map(row, FIELDS))

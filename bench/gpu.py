"""Trees on a CUDA card, against all of the machine's cores and against the peers' CUDA trainers."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradfold
from datasets import DATASETS, Dataset
from harness import median_seconds, print_table
from tree_trainers import Shape, fit_hessboost, gradfold_model

CORES = len(os.sched_getaffinity(0))
CASES = [
    ("1M x 28", Shape(255)),
    ("1M x 28", Shape(256, 8)),
    ("10M x 28", Shape(256, 8)),
    ("100,000 x 500", Shape(256, 8)),
    ("covertype", Shape(256, 8)),
]


def saved(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.gf")
        return path.read_bytes()


def fit_row(data: Dataset, shape: Shape) -> list[str]:
    models: dict[str, Any] = {}

    def ours(device: str) -> None:
        models[device] = gradfold_model(data, shape, {"device": device})

    fits = {device: partial(ours, device) for device in ("cuda", "cpu")}
    seconds = median_seconds(fits | {"peer": partial(fit_hessboost, data, shape, device="cuda")})
    if saved(models["cuda"]) != saved(models["cpu"]):
        raise RuntimeError("the GPU's model differs from the CPU's")
    return [f"{one:.2f}" for one in seconds.values()]


def rows() -> Iterator[list[str]]:
    for name, shape in CASES:
        try:
            yield [name, str(shape), *fit_row(DATASETS[name](), replace(shape, threads=CORES))]
        except FileNotFoundError as error:
            yield [name, f"skipped: {error}"]


def fits() -> None:
    """From host arrays, with binning included. The two devices must give the same bytes."""
    if "cuda:0" not in gradfold.devices():
        return print("\nSkipped gpu: no CUDA device is usable")
    header = ["Table", "Trees", "CUDA, s", f"{CORES} cores, s", "hessboost's CUDA, s"]
    return print_table("Fitting trees on a GPU", header, rows())

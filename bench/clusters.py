"""MPI ranks against threads, Dask against the peers' Dask fits, and a file larger than memory."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.metrics import log_loss

from datasets import interactions
from harness import COMMAND, median_seconds, print_table, run_measured, single_seconds
from reading import write_numbers

ROUNDS = 100
LEAVES = 255


def _words(data: Path, threads: int, rounds: int = ROUNDS) -> list[Any]:
    options = f"--target y --n-estimators {rounds} --num-leaves {LEAVES} --threads {threads}"
    return [COMMAND, "train", data, *options.split(), "-o", data.with_suffix(".gf"), "--json", "-q"]


def mpi() -> None:
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    with tempfile.TemporaryDirectory() as folder:
        data = write_numbers(Path(folder) / "t.csv", 1_000_000)
        runs = {
            "1 process of 2 threads": lambda: subprocess.check_output(_words(data, 2)),
            "2 ranks of 1 thread": lambda: subprocess.check_output([*launch, *_words(data, 1)]),
        }
        seconds = median_seconds(runs)
        sent = [
            json.loads(subprocess.check_output([*launch, *_words(data, 1, n)]))["bytes_sent"]
            for n in (1, 21)
        ]
    best = seconds["1 process of 2 threads"]
    rows = ([name, f"{time:.2f}", f"{best / time:.0%}"] for name, time in seconds.items())
    print_table("MPI", ["Run", "Seconds", "Speed"], rows)
    megabytes = [f"{sent[0] / 1e6:.0f}", f"{(sent[1] - sent[0]) / 20e6:.1f}"]
    print_table("What a rank sends", ["MB up to the first tree", "MB a tree"], [megabytes])


def dask() -> None:
    import dask.array as da
    import distributed
    import lightgbm.dask
    import xgboost.dask

    import gradfold.dask

    data = interactions()
    shared = {"n_estimators": ROUNDS, "learning_rate": 0.1}
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        halves = [
            client.scatter([data.x[rows], data.y[rows]], workers=worker)
            for rows, worker in zip(
                (slice(500_000), slice(500_000, 1_000_000)), client.nthreads(), strict=True
            )
        ]
        x = da.concatenate(
            [da.from_delayed(half[0], (500_000, 28), data.x.dtype) for half in halves]
        )
        y = da.concatenate([da.from_delayed(half[1], (500_000,), data.y.dtype) for half in halves])
        models = {
            "Gradfold": gradfold.dask.BoostedClassifier(num_leaves=LEAVES, **shared),
            "LightGBM": lightgbm.dask.DaskLGBMClassifier(
                num_leaves=LEAVES, force_row_wise=True, verbose=-1, **shared
            ),
            "XGBoost": xgboost.dask.DaskXGBClassifier(
                grow_policy="lossguide", max_leaves=LEAVES, max_depth=0, **shared
            ),
        }
        for model in models.values():  # loads each library in the workers
            model.set_params(n_estimators=2).fit(x, y).set_params(n_estimators=ROUNDS)
        seconds = single_seconds({name: partial(model.fit, x, y) for name, model in models.items()})
        held_out = da.from_array(data.x[-50_000:], (-1, -1))

        def row(name: str) -> list[str]:
            loss = log_loss(data.y[-50_000:], models[name].predict_proba(held_out).compute())
            return [
                name,
                f"{seconds[name]:.1f}",
                f"{seconds[name] / seconds['Gradfold']:.2f}",
                f"{loss:.4f}",
            ]

        print_table("Dask", ["Trainer", "Seconds", "÷ Gradfold's", "Loss"], map(row, models))


def _large_runs(data: Path) -> Iterator[list[str]]:
    models = set()
    for cap in ([], ["--memory", "1G"]):
        printed, megabytes = run_measured([*_words(data, 2, 10), *cap])
        models.add(data.with_suffix(".gf").read_bytes())
        yield [
            " ".join(cap) or "None",
            f"{json.loads(printed)['seconds']:.0f}",
            f"{megabytes:.0f}",
            "yes" if len(models) == 1 else "NO",
        ]


def large_file() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        data = write_numbers(Path(folder) / "t.csv", 1_000_000)
        body = data.read_bytes().partition(b"\n")[2]
        with data.open("ab") as file:
            file.writelines([body] * 19)
        title = f"20M × 28 from {data.stat().st_size / 1e9:.1f} GB of CSV"
        print_table(title, ["Option", "Seconds", "Peak MiB", "Same bytes"], _large_runs(data))

"""Boosted trees against LightGBM and XGBoost."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn import metrics

import gradfold
from datasets import DATASETS, Dataset, interactions
from harness import (
    DRIVERS,
    REPEATS,
    THREADS,
    in_new_process,
    median_seconds,
    print_table,
    time_and_memory,
)

ROUNDS = 100
LEAVES = 255

Predict = Callable[[np.ndarray], np.ndarray]


def fit_gradfold(data: Dataset, leaves: int = LEAVES) -> Predict:
    kind = gradfold.BoostedClassifier if data.classes else gradfold.BoostedRegressor
    model = kind(n_estimators=ROUNDS, num_leaves=leaves, n_jobs=THREADS)
    model.fit(
        data.x[: data.training_rows],
        data.y[: data.training_rows],
        categorical_feature=data.categorical,
    )
    return model.predict_proba if data.classes else model.predict


def fit_lightgbm(data: Dataset, leaves: int = LEAVES, **mode: bool) -> Predict:
    settings: dict[str, Any] = {"objective": "binary" if data.classes else "regression"}
    if data.classes > 2:
        settings = {"objective": "multiclass", "num_class": data.classes}
    settings |= {"num_leaves": leaves, "num_threads": THREADS, "verbose": -1, **mode}
    rows = data.training_rows
    matrix = lightgbm.Dataset(data.x[:rows], data.y[:rows], categorical_feature=data.categorical)
    return partial(lightgbm.train(settings, matrix, ROUNDS).predict, num_threads=THREADS)


def fit_xgboost(data: Dataset, leaves: int = LEAVES) -> Predict:
    settings: dict[str, Any] = {
        "objective": "binary:logistic" if data.classes else "reg:squarederror"
    }
    if data.classes > 2:
        settings = {"objective": "multi:softprob", "num_class": data.classes}
    settings |= {
        "grow_policy": "lossguide",
        "max_leaves": leaves,
        "max_depth": 0,
        "eta": 0.1,
        "nthread": THREADS,
    }
    types = ["c" if column in data.categorical else "q" for column in range(data.x.shape[1])]
    rows = data.training_rows
    matrix = xgboost.QuantileDMatrix(
        data.x[:rows], data.y[:rows], feature_types=types, enable_categorical=True, nthread=THREADS
    )
    return xgboost.train(settings, matrix, ROUNDS).inplace_predict


TRAINERS: dict[str, Callable[[Dataset], Predict]] = {
    "Gradfold": fit_gradfold,
    "LightGBM row-wise": partial(fit_lightgbm, force_row_wise=True),
    "LightGBM column-wise": partial(fit_lightgbm, force_col_wise=True),
    "LightGBM row-wise, quantised": partial(
        fit_lightgbm, force_row_wise=True, use_quantized_grad=True
    ),
    "LightGBM column-wise, quantised": partial(
        fit_lightgbm, force_col_wise=True, use_quantized_grad=True
    ),
    "XGBoost loss-guided": fit_xgboost,
}


def measure_fit(trainer: str, data: Dataset) -> tuple[float, float, float]:
    seconds, megabytes, predict = time_and_memory(lambda: TRAINERS[trainer](data))
    score = metrics.log_loss if data.classes else metrics.root_mean_squared_error
    return (
        seconds,
        megabytes,
        score(data.y[data.training_rows :], predict(data.x[data.training_rows :])),
    )


def fit_rows(data: Dataset) -> Iterator[list[str]]:
    runs: dict[str, list[tuple[float, float, float]]] = {trainer: [] for trainer in TRAINERS}
    for _ in range(REPEATS):
        for trainer, results in runs.items():
            try:
                results.append(in_new_process(measure_fit, trainer, data))
            except lightgbm.basic.LightGBMError as error:
                print(f"({trainer} failed: {str(error).strip()})")
    medians = {
        trainer: [statistics.median(column) for column in zip(*results, strict=True)]
        for trainer, results in runs.items()
        if results
    }
    for trainer, (seconds, megabytes, loss) in medians.items():
        slower = seconds / medians["Gradfold"][0]
        loss_change = loss / medians["LightGBM row-wise"][2] - 1
        yield [
            trainer,
            f"{seconds:.2f}",
            f"{slower:.2f}",
            f"{megabytes:.0f}",
            f"{loss:.5f}",
            f"{loss_change:+.2%}",
        ]


def fit() -> None:
    """Fit time with binning, peak memory above the loaded data, and held-out loss."""
    header = ["Trainer", "Seconds", "Time / Gradfold's", "Peak MB", "Loss", "Loss against LightGBM"]
    for name, make in DATASETS.items():
        try:
            data = make()
        except FileNotFoundError as error:
            print(f"\nSkipped {name}: {error}")
            continue
        print_table(f"Fit: {name}", header, list(fit_rows(data)))


def prediction_rows(data: Dataset, leaves: int) -> Iterator[list[str]]:
    models = {
        "Gradfold": fit_gradfold(data, leaves),
        "XGBoost": fit_xgboost(data, leaves),
        "LightGBM": fit_lightgbm(data, leaves, force_row_wise=True),
    }
    x = data.x[data.training_rows :]
    batch = median_seconds({name: partial(predict, x) for name, predict in models.items()})
    # A different row each call, so that no branch predictor learns the path.
    rows = [x[index : index + 1] for index in range(2000)]
    models["LightGBM"] = partial(models["LightGBM"], num_threads=1)  # its faster way for one row
    single = median_seconds(
        {name: partial(lambda p: list(map(p, rows)), predict) for name, predict in models.items()}
    )
    for name in models:
        yield [
            str(leaves),
            name,
            f"{batch[name]:.3f}",
            f"{batch[name] / batch['Gradfold']:.1f}",
            f"{single[name] / len(rows) * 1e6:.1f}",
            f"{single[name] / single['Gradfold']:.1f}",
        ]


def predict() -> None:
    """Batches and single rows from Python, on forests of the same size."""
    data = interactions()
    data.training_rows = 250_000
    header = [
        "Leaves",
        "Library",
        "1M rows, s",
        "Time / Gradfold's",
        "One row, µs",
        "Time / Gradfold's",
    ]
    print_table(
        "Prediction", header, (row for leaves in (31, 255) for row in prediction_rows(data, leaves))
    )


def python_overhead() -> None:
    """The same fit from NumPy and from C++."""
    data = interactions()
    times: dict[str, list[float]] = {"C++": [], "Python": []}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in "xy"]
        data.x[: data.training_rows].tofile(paths[0])
        data.y[: data.training_rows].tofile(paths[1])
        line = [
            DRIVERS / "fit_driver",
            *paths,
            *f"{THREADS} n_estimators {ROUNDS} num_leaves {LEAVES}".split(),
        ]
        for _ in range(2 * REPEATS + 1):
            times["C++"].append(float(subprocess.check_output(line)))
            seconds, megabytes, _ = in_new_process(measure_fit, "Gradfold", data)
            times["Python"].append(seconds)
    native, wrapped = (statistics.median(seconds) for seconds in times.values())
    print_table(
        "A fit from NumPy",
        ["C++, s", "Python, s", "Added", "Peak MB from Python"],
        [[f"{native:.2f}", f"{wrapped:.2f}", f"{wrapped / native - 1:+.1%}", f"{megabytes:.0f}"]],
    )


def rounding() -> None:
    """Integer histograms against the double-precision reference trainer."""
    ours, reference = map(
        float, subprocess.check_output([DRIVERS / "rounding_driver", "20000000"]).split()
    )
    print_table(
        "Integer rounding at 20M rows",
        ["Log loss", "Reference", "Difference"],
        [[f"{ours:.6f}", f"{reference:.6f}", f"{ours / reference - 1:+.4%}"]],
    )

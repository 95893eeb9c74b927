"""Each effort against the peers' defaults: held-out loss, processor time, file and latency."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gradfold
from datasets import TUNING_TABLES
from default_tasks import Task, million_rows, tasks
from harness import THREADS, print_table, seconds_of

EFFORTS = ("fast", "normal", "best")
OPTUNA_TRIALS = 50

Prepare = Callable[[Task], tuple[Any, pd.DataFrame]]


class Result(NamedTuple):
    loss: float
    seconds: float  # of all threads together
    file_bytes: float
    row_seconds: float


def ours(task: Task, **options: Any) -> tuple[Any, pd.DataFrame]:
    kind = gradfold.BoostedClassifier if task.classifies else gradfold.BoostedRegressor
    return kind(n_jobs=THREADS, **options), task.x


def _for_peers(x: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with times as numbers, and its columns of text."""
    x = x.rename(columns=lambda name: f"x{x.columns.get_loc(name)}")
    for name in x.select_dtypes(["datetime", "datetimetz"]):
        x[name] = (x[name] - x[name].min()).dt.total_seconds()
    return x, list(x.select_dtypes(exclude=["number", "bool"]))


def catboost_defaults(task: Task) -> tuple[Any, pd.DataFrame]:
    import catboost

    x, text = _for_peers(task.x)
    x[text] = x[text].astype(object).fillna("").astype(str)
    kind = catboost.CatBoostClassifier if task.classifies else catboost.CatBoostRegressor
    return kind(cat_features=text, thread_count=THREADS, verbose=0, allow_writing_files=False), x


def lightgbm_defaults(task: Task) -> tuple[Any, pd.DataFrame]:
    import lightgbm

    x, text = _for_peers(task.x)
    kind = lightgbm.LGBMClassifier if task.classifies else lightgbm.LGBMRegressor
    return kind(n_jobs=THREADS, verbose=-1), x.astype(dict.fromkeys(text, "category"))


def loss_on(task: Task, model: Any, x: pd.DataFrame, y: np.ndarray) -> float:
    """Return the log loss or the RMSE."""
    if not task.classifies:
        return float(np.sqrt(np.mean((model.predict(x) - y) ** 2)))
    chances = (model.predict_proba(x) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(chances.clip(1e-15)).mean())


def measure(task: Task, prepare: Prepare) -> Result:
    model, x = prepare(task)
    time.sleep(0.03)  # lets the last library's threads stop spinning
    start = time.process_time()
    model.fit(x[: task.rows], task.y[: task.rows])
    seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        (model.save if hasattr(model, "save") else getattr(model, "_Booster", model).save_model)(
            str(path)
        )
        file_bytes = path.stat().st_size
    rows = [x[row : row + 1] for row in range(15)]
    latency = float(np.median([seconds_of(partial(model.predict, row)) for row in rows]))
    loss = loss_on(task, model, x[task.rows :], task.y[task.rows :])
    return Result(loss, seconds, file_bytes, latency)


def mean_row(name: str, rows: list[list[float]]) -> list[str]:
    return [f"**{name}**", "", *(f"{mean:.3f}" for mean in np.exp(np.log(rows).mean(axis=0)))]


def rows_of(
    chosen: Iterable[Task], ratios: Callable[[Task], list[float]], kept: list[list[float]]
) -> Iterator[list[str]]:
    """Yield a row for each table, and add its ratios to `kept`."""
    for task in chosen:
        kept.append(ratios(task))
        yield [task.name, f"{task.rows:,}", *(f"{ratio:.3f}" for ratio in kept[-1])]


def compare() -> None:
    """Figures are over CatBoost's, but for the time of `fast`, which is over LightGBM's."""
    if not TUNING_TABLES.is_dir():
        return print(f"\nSkipped defaults: {TUNING_TABLES} is absent")

    def ratios(task: Task) -> list[float]:
        catboost, lightgbm = (measure(task, one) for one in (catboost_defaults, lightgbm_defaults))
        fast, normal, best = (measure(task, partial(ours, effort=effort)) for effort in EFFORTS)
        return [
            *(one.loss / catboost.loss for one in (lightgbm, fast, normal, best)),
            fast.seconds / lightgbm.seconds,
            *(one.seconds / catboost.seconds for one in (normal, best)),
            normal.file_bytes / catboost.file_bytes,
            normal.row_seconds / catboost.row_seconds,
        ]

    def rows() -> Iterator[list[str]]:
        tuned_on: list[list[float]] = []
        aside: list[list[float]] = []
        yield from rows_of(tasks(False), ratios, tuned_on)
        yield mean_row("Tuned on", tuned_on)
        yield from rows_of(tasks(True), ratios, aside)
        yield mean_row("Set aside", aside)
        yield mean_row("All", tuned_on + aside)
        yield ["**Median**", "", *(f"{one:.3f}" for one in np.median(tuned_on + aside, axis=0))]
        yield from rows_of([million_rows()], ratios, [])

    losses = [f"Loss: {name}" for name in ("LightGBM", *EFFORTS)]
    header = ["Table", "Rows", *losses, *(f"Time: {name}" for name in EFFORTS), "File", "One row"]
    return print_table("Each effort against defaults", header, rows())


def tuned_lightgbm_loss(task: Task) -> float:
    """Search on a fifth of the training rows, and fit the best settings to all of them."""
    import lightgbm
    import optuna

    model, x = lightgbm_defaults(task)
    y, cut = task.y, task.rows * 4 // 5
    known = np.isin(y[cut : task.rows], y[:cut]) | (not task.classifies)
    valid = x[cut : task.rows][known], y[cut : task.rows][known]

    def attempt(trial: optuna.Trial) -> float:
        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 100, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1),
            "subsample": trial.suggest_float("subsample", 0.5, 1),
            "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 30, log=True),
        }
        model.set_params(n_estimators=2000, subsample_freq=1, **settings)
        stop = lightgbm.early_stopping(30, verbose=False)
        model.fit(x[:cut], y[:cut], eval_X=valid[0], eval_y=valid[1], callbacks=[stop])
        trial.set_user_attr("rounds", model.best_iteration_)
        return loss_on(task, model, *valid)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(attempt, OPTUNA_TRIALS)
    model.set_params(n_estimators=study.best_trial.user_attrs["rounds"], **study.best_params)
    model.fit(x[: task.rows], y[: task.rows])
    return loss_on(task, model, x[task.rows :], y[task.rows :])


def compare_with_tuned() -> None:
    """The tables are those set aside, but for any of many classes, whose search takes long."""
    if not TUNING_TABLES.is_dir():
        return print(f"\nSkipped tuned: {TUNING_TABLES} is absent")

    def ratios(task: Task) -> list[float]:
        theirs = tuned_lightgbm_loss(task)
        return [measure(task, partial(ours, effort=effort)).loss / theirs for effort in EFFORTS]

    def rows() -> Iterator[list[str]]:
        kept: list[list[float]] = []
        chosen = (task for task in tasks(True) if not task.classifies or task.y.max() == 1)
        yield from rows_of(chosen, ratios, kept)
        yield mean_row("All", kept)

    return print_table("Loss over tuned LightGBM's", ["Table", "Rows", *EFFORTS], rows())

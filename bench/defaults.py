"""Defaults against defaults: held-out loss and time on many tables, most of them small."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets as bundled

import gradfold
from datasets import SHARED_TABLES
from harness import THREADS, print_table

MOST_TEST_ROWS = 20_000
FLIGHT_LEAKS = ["arr_time", "air_time", "dep_time", "dep_delay", "arr_delay"]
BOOK_LEAKS = [f"ratings_{stars}" for stars in range(1, 6)]


@dataclass
class Task:
    name: str
    x: pd.DataFrame
    y: np.ndarray
    rows: int  # the first ones train, and the rest are held out
    classifies: bool


@cache
def _table(name: str) -> pd.DataFrame:
    if name == "higgs":
        return pd.read_csv(SHARED_TABLES / "higgs.train.tsv.gz", sep="\t", header=None).rename(
            columns=str
        )
    if hasattr(bundled, f"load_{name}"):
        return getattr(bundled, f"load_{name}")(as_frame=True).frame
    dates = ["time_hour"] if name == "flights" else None
    return pd.read_csv(SHARED_TABLES / f"{name}.csv.gz", parse_dates=dates)


def make_task(
    name: str, target: str, rows: int | None, kind: str, drop: list[str] | None = None
) -> Task:
    """`kind` is "classes", "amount", "log" for the logarithm, or "late" for more than 15."""
    frame = _table(name).dropna(subset=target).sample(frac=1, random_state=rows or 0)
    rows = rows or len(frame) * 3 // 4
    frame = frame.iloc[: rows + MOST_TEST_ROWS]
    y = frame[target].to_numpy()
    if kind == "classes":
        y = pd.factorize(y)[0]
        frame, y = frame[y <= y[:rows].max()], y[y <= y[:rows].max()]
    y = np.log1p(y) if kind == "log" else (y > 15).astype(int) if kind == "late" else y
    x = frame.drop(columns=list({target, *(drop or [])})).reset_index(drop=True)
    return Task(
        f"{name}: {target}{' late' * (kind == 'late')}", x, y, rows, kind in ("classes", "late")
    )


def tuning_tasks() -> Iterator[Task]:
    """The tasks that the defaults were chosen on."""
    for rows in (1500, 8000, None):
        yield make_task("adult", "income", rows, "classes")
    for rows in (1000, None):
        yield make_task("california_housing", "median_house_value", rows, "amount")
    for rows in (1500, 10_000):
        yield make_task("diamonds", "price", rows, "amount")
    yield make_task("flights", "arr_delay", 5000, "amount", FLIGHT_LEAKS)
    yield make_task("flights", "arr_delay", 60_000, "late", FLIGHT_LEAKS)
    yield make_task("covertype_100k", "Cover_Type", 5000, "classes")
    yield make_task("letter", "lettr", 2500, "classes")
    for rows in (1500, None):
        yield make_task("higgs", "0", rows, "classes")
    yield make_task("goodbooks_books", "average_rating", 5000, "amount", BOOK_LEAKS)
    yield make_task("breast_cancer", "target", 350, "classes")
    yield make_task("diabetes", "target", 280, "amount")
    yield make_task("digits", "target", 1000, "classes")


def fresh_tasks() -> Iterator[Task]:
    """Other targets and tables, which played no part in choosing the defaults."""
    yield make_task("adult", "age", 4000, "amount")
    yield make_task("adult", "relationship", 2000, "classes")
    yield make_task("diamonds", "cut", 6000, "classes")
    yield make_task("california_housing", "median_income", 3000, "amount")
    yield make_task("covertype_100k", "Elevation", 10_000, "amount")
    yield make_task("goodbooks_books", "work_text_reviews_count", 3000, "log")
    yield make_task("flights", "dep_delay", 10_000, "late", FLIGHT_LEAKS)
    yield make_task("letter", "x.bar", 1500, "amount")
    yield make_task("penguins", "body_mass_g", 200, "amount")
    yield make_task("wine", "target", 100, "classes")


def _fit_ours(task: Task) -> tuple[Any, pd.DataFrame]:
    kind = gradfold.BoostedClassifier if task.classifies else gradfold.BoostedRegressor
    return kind(n_jobs=THREADS), task.x


def _for_peers(x: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with times as numbers, and its columns of text."""
    x = x.copy()
    for name in x.select_dtypes(["datetime", "datetimetz"]):
        x[name] = (x[name] - x[name].min()).dt.total_seconds()
    return x, list(x.select_dtypes(exclude="number"))


def _fit_catboost(task: Task) -> tuple[Any, pd.DataFrame]:
    import catboost

    x, text = _for_peers(task.x)
    x[text] = x[text].astype(object).fillna("")
    kind = catboost.CatBoostClassifier if task.classifies else catboost.CatBoostRegressor
    return kind(cat_features=text, thread_count=THREADS, verbose=0, allow_writing_files=False), x


def _fit_lightgbm(task: Task) -> tuple[Any, pd.DataFrame]:
    import lightgbm

    x, text = _for_peers(task.x)
    kind = lightgbm.LGBMClassifier if task.classifies else lightgbm.LGBMRegressor
    return kind(n_jobs=THREADS, verbose=-1), x.astype(dict.fromkeys(text, "category"))


LIBRARIES = {"Gradfold": _fit_ours, "CatBoost": _fit_catboost, "LightGBM": _fit_lightgbm}


def loss_and_seconds(
    task: Task, prepare: Callable[[Task], tuple[Any, pd.DataFrame]]
) -> tuple[float, float]:
    """Return the held-out log loss or RMSE, and the seconds that the fit took."""
    model, x = prepare(task)
    start = time.perf_counter()
    model.fit(x[: task.rows], task.y[: task.rows])
    seconds = time.perf_counter() - start
    x, y = x[task.rows :], task.y[task.rows :]
    if not task.classifies:
        return float(np.sqrt(np.mean((model.predict(x) - y) ** 2))), seconds
    return float(-np.log(model.predict_proba(x)[np.arange(len(y)), y].clip(1e-15)).mean()), seconds


def compare(peers: tuple[str, ...] = ("CatBoost", "LightGBM")) -> None:
    everything: list[np.ndarray] = []  # for each task, (libraries, loss and seconds), ours first

    def ratios(results: list[np.ndarray], column: int) -> list[str]:
        means = np.exp(np.mean([np.log(one[0] / one[1:]) for one in results], axis=0))
        return [f"{ratio:.3f}" for ratio in means[:, column]]

    def summary(name: str, results: list[np.ndarray]) -> list[str]:
        return [f"**{name}**", "", "", *ratios(results, 0), "", *ratios(results, 1)]

    def rows() -> Iterator[list[str]]:
        for name, tasks in (("Tuned on", tuning_tasks), ("Fresh", fresh_tasks)):
            first = len(everything)
            for task in tasks():
                fits = (LIBRARIES[library] for library in ("Gradfold", *peers))
                result = np.array([loss_and_seconds(task, fit) for fit in fits])
                everything.append(result)
                loss, seconds = result[0]
                losses = [f"{loss:.4g}", *ratios([result], 0)]
                yield [task.name, f"{task.rows:,}", *losses, f"{seconds:.2f}", *ratios([result], 1)]
            yield summary(f"{name}, geometric mean", everything[first:])
        yield summary("All, geometric mean", everything)

    against = [f"÷ {peer}'s" for peer in peers]
    header = ["Task", "Rows", "Loss", *against, "Seconds", *against]
    print_table("Defaults against defaults", header, rows())
    ours, *theirs = np.sum(everything, axis=0)[:, 1]
    totals = (f"{peer}'s {seconds:.1f} s" for peer, seconds in zip(peers, theirs, strict=True))
    print(f"\nIn all, {ours:.1f} s against {' and '.join(totals)}.")


def compare_with_lightgbm() -> None:
    """The same without CatBoost, which takes nine tenths of the time."""
    compare(("LightGBM",))

"""The real tables that default fits are measured on, as frames with their own types."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from datasets import SHARED_TABLES, TUNING_TABLES, interactions

MOST_TEST_ROWS = 20_000
FLIGHT_LEAKS = ["arr_time", "air_time", "dep_time", "dep_delay"]
BOOK_LEAKS = [f"ratings_{stars}" for stars in range(1, 6)]
BOOK_NAMES = ["isbn", "isbn13", "image_url", "small_image_url"]

# The file, its target, whether that is a class, the rows to train on, and the columns to drop.
LARGER_TABLES = [
    ("adult.csv.gz", "income", True, 10_000, []),
    ("california_housing.csv.gz", "median_house_value", False, 10_000, []),
    ("diamonds.csv.gz", "price", False, 10_000, []),
    ("flights.csv.gz", "arr_delay", False, 20_000, FLIGHT_LEAKS),
    ("covertype_100k.csv.gz", "Cover_Type", True, 10_000, []),
    ("letter.csv.gz", "lettr", True, 4000, []),
    ("higgs.train.tsv.gz", "0", True, None, []),
    ("goodbooks_books.csv.gz", "average_rating", False, None, BOOK_LEAKS + BOOK_NAMES),
]


@dataclass
class Task:
    name: str
    x: pd.DataFrame
    y: np.ndarray
    rows: int  # the first ones train, and the rest are held out
    classifies: bool


def read(path: Path) -> pd.DataFrame:
    if path.name.startswith("higgs"):
        return pd.read_csv(path, sep="\t", header=None).rename(columns=str)
    return pd.read_csv(path, parse_dates=["time_hour"] if "flights" in path.name else None)


def make_task(
    path: Path,
    target: str,
    classifies: bool,
    rows: int | None = None,
    drop: list[str] | None = None,
) -> Task:
    """Without `rows`, three quarters of them train."""
    frame = read(path).dropna(subset=target).sample(frac=1, random_state=0)
    rows = rows or len(frame) * 3 // 4
    frame = frame.iloc[: rows + MOST_TEST_ROWS]
    y = frame[target].to_numpy()
    if classifies:
        y = pd.factorize(y)[0]
        frame, y = frame[y <= y[:rows].max()], y[y <= y[:rows].max()]
    x = frame.drop(columns=[target, *(drop or [])]).reset_index(drop=True)
    return Task(path.name.split(".")[0], x, y, rows, classifies)


def tasks(set_aside: bool) -> Iterator[Task]:
    """Yield the two thirds of the tables that the defaults were chosen on, or the other third."""
    index = json.loads((TUNING_TABLES / "index.json").read_text())
    tables = [
        (TUNING_TABLES / one["file"], one["target"], one["task"] != "regression", None, [])
        for one in index
    ] + [(SHARED_TABLES / name, *rest) for name, *rest in LARGER_TABLES]
    for place, table in enumerate(tables):
        if (place % 3 == 1) == set_aside:
            yield make_task(*table)


def million_rows() -> Task:
    data = interactions()
    return Task("1M x 28, seeded", pd.DataFrame(data.x), data.y.astype(int), 1_000_000, True)

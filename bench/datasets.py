"""The benchmark tables, as float32 arrays that every library takes without conversion."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

SHARED_TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
TUNING_TABLES = SHARED_TABLES.with_name("tuning")


@dataclass
class Dataset:
    """The first `training_rows` rows train, and the rest are held out."""

    x: np.ndarray
    y: np.ndarray
    training_rows: int
    classes: int  # 0 for a regression
    categorical: list[int] = field(default_factory=list)

    @property
    def training(self) -> tuple[np.ndarray, np.ndarray]:
        return self.x[: self.training_rows], self.y[: self.training_rows]

    @property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self.x[self.training_rows :], self.y[self.training_rows :]

    @property
    def small_categorical(self) -> list[int]:
        """The categorical columns whose codes fit 255 bins."""
        return [column for column in self.categorical if np.nanmax(self.x[:, column]) < 255]


def interactions(rows: int = 1_000_000, columns: int = 28, missing: float = 0.0) -> Dataset:
    """Normal features. The log odds mix sums, products and waves of the first 28 at most."""
    rng = np.random.default_rng(0)
    total = rows + min(rows // 4, 250_000)
    x = rng.standard_normal((total, columns), dtype=np.float32)
    logits = np.zeros(total)
    telling = min(columns, 28)
    for column in range(telling):
        a, b = rng.choice(telling, 2, replace=False)
        logits += rng.normal(0, 0.35) * x[:, column] + rng.normal(0, 0.45) * x[:, a] * x[:, b]
        logits += rng.normal(0, 0.3) * np.sin(2 * x[:, column] + x[:, a])
    y = (rng.random(total) < 1 / (1 + np.exp(-logits))).astype(np.float32)
    if missing:
        x[rng.random(x.shape, dtype=np.float32) < missing] = np.nan
    return Dataset(x, y, rows, 2)


def _from_frame(frame: pd.DataFrame, target: str, classes: int) -> Dataset:
    frame = frame.dropna(subset=target).sample(frac=1, random_state=0)
    y = frame.pop(target).to_numpy(np.float32)
    text = list(frame.select_dtypes(exclude="number"))
    for name in text:
        frame[name] = frame[name].astype("category").cat.codes.replace(-1, np.nan)
    x = np.ascontiguousarray(frame.to_numpy(np.float32))
    return Dataset(x, y, len(x) * 4 // 5, classes, [list(frame).index(name) for name in text])


def flights() -> Dataset:
    """Arrival delay from what is known before departure, with four categorical columns."""
    frame = pd.read_csv(SHARED_TABLES / "flights.csv.gz", parse_dates=["time_hour"])
    frame["time_hour"] = (frame.time_hour - frame.time_hour.min()).dt.total_seconds()
    leaks = ["arr_time", "air_time", "dep_time", "dep_delay"]
    return _from_frame(frame.drop(columns=leaks), "arr_delay", 0)


def flights_with_few_categories() -> Dataset:
    """The same as scikit-learn must take it: a column of over 255 categories is a number."""
    data = flights()
    return replace(data, categorical=data.small_categorical)


def covertype() -> Dataset:
    """Seven kinds of forest from 10 measurements and 44 indicators."""
    return _from_frame(pd.read_csv(SHARED_TABLES / "covertype_100k.csv.gz"), "Cover_Type", 7)


def from_file(path: Path, target: str, classifies: bool) -> Dataset:
    frame = pd.read_csv(path)
    if not classifies:
        return _from_frame(frame, target, 0)
    codes, labels = pd.factorize(frame[target])
    return _from_frame(frame.assign(**{target: codes}), target, len(labels))


adult = partial(from_file, SHARED_TABLES / "adult.csv.gz", "income", True)
diamonds = partial(from_file, SHARED_TABLES / "diamonds.csv.gz", "price", False)
letter = partial(from_file, SHARED_TABLES / "letter.csv.gz", "lettr", True)


def tuning_tables(fewest_rows: int) -> dict[str, Callable[[], Dataset]]:
    return {
        one["file"].removesuffix(".csv.gz"): partial(
            from_file, TUNING_TABLES / one["file"], one["target"], one["task"] != "regression"
        )
        for one in json.loads((TUNING_TABLES / "index.json").read_text())
        if one["rows"] >= fewest_rows
    }


def many_classes(rows: int = 20_000, classes: int = 100) -> Dataset:
    """20 normal features. The log odds mix 24 smooth steps, each along a few of the features."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows + rows // 4, 20), dtype=np.float32)
    steps = np.tanh(x @ (rng.normal(size=(20, 24)) * (rng.random((20, 24)) < 0.12)))
    logits = steps @ rng.normal(0, 0.9, (24, classes))
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    return Dataset(x, y.astype(np.float32), rows, classes)


DATASETS: dict[str, Callable[[], Dataset]] = {
    "1M x 28": interactions,
    "1M x 28, 5% missing": lambda: interactions(missing=0.05),
    "10,000 x 20": lambda: interactions(10_000, 20),
    "100,000 x 500": lambda: interactions(100_000, 500),
    "10M x 28": lambda: interactions(10_000_000),
    "covertype": covertype,
}

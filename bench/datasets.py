"""The benchmark tables, as float32 arrays that every library takes without conversion."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

SHARED_TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"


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


DATASETS: dict[str, Callable[[], Dataset]] = {
    "1M x 28": interactions,
    "1M x 28, 5% missing": lambda: interactions(missing=0.05),
    "10,000 x 20": lambda: interactions(10_000, 20),
    "100,000 x 500": lambda: interactions(100_000, 500),
    "10M x 28": lambda: interactions(10_000_000),
    "flights": flights,
    "flights, tail as a number": flights_with_few_categories,
    "covertype": covertype,
}

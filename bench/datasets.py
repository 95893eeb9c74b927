"""The benchmark tables, as float32 arrays that every library takes without conversion."""

from collections.abc import Callable
from dataclasses import dataclass, field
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


def interactions(missing: float = 0.0) -> Dataset:
    """1M training rows of 28 normal features; the log odds mix sums, products and waves."""
    rng = np.random.default_rng(0)
    rows, columns = 1_250_000, 28
    x = rng.standard_normal((rows, columns), dtype=np.float32)
    logits = np.zeros(rows)
    for column in range(columns):
        a, b = rng.choice(columns, 2, replace=False)
        logits += rng.normal(0, 0.35) * x[:, column] + rng.normal(0, 0.45) * x[:, a] * x[:, b]
        logits += rng.normal(0, 0.3) * np.sin(2 * x[:, column] + x[:, a])
    y = (rng.random(rows) < 1 / (1 + np.exp(-logits))).astype(np.float32)
    x[rng.random(x.shape, dtype=np.float32) < missing] = np.nan
    return Dataset(x, y, 1_000_000, 2)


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


def covertype() -> Dataset:
    """Seven kinds of forest from 10 measurements and 44 indicators."""
    return _from_frame(pd.read_csv(SHARED_TABLES / "covertype_100k.csv.gz"), "Cover_Type", 7)


DATASETS: dict[str, Callable[[], Dataset]] = {
    "1M x 28": interactions,
    "1M x 28, 5% missing": lambda: interactions(0.05),
    "flights": flights,
    "covertype": covertype,
}

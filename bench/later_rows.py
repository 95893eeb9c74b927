"""Whether the score that a default fit reports is seen again on later rows."""

import numpy as np
import pandas as pd

from datasets import SHARED_TABLES, TUNING_TABLES
from default_tasks import FLIGHT_LEAKS, read
from gradfold import BoostedRegressor
from harness import THREADS, print_table

SPANS = 4

# The file, its target, its time and the columns to drop.
TABLES = [
    (SHARED_TABLES / "flights.csv.gz", "arr_delay", "time_hour", FLIGHT_LEAKS),
    (TUNING_TABLES / "hotel_rates.csv.gz", "avg_price_per_room", "arrival_date", []),
    (TUNING_TABLES / "maize_yield.csv.gz", "yield", "year", []),
    (TUNING_TABLES / "bird_strike_height.csv.gz", "height", "date", []),
]


def row(frame: pd.DataFrame, target: str, time: str) -> list[str]:
    if frame[time].dtype.kind not in "iM":
        frame[time] = pd.to_datetime(frame[time])
    frame = frame.dropna(subset=target).sort_values(time, kind="stable")
    is_old = frame[time] < frame[time].iloc[len(frame) * 3 // 4]
    old, new = frame[is_old], frame[~is_old]
    plain = BoostedRegressor(n_jobs=THREADS).fit(old, target).best_score_
    timed = BoostedRegressor(n_jobs=THREADS).fit(old, target, time=time)
    squares = (timed.predict(new) - new[target].to_numpy()) ** 2
    spans = [np.sqrt(span.mean()) for span in np.array_split(squares, SPANS)]
    lower, upper = timed.predict_interval(new).T
    reported = [plain["held_out"], plain.get("held_out_by_time"), timed.best_score_["held_out"]]
    return [
        *(f"{scores['rmse']:.4g}" if scores else "" for scores in reported),
        f"{np.sqrt(squares.mean()):.4g} ({min(spans):.4g} to {max(spans):.4g})",
        f"{new[target].between(lower, upper).mean():.3f}",
    ]


def scores() -> None:
    """Fit on the first three quarters of each table in time, and test on the last."""
    if not TUNING_TABLES.is_dir():
        return print(f"\nSkipped later: {TUNING_TABLES} is absent")
    header = ["Table", "Random folds", "Their second score", "With time", "Later rows", "Covered"]
    rows = (
        [path.name.split(".")[0], *row(read(path).drop(columns=drop), target, time)]
        for path, target, time, drop in TABLES
    )
    return print_table("Reported RMSE, and that on later rows", header, rows)

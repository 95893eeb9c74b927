"""The lead, with the same options, over the fastest mode of LightGBM, XGBoost and hessboost."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import datasets
from datasets import Dataset
from harness import median_seconds, print_table
from tree_fits import loss_of
from tree_trainers import FASTEST_PEERS, TRAINERS, Shape

# On a table of more cells the peers race for a tenth of the rounds, and the winner then runs once.
LARGE_CELLS = 5_000_000
HEADER = ["Table", "Trees", "Gradfold, s", "Fastest peer, s", "Times as fast", "Loss ÷ their best"]

Case = tuple[str, Callable[[], Dataset], Shape]


def run(name: str, data: Dataset, shape: Shape) -> tuple[float, float]:
    """Return the seconds and the held-out loss."""
    start = time.perf_counter()
    predict = TRAINERS[name](data, shape)
    return time.perf_counter() - start, loss_of(data, predict(data.held_out[0]))


def run_peers(names: list[str], data: Dataset, shape: Shape) -> dict[str, tuple[float, float]]:
    from lightgbm.basic import LightGBMError

    runs = {}
    for name in names:
        try:
            runs[name] = run(name, data, shape)
        except LightGBMError:  # its quantised modes fail on some tables
            continue
    return runs


def fastest_on_large(data: Dataset, shape: Shape) -> str:
    """Estimate each peer's whole fit from one of a single round and one of a tenth of them."""
    rounds = shape.rounds // 10
    start = run_peers(FASTEST_PEERS, data, replace(shape, rounds=1))
    short = run_peers(list(start), data, replace(shape, rounds=1 + rounds))
    return min(short, key=lambda name: start[name][0] + 10 * (short[name][0] - start[name][0]))


def compare(data: Dataset, shape: Shape) -> tuple[float, float, str, float]:
    """Return our seconds, the fastest peer's seconds and name, and our loss over their lowest."""
    is_large = data.training[0].size > LARGE_CELLS
    runs = run_peers([fastest_on_large(data, shape)] if is_large else FASTEST_PEERS, data, shape)
    peer = min(runs, key=runs.__getitem__)
    ours, loss = run("Gradfold", data, shape)
    theirs = runs[peer][0]
    if not is_large:
        fits = {name: partial(TRAINERS[name], data, shape) for name in ("Gradfold", peer)}
        ours, theirs = median_seconds(fits).values()
    return ours, theirs, peer, loss / min(their_loss for _, their_loss in runs.values())


def rows(cases: list[Case]) -> Iterator[list[str]]:
    leads, losses = [], []
    for name, make, shape in cases:
        ours, theirs, peer, loss = compare(make(), shape)
        leads.append(theirs / ours)
        losses.append(loss)
        times = [f"{ours:.3g}", f"{theirs:.3g} ({peer})"]
        yield [name, str(shape), *times, f"{leads[-1]:.2f}", f"{loss:.3f}"]
    lead, loss = map(statistics.geometric_mean, (leads, losses))
    yield ["**Geometric mean**", "", "", "", f"{lead:.2f}", f"{loss:.3f}"]


def widths() -> None:
    cases: list[Case] = [
        (f"1M x {columns}", partial(datasets.interactions, columns=columns), Shape(255))
        for columns in (10, 28, 29, 57, 100)
    ]
    print_table("Tables of each width", HEADER, rows(cases))


def real_tables() -> None:
    if not datasets.TUNING_TABLES.is_dir():
        return print(f"\nSkipped real: {datasets.TUNING_TABLES} is absent")
    cases: list[Case] = [
        (name, getattr(datasets, name), shape)
        for name in ("flights", "covertype", "adult", "letter", "diamonds")
        for shape in (Shape(31), Shape(256, 8))
    ]
    print_table("Real tables", HEADER, rows(cases))
    cases = [(name, make, Shape(31)) for name, make in datasets.tuning_tables(4000).items()]
    return print_table("Small real tables", HEADER, rows(cases))

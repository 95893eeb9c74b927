"""Reading CSV against PyArrow, and how time and memory grow with the rows."""

import gzip
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from datasets import SHARED_TABLES, interactions
from harness import COMMAND, DRIVERS, REPEATS, THREADS, median_seconds, print_table, run_measured


def write_numbers(path: Path, rows: int) -> Path:
    data = interactions()
    columns = {f"x{k}": data.x[:rows, k] for k in range(data.x.shape[1])}
    pyarrow.csv.write_csv(pyarrow.table(columns | {"y": data.y[:rows]}), path)
    return path


def _repeat(folder: Path, name: str, times: int) -> Path:
    header, body = gzip.decompress((SHARED_TABLES / f"{name}.csv.gz").read_bytes()).split(b"\n", 1)
    (folder / name).write_bytes(header + b"\n" + body * times)
    return folder / name


def _against_pyarrow(name: str, path: Path) -> list[str]:
    ours, theirs = [], []
    for _ in range(REPEATS + 2):
        ours.append(float(subprocess.check_output([DRIVERS / "read_driver", path, str(THREADS)])))
        theirs.append(median_seconds({"": lambda: pyarrow.csv.read_csv(path)}, repeats=1)[""])
    seconds = np.median([ours, theirs], axis=1)
    return [
        name,
        f"{path.stat().st_size / 1e6:.0f}",
        *(f"{s:.3f}" for s in seconds),
        f"{seconds[1] / seconds[0]:.2f}",
    ]


def _train(path: Path) -> np.ndarray:
    words = [
        COMMAND,
        "train",
        path,
        "--target",
        "y",
        "--n-estimators",
        "100",
        "--threads",
        str(THREADS),
    ]
    printed, megabytes = run_measured([*words, "-o", path.with_suffix(".gf"), "--json", "--quiet"])
    return np.array([json.loads(printed)["seconds"], megabytes])


def _growth(small: Path, large: Path) -> Iterator[list[str]]:
    few, many = np.median([[_train(small), _train(large)] for _ in range(REPEATS)], axis=0)
    for name, a, b in zip(("Seconds", "Peak MB"), few, many, strict=True):
        yield [name, f"{a:.3g}", f"{b:.3g}", f"{b / a:.1f}×"]


def speed() -> None:
    pyarrow.set_cpu_count(THREADS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {
            "1M × 29 numbers": write_numbers(folder / "large.csv", 1_000_000),
            "Flights, 4 times over": _repeat(folder, "flights", 4),
            "Adult, 20 times over": _repeat(folder, "adult", 20),
            "Covertype, 10 times over": _repeat(folder, "covertype_100k", 10),
        }
        header = ["File", "MB", "Gradfold, s", "PyArrow, s", "Times as fast"]
        print_table("Reading CSV", header, (_against_pyarrow(*file) for file in files.items()))
        growth = _growth(write_numbers(folder / "small.csv", 100_000), folder / "large.csv")
        print_table(
            "Training from a file", ["", "100,000 rows", "1,000,000 rows", "Growth"], growth
        )

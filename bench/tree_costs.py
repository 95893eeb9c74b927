"""What the Python layer and the integer histograms cost."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from datasets import Dataset, interactions
from harness import DRIVERS, REPEATS, THREADS, in_new_process, print_table, time_and_memory
from tree_trainers import ROUNDS, Shape, fit_gradfold

LEAVES = 255


def fit_from_numpy(data: Dataset) -> tuple[float, float]:
    import gradfold  # noqa: F401  (before the clock starts)

    return time_and_memory(lambda: fit_gradfold(data, Shape(LEAVES)))[:2]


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
        for _ in range(REPEATS):
            times["C++"].append(float(subprocess.check_output(line)))
            seconds, megabytes = in_new_process(fit_from_numpy, data)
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

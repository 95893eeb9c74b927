"""Run the benchmarks named on the command line, or all of them. Keep the machine otherwise idle."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import trees
from harness import REPEATS, THREADS

PARTS = {
    "fit": trees.fit,
    "predict": trees.predict,
    "python": trees.python_overhead,
    "rounding": trees.rounding,
}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown benchmark {', '.join(unknown)}; the choices are {', '.join(PARTS)}")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in ("lightgbm", "xgboost-cpu", "torch"))
    print(
        f"{(processor or ['unknown processor'])[0]}, {THREADS} threads, median of {REPEATS}; {peers}"
    )
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main()

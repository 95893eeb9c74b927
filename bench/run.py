"""Run the benchmarks named on the command line, or all of them. Keep the machine otherwise idle."""

import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from harness import REPEATS, THREADS

# Imported on demand, so that the processes that time trees never load PyTorch.
PARTS = {
    "fit": ("tree_fits", "speed"),
    "predict": ("prediction", "speed"),
    "python": ("tree_costs", "python_overhead"),
    "rounding": ("tree_costs", "rounding"),
    "features": ("tree_features", "speed"),
    "defaults": ("defaults", "compare"),
    "reading": ("reading", "speed"),
    "mpi": ("clusters", "mpi"),
    "dask": ("clusters", "dask"),
    "large": ("clusters", "large_file"),
    "segments": ("segments", "reductions"),
    "bag": ("segments", "bag"),
    "nnue": ("chess_nets", "speed"),
    "nnue-loss": ("chess_nets", "loss"),
    "match": ("chess_nets", "match"),
    "images": ("image_nets", "speed"),
    "accuracy": ("image_nets", "accuracy"),
    "threads": ("threads", "scaling"),
    "slicing": ("threads", "slicing"),
}
PEERS = "lightgbm xgboost-cpu hessboost catboost scikit-learn ydf lleaves tl2cgen onnxruntime torch"


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown benchmark {', '.join(unknown)}; the choices are {', '.join(PARTS)}")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS.split())
    hardware = processor[0] if processor else "unknown processor"
    print(f"{hardware}, {THREADS} threads, median of {REPEATS}; {peers}")
    for name in names:
        module, function = PARTS[name]
        getattr(import_module(module), function)()


if __name__ == "__main__":
    main()

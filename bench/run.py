"""Run the benchmarks named on the command line, or all of them. Keep the machine otherwise idle."""

import re
import sys
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

from harness import REPEATS, THREADS

# Imported on demand, so that the processes that time trees never load PyTorch.
PARTS = {
    "fit": ("tree_fits", "speed"),
    "fit-loss": ("tree_fits", "losses"),
    "widths": ("tree_lead", "widths"),
    "real": ("tree_lead", "real_tables"),
    "categories": ("tree_categories", "losses"),
    "to-loss": ("tree_goals", "speed"),
    "predict": ("prediction", "speed"),
    "python": ("tree_costs", "python_overhead"),
    "search": ("searches", "speed"),
    "layer": ("lightgbm_layer", "speed"),
    "rounding": ("tree_costs", "rounding"),
    "features": ("tree_features", "speed"),
    "defaults": ("defaults", "compare"),
    "later": ("later_rows", "scores"),
    "tuned": ("defaults", "compare_with_tuned"),
    "reading": ("reading", "speed"),
    "mpi": ("clusters", "mpi"),
    "dask": ("clusters", "dask"),
    "large": ("clusters", "large_file"),
    "segments": ("segments", "reductions"),
    "graphs": ("graph_layers", "speed"),
    "bag": ("segments", "bag"),
    "nnue": ("chess_nets", "speed"),
    "nnue-loss": ("chess_nets", "loss"),
    "positions": ("chess_nets", "readers"),
    "match": ("chess_nets", "match"),
    "material": ("chess_nets", "against_material"),
    "images": ("image_nets", "speed"),
    "conv": ("image_nets", "modules"),
    "accuracy": ("image_nets", "accuracy"),
    "threads": ("threads", "scaling"),
    "slicing": ("threads", "slicing"),
    "cores": ("cores", "scaling"),
    "gpu": ("gpu", "speed"),
}
# Quicker extracts of other parts, which run only when they are named.
EXTRACTS = ("fit-loss",)
PEERS = (
    "lightgbm xgboost xgboost-cpu hessboost catboost scikit-learn ydf lleaves tl2cgen onnxruntime "
    "torch"
)


def main() -> None:
    names = sys.argv[1:] or [name for name in PARTS if name not in EXTRACTS]
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown benchmark {', '.join(unknown)}; the choices are {', '.join(PARTS)}")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {one.name.lower(): one.version for one in distributions()}
    peers = ", ".join(f"{name} {versions[name]}" for name in PEERS.split() if name in versions)
    hardware = processor[0] if processor else "unknown processor"
    print(f"{hardware}, {THREADS} threads, median of {REPEATS}; {peers}")
    for name in names:
        module, function = PARTS[name]
        getattr(import_module(module), function)()


if __name__ == "__main__":
    main()

"""Run the benchmarks named on the command line, or all of them. Keep the machine otherwise idle.

Each part's tables are printed, and kept in build/bench/PART.md for publish.py.
"""

import platform
import re
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

from harness import OUTPUT, REPEATS, ROOT, THREADS

# Each part's module and function. Those from "categories" on time nothing.
PARTS = {
    "real": ("tree_lead", "real_tables"),
    "widths": ("tree_lead", "widths"),
    "fit": ("tree_fits", "speed"),
    "to-loss": ("tree_goals", "speed"),
    "predict": ("prediction", "speed"),
    "python": ("tree_costs", "python_overhead"),
    "search": ("searches", "speed"),
    "layer": ("lightgbm_layer", "speed"),
    "features": ("tree_features", "speed"),
    "defaults": ("defaults", "compare"),
    "reading": ("reading", "speed"),
    "mpi": ("clusters", "mpi"),
    "dask": ("clusters", "dask"),
    "large": ("clusters", "large_file"),
    "segments": ("segments", "reductions"),
    "graphs": ("graph_layers", "speed"),
    "bag": ("segments", "bag"),
    "nnue": ("chess_nets", "speed"),
    "positions": ("chess_nets", "readers"),
    "images": ("image_nets", "speed"),
    "conv": ("image_nets", "modules"),
    "threads": ("threads", "scaling"),
    "slicing": ("threads", "slicing"),
    "cores": ("cores", "scaling"),
    "gpu": ("gpu", "speed"),
    "categories": ("tree_categories", "losses"),
    "rounding": ("tree_costs", "rounding"),
    "later": ("later_rows", "scores"),
    "tuned": ("defaults", "compare_with_tuned"),
    "nnue-loss": ("chess_nets", "loss"),
    "match": ("chess_nets", "match"),
    "material": ("chess_nets", "against_material"),
    "accuracy": ("image_nets", "accuracy"),
}
# These are for a machine with many cores or a GPU, and run only when they are named.
FOR_LARGE_MACHINES = ("cores", "gpu")
PEERS = (
    "lightgbm xgboost xgboost-cpu hessboost catboost scikit-learn ydf lleaves tl2cgen onnxruntime "
    "pyarrow torch"
)
PRODUCT = ["src", "include", "python", "plugins", "cmake", "CMakeLists.txt"]


def product_commit() -> str:
    """Name the last commit that changed the product. A change to the docs outdates no figure."""

    def git(*words: str) -> str:
        line = ["git", "-C", str(ROOT), *words, "--", *PRODUCT]
        return subprocess.run(line, capture_output=True, text=True, check=False).stdout.strip()

    commit = git("log", "-1", "--format=%h") or "unknown"
    return f"{commit}, changed since" if git("status", "--porcelain") else commit


def setting() -> str:
    """Describe all that two figures must share to stand on one page."""
    processor = dict(
        re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    )
    flags = processor.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else platform.machine()
    model = ", ".join(
        f"{key} {processor[key]}" for key in ("cpu family", "model") if key in processor
    )
    versions = {one.name.lower().replace("_", "-"): one.version for one in distributions()}
    peers = ", ".join(f"{name} {versions[name]}" for name in PEERS.split() if name in versions)
    return (
        f"- Machine: {processor.get('model name', 'unknown')} ({model}), with {vectors}\n"
        f"- Runs: {THREADS} threads, median of {REPEATS}, Python {platform.python_version()}\n"
        f"- Gradfold: commit {product_commit()}\n"
        f"- Peers: {peers}\n"
    )


def run_part(name: str, heading: str) -> bool:
    """Run a part in a process of its own, and keep its output if it succeeds."""
    module, function = PARTS[name]
    line = [sys.executable, "-u", "-c", f"import {module}; {module}.{function}()"]
    printed, start = [heading], time.monotonic()
    with subprocess.Popen(line, cwd=ROOT / "bench", stdout=subprocess.PIPE, text=True) as part:
        for text in part.stdout or ():
            print(text, end="", flush=True)
            printed.append(text)
    print(f"\n({name} took {time.monotonic() - start:.0f} s)", flush=True)
    if part.returncode == 0:
        OUTPUT.mkdir(parents=True, exist_ok=True)
        (OUTPUT / f"{name}.md").write_text("".join(printed))
    return part.returncode == 0


def main() -> None:
    names = sys.argv[1:] or [name for name in PARTS if name not in FOR_LARGE_MACHINES]
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown benchmark {', '.join(unknown)}; the choices are {', '.join(PARTS)}")
    print(heading := setting(), end="", flush=True)
    if failed := [name for name in names if not run_part(name, heading)]:
        sys.exit(f"these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

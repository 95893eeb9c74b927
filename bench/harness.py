"""Timing, memory and tables for every benchmark."""

import ctypes
import faulthandler
import multiprocessing
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

THREADS = int(os.environ.get("BENCH_THREADS", "2"))
REPEATS = int(os.environ.get("BENCH_REPEATS", "3"))
ROOT = Path(__file__).resolve().parents[1]
COMMAND = ROOT / "build" / "release" / "gradfold"
DRIVERS = ROOT / "build" / "release" / "tests"
OUTPUT = ROOT / "build" / "bench"

Result = TypeVar("Result")


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a function with no other library's threads or freed memory around it."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        future = pool.submit(function, *arguments)
        worker = multiprocessing.active_children()[0]
        failure = future.exception()
    if worker.exitcode == 1:
        raise TimeoutError from failure
    return future.result()


def with_freed_memory_kept(function: Callable[[], Result]) -> Result:
    """Run a function in a new process, in which glibc keeps large blocks that are freed.

    By default it hands them back, so PyTorch would pay for fresh pages on every call, while
    Gradfold keeps its own.
    """
    keeping = {
        "MALLOC_MMAP_THRESHOLD_": str(2**36),
        "MALLOC_TRIM_THRESHOLD_": str(2**36),
        # Cached scraps beside a freed, aligned block would keep it from reuse for some eight calls.
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
    }
    with mock.patch.dict(os.environ, keeping):
        return in_new_process(function)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """End this process if the block runs that long, so that `in_new_process` times out."""
    with open(os.devnull, "w") as nowhere:
        if seconds:  # a watchdog thread, since a library may catch signals
            faulthandler.dump_traceback_later(seconds, file=nowhere, exit=True)
        yield
        faulthandler.cancel_dump_traceback_later()


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back, which costs PyTorch page faults at every step."""
    library = ctypes.CDLL(None)
    library.mallopt(-4, 0)  # M_MMAP_MAX
    library.mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD


def _status_megabytes(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_and_memory(action: Callable[[], Result]) -> tuple[float, float, Result]:
    """Return the seconds, the megabytes by which resident memory peaked, and the result."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_megabytes("VmRSS")
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, _status_megabytes("VmHWM") - before, result


def run_measured(words: list[Any]) -> tuple[str, float]:
    """Run a program, and return what it printed and its peak resident megabytes."""
    megabytes = 0.0
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as child:
        # The figure that wait4 gives would include this process's memory, from before the exec.
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            megabytes = max(
                [megabytes, *(int(k) / 1024 for k in re.findall(r"VmHWM:\s*(\d+)", status))]
            )
            time.sleep(0.02)
        printed = child.communicate()[0]
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, words)
    return printed, megabytes


def seconds_of(action: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        action()
    return time.perf_counter() - start


def median_seconds(
    actions: Mapping[str, Callable[[], object]], calls: int = 1, repeats: int = REPEATS
) -> dict[str, float]:
    """Run the actions in turn, and return each one's median seconds for a call."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for repeat in range(repeats + 1):
        for name, action in actions.items():
            time.sleep(0.03)  # lets the last library's threads stop spinning
            seconds = seconds_of(action, calls)
            if repeat > 0:  # the first warms up
                times[name].append(seconds / calls)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def single_seconds(actions: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Time each action once, in turn. It suits those that take many seconds."""
    return {name: seconds_of(action) for name, action in actions.items()}


def race(actions: Mapping[str, Callable[[], object]], calls: int = 1) -> tuple[float, float, str]:
    """Return the seconds of the action "Gradfold", and those and the name of the fastest other."""
    seconds = median_seconds(actions, calls)
    ours = seconds.pop("Gradfold")
    best = min(seconds, key=seconds.__getitem__)
    return ours, seconds[best], best


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)

"""Each family on other numbers of threads, beside a busy core, and sliced for many cores."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

import gradfold
from datasets import interactions
from harness import DRIVERS, REPEATS, ROOT, THREADS, print_table, seconds_of
from image_nets import IMAGES, LABELS, read_idx

POSITIONS = ROOT.parent / "shared" / "data" / "chess" / "train.binpack"
CORES = 64

# From a thread count to seconds.
Work = Callable[[int], float]


def trees(rows: int, columns: int, leaves: int, rounds: int, calls: int = 1) -> Work:
    data = interactions(rows, columns).training
    model = gradfold.BoostedClassifier(n_estimators=rounds, num_leaves=leaves)
    return lambda threads: seconds_of(partial(model.set_params(n_jobs=threads).fit, *data), calls)


def prediction() -> Work:
    data = interactions()
    model = gradfold.BoostedClassifier(n_estimators=100, num_leaves=255).fit(*data.held_out)
    return lambda threads: seconds_of(
        partial(model.set_params(n_jobs=threads).predict_proba, data.x)
    )


def segments() -> Work:
    rng = np.random.default_rng(0)
    x = rng.random((1_000_000, 64), np.float32)
    ids = np.sort(rng.integers(0, 50_000, len(x)))

    def both(threads: int) -> None:
        out = gradfold.ops.segment_reduce(x, "sum", ids=ids, threads=threads)
        gradfold.ops.segment_reduce_backward(out, x, "sum", ids=ids, threads=threads)

    return lambda threads: seconds_of(partial(both, threads), 15)


def later_epochs(train: Callable[..., object], **options: Any) -> Work:
    """Time the epochs after the first, which includes setting up."""

    def work(threads: int) -> float:
        ends: list[float] = []
        train(n_jobs=threads, callbacks=[lambda _: ends.append(time.perf_counter())], **options)
        return ends[-1] - ends[0]

    return work


def chess_net(preset: str, batches: int) -> Work:
    train = partial(gradfold.train_chess, [POSITIONS])
    return later_epochs(train, net=preset, batch_size=16384, epoch_size=16384 * batches, epochs=5)


@cache
def fashion() -> tuple[Any, Any]:
    return read_idx(IMAGES, 16).reshape(-1, 28, 28), read_idx(LABELS, 8)


def image_net(preset: str, count: int) -> Work:
    images, labels = (array[:count] for array in fashion())

    def train(callbacks: Any, **options: Any) -> None:
        if preset == "autoencoder":
            gradfold.NetRegressor(**options).fit(images, callbacks=callbacks)
        else:
            gradfold.NetClassifier(**options).fit(images, labels, callbacks=callbacks)

    return later_epochs(train, net=preset, batch_size=128, epochs=5)


def families() -> Iterator[tuple[str, Work]]:
    yield "Trees, 1M x 28", trees(1_000_000, 28, 255, 20)
    yield "Trees, 10,000 x 20", trees(10_000, 20, 31, 100, calls=5)
    yield "Prediction", prediction()
    yield "Segment sums", segments()
    for preset, batches in (("nnue-768", 8), ("nnue-halfkp", 6), ("nnue-sf15", 2)):
        if POSITIONS.exists():
            yield preset, chess_net(preset, batches)
    for preset, count in (("lenet", 12800), ("autoencoder", 5120), ("cnn", 1920), ("resnet", 640)):
        yield preset, image_net(preset, count)


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def scaling_rows() -> Iterator[list[str]]:
    settings = [
        (THREADS, nullcontext),
        (1, nullcontext),
        (4 * THREADS, nullcontext),
        (THREADS, busy_core),
    ]
    for name, work in families():
        runs = []
        for _ in range(REPEATS):
            runs.append([])
            for threads, beside in settings:
                with beside():
                    runs[-1].append(work(threads))
        usual, *others = map(statistics.median, zip(*runs, strict=True))
        yield [name, *(f"{seconds / usual:.2f}" for seconds in others)]


def scaling() -> None:
    """Each time over that on the usual threads of an idle machine."""
    header = ["Work", "1 thread", f"{4 * THREADS} threads", "One core busy"]
    print_table(f"Time over that on {THREADS} threads", header, scaling_rows())


def slicing() -> None:
    """What the slicing would allow on many cores, with memory and caches taken to keep up."""

    def row(work: str) -> list[str]:
        def seconds(cores: int) -> float:
            line = [DRIVERS / "slicing_driver", str(cores), work, POSITIONS]
            return statistics.median(
                float(subprocess.check_output(line).split()[1]) for _ in range(REPEATS)
            )

        return [work, f"{seconds(1) / seconds(CORES):.0f}"]

    nets = ["nnue-768", "nnue-halfkp", "nnue-sf15"] if POSITIONS.exists() else []
    header = ["Work", f"Estimated speed on {CORES} cores, over one"]
    print_table("Slicing", header, map(row, ["trees", "segments", *nets]))

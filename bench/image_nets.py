"""Image nets against PyTorch, on Fashion-MNIST."""

import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import (
    COMMAND,
    DRIVERS,
    REPEATS,
    ROOT,
    THREADS,
    keep_freed_memory,
    print_table,
    race,
    run_measured,
    with_freed_memory_kept,
)

DATA = Path("/usr/share/datasets/fashion-mnist")
IMAGES, LABELS = DATA / "train-images-idx3-ubyte.gz", DATA / "train-labels-idx1-ubyte.gz"
TEST = [
    "--valid",
    DATA / "t10k-images-idx3-ubyte.gz",
    "--valid-labels",
    DATA / "t10k-labels-idx1-ubyte.gz",
]
BATCH = 128
PEER_FORMS = ["plain", "channels last", "compiled"]

# One image's multiply-adds going forward, by layer. Training needs three times as many, but only
# twice for the first layer.
FORWARD = {
    "lenet": [784 * 25 * 6, 100 * 150 * 16, 400 * 120, 120 * 84, 84 * 10],
    "autoencoder": [196 * 16 * 16, 49 * 256 * 32, 49 * 256 * 32, 196 * 16 * 16],
    "cnn": [784 * 9 * 32, 196 * 288 * 64, 3136 * 128, 128 * 10],
    "resnet": [784 * 9 * 48, *[196 * 432 * 48] * 2, 196 * 432 * 96, *[49 * 864 * 96] * 2, 47040],
}
# The class, the input's side, the channels in and out, the kernel, the stride and the padding.
MODULES = [
    ("Conv2d", 32, 3, 32, 3, 1, 1),
    ("Conv2d", 32, 32, 32, 3, 1, 1),
    ("Conv2d", 8, 128, 128, 3, 1, 1),
    ("Conv2d", 16, 32, 64, 4, 2, 1),
    ("ConvTranspose2d", 8, 64, 32, 4, 2, 1),
]


def read_idx(path: Path, header: int) -> Any:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def time_ours(preset: str) -> float:
    """Return the images a second of a second epoch, with its shuffling and scaling."""
    import gradfold

    count = 12_800 if preset == "resnet" else 60_000  # a few seconds of work
    images = read_idx(IMAGES, 16).reshape(-1, 28, 28)[:count]
    times: list[float] = []
    options = {"net": preset, "epochs": 2, "batch_size": BATCH, "n_jobs": THREADS}
    watch = [lambda _: times.append(time.perf_counter())]
    if preset == "autoencoder":
        gradfold.NetRegressor(**options).fit(images, callbacks=watch)
    else:
        gradfold.NetClassifier(**options).fit(images, read_idx(LABELS, 8)[:count], callbacks=watch)
    return len(images) / (times[1] - times[0])


def time_peer(preset: str, form: str, threads: int = THREADS, seconds: float = 3) -> float:
    """Return the images a second of warm steps on ready-made batches."""
    import torch

    sys.path.append(str(ROOT / "tests"))
    from reference import torch_nets

    keep_freed_memory()
    torch.set_num_threads(threads)
    layout = torch.contiguous_format if form == "plain" else torch.channels_last
    net = torch_nets.image_net(preset).to(memory_format=layout)
    optimiser = torch.optim.AdamW(net.parameters(), fused=True)
    images, labels = read_idx(IMAGES, 16).reshape(-1, 1, 28, 28), read_idx(LABELS, 8)
    batches = []
    for first in range(0, 20 * BATCH, BATCH):
        x = torch.tensor(images[first : first + BATCH] / np.float32(255)).to(memory_format=layout)
        batches.append(
            (
                x,
                x
                if preset == "autoencoder"
                else torch.tensor(labels[first : first + BATCH]).long(),
            )
        )
    criterion = torch_nets.image_loss(preset)

    def loss_of(x: Any, y: Any) -> Any:
        return criterion(net(x), y)

    run = torch.compile(loss_of) if form == "compiled" else loss_of

    def steps() -> None:
        for batch in batches:
            optimiser.zero_grad()
            run(*batch).backward()
            optimiser.step()

    steps()
    start, rounds = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        steps()
        rounds += 1
    return rounds * len(batches) * BATCH / (time.perf_counter() - start)


def measure(preset: str, form: str) -> tuple[float, float]:
    """Return the rate and the peak megabytes, from a process of its own."""
    printed, megabytes = run_measured([sys.executable, __file__, preset, form])
    return float(printed), megabytes


def speed_rows(peak: float) -> Iterator[list[str]]:
    for preset, layers in FORWARD.items():
        trials = {form: measure(preset, form) for form in PEER_FORMS}
        best = max(trials, key=trials.__getitem__)
        runs = [(*measure(preset, "ours"), *measure(preset, best)) for _ in range(REPEATS)]
        ours, megabytes, theirs, _ = map(statistics.median, zip(*runs, strict=True))
        work = (3 * sum(layers) - layers[0]) / peak
        yield [
            preset,
            f"{ours:,.0f}",
            f"{theirs:,.0f} ({best})",
            f"{ours / theirs:.2f}",
            f"{ours * work:.0%} and {theirs * work:.0%}",
            f"{megabytes:.0f} and {min(memory for _, memory in trials.values()):.0f}",
        ]


def speed() -> None:
    """Training at batch 128, against the fastest of PyTorch's forms and the leanest."""
    peak = max(
        float(subprocess.check_output([DRIVERS / "peak_driver", str(THREADS)])) for _ in range(5)
    )
    rates = ["Images a second", "PyTorch's fastest form", "Times as fast"]
    header = ["Net", *rates, f"Of {peak / 1e9:.0f} billion multiply-adds a second", "Peak MB"]
    print_table("Training image nets", header, speed_rows(peak))


def module_rows() -> list[list[str]]:
    import torch

    import gradfold.torch

    def both_passes(layer: Any, x: Any, upstream: Any) -> object:
        return torch.autograd.grad(layer(x), [x, *layer.parameters()], upstream)

    torch.set_num_threads(THREADS)
    rows = []
    for kind, side, *sizes in MODULES:
        ways = {}
        for name, home, layout in [
            ("Gradfold", gradfold.torch, torch.contiguous_format),
            ("plain", torch.nn, torch.contiguous_format),
            ("channels last", torch.nn, torch.channels_last),
        ]:
            layer = getattr(home, kind)(*sizes).to(memory_format=layout)
            x = torch.randn(BATCH, sizes[0], side, side).to(memory_format=layout).requires_grad_()
            ways[name] = partial(both_passes, layer, x, torch.randn_like(layer(x)))
        ours, theirs, way = race(ways, calls=5)
        rows.append(
            [
                f"`{kind}{tuple(sizes)}`",
                str(side),
                f"{ours * 1e3:.1f}",
                f"{theirs / ours:.2f} ({way})",
            ]
        )
    return rows


def modules() -> None:
    """The convolutions of `gradfold.torch`, forward and backward, against PyTorch's own."""
    header = ["Module", "Side", "Gradfold, ms", "Times as fast"]
    print_table("Convolution modules", header, with_freed_memory_kept(module_rows))


def accuracy() -> None:
    """Each classifier preset with its defaults. The slowest gets one seed, and the others three."""

    def score(preset: str, seed: int) -> str:
        with tempfile.TemporaryDirectory() as folder:
            words = [
                "train",
                IMAGES,
                "--labels",
                LABELS,
                *TEST,
                "--net",
                preset,
                "--seed",
                seed,
                "--json",
                "-q",
            ]
            printed = subprocess.check_output([COMMAND, *map(str, words), "-o", f"{folder}/m.gf"])
        return f"{json.loads(printed)['metrics']['accuracy']:.2%}"

    rows = (
        [preset, ", ".join(score(preset, seed) for seed in range(seeds))]
        for preset, seeds in (("lenet", 3), ("cnn", 3), ("resnet", 1))
    )
    print_table("Test accuracy on Fashion-MNIST", ["Net", "Accuracy of each seed"], rows)


if __name__ == "__main__":
    print(time_ours(sys.argv[1]) if sys.argv[2] == "ours" else time_peer(*sys.argv[1:]))

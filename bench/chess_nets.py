"""Chess nets against PyTorch, and in play."""

import gzip
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import chess.engine
import numpy as np
import torch
from numpy.typing import NDArray

import chess
import gradfold
from harness import (
    COMMAND,
    REPEATS,
    ROOT,
    THREADS,
    keep_freed_memory,
    median_seconds,
    print_table,
    run_measured,
)

sys.path.append(str(ROOT / "tests"))
from reference import torch_nets
from reference.chess_features import BULLET, Positions

DATA = ROOT.parent / "shared" / "data" / "chess"
TRAIN, VALID = DATA / "train.binpack", DATA / "valid.binpack"
BATCH = 16384


def with_data(part: Callable[[Path], None]) -> Callable[[], None]:
    """Give a benchmark a scratch folder, or skip it where the positions are absent."""

    def run() -> None:
        if not TRAIN.exists():
            return print(f"\nSkipped {part.__name__}: ../shared/data/chess is absent")
        torch.set_num_threads(THREADS)
        keep_freed_memory()
        with tempfile.TemporaryDirectory() as folder:
            return part(Path(folder))

    return run


def train(folder: Path, files: list[Path], *flags: object) -> tuple[dict[str, Any], float]:
    """Run the command. Return its report, and its peak megabytes."""
    words = ["train", *files, *flags, "--threads", THREADS, "-o", folder / "net.gf", "--json", "-q"]
    printed, megabytes = run_measured([COMMAND, *map(str, words)])
    return json.loads(printed), megabytes


def records(folder: Path, path: Path) -> NDArray[Any]:
    subprocess.run([COMMAND, "convert", path, "-o", folder / "all.bullet", "-q"], check=True)
    return np.fromfile(folder / "all.bullet", BULLET)


def peer_batch(chosen: NDArray[Any], preset: str, form: str) -> tuple[Any, torch.Tensor]:
    inputs = Positions.of_bullet(chosen).inputs(torch_nets.FEATURES[preset])
    targets = torch.from_numpy(chosen["score"] / np.float32(400)).sigmoid()
    return torch_nets.as_tensors(inputs, form), targets


def peer_steps(preset: str, form: str, chosen: NDArray[Any]) -> Callable[[], None]:
    loss_of = (
        torch.compile(torch_nets.chess_loss, dynamic=True)
        if "compiled" in form
        else torch_nets.chess_loss
    )
    form = form.removeprefix("compiled ")
    net = torch_nets.CHESS_NETS[preset](sparse=form == "sparse bag")
    tables = [m.weight for m in net.modules() if getattr(m, "sparse", False)]
    others = [p for p in net.parameters() if not any(p is table for table in tables)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, fused=True)]
    if tables:
        optimisers.append(torch.optim.SparseAdam(tables))
    batches = [peer_batch(part, preset, form) for part in chosen.reshape(-1, BATCH)]

    def steps() -> None:
        for batch in batches:
            net.zero_grad()
            loss_of(net, *batch).backward()
            for optimiser in optimisers:
                optimiser.step()

    return steps


def second_epoch_seconds(preset: str) -> float:
    """Return the time of an epoch whose memory is in place, with its decoding and shuffling."""
    ends: list[float] = []
    watch = [lambda _: ends.append(time.perf_counter())]
    gradfold.train_chess(
        [TRAIN], net=preset, batch_size=BATCH, epochs=2, n_jobs=THREADS, callbacks=watch
    )
    return ends[1] - ends[0]


def speed_rows(folder: Path) -> Iterator[list[str]]:
    chosen = np.random.default_rng(0).choice(records(folder, TRAIN), 2 * BATCH, replace=False)
    for preset in torch_nets.CHESS_NETS:
        forms = ["bag", "sparse bag", "compiled bag"] + ["dense", "compiled dense"] * (
            preset == "nnue-768"
        )
        peers = {form: peer_steps(preset, form, chosen) for form in forms}
        first = median_seconds(peers, repeats=1)
        best = min(first, key=first.__getitem__)
        runs = []
        for _ in range(REPEATS):
            report, megabytes = train(
                folder, [TRAIN], "--net", preset, "--batch-size", BATCH, "--epochs", 1
            )
            peer_seconds = median_seconds({best: peers[best]}, repeats=1)[best]
            runs.append(
                (
                    report["rows"] / second_epoch_seconds(preset),
                    report["rows"] / report["seconds"],
                    len(chosen) / peer_seconds,
                )
            )
        warm, whole, theirs = map(statistics.median, zip(*runs, strict=True))
        yield [
            preset,
            f"{warm:,.0f}",
            f"{theirs:,.0f} ({best})",
            f"{warm / theirs:.1f}",
            f"{whole / theirs:.1f}",
            f"{megabytes:.0f}",
        ]


@with_data
def speed(folder: Path) -> None:
    """A second epoch, and the whole command for one, against PyTorch's steps on ready batches."""
    header = [
        "Net",
        "Positions a second",
        "PyTorch's fastest form",
        "Times as fast",
        "The whole command",
        "Peak MB",
    ]
    print_table("Training chess nets at batch 16,384", header, speed_rows(folder))
    (folder / "long.binpack").write_bytes(TRAIN.read_bytes() * 8)
    report, megabytes = train(
        folder, [folder / "long.binpack"], "--net", "nnue-768", "--batch-size", BATCH, "--epochs", 1
    )
    row = ["nnue-768", f"{report['rows']:,}", f"{megabytes:.0f}"]
    print_table("With a full shuffle buffer", ["Net", "Positions", "Peak MB"], [row])


@with_data
def readers(folder: Path) -> None:
    """The whole of `gradfold inspect` on one thread, which decodes and counts every position."""
    for suffix in ("binpack", "bin", "bullet", "vf", "marlin"):
        subprocess.run([COMMAND, "convert", TRAIN, folder / f"all.{suffix}", "-q"], check=True)
    (folder / "all.vf.gz").write_bytes(gzip.compress((folder / "all.vf").read_bytes(), 6))
    rows = (folder / "all.bullet").stat().st_size // BULLET.itemsize
    inspect = {
        path.name[3:]: partial(run_measured, [COMMAND, "inspect", str(path), "--threads", "1"])
        for path in sorted(folder.iterdir())
    }
    speeds = [[name, f"{rows / took / 1e6:.1f}"] for name, took in median_seconds(inspect).items()]
    print_table("Reading positions", ["Format", "Millions a second"], speeds)


def peer_loss(folder: Path, epochs: int) -> float:
    """Train nnue-768 in PyTorch with the preset's options, and return its validation loss."""
    torch.manual_seed(0)
    rng, training = np.random.default_rng(0), records(folder, TRAIN)
    net = torch_nets.Nnue768()
    size, steps = 4096, epochs * -(-len(training) // 4096)
    optimiser = torch.optim.AdamW(net.parameters(), 0.002, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: min(1, (step + 1) / 20) * (0.505 + 0.495 * np.cos(np.pi * step / steps)),
    )
    for _ in range(epochs):
        order = rng.permutation(len(training))
        for first in range(0, len(order), size):
            net.zero_grad()
            batch = peer_batch(training[order[first : first + size]], "nnue-768", "bag")
            torch_nets.chess_loss(net, *batch).backward()
            optimiser.step()
            schedule.step()
            for parameter in net.parameters():
                parameter.data.clamp_(-1.98, 1.98)
    with torch.no_grad():
        return float(
            torch_nets.chess_loss(net, *peer_batch(records(folder, VALID), "nnue-768", "bag"))
        )


@with_data
def loss(folder: Path) -> None:
    """The validation loss after 3 epochs."""
    linear = folder / "linear.toml"
    linear.write_text(
        str(gradfold.Graph().add("b", "chess").add("sum", "sparse", "b.mover", size=1))
    )
    tuned = ["--learning-rate", 0.02, "--batch-size", 4096, "--schedule", "cosine", "--decay", 0]
    runs = {"A linear piece-square model": [linear, *tuned]} | {
        name: [name] for name in torch_nets.CHESS_NETS
    }

    def rows() -> Iterator[list[str]]:
        for name, flags in runs.items():
            report, _ = train(folder, [TRAIN], "--valid", VALID, "--epochs", 3, "--net", *flags)
            yield [name, f"{report['metrics']['loss']:.6f}"]
        yield ["nnue-768 in PyTorch", f"{peer_loss(folder, 3):.6f}"]

    print_table("Validation loss after 3 epochs", ["Net", "Loss"], rows())


def play(white: chess.engine.SimpleEngine, black: chess.engine.SimpleEngine, seed: int) -> float:
    """Return white's points from a game that opens with four random moves."""
    board, rng, game = chess.Board(), random.Random(seed), object()
    while (outcome := board.outcome(claim_draw=True)) is None:
        if board.ply() < 4:
            board.push(rng.choice(list(board.legal_moves)))
        else:
            engine = white if board.turn else black
            board.push(engine.play(board, chess.engine.Limit(nodes=2000), game=game).move)
    return 0.5 if outcome.winner is None else float(outcome.winner)


@with_data
def match(folder: Path) -> None:
    """Stockfish with a net trained here, against Stockfish with an untrained one."""
    program = shutil.which("stockfish", path=os.environ["PATH"] + ":/usr/games")
    gradfold.Net("nnue-sf15").export(folder / "untrained.nnue", "nnue")
    train(folder, [TRAIN], "--net", "nnue-sf15", "--epochs", 3, "--skip-checks", "--skip-captures")
    gradfold.load(folder / "net.gf").export(folder / "trained.nnue", "nnue")
    start = partial(chess.engine.SimpleEngine.popen_uci, program)
    with start() as ours, start() as theirs:
        ours.configure({"EvalFile": str(folder / "trained.nnue")})
        theirs.configure({"EvalFile": str(folder / "untrained.nnue")})
        points = sum(play(ours, theirs, seed) + 1 - play(theirs, ours, seed) for seed in range(50))
    print_table("In Stockfish, against an untrained net", ["Points of 100"], [[f"{points:g}"]])


@with_data
def against_material(folder: Path) -> None:
    """The example engine with a net trained here, against itself when it only counts material."""
    train(folder, [TRAIN], "--net", "nnue-768", "--epochs", 3, "--skip-checks", "--skip-captures")
    gradfold.load(folder / "net.gf").export(folder / "net.bin", "bullet")
    line = ["make", "-s", "-C", ROOT, "match", f"FIRST={folder / 'net.bin'}"]
    pattern = r"wins (\d+), draws (\d+), losses (\d+)\nElo (\S+), 95% interval (.*)"
    results = re.findall(pattern, subprocess.check_output(line, text=True))
    header = ["Wins", "Draws", "Losses", "Elo", "95% interval"]
    print_table("In the example engine, against material", header, map(list, results))

import os
import random
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import chess

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """Let the tests' programs get the signals that nohup or a shell's & has this one ignore."""
    for number, handler in [
        (signal.SIGHUP, lambda *_: None),
        (signal.SIGINT, signal.default_int_handler),
    ]:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)  # unlike SIG_IGN, a handler is not inherited


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    excused = hasattr(report, "wasxfail") or item.get_closest_marker("gpu")
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def penguins():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def tables():
    """Public tables that are too large to ship, kept beside the checkout."""
    folder = ROOT.parent / "shared" / "data" / "tables"
    if not folder.is_dir():
        pytest.skip("../shared/data/tables is absent")
    return folder


@pytest.fixture(scope="session")
def command():
    return os.environ.get("GRADFOLD_COMMAND", str(ROOT / "build" / "release" / "gradfold"))


@pytest.fixture
def run(command, tmp_path):
    """Run the command in a scratch folder, and check its exit status."""

    def run(*arguments, status=0, **options):
        words = [command, *map(str, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def mixed():
    """A frame of numbers and categories with missing values, and a target for each task."""
    rng = np.random.default_rng(0)
    rows = 4000
    numbers = rng.normal(size=(rows, 3)).astype(np.float32).astype(np.float64)
    few, many = rng.integers(-1, 3, rows), rng.integers(-1, 40, rows)
    signal = (
        numbers[:, 0] * numbers[:, 1] + np.sin(few * 2) + np.cos(many) + rng.normal(0, 0.3, rows)
    )
    blank = rng.random(rows) < 0.1
    numbers[blank, 0] = np.nan
    signal += 2 * blank
    frame = pd.DataFrame(numbers, columns=["a", "b", "c"])
    frame["few"] = pd.Categorical.from_codes(few, ["blue", "green", "red"])
    frame["many"] = pd.Categorical.from_codes(many, [f"town {code:02}" for code in range(40)])
    targets = {
        "regression": signal,
        "binary": (signal > 0).astype(int),
        "multiclass": np.digitize(signal, [-1, 0, 1]),
    }
    return frame, targets


@pytest.fixture(scope="session")
def chess_data():
    folder = ROOT.parent / "shared" / "data" / "chess"
    if not folder.is_dir():
        pytest.skip("../shared/data/chess is absent")
    return folder


class Record(NamedTuple):
    board: chess.Board
    move: chess.Move
    score: int
    result: int

    def plain(self):
        return (
            f"fen {self.board.fen()}\nmove {self.move.uci()}\nscore {self.score}\n"
            f"ply {self.board.ply()}\nresult {self.result}\ne\n"
        )


@pytest.fixture(scope="session")
def games():
    """Games of random moves, rich in rare ones, scored by material."""
    rng = random.Random(0)
    records = []
    for game in range(40):
        board = chess.Board()
        while board.ply() < 200 and (moves := list(board.legal_moves)):
            rare = [m for m in moves if board.is_castling(m) or board.is_en_passant(m)]
            move = rng.choice(rare or moves)
            score = sum(
                (100, 300, 300, 500, 900, 0)[p.piece_type - 1]
                * (1 if p.color == board.turn else -1)
                for p in board.piece_map().values()
            )
            result = (game % 3 - 1) * (1 if board.turn else -1)
            records.append(Record(board.copy(stack=False), move, score, result))
            board.push(move)
    return records


@pytest.fixture
def plain(games, tmp_path):
    path = tmp_path / "games.plain"
    path.write_text("".join(record.plain() for record in games))
    return path

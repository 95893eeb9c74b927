"""Print positions from Stockfish's games against itself, as lines of `FEN | score | result`.

Usage: python self_play.py STOCKFISH GAMES. It needs the package `chess`.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import chess.engine

import chess

GAMES_IN_A_BATCH = 20
LONGEST_GAME = 160  # in plies
DECISIVE_SCORE = 1500  # in centipawns
RANDOM_MOVES = 0.15  # so that the net sees lost pieces, as a search does


def play(engine: chess.engine.SimpleEngine, seed: int) -> list[str]:
    """Return a game's quiet positions. Those with a capture or a check are left to the search."""
    draws, board = random.Random(seed), chess.Board()
    scored, score = [], 0
    while board.ply() < LONGEST_GAME and abs(score) < DECISIVE_SCORE and not board.is_game_over():
        found = engine.play(
            board.copy(stack=False), chess.engine.Limit(depth=3), info=chess.engine.INFO_SCORE
        )
        assert found.move is not None
        score = found.info["score"].white().score(mate_score=2 * DECISIVE_SCORE)
        if not board.is_check() and not board.is_capture(found.move):
            scored.append(f"{board.fen()} | {score}")
        is_random = board.ply() < 8 or draws.random() < RANDOM_MOVES
        board.push(draws.choice(list(board.legal_moves)) if is_random else found.move)
    result = 0.5 if abs(score) < DECISIVE_SCORE / 3 else float(score > 0)
    return [f"{line} | {result}\n" for line in scored]


def play_batch(stockfish: str, seeds: range) -> str:
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        return "".join(line for seed in seeds for line in play(engine, seed))


def main() -> None:
    stockfish, games = sys.argv[1], range(int(sys.argv[2]))
    batches = [games[first : first + GAMES_IN_A_BATCH] for first in games[::GAMES_IN_A_BATCH]]
    with ProcessPoolExecutor() as pool:
        sys.stdout.writelines(pool.map(partial(play_batch, stockfish), batches))


if __name__ == "__main__":
    main()

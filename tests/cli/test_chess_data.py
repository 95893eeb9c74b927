"""The formats of positions, and the ways in which they arrive and are mixed."""

import gzip
import json
import random
import subprocess
from collections import Counter

import chess.pgn
import pyarrow as pa
import pytest

import chess

RESULTS = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}


def white_sign(board):
    return 1 if board.turn else -1


def as_games(records):
    games = []
    for record in records:
        if record.board.ply() == 0:
            games.append([])
        games[-1].append(record)
    return games


def pgn_of(records, comment):
    texts = []
    for played in as_games(records):
        node = game = chess.pgn.Game({"Event": "A [test]", "Result": RESULTS[played[0].result]})
        for record in played:
            node = node.add_main_variation(record.move, comment=comment(record))
            if record.board.ply() == 3:
                other = next(m for m in record.board.legal_moves if m != record.move)
                node.parent.add_variation(other, comment="+9.99/9", nags=[2])
        texts.append(game.accept(chess.pgn.StringExporter(columns=70)))
    return "\n\n".join(texts)


def runner_comment(record):
    return f"{record.score / 100:+.2f}/12 0.5s"


def converted(run, *arguments, to="bullet-text"):
    return run("convert", *arguments, "--to", to, "-o", "/dev/stdout").stdout


def described(run, *arguments):
    return json.loads(run("inspect", *arguments, "--json").stdout)


@pytest.mark.parametrize("suffix", ["vf", "marlin"])
def test_the_shared_samples_are_read_and_written(run, chess_data, tmp_path, suffix):
    run("convert", chess_data / f"sample.{suffix}", "out.bullet")
    assert (tmp_path / "out.bullet").read_bytes() == (chess_data / "sample.bullet").read_bytes()
    run("convert", chess_data / "sample.plain", f"out.{suffix}")
    theirs = (chess_data / f"sample.{suffix}").read_bytes()
    assert (tmp_path / f"out.{suffix}").read_bytes() == theirs


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_pgn_from_python_chess_holds_the_same_records(run, games, plain, tmp_path, saved):
    (tmp_path / "games.pgn").write_bytes(saved(pgn_of(games, runner_comment)).encode())
    assert converted(run, "games.pgn", to="plain") == plain.read_text()


def test_each_kind_of_comment_scores_the_right_position(run, tmp_path):
    (tmp_path / "a.pgn").write_text(
        '[Result "0-1"]\n\n1. f3 {book} e5 {+0.50/9 0.1s} 2. g4 {-M2/9} Qh4# {+M1/1, mates} 0-1\n\n'
        '[Result "1-0"]\n\n1. e4 { [%eval 0.31] [%clk 0:03:00] } 1... a6 { [%eval #-3] } 1-0\n'
    )
    lines = [line.split(" | ") for line in converted(run, "a.pgn").splitlines()]
    assert [(fen.split()[1], int(score), result) for fen, score, result in lines] == [
        ("b", -50, "0.0"),
        ("w", -31998, "0.0"),
        ("b", -31999, "0.0"),
        ("b", 31, "1.0"),
        ("w", -31997, "1.0"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1. e4 e5\n2. Ke3 1-0", "line 4"),
        ("1. e4 {+0.1/3\n", "not closed"),
        ("1. e4 e5 0-1", "Result tag"),
        ("1. e4 e5", "does not end"),
        ("1. Nf3 a6 2. d3 a5 3. Nd2 1-0", "Nd2"),
    ],
)
def test_a_bad_game_is_named(run, tmp_path, text, message):
    (tmp_path / "a.pgn").write_text(f'[Result "1-0"]\n\n{text}')
    said = run("inspect", "a.pgn", status=1).stderr
    assert "a.pgn, line" in said
    assert message in said


def test_chess960_castling_agrees_with_python_chess(run, tmp_path):
    rng, texts, fens, castlings = random.Random(0), [], [], 0
    for _ in range(40):
        board = chess.Board.from_chess960_pos(rng.randrange(960))
        node = game = chess.pgn.Game.from_board(board)
        game.headers["Result"] = "1-0"
        while board.ply() < 80 and (moves := list(board.legal_moves)):
            calm = [m for m in moves if board.piece_type_at(m.from_square) not in (4, 6)]
            move = rng.choice([m for m in moves if board.is_castling(m)] or calm or moves)
            castlings += board.is_castling(move)
            fens.append(board.shredder_fen())
            node = node.add_main_variation(move, comment="+0.10/1")
            board.push(move)
        texts.append(str(game))
    assert castlings > 20
    (tmp_path / "a.pgn").write_text("\n\n".join(texts))
    for name in ("a.vf", "a.marlin"):
        run("convert", "a.pgn", name)
        found = converted(run, name, to="fen").splitlines()
        assert [chess.Board(fen, chess960=True).shredder_fen() for fen in found] == fens
    assert described(run, "a.vf")["rows"] * 5 > (tmp_path / "a.vf").stat().st_size
    assert "no Chess960 castling" in run("convert", "a.vf", "a.binpack").stderr
    assert described(run, "a.binpack")["rows"] == len(fens)


def test_epd_and_bracketed_results_hold_the_same_records(run, games, plain, tmp_path):
    lines = {"a.epd": [], "a.book": []}
    for board, _, score, result in games:
        sign = white_sign(board)
        clocks = {"hmvc": board.halfmove_clock, "fmvn": board.fullmove_number}
        lines["a.epd"].append(board.epd({"ce": score, "c9": RESULTS[sign * result], **clocks}))
        lines["a.book"].append(f"{board.fen()} [{(sign * result + 1) / 2}] {sign * score}")
    for name, text in lines.items():
        (tmp_path / name).write_text("\n".join(text))
        (tmp_path / "unnamed").write_text("\r".join(text))
        assert converted(run, name) == converted(run, "unnamed") == converted(run, plain)


def test_the_target_decides_whether_scores_or_results_may_be_absent(run, games, tmp_path):
    (tmp_path / "results.epd").write_text("".join(r.board.epd() + ' c9 "1-0";\n' for r in games))
    (tmp_path / "scores.epd").write_text("".join(r.board.epd() + " ce 5;\n" for r in games))
    train = ["train", "--net", "nnue-768", "--epochs", 1, "-o", "m.gf", "--json"]
    for name, wdl in (("results.epd", 1), ("scores.epd", 0)):
        assert f"wdl {wdl} needs none" in run(*train, name, "--wdl", 0.5, status=1).stderr
        assert json.loads(run(*train, name, "--wdl", wdl).stdout)["rows"] == len(games)


@pytest.mark.parametrize("kind", ["binpack", "bin", "bullet", "viri", "marlin", "plain", "pgn"])
def test_compressed_files_folders_and_pipes_give_the_same(
    run, command, games, plain, tmp_path, kind
):
    if kind == "pgn":
        (tmp_path / "data").write_text(pgn_of(games, runner_comment))
    else:
        run("convert", plain, "--to", kind, "-o", "data")
    data, wanted = (tmp_path / "data").read_bytes(), converted(run, "data")
    (folder := tmp_path / "folder").mkdir()
    (folder / "1.gz").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    # Parallel zstd starts with a frame of notes.
    notes = b"\x50\x2a\x4d\x18\x04\0\0\0abcd"
    (folder / "2.zst").write_bytes(notes + pa.compress(data, "zstd", asbytes=True))
    (folder / "3").write_bytes(data)
    (folder / "README.txt").write_text("Self-play games.\n")
    assert converted(run, "folder") == 3 * wanted
    assert "left out folder/README.txt" in run("inspect", "folder").stderr
    assert (
        "would replace"
        in run("convert", "folder", "--to", "bin", "-o", "folder/3", status=2).stderr
    )
    train = ["train", "--net", "nnue-768", "--epochs", "2", "-o"]
    run(*train, "file.gf", "data")
    packed = (folder / "2.zst").read_bytes()
    subprocess.run([command, *train, "pipe.gf", "-", "-q"], input=packed, cwd=tmp_path, check=True)
    assert (tmp_path / "pipe.gf").read_bytes() == (tmp_path / "file.gf").read_bytes()
    (folder / "2.zst").write_bytes(packed[:-9])
    assert "2.zst" in run("inspect", "folder", status=1).stderr


def test_a_shuffle_keeps_every_record_that_the_filters_do(run, plain):
    def records(*flags):
        return converted(run, plain, plain, "--skip-checks", *flags, to="plain").split("\ne\n")

    ordered, mixed = records(), records("--shuffle", "--shuffle-buffer", 500)
    assert sorted(mixed) == sorted(ordered)
    places = {record: place for place, record in enumerate(dict.fromkeys(ordered))}
    assert 0.4 < sum(places[record] for record in mixed[:400]) / 400 / len(places) < 0.6
    assert mixed == records("--shuffle", "--shuffle-buffer", 500, "--threads", 1)
    assert mixed != records("--shuffle", "--shuffle-buffer", 500, "--seed", 1)


def test_interleaving_keeps_each_files_order_and_whole_games(run, games, tmp_path):
    for name, sign, some in (("a", 1, games), ("b", -1, games[:2000])):
        numbered = [r._replace(score=sign * (k + 1)).plain() for k, r in enumerate(some)]
        (tmp_path / f"{name}.plain").write_text("".join(numbered))
    mixed = converted(run, "a.plain", "b.plain", "--interleave", to="plain").splitlines()
    scores = [int(line.split()[1]) for line in mixed[2::6]]
    assert [s for s in scores if s > 0] == list(range(1, len(games) + 1))
    assert [-s for s in scores if s < 0] == list(range(1, 2001))
    assert 850 < sum(s < 0 for s in scores[: len(scores) // 2]) < 1150
    run("convert", "a.plain", "b.plain", "joined.vf")
    run("convert", "a.plain", "b.plain", "mixed.vf", "--interleave")
    joined, mixed = ((tmp_path / name).read_bytes() for name in ("joined.vf", "mixed.vf"))
    assert len(joined) == len(mixed)
    assert joined != mixed


def test_inspect_counts_scores_and_buckets(run, games, plain, tmp_path):
    (tmp_path / "ranks.toml").write_text(
        '[[layer]]\nname = "b"\ntype = "chess"\noutput_buckets = 2\n'
        f"king_buckets = {[square // 8 for square in range(64)]}\n"
        '[[layer]]\nname = "s"\ntype = "sparse"\ninput = "b.mover"\nsize = 1\n'
    )
    found = described(run, plain, "--net", "ranks.toml")
    ranks = Counter(r.board.king(r.board.turn) // 8 ^ (0 if r.board.turn else 7) for r in games)
    assert [row["rows"] for row in found["king_buckets"]] == [ranks[rank] for rank in range(8)]
    assert found["output_buckets"][0]["rows"] == sum(len(r.board.piece_map()) < 18 for r in games)
    for band in found["scores"]:
        low, high = map(int, band["score_size"].split(" to "))
        assert band["rows"] == sum(low <= abs(r.score) <= high for r in games)

import json
import os
import re
import shutil
import subprocess

import chess.engine
import numpy as np
import pandas as pd
import pytest

import chess
import gradfold
from reference.chess_features import Positions


@pytest.fixture(scope="module")
def stockfish():
    path = shutil.which("stockfish", path=os.environ["PATH"] + ":/usr/games")

    def talk(*lines):
        done = subprocess.run(
            [path], input="\n".join([*lines, "quit\n"]), text=True, capture_output=True
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    if path is None or "Stockfish 15.1" not in talk():
        pytest.skip("Stockfish 15.1 is not installed")
    return talk


@pytest.fixture
def quiet(games, tmp_path):
    """200 positions of every phase, also in the file fens."""
    boards = [r.board for r in games if not r.board.is_check()]
    boards = boards[:: len(boards) // 200][:200]
    (tmp_path / "fens").write_text("".join(board.fen() + "\n" for board in boards))
    return boards


def predict(run, model, *flags):
    return np.array(run("predict", model, "fens", *flags).stdout.split()[1:], float)


def assert_stockfish_agrees(stockfish, path, boards, values):
    asked = [line for board in boards for line in (f"position fen {board.fen()}", "eval")]
    answer = stockfish(f"setoption name EvalFile value {path}", *asked)
    assert f"NNUE evaluation using {path} enabled" in answer
    for_white = [
        value if board.turn else 0 - value for board, value in zip(boards, values, strict=True)
    ]
    assert re.findall(r"NNUE evaluation +(\S+) \(white", answer) == [
        f"{v / 361:+.2f}" for v in for_white
    ]


def test_stockfish_evaluates_a_net_trained_here_as_we_do(stockfish, run, plain, quiet, tmp_path):
    net = gradfold.train_chess(plain, net="nnue-sf15", epochs=2, batch_size=256)
    net.save(tmp_path / "m.gf")
    errors = net.export(tmp_path / "m.nnue", "nnue")
    integers, floats = predict(run, "m.gf", "--quantised"), net.predict_fens(b.fen() for b in quiet)
    assert_stockfish_agrees(stockfish, tmp_path / "m.nnue", quiet, integers)
    assert np.std(integers - floats) < 0.1 * np.std(floats)
    assert errors["evaluation.rms_error"] == pytest.approx(
        np.sqrt(np.mean((integers - floats) ** 2)), rel=0.5
    )


def test_stockfishs_own_net_is_imported_whole(stockfish, run, plain, quiet, tmp_path):
    stockfish(f"export_net {tmp_path / 'own.nnue'}")
    run("import", "own.nnue", "-o", "own.gf")
    integers = predict(run, "own.gf", "--quantised")
    assert_stockfish_agrees(stockfish, tmp_path / "own.nnue", quiet, integers)
    assert np.std(predict(run, "own.gf") - integers) < 0.05 * np.std(integers)
    run("export", "own.gf", "--to", "nnue", "-o", "again.nnue")
    own, again = ((tmp_path / name).read_bytes() for name in ("own.nnue", "again.nnue"))
    assert own[-47_001_412:] == again[-47_001_412:]

    run("train", plain, "--init", "own.nnue", "--epochs", 1, "-o", "tuned.gf")
    assert 0.99 < np.corrcoef(predict(run, "tuned.gf"), integers)[0, 1] < 1
    (tmp_path / "cut.nnue").write_bytes(own[:-1])
    assert "get a new copy" in run("import", "cut.nnue", "-o", "x.gf", status=1).stderr


def test_the_small_net_of_stockfish_17_gives_its_recorded_values(run, chess_data, tmp_path):
    official = chess_data / "nn-37f18f62d772.nnue"
    recorded = pd.read_csv(official.with_suffix(".csv"))
    (tmp_path / "fens").write_text("\n".join(recorded["fen"]))
    run("import", official, "-o", "small.gf")
    wanted = recorded["psqt"] + recorded["positional"]
    assert predict(run, "small.gf", "--quantised").tolist() == wanted.tolist()
    run("export", "small.gf", "--to", "nnue", "-o", "again.nnue")
    own, again = official.read_bytes(), (tmp_path / "again.nnue").read_bytes()
    body = own[12 + int.from_bytes(own[8:12], "little") :]
    assert again.startswith(own[:8])
    assert again.endswith(body)
    for damaged in (own[:-1], own + b"\0", own[:500] + own[501:], own[:3_000_000]):
        (tmp_path / "bad.nnue").write_bytes(damaged)
        assert re.search(
            r"bad.nnue.* byte \d+", run("import", "bad.nnue", "-o", "x", status=1).stderr
        )


def test_stockfishs_layers_may_be_slices_and_products(tmp_path):
    text = str(gradfold.Graph("nnue-sf15").set("transformer", size=128))
    by_hand = gradfold.Graph()
    for side, offset in (("a", 0), ("b", 128)):
        by_hand.add(f"{side}1", "slice", "clip0", offset=offset, size=64)
        by_hand.add(f"{side}2", "slice", "clip0", offset=offset + 64, size=64)
        by_hand.add(side, "product", [f"{side}1", f"{side}2"], scale=127 / 128)
    by_hand.add("sides", "concat", ["a", "b"])
    spelled = re.sub(r'\[\[layer]]\nname = "sides"[^[]*', str(by_hand), text)
    for name, graph in (("one", text), ("seven", spelled)):
        gradfold.Net(graph).export(tmp_path / name, "nnue")
    assert "pairwise" not in spelled
    assert (tmp_path / "one").read_bytes() == (tmp_path / "seven").read_bytes()
    with pytest.raises(ValueError, match="Stockfish loads only"):
        gradfold.Net(text.replace("size = 128", "size = 64")).export(tmp_path / "x", "nnue")


@pytest.fixture
def example(root):
    def talk(net, *lines):
        program = [root / "build/release/tests/engine_example", net]
        said = subprocess.check_output(program, input="\n".join(lines), text=True)
        return [int(line.split()[1]) for line in said.splitlines()]

    return talk


@pytest.mark.parametrize("preset", ["nnue-768", "nnue-pairwise"])
def test_a_bullet_export_goes_to_the_example_engine_and_back(
    run, example, games, plain, tmp_path, preset
):
    (tmp_path / "net.toml").write_text(str(gradfold.Graph(preset).set("transformer", size=128)))
    run("train", plain, "--net", "net.toml", "--epochs", 3, "--batch-size", 256, "-o", "m.gf")
    report = json.loads(run("export", "m.gf", "--to", "bullet", "-o", "net.bin", "--json").stdout)
    (tmp_path / "fens").write_text("".join(r.board.fen() + "\n" for r in games[:1500]))
    asked, moves = [], []
    for record in games[:1500]:
        moves = moves if record.board.ply() > 0 else []
        asked += [f"position startpos moves {' '.join(moves)}", "eval"]
        moves.append(record.move.uci())
    integers = predict(run, "m.gf", "--quantised")
    assert example(tmp_path / "net.bin", *asked) == integers.tolist()
    error = np.sqrt(np.mean((integers - predict(run, "m.gf")) ** 2))
    assert error < 0.05 * np.std(integers)
    # The report is of other positions.
    assert error / 3 < report["metrics"]["evaluation.rms_error"] < 3 * error

    # bullet pads its files with its name.
    ours = (tmp_path / "net.bin").read_bytes()
    (tmp_path / "theirs.bin").write_bytes(ours[:-6] + b"bullet")
    run("import", "theirs.bin", "--net", "net.toml", "-o", "back.gf")
    run("export", "back.gf", "--to", "bullet", "-o", "again.bin")
    assert (tmp_path / "again.bin").read_bytes() == ours
    tune = ["--init", "theirs.bin", "--epochs", 1, "--learning-rate", 1e-9, "-o", "tuned.gf"]
    run("train", plain, "--net", "net.toml", *tune)
    assert predict(run, "tuned.gf") == pytest.approx(predict(run, "back.gf"), abs=0.1)
    assert f"has {len(ours)} bytes" in run("train", plain, "--net", preset, *tune, status=1).stderr
    assert "--net" in run("import", "theirs.bin", "-o", "x.gf", status=1).stderr


def test_a_raw_layout_reads_back_what_it_wrote(tmp_path):
    graph = str(gradfold.Graph("nnue-768").set("transformer", size=8))
    graph = graph.replace("scale = 255\n", "scale = 181\ntranspose = true\npad_to = 4096\n")
    net = gradfold.Net(graph)
    assert 0 < net.export(tmp_path / "raw", "raw")["evaluation.rms_error"] < 2
    back = gradfold.Net(graph, init_model=tmp_path / "raw").state_dict()["transformer.weight"]
    assert back == pytest.approx(np.rint(net.state_dict()["transformer.weight"] * 181.0) / 181)


@pytest.mark.parametrize(
    ("preset", "to", "changes", "message"),
    [
        ("nnue-768", "bullet", {"transformer.weight": -4.1}, "16 bits"),
        ("nnue-768", "raw", {"transformer.weight": 3, "transformer.bias": 33}, "16 bits"),
        ("nnue-768", "bullet", {"output.weight": 2.1}, "times an activation"),
        ("nnue-768", "bullet", {"transformer.bias": 1.9, "output.weight": 1.9}, "32 bits"),
        ("nnue-pairwise", "bullet", {"hidden1.weight": 2}, "8 bits"),
        ("nnue-sf15", "nnue", {"transformer.weight": 9}, "16 bits"),
        ("nnue-sf15", "nnue", {"hidden1.bias": 30}, "32 bits"),
    ],
)
def test_weights_that_could_overflow_are_refused(tmp_path, preset, to, changes, message):
    net = gradfold.Net(gradfold.Graph(preset).set("transformer", size=128))
    weights = net.state_dict()
    for name, value in changes.items():
        weights[name][:] = value
    net.load_state_dict(weights)
    with pytest.raises(ValueError, match=message):
        net.export(tmp_path / "out", to)
    assert not (tmp_path / "out").exists()


def test_the_example_engine_knows_the_rules(example, games):
    def paths(board, depth):
        if depth == 1:
            return board.legal_moves.count()
        total = 0
        for move in list(board.legal_moves):
            board.push(move)
            total += paths(board, depth - 1)
            board.pop()
        return total

    rare = [r.board for r in games if r.board.is_castling(r.move) or r.board.ep_square]
    boards = rare[::3] + [r.board for r in games[::50]]
    asked = [line for board in boards for line in (f"position fen {board.fen()}", "go perft 2")]
    assert example("material", *asked) == [paths(board.copy(), 2) for board in boards]
    # A position that is known for its castlings, pins and promotions, and its published count.
    busy = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -"
    assert example("material", f"position fen {busy}", "go perft 4") == [4_085_603]


def test_the_example_engine_speaks_uci(root):
    board = chess.Board("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1")
    with chess.engine.SimpleEngine.popen_uci(
        str(root / "build/release/tests/engine_example")
    ) as uci:
        found = uci.analyse(board, chess.engine.Limit(depth=4))
        assert (found["pv"][0].uci(), found["score"].white().mate()) == ("a1a6", 2)
        clock = chess.engine.Limit(white_clock=1, black_clock=1)
        assert uci.play(chess.Board(), clock).move in chess.Board().legal_moves
        with uci.analysis(chess.Board()) as endless:
            endless.stop()
            assert endless.wait().move in chess.Board().legal_moves


def test_a_net_trained_on_games_beats_counting_material(root, chess_data, tmp_path):
    graph = gradfold.Graph("nnue-768").set("transformer", size=32)
    quiet = {"skip_checks": True, "skip_captures": True}
    net = gradfold.train_chess(chess_data / "train.binpack", net=graph, epochs=2, **quiet)
    net.export(tmp_path / "net.bin", "bullet")

    def match(first, second):
        program = [root / "build/release/tests/match_example", first, second, "20", "1000"]
        return re.findall(r"[+-]\w+", subprocess.check_output(program, text=True))

    elo, low, high = map(float, match(tmp_path / "net.bin", "material"))
    assert 0 < low < elo < high
    assert list(map(float, match("material", tmp_path / "net.bin"))) == [-elo, -high, -low]


@pytest.mark.parametrize(
    ("features", "settings"),
    [
        ("chess768", {}),
        ("chess768", {"king_buckets": [square % 5 for square in range(64)]}),
        ("chess768", {"king_buckets": [square % 7 for square in range(32)], "mirror": True}),
        ("halfkp", {}),
        ("halfkav2_hm", {}),
    ],
)
def test_features_follow_their_definitions(games, features, settings):
    graph = gradfold.Graph().add("b", "chess", features=features, **settings)
    graph.add("sums", "sparse", ["b.mover", "b.other"], size=1, bias=False, init=1)
    net = gradfold.Net(graph.add("out", "dense", size=1), output_scale=1)
    boards = [record.board for record in games[::7]]
    positions = Positions.of_boards(boards)
    views = {"b.mover": True, "b.other": False}
    wanted = net.predict(
        {name: positions.view(features, side, **settings) for name, side in views.items()}
    )
    assert net.predict_fens(board.fen() for board in boards).tolist() == wanted[:, 0].tolist()


def test_nnue_768_beats_a_linear_model_in_three_epochs(chess_data):
    graph = gradfold.Graph().add("b", "chess").add("sum", "sparse", "b.mover", size=1)
    losses = []
    for options in (
        {"net": "nnue-768"},
        {"net": graph, "learning_rate": 0.02, "batch_size": 4096, "schedule": "cosine", "decay": 0},
    ):
        history = {}
        watch = {
            "valid": chess_data / "valid.binpack",
            "callbacks": [gradfold.record_evaluation(history)],
        }
        gradfold.train_chess(chess_data / "train.binpack", epochs=3, wdl=0, **watch, **options)
        losses.append(history["valid_0"]["loss"][-1])
    assert losses[0] < 0.9 * losses[1]

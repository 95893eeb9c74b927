import json
import re

import numpy as np
import pytest

SUFFIXES = ["binpack", "bin", "plain", "bullet", "bullet.txt"]


def small_net(run, tmp_path, extra=""):
    text = run("inspect", "nnue-768").stdout.replace("size = 512", "size = 16")
    (tmp_path / "small.toml").write_text(text + extra)
    return ["--net", "small.toml", "--batch-size", 256]


def values(done):
    header, *lines = done.stdout.split()
    assert header == "prediction"
    return np.array(lines, float)


@pytest.mark.parametrize("source", SUFFIXES[:3])
def test_the_sample_files_hold_the_same_records(run, chess_data, tmp_path, source):
    for suffix in SUFFIXES:
        run("convert", chess_data / f"sample.{source}", f"out.{suffix}")
        ours, theirs = (
            p.read_bytes() for p in (tmp_path / f"out.{suffix}", chess_data / f"sample.{suffix}")
        )
        assert ours == theirs, suffix


def test_a_large_file_has_its_known_totals(run, chess_data, tmp_path):
    found = json.loads(run("inspect", chess_data / "train.binpack", "--json").stdout)
    totals = [found[key] for key in ("rows", "score_sum", "wins", "draws", "losses")]
    assert totals == [2_500_000, 47_093_513, 1_108_621, 276_605, 1_114_774]
    run("convert", chess_data / "sample.bullet.txt", "out.bullet")
    assert (tmp_path / "out.bullet").read_bytes() == (chess_data / "sample.bullet").read_bytes()


@pytest.mark.parametrize("suffix", ["binpack", "bin"])
def test_python_chess_agrees_on_positions_and_moves(run, games, plain, tmp_path, suffix):
    assert any(r.move.promotion for r in games)
    assert any(r.board.is_castling(r.move) for r in games)
    assert any(r.board.is_en_passant(r.move) for r in games)
    run("convert", plain, f"packed.{suffix}")
    run("convert", f"packed.{suffix}", "-o", "back.plain")
    assert (tmp_path / "back.plain").read_text() == plain.read_text()
    if suffix == "binpack":  # so the positions came from playing the moves
        assert (tmp_path / "packed.binpack").stat().st_size < 3 * len(games)


def test_filters_agree_with_python_chess(run, games, plain, tmp_path):
    filters = ["--skip-checks", "--skip-captures", "--min-ply", 16, "--max-score", 900]
    kept = [
        r
        for r in games
        if not (r.board.is_check() or r.board.is_capture(r.move))
        and r.board.ply() >= 16
        and abs(r.score) <= 900
    ]
    run("convert", plain, "quiet.plain", *filters)
    assert (tmp_path / "quiet.plain").read_text() == "".join(r.plain() for r in kept)
    done = run(
        "train",
        plain,
        plain,
        *small_net(run, tmp_path),
        *filters,
        "--epochs",
        1,
        "-o",
        "m.gf",
        "--json",
    )
    assert json.loads(done.stdout)["rows"] == 2 * len(kept)
    assert f"left out {2 * (len(games) - len(kept))} positions" in done.stderr
    run("convert", plain, "no-moves.bullet")
    assert (
        "no moves" in run("convert", "no-moves.bullet", "x.txt", "--skip-captures", status=2).stderr
    )


def test_damage_is_named_by_its_offset_and_leaves_no_output(run, plain, tmp_path):
    run("convert", plain, "cut.bin")
    run("convert", plain, "cut.binpack")
    for name, length, place in (("cut.bin", 4020, "byte 4000"), ("cut.binpack", 4020, "byte 0")):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:length])
        assert f"{name}, {place}:" in run("convert", name, "out.plain", status=1).stderr
        assert place in run("train", name, *small_net(run, tmp_path), "-o", "m.gf", status=1).stderr
    plain.write_text(plain.read_text().replace("ply 1\n", "ply one\n", 1))
    assert "games.plain, line 10 (byte" in run("convert", plain, "out.plain", status=1).stderr
    assert not list(tmp_path.glob("out.*")) + list(tmp_path.glob("*.gf"))


def test_the_validation_loss_is_that_of_the_predictions(run, games, plain, tmp_path):
    options = [
        *small_net(run, tmp_path),
        "--wdl",
        0.3,
        "--eval-scale",
        300,
        "--epochs",
        4,
        "--save-every",
        2,
    ]
    trained = run("train", plain, "--valid", plain, *options, "-o", "m.gf", "--json")
    fens = "".join(r.board.fen() + "\n" for r in games)
    predicted = values(run("predict", "m.gf", "/dev/stdin", input=fens))
    scores, results = np.array([(r.score, r.result) for r in games]).T
    targets = 0.7 / (1 + np.exp(-scores / 300)) + 0.3 * (results + 1) / 2
    loss = np.mean((1 / (1 + np.exp(-predicted / 300)) - targets) ** 2)
    assert json.loads(trained.stdout)["metrics"]["loss"] == pytest.approx(loss, rel=1e-5)
    assert loss < 0.5 * np.var(targets)

    def loss_of(model):
        return json.loads(run("eval", model, plain, "--json").stdout)["metrics"]["loss"]

    assert loss_of("m-epoch2.gf") > loss_of("m-epoch4.gf") == pytest.approx(loss, rel=1e-5)
    run("train", plain, "--init", "m.gf", "--epochs", 1, "-o", "tuned.gf")
    assert loss_of("tuned.gf") < loss
    assert "line 2" in run("predict", "m.gf", "/dev/stdin", input=fens[:70], status=1).stderr


def test_the_bytes_do_not_depend_on_threads_or_on_the_files_name(run, plain, tmp_path):
    options = [
        *small_net(run, tmp_path),
        "--epochs",
        3,
        "--epoch-size",
        5000,
        "--shuffle-buffer",
        999,
    ]
    for threads in (1, 2, 3, 8):
        run("convert", plain, f"{threads}.bin")
        run(
            "train",
            f"{threads}.bin",
            f"{threads}.bin",
            *options,
            "--threads",
            threads,
            "-o",
            f"{threads}.gf",
        )
        assert (tmp_path / f"{threads}.gf").read_bytes() == (tmp_path / "1.gf").read_bytes()


@pytest.mark.parametrize("rate", range(17, 23))  # so that some diverge at an epoch's first step
def test_a_run_that_diverges_names_its_step_and_keeps_the_last_good_weights(
    rate, run, penguins, tmp_path
):
    (tmp_path / "m.gf").write_text("earlier")
    options = [
        "--net",
        "mlp",
        "--optimizer",
        "sgd",
        "--learning-rate",
        rate,
        "--warmup-steps",
        2000,
        "--epochs",
        999,
    ]
    done = run("train", penguins, "--target", "body_mass_g", *options, "-o", "m.gf", status=1)
    (checkpoint,) = tmp_path.glob("m-epoch*.gf")
    assert re.search(r"(at|by) step \d+", done.stderr)
    assert checkpoint.name in done.stderr
    assert np.isfinite(values(run("predict", checkpoint, penguins))).all()
    assert (tmp_path / "m.gf").read_text() == "earlier"


def test_a_raw_export_follows_the_layout_in_the_file(run, plain, tmp_path):
    from safetensors.numpy import load_file

    run("train", plain, *small_net(run, tmp_path), "--epochs", 1, "-o", "m.gf")
    report = json.loads(run("export", "m.gf", "--to", "raw", "-o", "raw", "--json").stdout)[
        "metrics"
    ]
    assert 0.4 / 255 < report["transformer.weight.largest_error"] <= 0.5 / 255
    run("export", "m.gf", "--to", "bullet", "-o", "bullet")
    assert (tmp_path / "raw").read_bytes() == (tmp_path / "bullet").read_bytes()

    entries = [
        'tensor = "output.bias"\npad_to = 16',
        'tensor = "transformer.weight"\ntype = "i8"\nscale = 60\ntranspose = true',
        'tensor = "transformer.bias"\ntype = "i32"\nscale = 1e6',
        'tensor = "output.weight"',
    ]

    def export(entries, status=0):
        (tmp_path / "layout.toml").write_text("".join(f"[[export]]\n{e}\n" for e in entries))
        return run(
            "export", "m.gf", "--to", "raw", "--net", "layout.toml", "-o", "raw", status=status
        )

    export(entries)
    weights = {name: array.astype(float) for name, array in load_file(tmp_path / "m.gf").items()}
    assert (tmp_path / "raw").read_bytes() == b"".join(
        [
            weights["output.bias"].astype("<f4").tobytes() + bytes(12),
            np.rint(weights["transformer.weight"].T * 60).astype("i1").tobytes(),
            np.rint(weights["transformer.bias"] * 1e6).astype("<i4").tobytes(),
            weights["output.weight"].astype("<f4").tobytes(),
        ]
    )
    assert "leave out 'output.weight'" in export(entries[:3], 1).stderr
    assert "does not fit in 8 bits" in export([e.replace("60", "6e4") for e in entries], 1).stderr
    assert "nnue-sf15" in run("export", "m.gf", "--to", "nnue", "-o", "x", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "say which network"),
        (["--net", "mlp"], 2, "need a net with a chess layer"),
        (["--net", "nnue-768", "--num-leaves", 3], 2, "option of trees"),
        (["--net", "nnue-768", "--freeze", "transfomer"], 2, "did you mean 'transformer'"),
        (["--net", "nnue-768", "--data-weights", "1,2"], 2, "give one for each"),
        (["--net", "nnue-768", "--data-weights", "nan"], 2, "from 0 to 1000"),
        (["--net", "nnue-768", "--wdl-schedule", "cosine"], 2, "needs final_wdl"),
        (["--net", "nnue-768", "--final-wdl", 1, "--wdl-schedule", "step"], 2, "lower decay_every"),
        (["--net", "nnue-768", "--min-ply", 999], 1, "that the filters keep"),
        (["--net", "nnue-768", "--early-stopping-rounds", 2], 2, "needs a validation set"),
    ],
)
def test_a_run_that_cannot_work_says_why(run, plain, flags, status, message):
    assert message in run("train", plain, *flags, "-o", "m.gf", status=status).stderr


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_position_with_no_score_is_left_out(run, games, tmp_path, suffix):
    records = games[:600]
    marked = [r._replace(score=32002) if k % 3 == 0 else r for k, r in enumerate(records)]
    scored = [r for r in marked if r.score != 32002]
    for name, some in (("marked", marked), ("scored", scored), ("none", marked[::3])):
        (tmp_path / f"{name}-in.plain").write_text("".join(r.plain() for r in some))
        run("convert", f"{name}-in.plain", f"{name}.{suffix}")
    described = json.loads(run("inspect", f"marked.{suffix}", "--json").stdout)
    assert described["score_sum"] == sum(r.score for r in scored)
    wanted = (400, None) if "bullet" in suffix else (600, 200)
    assert (described["rows"], described.get("unscored")) == wanted
    net = [*small_net(run, tmp_path), "--epochs", 1]
    found = []
    for name in (f"marked.{suffix}", f"scored.{suffix}"):
        trained = run("train", name, "--valid", name, *net, "-o", "m.gf", "--json").stdout
        evaluated = json.loads(run("eval", "m.gf", name, "--json").stdout)
        found.append((json.loads(trained)["metrics"], evaluated["metrics"], evaluated["rows"]))
    assert found[0] == found[1]
    assert len(values(run("predict", "m.gf", f"marked.{suffix}"))) == wanted[0]
    if "bullet" not in suffix:
        assert "have a score" in run("train", f"none.{suffix}", *net, "-o", "m.gf", status=1).stderr


def test_bullet_text_marks_no_score_from_either_side(run, tmp_path):
    (tmp_path / "in.txt").write_text(
        "".join(
            f"4k3/8/8/8/8/8/8/4K3 {side} - - 0 1 | {score} | 0.5\n"
            for side in "wb"
            for score in (32002, -32002, 32001)
        )
    )
    assert "left out 4 positions with no score" in run("convert", "in.txt", "out.bullet").stderr

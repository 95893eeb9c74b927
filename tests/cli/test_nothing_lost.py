"""No run replaces an input, another of its outputs, or an earlier run's work."""

import os
import shutil
import signal
import stat
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gradfold

SHORT = "train t.csv --target y --n-estimators 3"
ENDLESS = "train t.csv --target y --n-estimators 10000000 --threads 1 -o m.gf"
NET = "train t.csv --target y --net mlp --epochs 3"


@pytest.fixture
def go(run, tmp_path):
    """Run a line of arguments in a folder that holds a table."""
    values = np.random.default_rng(0).normal(size=(200, 3))
    pd.DataFrame(values, columns=["a", "b", "y"]).to_csv(tmp_path / "t.csv", index=False)
    return lambda line, **options: run(*line.split(), **options)


@pytest.fixture
def start(go, command, tmp_path):
    """Start a run, and return once it has shown a round."""
    started = []

    def start(line, **options):
        process = subprocess.Popen(
            [command, *line.split()], cwd=tmp_path, stderr=subprocess.PIPE, text=True, **options
        )
        started.append(process)
        while " left" not in (said := process.stderr.readline()) or "earlier" in said:
            assert process.poll() is None
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def stop(process, *signals):
    for sent in signals or [signal.SIGINT]:
        process.send_signal(sent)
    said = process.stderr.read()
    assert process.wait() == 130
    return said


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.005)


def test_no_output_replaces_an_input_or_another_output(go, plain, tmp_path):
    go(f"{SHORT} -o m.gf")
    go("convert games.plain last.binpack")
    for copy in ("v.csv", "c-checkpoint.gf", "e-epoch2.gf"):
        shutil.copy(tmp_path / "t.csv", tmp_path / copy)
    (tmp_path / "n.toml").write_text(go("inspect mlp").stdout)
    (tmp_path / "r.svm").write_text("1 0:1\n0 0:2\n")
    (tmp_path / "r.svm.query").write_text("2\n")
    np.save(tmp_path / "x.npy", np.zeros((4, 16, 16), "u1"))
    np.save(tmp_path / "y.npy", np.arange(4) % 2)
    (tmp_path / "p" / "p").mkdir(parents=True)
    for name in ("p/a.png", "p/p/a.png"):
        Image.new("L", (16, 16), 9).save(tmp_path / name)
    go("train p --net autoencoder --epochs 1 -o codec.gf")
    (tmp_path / "soft").symlink_to("t.csv")
    (tmp_path / "hard").hardlink_to(tmp_path / "t.csv")
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "dangling").symlink_to("new")
    before = contents(tmp_path)
    for line in [
        *(f"{SHORT} -o {name}" for name in ("soft", "hard", "here/t.csv", "p/../t.csv")),
        f"{SHORT} --valid v.c* -o v.csv",
        f"{SHORT} --init m.gf -o m.gf",
        f"{SHORT} --init m.gf -o new --report m.gf",
        f"{SHORT} -o new --report m.gf",
        f"{SHORT} -o new --report dangling",
        f"{SHORT} -o new --report here/new",
        f"{SHORT} -o new --report new-checkpoint.gf",
        f"{SHORT} -o k-checkpoint.gf --checkpoint k",
        f"{SHORT} --valid c-checkpoint.gf -o c.gf",
        f"{NET} --valid e-epoch2.gf --save-every 2 --resume -o e.gf",
        f"{NET} --save-every 1 --checkpoint k -o k-epoch2.gf",
        "train t.csv --target y --net n.toml -o n.toml",
        "train r.svm -o r.svm.query",
        "train x.npy --labels y.npy --net lenet -o y.npy",
        "train p --net autoencoder -o p/a.png",
        "predict m.gf t.c* -o t.csv",
        "predict m.gf t.csv -o m.gf",
        "predict codec.gf p -o p/",
        "predict codec.gf p -o .",
        "predict codec.gf x.npy -o x.npy",
        "export codec.gf --to raw --net n.toml -o n.toml",
        "import m.gf -o m.gf",
        "convert *.binpack -o last.binpack",
    ]:
        assert "would replace" in go(line, status=2).stderr, line
        assert contents(tmp_path) == before, line
    assert "with -o" in go("convert games.plain last.binpack", status=2).stderr
    with open(tmp_path / "t.csv") as rows:
        assert "standard input" in go("predict m.gf - -o soft", status=2, stdin=rows).stderr
    assert contents(tmp_path) == before
    go("convert games.plain -o last.binpack")


def test_the_library_checks_its_report_and_checkpoint(go, plain, tmp_path):
    frame = pd.read_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "n.toml").write_text(go("inspect mlp").stdout)
    go(f"{SHORT} -o m-checkpoint.gf")
    before = contents(tmp_path)
    model = tmp_path / "m-checkpoint.gf"
    trees = gradfold.BoostedRegressor
    for fit in [
        lambda: trees(report=tmp_path / "t.parquet").fit(tmp_path / "t.parquet", "y"),
        lambda: trees(report=model).fit(frame, "y", init_model=model),
        lambda: trees(checkpoint=tmp_path / "m", checkpoint_seconds=0).fit(frame, "y"),
        lambda: trees(checkpoint=tmp_path / "k", report=tmp_path / "k-checkpoint.gf").fit(
            frame, "y"
        ),
        lambda: gradfold.NetRegressor(net=str(tmp_path / "n.toml"), report=tmp_path / "n.toml").fit(
            frame, "y"
        ),
        lambda: gradfold.train_chess(plain, net="nnue-768", report=plain),
    ]:
        with pytest.raises(ValueError, match="would replace"):
            fit()
    assert contents(tmp_path) == before


def test_standard_output_is_added_to_and_is_no_input(go, command, tmp_path):
    go(f"{SHORT} -o m.gf")
    predicted = go("predict m.gf t.csv").stdout
    (tmp_path / "log").write_text("earlier\n")
    table = (tmp_path / "t.csv").read_text()
    for name, status, text in (("log", 0, "earlier\n" + predicted), ("t.csv", 2, table)):
        with open(tmp_path / name, "a") as file:
            words = [command, "predict", "m.gf", "t.csv", "-o", "/dev/stdout"]
            assert subprocess.run(words, cwd=tmp_path, stdout=file).returncode == status
        assert (tmp_path / name).read_text() == text


def test_a_replaced_file_keeps_its_links_and_permissions(go, tmp_path):
    (tmp_path / "link").symlink_to("m.gf")
    go(f"{SHORT} -o link")
    model = tmp_path / "m.gf"
    model.chmod(0o640)
    first = model.read_bytes()
    go(f"{SHORT} --learning-rate 0.5 -o link")
    assert (tmp_path / "link").is_symlink()
    assert model.read_bytes() != first
    assert stat.S_IMODE(model.stat().st_mode) == 0o640
    model.chmod(0o440)
    go(f"{SHORT} -o link", status=0 if os.geteuid() == 0 else 1)


def test_a_run_that_is_killed_while_it_writes_leaves_nothing(command, plain, tmp_path):
    words = [command, "convert", "/dev/stdin", "-o", "out.fen"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is writing by the time that this returns.
        process.stdin.write(b"4k3/8/8/8/8/8/8/4K3 w - - 0 1\n" * 50_000)
        process.stdin.flush()
        process.kill()
    assert list(tmp_path.iterdir()) == [plain]


@pytest.mark.parametrize("family", ["--n-estimators", "--net mlp --epochs"])
def test_an_interrupted_run_leaves_a_finished_model_and_resumes(go, start, tmp_path, family):
    line = f"train t.csv --target y --threads 1 {family}"
    go(f"{line} 2 -o first.gf")
    finished = shutil.copy(tmp_path / "first.gf", tmp_path / "m.gf").read_bytes()
    for more in ("", "--resume"):
        stop(start(f"{line} 10000000 --init first.gf -o m.gf {more}"))
        assert (tmp_path / "m.gf").read_bytes() == finished
        assert sorted(contents(tmp_path)) == ["first.gf", "m-checkpoint.gf", "m.gf", "t.csv"]
    go("predict m-checkpoint.gf t.csv")


def test_a_new_run_keeps_the_checkpoint_of_another(go, start, tmp_path):
    stop(start(ENDLESS))
    earlier = (tmp_path / "m-checkpoint.gf").read_bytes()
    for more in ("", "--checkpoint-seconds 0"):
        go(f"{SHORT} -o m.gf {more}")
        assert sorted(contents(tmp_path)) == ["m-checkpoint.gf", "m.gf", "t.csv"]
        assert (tmp_path / "m-checkpoint.gf").read_bytes() == earlier
    assert "aside as m.1-checkpoint.gf" in stop(start(f"{ENDLESS} --seed 1"))
    assert (tmp_path / "m.1-checkpoint.gf").read_bytes() == earlier
    assert "add --checkpoint m.1" in go(f"{ENDLESS} --resume", status=1).stderr
    for more in ("--checkpoint m.1", "--seed 1"):
        stop(start(f"{ENDLESS} --resume {more}"))
    assert sorted(contents(tmp_path)) == ["m-checkpoint.gf", "m.1-checkpoint.gf", "m.gf", "t.csv"]


def test_runs_at_the_same_time_keep_a_checkpoint_each(go, start, tmp_path):
    first = start(f"{ENDLESS} --checkpoint-seconds 1")
    wait_for(tmp_path / "m-checkpoint.gf", first)
    first.send_signal(signal.SIGSTOP)
    go(f"{SHORT} -o m.gf")
    stop(start(f"{ENDLESS} --seed 1"))
    second = (tmp_path / "m-checkpoint.gf").read_bytes()
    stop(first, signal.SIGINT, signal.SIGCONT)
    assert (tmp_path / "m-checkpoint.gf").read_bytes() == second
    assert sorted(contents(tmp_path)) == ["m-checkpoint.gf", "m.1-checkpoint.gf", "m.gf", "t.csv"]


def test_a_model_is_not_taken_for_a_checkpoint_or_an_epochs(go, tmp_path):
    go(f"{SHORT} -o a-checkpoint.gf")
    go(f"{SHORT} -o b-epoch2.gf")
    before = contents(tmp_path)
    for more in ("", "--resume"):
        assert "not a checkpoint" in go(f"{SHORT} -o a.gf {more}", status=2).stderr
    assert "would replace b-epoch2.gf" in go(f"{NET} --save-every 1 -o b.gf", status=2).stderr
    assert contents(tmp_path) == before
    go(f"{NET} --save-every 3 -o b.gf")


@pytest.mark.parametrize(
    "signals",
    [[signal.SIGHUP], [signal.SIGHUP] * 2, [signal.SIGTERM] * 2, [signal.SIGTERM, signal.SIGHUP]],
)
def test_a_closed_terminal_or_a_doubled_signal_saves(start, tmp_path, signals):
    process = start(ENDLESS)
    process.stderr.close()  # as when the signal also ends `tee`
    for sent in signals:
        process.send_signal(sent)
    assert process.wait() == 130
    assert sorted(contents(tmp_path)) == ["m-checkpoint.gf", "m.gf", "t.csv"]


def test_a_run_outlives_the_reader_of_its_progress(start, tmp_path):
    process = start("train t.csv --target y --n-estimators 5000 --threads 1 -o m.gf")
    process.stderr.close()
    assert process.wait() == 0
    assert sorted(contents(tmp_path)) == ["m.gf", "t.csv"]


def test_under_nohup_a_closed_terminal_changes_nothing(start):
    line = "train t.csv --target y --n-estimators 5000 --threads 1 -o m.gf"
    process = start(line, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    assert "wrote m.gf" in process.stderr.read()


def test_an_epochs_model_replaces_no_other(go, tmp_path):
    line = f"{NET} --save-every 3 --resume -o m.gf"
    go(line)
    go(line)
    first = (tmp_path / "m-epoch3.gf").read_bytes()
    assert "wrote m.1-epoch3.gf" in go(f"{line} --seed 1").stderr
    assert (tmp_path / "m-epoch3.gf").read_bytes() == first
    assert sorted(contents(tmp_path)) == ["m-epoch3.gf", "m.1-epoch3.gf", "m.gf", "t.csv"]

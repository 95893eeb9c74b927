import json
import random
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

RUNS = {
    "trees": "t.csv --target y --n-estimators 60 --subsample 0.7 --valid t.csv",
    "automatic": "few.csv --target y",
    "table net": "few.csv --target y --net mlp --early-stopping-rounds 2 --batch-size 32",
    "images": "x.npy --net autoencoder --epochs 6 --batch-size 8 --flip --shift 1",
    "batch norm": "x.npy --labels y.npy --net resnet --epochs 4 --batch-size 12",
    "chess": "games.plain --net nnue-768 --epochs 2 --batch-size 1024 --shuffle-buffer 2000",
}


@pytest.fixture
def files(mixed, plain, tmp_path):
    frame = mixed[0].assign(y=mixed[1]["regression"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame[:300].to_csv(tmp_path / "few.csv", index=False)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((64, 12, 12), np.float32))
    np.save(tmp_path / "y.npy", np.arange(64) % 3)


@pytest.mark.parametrize("name", RUNS)
def test_ten_kills_at_random_moments(name, files, command, run, tmp_path):
    arguments = ["train", *RUNS[name].split(), "-o", "m.gf", "--quiet"]
    run(*arguments, "--threads", 1)
    expected = (tmp_path / "m.gf").read_bytes()
    start = time.monotonic()
    run(*arguments)
    interval = (time.monotonic() - start) / 10
    start = time.monotonic()
    run(*arguments, "--checkpoint-seconds", interval)
    length = time.monotonic() - start
    rng = random.Random(0)
    kills = resumed = 0
    while kills < 10 or not resumed:
        assert kills < 40, "no run left a checkpoint"
        if kills >= 10:  # The machine was busier when the run was timed than it is now.
            interval /= 2
        saving = [command, *arguments, "--checkpoint-seconds", str(interval)]
        with subprocess.Popen(saving, cwd=tmp_path) as process:
            time.sleep(rng.uniform(0, length))
            process.kill()
        if process.returncode == 0:
            length *= 0.9
            continue
        kills += 1
        resumed += (tmp_path / "m-checkpoint.gf").exists()
        (tmp_path / "m.gf").unlink()
        run(*arguments, "--resume", "--threads", rng.randint(1, 3))
        assert (tmp_path / "m.gf").read_bytes() == expected
        assert not (tmp_path / "m-checkpoint.gf").exists()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("length", ["--n-estimators 1000000", "--net mlp --epochs 1000000"])
def test_a_signal_saves_a_model_and_a_checkpoint(command, run, penguins, tmp_path, sent, length):
    arguments = ["train", penguins, "--target", "species", *length.split(), "-o", "m.gf"]
    with subprocess.Popen(
        [command, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        while " left" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(sent)
        assert "--resume goes on from m-checkpoint.gf" in process.stderr.read()
    assert process.returncode == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m-checkpoint.gf", "m.gf"]
    assert json.loads(run("eval", "m.gf", penguins, "--json").stdout)["metrics"]["logloss"] < 1.09
    assert (
        run("predict", "m.gf", penguins).stdout
        == run("predict", "m-checkpoint.gf", penguins).stdout
    )
    assert (
        "random_state was unset there" in run(*arguments, "--resume", "--seed", 1, status=1).stderr
    )


def test_a_full_disk_keeps_the_last_checkpoint(run, penguins, tmp_path):
    arguments = ["train", penguins, "--target", "species", "-o", "m.gf", "--n-estimators"]
    run(*arguments, 30)
    expected = (tmp_path / "m.gf").read_bytes()

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(expected) // 2,) * 2)

    done = run(*arguments, 30, "--checkpoint-seconds", 0, status=1, preexec_fn=fill_up)
    assert "cannot write m-checkpoint.gf" in done.stderr
    assert "resuming from" in run(*arguments, 30, "--resume").stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [expected]


@pytest.mark.parametrize("flag", ["-o", "--report", "--checkpoint"])
def test_an_unwritable_path_fails_before_training(run, penguins, flag):
    output = [] if flag == "-o" else ["-o", "m.gf"]
    done = run(
        "train", penguins, "--target", 0, "--n-estimators", 10**7, *output, flag, "no/m", status=1
    )
    assert done.stderr.startswith("gradfold: cannot write no/m")


@pytest.mark.parametrize("name", ["trees", "table-net", "image-net", "chess-net"])
def test_a_model_of_format_version_1_predicts_as_it_did(run, root, name):
    folder = root / "tests" / "model" / "version1"
    data = {"image-net": "images.npy", "chess-net": "positions.fen"}.get(name, "table.csv")
    found = json.loads(
        run("predict", folder / f"{name}.gf", folder / data, "--raw", "--json").stdout
    )
    assert json.loads(run("inspect", folder / f"{name}.gf", "--json").stdout)["format_version"] == 1
    expected = json.loads((folder / "predictions.json").read_text())[name]
    assert found["predictions"].keys() == expected.keys()
    for column, values in expected.items():
        # A net's last bits depend on the vector instructions.
        np.testing.assert_allclose(
            found["predictions"][column][:5], values, rtol=0, atol=0 if name == "trees" else 1e-3
        )


@pytest.mark.parametrize("name", ["trees", "table-net"])
def test_a_checkpoint_of_format_version_1_resumes(run, root, tmp_path, name):
    shutil.copytree(root / "tests" / "model" / "version1", tmp_path, dirs_exist_ok=True)
    length = (
        ["--n-estimators", 4] if name == "trees" else ["--net", "table-net.toml", "--epochs", 4]
    )
    arguments = ["train", "table.csv", "--target", "y", *length, "--json"]
    resumed = run(*arguments, "-o", f"{name}.gf", "--resume")
    assert "resuming from" in resumed.stderr
    run(*arguments, "-o", "fresh.gf")
    found, fresh = (
        json.loads(run("eval", model, "table.csv", "--json").stdout)["metrics"]
        for model in (f"{name}.gf", "fresh.gf")
    )
    assert found == pytest.approx(fresh, rel=0 if name == "trees" else 1e-4)


def test_an_automatic_checkpoint_of_format_version_1_resumes(run, root, tmp_path):
    """Its trials' trees were grown on each fold's own bins, and its model is the finished one."""
    shutil.copytree(root / "tests" / "model" / "version1", tmp_path, dirs_exist_ok=True)
    expected = run("predict", "automatic-checkpoint.gf", "table.csv").stdout
    options = ["--learning-rate", 1, "--num-leaves", 3, "--early-stopping-rounds", 2, "--resume"]
    resumed = run("train", "table.csv", "--target", "y", *options, "-o", "automatic.gf")
    assert "resuming from" in resumed.stderr
    assert run("predict", "automatic.gf", "table.csv").stdout == expected

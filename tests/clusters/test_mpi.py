import json
import os
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest

pytestmark = pytest.mark.cluster

# Shared memory and loopback alone.
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "oob_tcp_if_include",
    "lo",
]
MANUAL = "--n-estimators 20 --subsample 0.8 --valid valid.csv --early-stopping-rounds 3"


@pytest.fixture
def parts(mixed, tmp_path):
    """The first has one class and no decimals, the second no rows; only the last has a word."""
    frame = mixed[0].assign(y=mixed[1]["multiclass"], c=mixed[0].c.round(3))
    frame["code"] = [f"x{k}" if k >= 3000 else k % 7 for k in range(len(frame))]
    frame["day"] = [f"{1 + k % (12 if k < 3000 else 28)}/3/2024" for k in range(len(frame))]
    frame.loc[:49, ["a", "b", "c", "y"]] = 1
    notation = {"index": False, "sep": ";", "decimal": ",", "float_format": "%.17g"}
    frame.to_csv(tmp_path / "whole.csv", **notation)
    frame[::9].to_csv(tmp_path / "valid.csv", **notation)
    (tmp_path / "parts").mkdir()
    for index, rows in enumerate(np.split(frame.index.to_numpy(), [50, 50, 2999])):
        frame.loc[rows].to_csv(tmp_path / "parts" / f"{index}.csv", **notation)


@pytest.fixture
def start(command, tmp_path):
    def start(ranks, arguments, wrapper=()):
        words = [*MPIRUN, "-n", str(ranks), *wrapper, command, "train", *arguments.split()]
        words += ["-o", "m.gf"]
        return subprocess.Popen(
            words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    return start


@pytest.fixture
def train(start, tmp_path):
    def train(ranks, arguments, wrapper=()):
        process = start(ranks, arguments + " --json", wrapper)
        printed, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        assert json.loads(printed).get("ranks", 1) == ranks
        return (tmp_path / "m.gf").read_bytes()

    return train


@pytest.fixture
def alone(run, tmp_path):
    def alone(arguments):
        run("train", *arguments.split(), "-o", "alone.gf")
        return (tmp_path / "alone.gf").read_bytes()

    return alone


@pytest.mark.parametrize("options", [MANUAL, "--learning-rate 0.8 --early-stopping-rounds 2"])
def test_trees_have_the_same_bytes_however_the_rows_are_cut(parts, train, alone, options):
    expected = alone(f"whole.csv --target y {options}")
    for ranks, data in [
        (1, "parts/*.csv"),
        (2, "parts/*.csv"),
        (4, "parts/*.csv"),
        (3, "whole.csv"),
        (3, "parts/*.csv --memory 1K"),
    ]:
        assert train(ranks, f"{data} --target y {options}") == expected, (ranks, data)


def test_libsvm_with_queries_that_span_ranks(train, alone, tmp_path):
    lines = (
        f"{k * k % 3} qid:{k // 7} {k % 5}:{k % 11} 9:{k * k % 3 + k % 2}\n" for k in range(500)
    )
    (tmp_path / "t.svm").write_text("".join(lines))
    assert train(3, "t.svm --n-estimators 5") == alone("t.svm --n-estimators 5")


@pytest.mark.parametrize(
    "arguments",
    [
        "whole.csv --target y --net mlp --epochs 2",
        "games.plain --net nnue-768 --epochs 1",
        "x.npy --net autoencoder --epochs 2",
        "x.npy --labels y.npy --net resnet --epochs 2",
    ],
)
def test_nets_have_the_same_bytes(parts, plain, train, alone, tmp_path, arguments):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((200, 8, 8), np.float32))
    np.save(tmp_path / "y.npy", np.arange(200) % 3)
    assert train(2, arguments) == alone(arguments)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1;2\n", "parts/3.csv, line 1003: the row has 2 fields"),
        ("oops;1;1;red;;1;1;\n", "parts/3.csv, line 1003: column 'a'"),
    ],
)
def test_bad_data_on_one_rank_is_one_error(parts, start, tmp_path, line, message):
    with (tmp_path / "parts" / "3.csv").open("a") as file:
        file.write(line)
    process = start(2, "parts/*.csv --target y")
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert errors.count("gradfold: ") == 1
    assert message in errors


@pytest.mark.parametrize(
    ("sent", "message", "ranks"),
    [
        (signal.SIGKILL, "exited on signal 9", 3),
        (signal.SIGSTOP, "has not answered for 3 s", 1),
        (signal.SIGTERM, "the best model so far is in m.gf", 2),
    ],
)
def test_a_lost_rank_ends_the_job_which_then_resumes(
    parts, start, train, alone, tmp_path, sent, message, ranks
):
    arguments = "parts/*.csv --target y --n-estimators 400 --subsample 0.5"
    process = start(2, arguments + " --checkpoint-seconds 0.02 --worker-timeout 3")
    while not (tmp_path / "m-checkpoint.gf").exists():
        assert process.poll() is None
        time.sleep(0.005)
    (second,) = (
        c
        for c in psutil.Process(process.pid).children()
        if c.environ().get("OMPI_COMM_WORLD_RANK") == "1"
    )
    os.kill(second.pid, sent)
    assert message in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert train(ranks, arguments + " --resume") == alone(arguments)


def test_without_the_plugin_it_says_how_to_get_it(run, penguins):
    ranks = os.environ | {"OMPI_COMM_WORLD_SIZE": "2", "GRADFOLD_PLUGIN_PATH": "none"}
    assert (
        "make mpi"
        in run("train", penguins, "--target", 0, "-o", "m.gf", status=1, env=ranks).stderr
    )


@pytest.mark.parametrize("slurm", [[], ["SLURM_STEP_NUM_TASKS=1"]])
def test_ranks_that_only_pmix_announces_train_together(parts, train, alone, slurm):
    pmix_alone = ["env", "-uOMPI_COMM_WORLD_SIZE", "-uOMPI_COMM_WORLD_RANK", *slurm]
    arguments = "whole.csv --target y --n-estimators 3"
    assert train(2, arguments, pmix_alone) == alone(arguments)


def test_under_slurm_one_task_needs_no_mpi_and_other_commands_run_on_every_task(run, penguins):
    step = os.environ | {"PMIX_NAMESPACE": "slurm.pmix.7.0", "GRADFOLD_PLUGIN_PATH": "none"}
    only = step | {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1", "SLURM_NTASKS": "8"}
    second = step | {"PMIX_RANK": "1", "SLURM_STEP_NUM_TASKS": "2"}
    training = ["train", penguins, "--target", 0, "--n-estimators", 2, "-o", "m.gf"]
    assert "make mpi" in run(*training, status=1, env=second).stderr
    run(*training, env=only)
    assert "Adelie" in run("predict", "m.gf", penguins, env=second).stdout


def test_a_rank_that_mpi_leaves_alone_does_not_train(run, penguins):
    of_mpich = os.environ | {"PMI_SIZE": "2", "PMI_RANK": "0"}
    of_mpich |= {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self"}
    done = run("train", penguins, "--target", 0, "-o", "m.gf", status=1, env=of_mpich)
    assert "MPI joins only 1" in done.stderr


def test_ranks_with_different_files_are_refused(parts, start):
    own_file = ["sh", "-c", '"$@" parts/$((PMIX_RANK + 2)).csv', "sh"]
    process = start(2, "--target y", own_file)
    assert "ranks 0 and 1 have different files" in process.communicate(timeout=60)[1]
    assert process.returncode == 2


def test_ranks_split_the_cores_that_they_have_in_common(parts, start, tmp_path):
    two_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]

    def threads(name, option):
        arguments = "whole.csv --target y --n-estimators 100000 --checkpoint-seconds 0.02"
        with start(2, f"{arguments} --checkpoint {name} {option}", two_cores) as process:
            while not (tmp_path / f"{name}-checkpoint.gf").exists():
                assert process.poll() is None
                time.sleep(0.005)
            ranks = psutil.Process(process.pid).children()
            count = sum(rank.num_threads() for rank in ranks)
            ranks[0].kill()
            process.communicate(timeout=60)
        return count

    assert threads("unset", "") == threads("one", "--threads 1")

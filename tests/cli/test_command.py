import csv
import gzip
import io
import json
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from sklearn import metrics


@pytest.fixture
def model(run, penguins):
    run("train", penguins, "--target", "species", "--n-estimators", 20, "-o", "m.gf")
    return "m.gf"


def test_an_automatic_fit_reports_a_held_out_score(run, penguins):
    done = run("train", penguins, "--target", "species", "-o", "m.gf", "--json")
    result = json.loads(done.stdout)
    assert (result["rows"], result["objective"]) == (344, "multiclass")
    assert result["metrics"]["accuracy"] > 0.9
    assert "round 1/" in done.stderr
    assert "\r" not in done.stderr
    assert run("train", penguins, "--target", 0, "-o", "m.gf", "--quiet").stderr == ""


def test_predict_writes_a_row_for_each_row(run, penguins, model, tmp_path):
    text = run("predict", model, penguins).stdout
    predicted = pd.read_csv(io.StringIO(text))
    assert list(predicted) == ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert (predicted.prediction == pd.read_csv(penguins).species).mean() > 0.97
    np.testing.assert_allclose(predicted.iloc[:, 1:].sum(axis=1), 1)
    assert (
        json.loads(run("predict", model, penguins, "-o", "p.csv", "--json").stdout)["rows"] == 344
    )
    assert (tmp_path / "p.csv").read_text() == text
    as_json = json.loads(run("predict", model, penguins, "--json").stdout)["predictions"]
    assert as_json["prediction"] == predicted.prediction.tolist()


def test_labels_are_quoted_and_the_schema_decides_types(run, tmp_path):
    (tmp_path / "t.csv").write_text("zip,y\n" + '01,"a, ""b"""\nx1,c\nx2,c\n1,c\nx3,c\n' * 30)
    (tmp_path / "new.csv").write_text("id,zip\noops,01\n7,1\n")
    run("train", "t.csv", "--target", "y", "-o", "m.gf")
    rows = list(csv.reader(io.StringIO(run("predict", "m.gf", "new.csv").stdout)))
    assert [row[0] for row in rows] == ["prediction", 'a, "b"', "c"]


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_eval_agrees_with_scikit_learn(run, mixed, tmp_path, task):
    frame, targets = mixed
    y, weights = targets[task], np.random.default_rng(0).random(len(frame))
    frame.assign(y=y, w=weights).to_csv(tmp_path / "t.csv", index=False)
    shared = ["--weight", "w", "--json"]
    arguments = ["--target", "y", "--n-estimators", 5, "--valid", "t.csv", "-o", "m.gf", *shared]
    while_training = json.loads(run("train", "t.csv", *arguments).stdout)["metrics"]
    found = json.loads(run("eval", "m.gf", "t.csv", *shared).stdout)["metrics"]
    assert found == while_training
    out = pd.read_csv(io.StringIO(run("predict", "m.gf", "t.csv").stdout))
    shares = out.iloc[:, 1:].to_numpy()
    peers = {
        "rmse": lambda: metrics.root_mean_squared_error(y, out.prediction, sample_weight=weights),
        "mae": lambda: metrics.mean_absolute_error(y, out.prediction, sample_weight=weights),
        "logloss": lambda: metrics.log_loss(y, shares, sample_weight=weights),
        "auc": lambda: metrics.roc_auc_score(y, shares[:, 1], sample_weight=weights),
        "accuracy": lambda: metrics.accuracy_score(y, out.prediction, sample_weight=weights),
    }
    assert found == pytest.approx({name: peers[name]() for name in found}, rel=1e-9)


def test_gzip_tabs_threads_and_layout_keep_the_bytes(run, penguins, model, tmp_path):
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(penguins.read_bytes().replace(b",", b"\t")))
    extra = ["--threads", 3, "--histogram-layout", "columns"]
    run("train", "t.tsv.gz", "--target", 0, "--n-estimators", 20, "-o", "n.gf", *extra)
    assert (tmp_path / "n.gf").read_bytes() == (tmp_path / model).read_bytes()


def test_files_without_a_header_match_by_position(run, tmp_path):
    table = np.random.default_rng(0).normal(size=(200, 4))
    np.savetxt(tmp_path / "t.tsv", table, delimiter="\t")
    np.savetxt(tmp_path / "x.tsv", table[:, 1:], delimiter="\t")
    run("train", "t.tsv", "--target", 0, "--n-estimators", 5, "-o", "m.gf")
    assert run("predict", "m.gf", "t.tsv").stdout == run("predict", "m.gf", "x.tsv").stdout
    assert json.loads(run("eval", "m.gf", "t.tsv", "--json").stdout)["rows"] == 200


def test_inspect_and_any_safetensors_reader_see_the_model(run, penguins, model, tmp_path):
    described = json.loads(run("inspect", model, "--json").stdout)
    assert (described["trees"], described["classes"]) == (60, ["Adelie", "Chinstrap", "Gentoo"])
    with safe_open(tmp_path / model, "np") as file:
        assert file.metadata()["format_version"] == "2"
        assert file.get_tensor("leaves.value").shape == (described["leaves"],)
    sex = json.loads(run("inspect", penguins, "--json").stdout)["columns"][6]
    assert sex == {"name": "sex", "type": "category", "missing": 11, "examples": ["male", "female"]}
    assert "bill_length_mm" in run("inspect", model).stdout


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train absent.csv --target y -o out", 1, "cannot read absent.csv: No such file"),
        ("train . --target y -o out", 1, "holds no .png"),
        ("train p.csv --target specis -o out", 2, "did you mean 'species'?"),
        ("train p.csv --target 0 --drop iland -o out", 2, "did you mean 'island'?"),
        ("train p.csv --target 0 --num-leafs 3 -o out", 2, "did you mean '--num-leaves'?"),
        ("train p.csv --traget 0 -o out", 2, "did you mean '--target'?"),
        ("train p.csv --target 0 --num-leaves one -o out", 2, "num_leaves must be a whole"),
        ("train p.csv --target 0 --threads -3 -o out", 2, "threads must be"),
        ("train p.csv -o out", 2, "--target"),
        ("train p.csv --target 0", 2, "--output is required"),
        ("train p.csv --target 0 -o p.csv", 2, "would replace the input"),
        ("train p.csv --target 0 -o absent/out", 1, "cannot write absent/out"),
        ("train ragged.csv --target y -o out", 1, "ragged.csv, line 3: the row has 1 field"),
        ("train cut.csv.gz --target 0 -o out", 1, "cut.csv.gz: the gzip data is damaged"),
        ("train head.csv --target y -o out", 1, "head.csv has no rows"),
        ("train m.gf --target 0 -o out", 1, "not CSV or TSV"),
        ("trian p.csv", 2, "did you mean 'train'?"),
        ("", 2, "give a command"),
        ("predict cut.gf p.csv -o out", 1, "cannot load cut.gf: it is damaged"),
        ("predict p.csv m.gf -o out", 1, "not a Gradfold model"),
        ("predict m.gf head.csv -o out", 1, "has no column 'island'"),
        ("predict m.gf p.csv -o /dev/full", 1, "No space left"),
        ("eval m.gf p.csv --metric rmse", 2, "does not suit a classifier"),
        ("export m.gf --to onxx -o out", 2, "did you mean 'onnx'?"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(
    run, penguins, model, tmp_path, line, status, message
):
    (tmp_path / "p.csv").write_bytes(penguins.read_bytes())
    (tmp_path / "ragged.csv").write_text("x,y\n1,2\n3\n")
    (tmp_path / "head.csv").write_text("x,y\n")
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(penguins.read_bytes())[:-200])
    (tmp_path / "cut.gf").write_bytes((tmp_path / model).read_bytes()[:-1])
    before = set(tmp_path.iterdir())
    done = run(*line.split(), status=status)
    assert message in done.stderr
    assert (done.stderr.count("\n"), done.stdout) == (1, "")
    assert set(tmp_path.iterdir()) == before


def test_a_failed_write_keeps_the_old_file(run, penguins, model, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    old = (tmp_path / model).read_bytes()
    done = run("train", penguins, "--target", 0, "-o", model, status=1, preexec_fn=limit_file_size)
    assert "cannot write m.gf" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_a_terminal_gets_a_bar_and_ctrl_c_ends_with_130(command, penguins, tmp_path):
    reader, writer = pty.openpty()
    arguments = ["train", penguins, "--target", "0", "--n-estimators", "10000000", "-o", "m.gf"]
    with subprocess.Popen([command, *arguments], cwd=tmp_path, stderr=writer) as process:
        os.close(writer)
        shown = b""
        while b" left" not in shown:
            shown += os.read(reader, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    os.close(reader)
    assert b"\r[...................." in shown


def test_the_locale_does_not_reach_the_files(run, penguins, model, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de"], check=True)
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de"}
    assert subprocess.check_output(["locale", "decimal_point"], env=german) == b",\n"
    run("train", penguins, "--target", 0, "--n-estimators", 20, "-o", "de.gf", env=german)
    assert (tmp_path / "de.gf").read_bytes() == (tmp_path / model).read_bytes()
    assert (
        run("predict", model, penguins, env=german).stdout == run("predict", model, penguins).stdout
    )


def test_quotes_that_enclose_no_field_are_text_in_an_even_tsv(run, tmp_path):
    rows = 'spam\t"Free" prize now\nham\t"see you\n' * 30
    (tmp_path / "even.tsv").write_text(rows)
    (tmp_path / "uneven.tsv").write_text(rows + "ham\ttwo\ttabs\n")
    flags = ["--target", 0, "--bag", 1, "--net", "mlp", "--header", "no", "-o", "m.gf"]
    assert "read as plain text" in run("train", "even.tsv", *flags).stderr
    predicted = run("predict", "m.gf", "even.tsv", "--header", "no").stdout.split()[1:]
    assert [line.split(",")[0] for line in predicted] == ["spam", "ham"] * 30
    assert "--quote none" in run("train", "uneven.tsv", *flags, status=1).stderr

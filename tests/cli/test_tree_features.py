import io
import json

import numpy as np
import pandas as pd
import pytest


def read(done):
    return pd.read_csv(io.StringIO(done.stdout))


def test_explain_and_leaves(run, penguins):
    run("train", penguins, "--target", "species", "--n-estimators", 4, "-o", "m.gf")
    table = read(run("predict", "m.gf", penguins, "--explain", "--raw"))
    np.testing.assert_allclose(
        table.filter(regex="^(shap|base).*_Gentoo").sum(axis=1), table.prediction_Gentoo
    )
    assert "shap_island_Adelie" in table
    assert read(run("predict", "m.gf", penguins, "--leaves")).columns[-1] == "leaf_11"


def test_cross_validation_needs_no_output(run, penguins):
    common = ["train", penguins, "--target", "species", "--n-estimators", 20, "--json", "--cv"]
    scores = json.loads(run(*common, 5).stdout)["metrics"]
    assert scores["accuracy"] == pytest.approx(
        np.mean([scores[f"fold_{k}.accuracy"] for k in range(5)])
    )
    assert scores["accuracy"] > 0.95
    # Gentoo penguins live on one island alone, so a fold of whole islands cannot learn them.
    assert json.loads(run(*common, 3, "--group", "island").stdout)["metrics"]["accuracy"] < 0.7
    assert "folds" in run(*common, 1, status=2).stderr


def test_several_targets_and_quantiles_name_their_columns(run, penguins):
    run(
        "train",
        penguins,
        "--target",
        "bill_length_mm,bill_depth_mm",
        "--valid",
        penguins,
        "--n-estimators",
        30,
        "-o",
        "m.gf",
    )
    assert list(read(run("predict", "m.gf", penguins))) == [
        "prediction_bill_length_mm",
        "prediction_bill_depth_mm",
    ]
    assert (
        json.loads(run("eval", "m.gf", penguins, "--metric", "r2", "--json").stdout)["metrics"][
            "r2"
        ]
        > 0.8
    )
    run(
        "train",
        penguins,
        "--target",
        "body_mass_g",
        "--objective",
        "quantile",
        "--alpha",
        "0.1,0.9",
        "--n-estimators",
        5,
        "-o",
        "m.gf",
    )
    run("train", penguins, "--init", "m.gf", "--n-estimators", 5, "-o", "more.gf")
    assert list(read(run("predict", "more.gf", penguins))) == ["prediction_0.1", "prediction_0.9"]


def test_libsvm_with_a_query_file_or_qid(run, tables, tmp_path):
    test = tables / "rank.test.gz"
    done = run(
        "train",
        tables / "rank.train.gz",
        "--valid",
        test,
        "--n-estimators",
        10,
        "-o",
        "m.gf",
        "--json",
    )
    result = json.loads(done.stdout)
    assert result["objective"] == "lambdarank"
    lines = pd.read_csv(test, header=None)[0].str.split(n=1)
    sizes = np.loadtxt(tables / "rank.test.query.gz", int)
    queries = np.repeat(np.arange(len(sizes)), sizes)
    (tmp_path / "q.svm").write_text(
        "".join(f"{a} qid:{q} {b} 999:1\n" for (a, b), q in zip(lines, queries, strict=True))
    )
    assert json.loads(run("eval", "m.gf", "q.svm", "--json").stdout)["metrics"] == result["metrics"]
    assert result["metrics"]["ndcg@10"] > 0.7


def test_libsvm_classes(run, tables):
    run("train", tables / "agaricus.train.libsvm.gz", "--n-estimators", 30, "-o", "m.gf")
    done = run("eval", "m.gf", tables / "agaricus.test.libsvm.gz", "--json")
    assert json.loads(done.stdout)["metrics"]["accuracy"] > 0.995


def test_the_training_file_as_valid_does_not_choose_the_rounds(run, penguins, tmp_path):
    arguments = ["train", penguins, "--target", "species"]
    run(*arguments, "-o", "plain.gf")
    done = run(*arguments, "--valid", penguins, "-o", "watched.gf")
    assert "valid_0 holds training rows" in done.stderr
    assert (tmp_path / "watched.gf").read_bytes() == (tmp_path / "plain.gf").read_bytes()


def test_counts_need_an_objective(run, tmp_path):
    x = np.random.default_rng(0).normal(size=500)
    visits = np.random.default_rng(1).poisson(np.exp(0.3 * x))
    pd.DataFrame({"x": x, "visits": visits}).to_csv(tmp_path / "visits.csv", index=False)
    arguments = ["train", "visits.csv", "--target", "visits", "--n-estimators", 2, "-o", "m.gf"]
    assert "set --objective" in run(*arguments, status=2).stderr
    run(*arguments, "--objective", "poisson")

"""XGBoost's binary files, vector leaves and survival models, against XGBoost."""

import json
import struct
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import gradfold

RNG = np.random.default_rng(6)
X = RNG.normal(size=(400, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
X[::7, 0] = np.nan
VECTORS = {"multi_strategy": "multi_output_tree"}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def matrix(x, y=None, **arguments):
    return xgboost.DMatrix(x, y, enable_categorical=True, nthread=1, **arguments)


def trained(data, **settings):
    return xgboost.train({"max_depth": 3, "nthread": 1} | settings, data, 4)


def imported(content):
    Path("peer").write_bytes(content)
    gradfold.load("peer").save("peer.gf")
    return gradfold.load("peer.gf")


def values(model, x):
    classifies = isinstance(model, gradfold.BoostedClassifier)
    return model.predict_proba(x) if classifies else model.predict(x)


@pytest.mark.parametrize(
    "labels",
    [
        list("abcd"),
        *(np.array([3, 9, 70, 120], kind) for kind in ["i1", "u1", "i2", "i4", "i8"]),
    ],
    ids=lambda labels: str(np.asarray(labels).dtype),
)
def test_a_binary_file_gives_the_model_that_json_gives(labels):
    kinds = np.digitize(Y, [-1, 0, 1])
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical.from_codes(kinds, labels)})
    peer = trained(matrix(frame, Y))
    imported(peer.save_raw("json"))
    expected = Path("peer.gf").read_bytes()
    model = imported(peer.save_raw("ubj"))
    assert Path("peer.gf").read_bytes() == expected
    assert_allclose(model.predict(frame), peer.predict(matrix(frame)), atol=1e-5)


def test_the_command_knows_a_binary_file_by_its_content(run):
    Path("peer").write_bytes(trained(matrix(X, Y)).save_raw("ubj"))
    assert "trees: 4" in run("inspect", "peer").stdout


def length(count):
    return b"L" + struct.pack(">q", count)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (b"[" * 100_000, "nested deeper"),
        (b"[$Z#" + length(2**40), "more values than it has bytes"),
        (b"[" + (b"[$T#" + length(9000)) * 1000 + b"]}", "more values than it has bytes"),
        (b"[$d#" + length(-5), "damaged"),
        (b"S" + length(2**60), "cut short at byte"),
        (b"S" + length(1) + b"\xff}", "not UTF-8"),
        (b"Z}more", "damaged"),
    ],
    ids=range(7),
)
def test_a_damaged_binary_file_gets_one_error(value, words):
    with pytest.raises(ValueError, match=f"cannot load .*peer.*UBJSON.*{words}"):
        imported(b"{" + length(7) + b"learner" + value)


def test_a_binary_file_that_is_cut_anywhere_is_refused():
    content = trained(matrix(X, Y)).save_raw("ubj")
    for size in range(2, len(content), 97):
        with pytest.raises(ValueError, match="cut short"):
            imported(content[:size])


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (np.c_[Y, 5 - Y, X[:, 1]], {}),
        (np.c_[Y, 5 - Y], {"num_parallel_tree": 2, "subsample": 0.7, "grow_policy": "lossguide"}),
        (np.c_[Y, 5 - Y], {"gamma": 1e9}),
        (np.digitize(Y, [-1, 0]), {"objective": "multi:softprob", "num_class": 3}),
        (np.c_[Y > 1, Y < 0], {"objective": "binary:logistic"}),
    ],
)
def test_vector_leaves(y, settings):
    peer = trained(matrix(X, y), **VECTORS, **settings)
    model = imported(peer.save_raw("ubj"))
    raw = peer.predict(matrix(X), output_margin=True)
    assert_allclose(model.predict(X, raw_score=True), raw, atol=1e-5)
    assert_allclose(values(model, X), peer.predict(matrix(X)), atol=1e-5)
    assert_array_equal(model.apply(X), peer.predict(matrix(X), pred_leaf=True))
    assert_allclose(model.explain(X).sum(axis=2), raw, atol=1e-5)
    splits = sum(tree.count("yes=") for tree in peer.get_dump())
    assert model.feature_importances_.sum() == splits
    model.export("back.txt", to="lightgbm")
    assert_allclose(lightgbm.Booster(model_file="back.txt").predict(X), values(model, X))


def test_vector_leaves_before_3_2_lay_among_the_nodes_weights():
    peer = trained(matrix(X, np.c_[Y, 5 - Y]), **VECTORS)
    content = json.loads(peer.save_raw("json"))
    for tree in content["learner"]["gradient_booster"]["model"]["trees"]:
        leaves = np.array(tree["left_children"]) == -1
        rows = np.array(tree["right_children"])
        weights = np.zeros((len(rows), 2))
        weights[leaves] = np.reshape(tree.pop("leaf_weights"), (-1, 2))[rows[leaves]]
        tree["base_weights"] = weights.ravel().tolist()
        tree["right_children"] = np.where(leaves, -1, rows).tolist()
        del tree["sum_hessian"], tree["loss_changes"]
    model = imported(json.dumps(content).encode())
    assert_allclose(model.predict(X), peer.predict(matrix(X)), atol=1e-5)
    with pytest.raises(ValueError, match="how many training rows"):
        model.explain(X)


@pytest.mark.parametrize("objective", ["survival:cox", "survival:aft"])
def test_survival_models(objective):
    times, ended = np.exp(Y), np.arange(400) % 3 > 0
    bounds = {"label_lower_bound": times, "label_upper_bound": np.where(ended, times, np.inf)}
    peer = trained(matrix(X, np.where(ended, times, -times), **bounds), objective=objective)
    model = imported(peer.save_raw("ubj"))
    assert_allclose(model.predict(X), peer.predict(matrix(X)), rtol=1e-5)
    model.export("back.txt", to="lightgbm")
    assert_allclose(lightgbm.Booster(model_file="back.txt").predict(X), model.predict(X))

"""LightGBM's text in both directions: it predicts the same, and a round trip changes nothing."""

import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradfold

RNG = np.random.default_rng(5)
X = RNG.normal(size=(400, 4))
X[:, 3] = RNG.integers(0, 6, 400)
X[::5, 2] = 0
Y = np.abs(X[:, 0] * X[:, 1]) + (X[:, 2] == 0) + X[:, 3] % 2
GRADES = np.digitize(Y, [0.7, 1.5])
X[::9, 1] = np.nan
FOREST = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(text):
    Path("in.txt").write_text(text)
    gradfold.load("in.txt").save("in.gf")
    return gradfold.load("in.gf")


def exported(model, **options):
    model.export("out.txt", to="lightgbm", **options)
    return Path("out.txt").read_text()


def meaning(text):
    return sorted(re.findall(r"^(?:objective=.*|average_output)$", text, re.MULTILINE))


def assert_agrees(model, peer, x=X):
    expected = peer.predict(x)
    if isinstance(model, gradfold.BoostedClassifier):
        found = model.predict_proba(x)[:, 1 if expected.ndim == 1 else slice(None)]
    else:
        found = model.predict(x)
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    if peer.num_trees():
        assert_array_equal(model.apply(x), peer.predict(x, pred_leaf=True))


def assert_goes_both_ways(peer, x=X):
    model = imported(peer.model_to_string())
    assert_agrees(model, peer, x)
    text = exported(model)
    assert meaning(text) == meaning(peer.model_to_string())
    assert_agrees(model, lightgbm.Booster(model_str=text), x)
    assert exported(imported(text)) == text
    for key in ("split_feature", "left_child", "leaf_count", "is_linear"):
        line = re.compile(f"^{key}=.*", re.MULTILINE)
        assert line.findall(text) == line.findall(peer.model_to_string())


def untrained(y, settings, x=X):
    settings = {
        "verbose": -1,
        "num_threads": 1,
        "num_leaves": 8,
        "min_data_per_group": 5,
    } | settings
    group = [20] * 20 if "rank" in settings.get("objective", "") else None
    data = lightgbm.Dataset(x, y, group=group, categorical_feature=[3], params=settings)
    return lightgbm.Booster(settings, data)


def trained(y, settings, x=X):
    peer = untrained(y, settings, x)
    for _ in range(4):
        peer.update()
    return peer


CASES = [
    *((Y, {"objective": name}) for name in ["l1", "huber", "fair", "quantile", "mape", "tweedie"]),
    *((Y - 1, {"objective": name, "reg_sqrt": True}) for name in ["l2", "l1", "fair", "huber"]),
    *((GRADES, {"objective": name}) for name in ["lambdarank", "rank_xendcg"]),
    (GRADES / 2, {"objective": "cross_entropy_lambda"}),
    (GRADES, {"objective": "multiclassova", "num_class": 3, "sigmoid": 0.25}),
    (GRADES > 0, {"objective": "binary", "sigmoid": 0.25}),
    (GRADES > 0, {"objective": "binary", "sigmoid": 0.7, **FOREST}),
    (Y, {"objective": "l2", **FOREST}),
    (Y, {"objective": "l2", "zero_as_missing": True}),
    (Y, {"objective": "l2", "linear_tree": True}),
    (GRADES, {"objective": "multiclass", "num_class": 3, "linear_tree": True}),
    (Y, {"objective": "l2", "min_gain_to_split": 1e9}),
    (Y, {"objective": "l2", "min_gain_to_split": 1e9, "linear_tree": True}),
]


@pytest.mark.parametrize(("y", "settings"), CASES, ids=[str(case[1]) for case in CASES])
def test_a_model_of_lightgbms_comes_and_goes(y, settings):
    assert_goes_both_ways(trained(y, settings))


@pytest.mark.parametrize("settings", [{}, {"objective": "multiclass", "num_class": 3}], ids=str)
def test_a_model_of_no_trees(settings):
    assert_goes_both_ways(untrained(GRADES, {"objective": "l2"} | settings))


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_custom_loss_has_no_objective(outputs):
    peer = untrained(GRADES, {"objective": "none", "num_class": outputs})
    goal = np.c_[Y, -Y, GRADES][:, :outputs].squeeze()
    peer.update(fobj=lambda scores, _: (scores - goal, np.ones_like(scores)))
    assert_goes_both_ways(peer)


def test_a_linear_leaf_may_use_an_ordered_category():
    frame = pd.DataFrame(X).astype({3: "category"})
    frame[0] = pd.cut(X[:, 0], 12, labels=list("abcdefghijkl"))
    peer = trained(X[:, 0], {"objective": "l2", "linear_tree": True}, frame)
    assert_goes_both_ways(peer, frame)


def test_a_linear_leaf_cannot_take_a_number_as_missing():
    model = imported(trained(Y, {"objective": "l2", "linear_tree": True}).model_to_string())
    with pytest.raises(ValueError, match="missing in a linear leaf"):
        exported(model, na=["0"])


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (Y, {"objective": "absolute"}, ["objective=regression_l1"]),
        (Y, {"objective": "huber"}, ["objective=huber"]),
        (Y, {"objective": "quantile"}, ["objective=quantile"]),
        (Y, {"objective": "mape"}, ["objective=mape"]),
        (Y - 1, {"objective": "fair", "reg_sqrt": True}, ["objective=fair sqrt"]),
        (GRADES / 2, {"objective": "cross_entropy_lambda"}, ["objective=cross_entropy_lambda"]),
        (np.where(GRADES, Y, -Y), {"objective": "cox"}, ["objective=poisson"]),
        (np.c_[Y, Y + 1], {"objective": "aft"}, ["objective=poisson"]),
        (Y, {"linear_tree": True}, ["objective=regression"]),
        (np.c_[Y, -Y], {}, []),
    ],
)
def test_our_own_models_name_their_objectives(y, options, expected):
    model = gradfold.BoostedRegressor(n_estimators=4, min_data_per_group=5, **options)
    text = exported(model.fit(X, y, categorical_feature=[3]))
    assert meaning(text) == expected
    assert_agrees(model, lightgbm.Booster(model_str=text))
    # An import lists only the categories that splits use, and changes nothing else.
    again = exported(imported(text))
    assert again.split("tree_sizes")[1] == text.split("tree_sizes")[1]
    assert exported(imported(again)) == again


@pytest.mark.parametrize("labels", [[0.5, 0, 2, 7, 9, 1], [-1, 0, 1, 2, 3, 4], list("abcdef")])
def test_labels_keep_their_kind_though_some_are_forgotten(labels):
    frame = pd.DataFrame(X)
    frame[3] = pd.Categorical.from_codes(X[:, 3].astype(int), labels)
    peer = trained(Y, {"objective": "l2"}, frame)
    text = exported(imported(exported(imported(peer.model_to_string()))))
    assert_allclose(lightgbm.Booster(model_str=text).predict(frame), peer.predict(frame))


def test_several_labels_leave_as_one_against_all():
    model = gradfold.BoostedClassifier(n_estimators=3).fit(X, np.c_[Y > 1, Y < 0.5].astype(int))
    peer = lightgbm.Booster(model_str=exported(model))
    assert_allclose(peer.predict(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (np.c_[Y, Y], {"objective": "poisson"}, "several targets"),
        (Y, {"objective": "quantile", "alpha": [0.1, 0.9]}, "several quantiles"),
    ],
)
def test_a_link_that_lightgbm_lacks_is_refused(y, options, words):
    with pytest.raises(ValueError, match=words):
        exported(gradfold.BoostedRegressor(n_estimators=1, **options).fit(X, y))

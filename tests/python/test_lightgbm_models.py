"""A Booster of gradfold.lightgbm says of a model what LightGBM says of the same text."""

import copy
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import gradfold
import gradfold.lightgbm as lgb
from gradfold.lightgbm.basic import LightGBMError

KINDS = {
    "regression": {},
    "binary": {"objective": "binary", "sigmoid": 2},
    "classes": {"objective": "multiclass", "num_class": 3},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "subsample": 0.7},
    "dart": {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    "linear": {"linear_tree": True},
    "zero": {"zero_as_missing": True},
    "no missing": {"use_missing": False},
    "root": {"reg_sqrt": True},
}


def table(count=500, seed=0):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.normal(size=(count, 3)).round(1), columns=["a b", "é", "c"])
    x["shop"] = pd.Categorical(random.choice(list("pqrstuv"), count))
    x["code"] = random.choice([-1, 0, 3, 40, 250_000], count)
    signal = x["a b"] + x["é"] * x["c"] + x["shop"].cat.codes % 2 + (x["code"] > 30)
    x.loc[::9, "a b"] = np.nan
    return x, signal.to_numpy()


def trained(module, kind):
    x, signal = table()
    objective = KINDS[kind].get("objective")
    y = {"binary": signal > 1, "multiclass": np.digitize(signal, [0, 1.5])}.get(objective, signal)
    params = {"verbose": -1, "n_jobs": 1, "num_leaves": 9, "min_data_per_group": 5, "cat_smooth": 1}
    data = module.Dataset(x, y, categorical_feature=["shop", "code"])
    return module.train(params | KINDS[kind], data, 6), y


def assert_close(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_close(ours[key], theirs[key])
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    else:
        assert ours == (pytest.approx(theirs, 1e-5, 1e-6) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize("trainer", [lgb, lightgbm])
@pytest.mark.parametrize("kind", KINDS)
def test_every_prediction_is_lightgbms(kind, trainer):
    booster, _ = trained(trainer, kind)
    text = booster.model_to_string()
    ours = booster if trainer is lgb else lgb.Booster(model_str=text)
    theirs = lightgbm.Booster(model_str=text)
    x, _ = table(80, seed=1)
    x["shop"] = (
        x["shop"]
        .cat.rename_categories({"p": "unseen"})
        .cat.reorder_categories([*"vutsrq", "unseen"])
    )
    x["code"] = x["code"].replace({3: 7}) + 0.5
    forms = [{}, {"raw_score": True}, {"pred_leaf": True}]
    forms += [] if kind == "linear" else [{"pred_contrib": True}]
    for form in forms:
        for rounds in ({}, {"num_iteration": 2}, {"start_iteration": 2, "num_iteration": 3}):
            expected = theirs.predict(x, **form, **rounds)
            got = ours.predict(x, **form, **rounds)
            np.testing.assert_allclose(got, expected, 1e-9, 1e-9, strict=True)
    for again in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        np.testing.assert_array_equal(again.predict(x), ours.predict(x))
        assert again.model_to_string() == ours.model_to_string()


@pytest.mark.parametrize("kind", ["regression", "classes", "forest", "linear"])
def test_every_description_is_lightgbms(kind):
    ours, _ = trained(lgb, kind)
    theirs = lightgbm.Booster(model_str=ours.model_to_string())
    dumps = [one.dump_model(num_iteration=4) for one in (ours, theirs)]
    for dump in dumps:
        del dump["feature_infos"]  # LightGBM lists them only for a model that it has trained
    assert_close(*dumps)
    pd.testing.assert_frame_equal(
        *(one.trees_to_dataframe() for one in (ours, theirs)), check_dtype=False, atol=1e-6
    )
    for method in ("feature_name", "num_trees", "current_iteration", "upper_bound", "lower_bound"):
        assert getattr(ours, method)() == pytest.approx(getattr(theirs, method)())
    for kind in ("split", "gain"):
        totals = (one.feature_importance(kind, 3) for one in (ours, theirs))
        np.testing.assert_allclose(*totals, 1e-5, strict=True)
    for got, expected in zip(
        *(one.get_split_value_histogram(0) for one in (ours, theirs)), strict=True
    ):
        np.testing.assert_allclose(got, expected)
    assert (
        theirs.params["num_leaves"]
        == lgb.Booster(model_str=ours.model_to_string()).params["num_leaves"]
        == 9
    )


@pytest.mark.parametrize("kind", ["regression", "binary", "classes"])
def test_leaves_are_refitted_and_set_as_in_lightgbm(kind):
    ours, y = trained(lgb, kind)
    theirs = lightgbm.Booster(model_str=ours.model_to_string())
    x, _ = table()
    more = {"weight": np.linspace(0.5, 2, 300), "decay_rate": 0.4}
    refitted = (one.refit(x[:300], y[::-1][:300], **more).predict(x) for one in (ours, theirs))
    np.testing.assert_allclose(*refitted, 1e-5, 1e-6)
    for one in (ours, theirs):
        one.set_leaf_output(1, 2, one.get_leaf_output(0, 3) + 1)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), 1e-12)
    before = ours.predict(x)
    assert ours.model_to_string() != ours.shuffle_models().model_to_string()
    np.testing.assert_allclose(ours.predict(x), before, 1e-9)


def test_every_form_of_rows_predicts_alike():
    x = np.random.default_rng(0).normal(size=(300, 4)).clip(0)
    y = np.digitize(x[:, 0] + x[:, 1], [0.2, 1])
    ours = lgb.train(KINDS["classes"], lgb.Dataset(x, y, feature_name=list("abcd")), 30)
    theirs, expected = lightgbm.Booster(model_str=ours.model_to_string()), ours.predict(x)
    named = dict(zip("abcd", x.T, strict=True))
    frames = [pd.DataFrame(named)[list("dcab")], pl.DataFrame(named), pa.table(named)]
    for form in (x.tolist(), scipy.sparse.coo_array(x), *frames):
        np.testing.assert_array_equal(ours.predict(form), expected)
    np.testing.assert_array_equal(ours.predict(x[:1]), expected[:1])
    sparse = scipy.sparse.csc_matrix(x)
    for got, wanted in zip(
        *(one.predict(sparse, pred_contrib=True) for one in (ours, theirs)), strict=True
    ):
        assert got.format == wanted.format
        np.testing.assert_allclose(got.toarray(), wanted.toarray(), atol=1e-9)
    for rows, more in (
        (x[:, :1], {"predict_disable_shape_check": True}),
        (x, {"pred_early_stop": True, "pred_early_stop_freq": 4, "pred_early_stop_margin": 2}),
    ):
        np.testing.assert_allclose(ours.predict(rows, **more), theirs.predict(rows, **more))
        assert not np.allclose(ours.predict(rows, **more), expected)
    with pytest.raises(LightGBMError, match=r"features in data \(3\)"):
        ours.predict(x[:, :3])
    with pytest.raises(LightGBMError, match="'a' at position 0"):
        ours.predict(frames[0], validate_features=True)


def test_columns_move_only_by_names_that_are_theirs():
    x = np.random.default_rng(0).random((200, 2))
    booster = lgb.train({}, lgb.Dataset(pd.DataFrame(x, columns=[1, 0]), x[:, 0]), 2)
    np.testing.assert_array_equal(booster.predict(pd.DataFrame(x)), booster.predict(x))
    with pytest.raises(ValueError, match="each other's names"):
        lgb.Dataset(pd.DataFrame(x, columns=["a", "b"]), feature_name=["b", "a"]).construct()


def test_a_damaged_text_is_an_error(tmp_path):
    text = trained(lgb, "regression")[0].model_to_string()
    for damaged in (text[:900], text[:-5], text.replace("left_child=", "left_child=99 "), ""):
        with pytest.raises(LightGBMError):
            lgb.Booster(model_str=damaged)
    (path := tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert lgb.Booster(model_file=path).model_to_string() == text


@pytest.mark.filterwarnings("ignore:The argument .eval_set")
def test_the_estimators_fit_as_lightgbms_do():
    random = np.random.default_rng(0)
    x = random.integers(1, 6, (900, 3))
    y = np.array(["low", "mid", "top"])[
        np.digitize(x @ [1, 0.7, 0] + random.normal(size=900), [4, 6])
    ]

    def script(module):
        model = module.LGBMClassifier(
            num_leaves=4,
            class_weight={"mid": 2},
            min_child_samples=1,
            verbose=-1,
            lambda_l2=3,
            n_jobs=1,
        )
        return model.fit(
            x[:600],
            y[:600],
            eval_set=[(x[600:], y[600:])],
            eval_metric=["error", lambda truth, chances: ("mine", chances[:, 0] @ truth, False)],
            eval_class_weight=["balanced"],
            callbacks=[module.early_stopping(4, verbose=False)],
        )

    ours, theirs = script(lgb), script(lightgbm)
    assert clone(ours).get_params() == theirs.get_params()
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), 1e-5)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    assert_close(ours.evals_result_, theirs.evals_result_)
    for name in ("best_iteration_", "n_iter_", "objective_", "feature_name_", "n_classes_"):
        assert getattr(ours, name) == getattr(theirs, name)


@parametrize_with_checks(
    [
        kind(n_estimators=20, min_child_samples=1, min_data_in_bin=1)
        for kind in (lgb.LGBMClassifier, lgb.LGBMRegressor)
    ],
    expected_failed_checks=lambda model: model._more_tags()["_xfail_checks"],
)
def test_the_estimators_follow_scikit_learns_rules(estimator, check):
    check(estimator)


def test_it_needs_neither_lightgbm_nor_scikit_learn():
    script = """
import sys
sys.modules.update(dict.fromkeys(["lightgbm", "sklearn", "pandas", "scipy"]))
import numpy as np, gradfold.lightgbm as lgb
x = np.arange(200.0).reshape(100, 2)
booster = lgb.train({}, lgb.Dataset(x, x[:, 0]), 3)
print(lgb.Booster(model_str=booster.model_to_string()).num_trees(), hasattr(lgb, "LGBMRanker"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3 False\n"


def test_our_own_estimators_take_the_aliases_and_give_a_booster():
    x, y = table()
    own = {"n_estimators": 4, "colsample_bytree": 0.6, "reg_lambda": 2.0, "random_state": 1}
    aliases = {"num_round": 4, "feature_fraction": 0.6, "lambda_l2": 2.0, "seed": 1}
    model = gradfold.BoostedRegressor(**aliases, force_row_wise=True)
    assert model.get_params() == gradfold.BoostedRegressor(**own).get_params()
    assert clone(model).set_params(eta=0.3).learning_rate == 0.3
    with pytest.raises(ValueError, match="the same parameter"):
        gradfold.BoostedRegressor(eta=0.1, learning_rate=0.2)
    with pytest.raises(ValueError, match="class_weight"):
        gradfold.BoostedClassifier(is_unbalance=True)
    model.fit(x, y, callbacks=[lgb.log_evaluation(0)])
    assert (model.n_iter_, model.n_features_, model.objective_) == (4, 5, "regression")
    np.testing.assert_allclose(model.booster_.predict(x), model.predict(x), 1e-12)
    np.testing.assert_array_equal(model.booster_.feature_importance(), model.feature_importances_)

"""gradfold.lightgbm trains, scores and stops as LightGBM does."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.model_selection import KFold

import gradfold.lightgbm as lgb
from gradfold._lightgbm_parameters import BY_ANY_NAME, PARAMETERS
from gradfold.lightgbm.basic import LightGBMError

# Leaves may be of any size, since LightGBM only estimates their rows.
QUIET = {"verbose": -1, "num_threads": 1, "num_leaves": 4, "min_data_in_leaf": 1}


def rows(count=900, seed=0):
    """Each value has a bin to itself in both libraries, so their trees are the same."""
    random = np.random.default_rng(seed)
    x = random.integers(1, 7, (count, 4)).astype(float)
    signal = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 15 + random.normal(size=count) / 2
    return x, signal, random.uniform(0.5, 2, count)


def labels_for(objective, signal):
    if objective in ("poisson", "gamma", "tweedie"):
        return np.exp(signal / 2)
    if objective.startswith("cross_entropy"):
        return 1 / (1 + np.exp(-signal))
    if objective.startswith("multi"):
        return np.digitize(signal, [0.3, 1.2])
    return signal > 0.7 if objective == "binary" else signal


def with_both(script):
    return script(lgb), script(lightgbm)


def test_the_table_has_every_parameter_and_alias_of_lightgbm():
    theirs = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    assert {name: set(names) for name, names in theirs.items()} == {
        name: {name, *parameter.aliases} for name, parameter in PARAMETERS.items()
    }
    assert len(BY_ANY_NAME) == sum(map(len, theirs.values()))
    x, y, _ = rows(50)
    text = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, y), 100).model_to_string()
    for name, default in re.findall(r"^\[(\w+): (.+)\]$", text, re.MULTILINE):
        if PARAMETERS[name].use != "inert" and name not in ("verbosity", "metric"):
            ours = PARAMETERS[name].default
            assert ours == (default if isinstance(ours, str) else float(default)), name


CHANGES = {
    "boosting": "dart",
    "data_sample_strategy": "goss",
    "monotone_constraints": [1, -1, 0, 0],
    "interaction_constraints": [[0], [1, 2]],
    "feature_contri": [0.1, 1, 1, 1],
    "max_bin_by_feature": [2, 9, 9, 9],
    "label_gain": [0, 5, 6],
    "categorical_feature": [0],
    "objective": "huber",
    "num_leaves": 2,
    "max_depth": 1,
    "max_bin": 3,
    "min_data_in_leaf": 300,
    "min_data_in_bin": 300,
    "bin_construct_sample_cnt": 8,
    "min_sum_hessian_in_leaf": 300,
    "min_gain_to_split": 60,
    "max_delta_step": 0.1,
    "min_data_per_group": 400,
    "max_cat_threshold": 1,
    "max_cat_to_onehot": 9,
    "cat_smooth": 500,
    "cat_l2": 500,
    "max_drop": 1,
    "lambdarank_truncation_level": 2,
    "tweedie_variance_power": 1.1,
    "monotone_penalty": 2,
    "num_iterations": 2,
}
BAGGING = {"bagging_freq": 1, "bagging_fraction": 0.8}
DART = {"boosting": "dart", "drop_rate": 0.7, "skip_drop": 0.2}
CONTEXTS = {
    "bagging_fraction bagging_seed seed bagging_freq": BAGGING,
    "bagging_by_query": BAGGING | {"objective": "lambdarank"},
    "pos_bagging_fraction neg_bagging_fraction": {"objective": "binary", "bagging_freq": 1},
    "feature_fraction_seed": {"feature_fraction": 0.5},
    "extra_seed": {"extra_trees": True},
    "objective_seed": {"objective": "rank_xendcg"},
    "drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop drop_seed": DART,
    "top_rate other_rate data_sample_strategy": {"learning_rate": 0.5},
    "top_rate other_rate": {"boosting": "goss"},
    "linear_lambda": {"linear_tree": True},
    "monotone_penalty": {"monotone_constraints": [0, 1, 1, 0]},
    "min_data_per_group max_cat_threshold cat_l2 cat_smooth max_cat_to_onehot": {
        "cat_feature": [0]
    },
    "is_unbalance scale_pos_weight sigmoid": {"objective": "binary"},
    "alpha": {"objective": "quantile"},
    "fair_c": {"objective": "fair"},
    "poisson_max_delta_step": {"objective": "poisson"},
    "tweedie_variance_power": {"objective": "tweedie"},
    "lambdarank_truncation_level lambdarank_norm label_gain": {"objective": "lambdarank"},
    "lambdarank_position_bias_regularization": {"objective": "lambdarank"},
}
# These act on the loop, on metrics, on files or on predictions, and have tests of their own.
ELSEWHERE = re.compile(
    "num_threads|device_type|verbosity|early_stopping|first_metric|refit|num_class|metric|eval_at|"
    r"multi_error|auc_mu|header|\w+_column|pred"
)


@pytest.mark.parametrize(
    "name",
    [
        n
        for n, one in PARAMETERS.items()
        if one.use in ("option", "layer") and not ELSEWHERE.match(n)
    ],
)
def test_an_honoured_parameter_changes_the_trees(name):
    context = {}
    for names, needed in CONTEXTS.items():
        context |= needed if name in names.split() else {}
    x, signal, _ = rows()
    x[x[:, 0] == 3, 0], x[x[:, 0] == 5, 0] = 0, np.nan
    objective = context.get("objective", "")
    y = labels_for("multi" if "rank" in objective else objective, signal)
    usual = context.get(name, PARAMETERS[name].default)
    if name in CHANGES:
        value = CHANGES[name]
    elif isinstance(usual, bool):
        value = not usual
    else:
        value = usual + 1 if isinstance(usual, int) else usual / 2 or 50.0

    def scores(more):
        data = lgb.Dataset(x, y, group=[30] * 30, position=np.arange(len(y)) % 5)
        return lgb.train(QUIET | context | more, data, 12).predict(x, raw_score=True)

    assert not np.allclose(scores({}), scores({name: value}), 1e-9, 1e-9)


def test_a_refused_parameter_is_named_with_what_to_do():
    x, y, _ = rows(50)
    for parameter in (one for one in PARAMETERS.values() if one.use == "refused"):
        value = {str: "advanced", list: [1, 1, 1, 1], bool: True}.get(type(parameter.default), 2)
        params = {(parameter.aliases or [parameter.name])[0]: value, "mc": [1, 0, 0, 0]}
        with pytest.raises(LightGBMError, match=f"{parameter.name}.*{re.escape(parameter.target)}"):
            lgb.train(params, lgb.Dataset(x, y))
        lgb.train({parameter.name: parameter.default}, lgb.Dataset(x, y), 1)


def test_a_dataset_hands_its_own_parameters_to_training():
    x, y, _ = rows()
    for params in ({"linear_tree": True}, {"max_bin": 3}, {"use_missing": False}):
        text = lgb.train({}, lgb.Dataset(x, y, params=params), 2).model_to_string()
        assert text == lgb.train(params, lgb.Dataset(x, y), 2).model_to_string()
    with pytest.raises(LightGBMError, match="parser_config_file"):
        lgb.train({}, lgb.Dataset(x, y, params={"parser_config_file": "parser.json"}))


def test_what_counts_for_nothing_is_warned_of():
    x, y, _ = rows(50)
    with pytest.warns(UserWarning, match="num_leafs.*num_lea"):
        lgb.train({"num_leafs": 3, "verbose": -1}, lgb.Dataset(x, y), 1)
    with pytest.warns(UserWarning, match="eta=0.5 is ignored, since learning_rate"):
        lgb.LGBMRegressor(eta=0.5, n_estimators=1).fit(x, y)
    with pytest.raises(LightGBMError, match="num_leaves should be of type int"):
        lgb.train({"num_leaves": 3.5}, lgb.Dataset(x, y))


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("regression", "l1,l2,rmse,mape,huber,fair,quantile,r2"),
        ("poisson", "poisson,gamma,gamma_deviance,tweedie"),
        ("binary", "binary_logloss,binary_error,auc,average_precision,l2"),
        ("cross_entropy", "xentropy,kldiv,xentlambda"),
        ("multiclass", "multi_logloss,multi_error,auc_mu"),
        ("multiclassova", ""),
    ],
)
def test_the_trees_and_the_metrics_are_lightgbms(objective, metrics, weighs):
    x, signal, weights = rows()
    y, weights = labels_for(objective, signal), weights if weighs else np.ones(len(x))
    params = QUIET | {"objective": objective, "metric": metrics}
    params |= {"num_class": 3} if "multi" in objective else {}
    params |= {"boost_from_average": False} if objective == "multiclassova" else {}

    def script(module):
        data, history = module.Dataset(x[:600], y[:600], weight=weights[:600]), {}
        sets = [data, module.Dataset(x[600:], y[600:], data, weights[600:])]
        booster = module.train(params, data, 5, sets, callbacks=[module.record_evaluation(history)])
        return booster.predict(x), history

    (ours, our_history), (theirs, their_history) = with_both(script)
    np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)
    assert list(our_history) == list(their_history) == ["training", "valid_1"]
    for name, history in their_history.items():
        assert list(our_history[name]) == list(history)
        for metric, values in history.items():
            np.testing.assert_allclose(our_history[name][metric], values, 1e-4, err_msg=metric)


def test_a_random_forest_of_many_classes_is_as_sure_as_lightgbms():
    classes = np.arange(900) % 10
    x = np.column_stack([classes, classes]) + 1.0
    params = QUIET | {
        "boosting": "rf",
        "feature_fraction": 0.5,
        "objective": "softmax",
        "num_class": 10,
    }
    ours, theirs = with_both(
        lambda module: module.train(params, module.Dataset(x, classes), 2).predict(x)
    )
    np.testing.assert_allclose(ours, theirs, 1e-4)


def test_ranking_metrics_are_lightgbms_where_no_scores_tie():
    x, signal, offsets = rows()
    y = labels_for("multi", signal)
    params = QUIET | {"metric": ["ndcg", "map"], "eval_at": [3, 1], "label_gain": [0, 2, 3]}

    def script(module):
        data = module.Dataset(x, y, group=[9] * 100, init_score=offsets)
        booster = module.Booster(params, data)
        booster.update()
        return booster.eval_train()

    for ours, theirs in zip(*with_both(script), strict=True):
        assert ours[:2] + ours[3:] == theirs[:2] + theirs[3:4]
        assert ours[2] == pytest.approx(theirs[2], 1e-6)


@pytest.mark.parametrize(
    "stopping",
    [{}, {"first_metric_only": True}, {"min_delta": 0.01}, {"min_delta": [0.0, 0.02]}],
)
def test_early_stopping_and_a_schedule_end_where_lightgbms_do(stopping):
    x, y, _ = rows()

    def script(module):
        data = module.Dataset(x[:600], y[:600])
        callbacks = [
            module.early_stopping(3, verbose=False, **stopping),
            module.reset_parameter(learning_rate=lambda round: 0.9 * 0.97**round),
        ]
        sets = [data, data.create_valid(x[600:], y[600:])]
        return module.train(QUIET | {"metric": "l2,l1"}, data, 60, sets, callbacks=callbacks)

    ours, theirs = with_both(script)
    assert ours.best_iteration == theirs.best_iteration == ours.num_trees() < 57
    assert ours.best_score["valid_1"] == pytest.approx(theirs.best_score["valid_1"], 1e-5)


def test_a_custom_loss_and_metric_see_every_row_in_order():
    x, signal, weights = rows()
    y = labels_for("multi", signal)
    weights[::7] = 0

    def loss(scores, data):
        chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        factors = data.get_weight()[:, None]
        truth = np.eye(3)[data.get_label().astype(int)]
        return (chances - truth) * factors, chances * (1 - chances) * factors

    def metric(scores, data):
        return "own", float(scores[:, 0] @ np.arange(data.num_data())), True

    def script(module):
        data = module.Dataset(x, y, weight=weights)
        params = QUIET | {"objective": loss, "num_class": 3}
        return module.train(params, data, 4, [data], feval=metric)

    ours, theirs = with_both(script)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), 1e-4, 1e-6)
    assert ours.best_score["training"] == pytest.approx(theirs.best_score["training"], 1e-4)
    again = lightgbm.Booster(model_str=ours.model_to_string())
    np.testing.assert_allclose(again.predict(x), ours.predict(x), 1e-12)


@pytest.mark.parametrize("boosting", ["gbdt", "dart", "rf", "goss"])
def test_the_scores_of_every_set_are_the_models(boosting):
    x, y, weights = rows()
    weights[::5] = 0
    params = QUIET | {"boosting": boosting, "skip_drop": 0, "learning_rate": 0.5}
    params |= BAGGING if boosting != "goss" else {}
    whole = lgb.Dataset(x, y, weight=weights, init_score=y / 9)
    booster = lgb.Booster(params, whole.subset(range(0, 900, 2)))
    booster.add_valid(whole.subset(range(1, 900, 2)), "early")
    for _ in range(5):
        booster.update()
    booster.add_valid(lgb.Dataset(x[:50], y[:50], init_score=y[:50] / 9), "late")
    seen = []

    def keep(scores, _):
        seen.append(scores)
        return []

    booster.eval_train(keep), booster.eval_valid(keep)
    expected = booster.predict(x) + y / 9
    for scores, wanted in zip(seen, [expected[::2], expected[1::2], expected[:50]], strict=True):
        np.testing.assert_allclose(scores, wanted, 1e-9, 1e-12)


def test_a_booster_is_steered_between_rounds_as_lightgbms_is():
    x, y, weights = rows()

    def script(module):
        data = module.Dataset(x, y, free_raw_data=False)
        booster = module.Booster(QUIET, data)
        booster.update(), booster.update()
        booster.reset_parameter({"num_leaves": 3, "lambda_l2": 50, "learning_rate": 0.4}).update()
        booster.update()
        booster.rollback_one_iter().update(module.Dataset(x[:500], y[:500], data, weights[:500]))
        booster.update(fobj=lambda scores, rows: (scores - rows.get_label(), np.full(500, 2)))
        booster.reset_parameter({"min_gain_to_split": 1e9})
        assert booster.update(fobj=lambda scores, _: (scores, np.ones(500)))
        return booster

    ours, theirs = with_both(script)
    assert ours.current_iteration() == theirs.current_iteration() == 5
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), 1e-5)


def test_cross_validation_gives_lightgbms_results():
    x, y, weights = rows()

    def script(module):
        return module.cv(
            QUIET | {"learning_rate": 0.9},
            module.Dataset(x, y, weight=weights),
            40,
            KFold(3, shuffle=True, random_state=1),
            callbacks=[module.early_stopping(2, verbose=False)],
            eval_train_metric=True,
            return_cvbooster=True,
        )

    ours, theirs = with_both(script)
    our_team, their_team = ours.pop("cvbooster"), theirs.pop("cvbooster")
    assert our_team.best_iteration == their_team.best_iteration < 38
    assert ours.keys() == theirs.keys()
    for key, values in theirs.items():
        np.testing.assert_allclose(ours[key], values, 1e-3)
    again = lgb.CVBooster().model_from_string(our_team.model_to_string())
    np.testing.assert_allclose(again.predict(x), their_team.predict(x), 1e-4, 1e-5)


def test_folds_bin_once_and_keep_queries_whole(monkeypatch):
    x, signal, _ = rows()
    calls, real = [], lgb._dataset._core.bin_table
    monkeypatch.setattr(lgb._dataset._core, "bin_table", lambda *a: calls.append(a) or real(*a))
    data = lgb.Dataset(x, labels_for("multi", signal), group=[9] * 100)
    result = lgb.cv(QUIET | {"objective": "lambdarank"}, data, 3, return_cvbooster=True)
    lgb.train(QUIET, data, 1)
    assert len(calls) == 1
    for booster in result["cvbooster"].boosters:
        assert booster.valid_sets[0].get_group().tolist() == [9] * 20


def test_training_goes_on_with_the_first_models_columns_and_categories():
    random = np.random.default_rng(0)
    worth = {"b": 1.0, "d": -1.0, "a": 3.0, "c": -3.0}

    def frame(labels):
        shops = random.choice(labels, 400)
        x = pd.DataFrame({"shop": pd.Categorical(shops), "size": random.random(400)})
        return x, x["size"] + [worth[shop] for shop in shops]

    params = QUIET | {"learning_rate": 0.5}
    first = lgb.train(params, lgb.Dataset(*frame(["b", "d"])), 10)
    x, y = frame(list(worth))
    second = lgb.train(params, lgb.Dataset(x[["size", "shop"]], y), 25, init_model=first)
    assert second.pandas_categorical == [["b", "d", "a", "c"]]
    np.testing.assert_array_equal(second.predict(x, num_iteration=10), first.predict(x))
    assert np.abs(second.predict(x) - y).max() < 0.3


def test_the_text_is_the_same_on_any_threads_and_from_any_form_of_the_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 6)) * (random.random((20_000, 6)) < 0.7)
    y = x[:, 0] * x[:, 1] > 0
    params = BAGGING | {"objective": "binary", "feature_fraction": 0.7}
    forms = [x, np.asfortranarray(x), scipy.sparse.csc_matrix(x), [x[:5], x[5:]]]
    texts = {
        lgb.train(params | {"n_jobs": threads}, lgb.Dataset(form, y), 5).model_to_string()
        for threads, form in enumerate(forms, 1)
    }
    assert len(texts) == 1


def test_a_changed_array_is_never_trained_on_in_silence():
    x, y, _ = rows()
    viewed, copied = lgb.Dataset(x, y), lgb.Dataset(x, y).construct()
    before = lgb.train(QUIET, viewed, 2).model_to_string()
    x[:, 0] = -x[:, 0]
    assert lgb.train(QUIET, copied, 2).model_to_string() == before
    with pytest.raises(LightGBMError, match="has changed"):
        lgb.train(QUIET, viewed, 2)


@pytest.mark.parametrize(
    ("params", "fields", "message"),
    [
        ({}, {"label": [1.0, np.nan, 2.0]}, "nan at row 1"),
        ({}, {"label": [1, 2]}, r"Length of label \(2\)"),
        ({}, {"weight": [1, -1, 1]}, "negative at row 1"),
        ({}, {"group": [2, 2]}, "Sum of query counts"),
        ({}, {"init_score": np.zeros((3, 2))}, "init_score has 2"),
        ({"objective": "binary"}, {"label": [0, 1, 2]}, "both 1 and 2"),
        ({"objective": "softmax", "num_class": 2}, {"label": [0, 1, 2]}, "row 2 has 2"),
        ({"objective": "lambdarank"}, {}, "needs group"),
        ({"objective": "regresion"}, {}, "regression"),
        ({"metric": "multi_logloss"}, {}, "does not suit"),
        ({"num_leaves": 1}, {}, "num_leaves"),
    ],
)
def test_bad_input_is_an_error_that_says_where(params, fields, message):
    with pytest.raises(LightGBMError, match=message):
        lgb.train(params, lgb.Dataset(np.eye(3), **({"label": [0, 1, 1]} | fields)), 1)


def test_an_error_in_a_custom_loss_passes_as_it_is():
    x, y, _ = rows(50)

    def loss(*_):
        raise ValueError("mine")

    with pytest.raises(ValueError, match="mine") as caught:
        lgb.train({"objective": loss}, lgb.Dataset(x, y))
    assert caught.type is ValueError


def test_files_give_what_their_rows_do(tmp_path):
    x, y, weights = rows(300)
    x[:, 3] *= x[:, 3] > 3
    expected = lgb.train(QUIET, lgb.Dataset(x, y, weight=weights), 3).predict(x)
    table, pairs, stored = (tmp_path / name for name in ("rows.csv", "rows.svm", "rows.bin"))
    pd.DataFrame(x, columns=list("abcd")).assign(w=weights, y=y).to_csv(table, index=False)
    pairs.write_text(
        "".join(
            f"{label} " + " ".join(f"{at}:{value}" for at, value in enumerate(row) if value) + "\n"
            for label, row in zip(y, x, strict=True)
        )
    )
    np.savetxt(f"{pairs}.weight", weights, newline="\r\n", encoding="utf-8-sig")
    lgb.Dataset(x, y, weight=weights).save_binary(stored)
    for path in (pairs, stored):
        booster = lgb.train(QUIET, lgb.Dataset(path), 3)
        np.testing.assert_array_equal(booster.predict(path), expected)
    roles = {"header": True, "label": "name:y", "weight": "name:w"}
    booster = lgb.train(QUIET | roles, lgb.Dataset(table), 3)
    assert booster.feature_name() == list("abcdw")
    np.testing.assert_array_equal(booster.predict(np.c_[x, weights]), expected)

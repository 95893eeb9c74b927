"""The libraries that people use beside LightGBM work beside Gradfold."""

import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import pytest
import shap
import sklearn
from optuna_integration import LightGBMPruningCallback
from sklearn.model_selection import GridSearchCV, GroupKFold

import gradfold
import gradfold.lightgbm as lgb

pytestmark = pytest.mark.neighbours
plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def table():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(300, 2)), columns=["size", "<b>$a_$"])
    x["shop"] = pd.Categorical(random.choice(["north", "south"], 300))
    return x, (x["size"] * x["<b>$a_$"] + (x["shop"] == "north")).to_numpy()


@pytest.mark.parametrize("kind", [gradfold.BoostedRegressor, lgb.LGBMRegressor])
def test_shap_plots_an_explanation(kind):
    x, y = table()
    x.columns = ["size", "age", "shop"]
    model = kind(n_estimators=5).fit(x, y)
    explained = model.explanation(x)
    np.testing.assert_allclose(explained.values.sum(1) + explained.base_values, model.predict(x))
    np.testing.assert_array_equal(explained.data[:, 0], x["size"])
    for plot, part in (
        (shap.plots.beeswarm, explained),
        (shap.plots.bar, explained),
        (shap.plots.waterfall, explained[0]),
        (shap.plots.scatter, explained[:, "shop"]),
    ):
        plt.figure()
        plot(part, show=False)
        assert any("shop" in text.get_text() for text in plt.gcf().findobj(plt.Text))


def test_an_explanation_of_classes_has_them_on_its_last_axis():
    x, y = table()
    model = gradfold.BoostedClassifier(n_estimators=3).fit(
        x, np.array(list("abc"))[np.digitize(y, [0, 1])]
    )
    explained = model.explanation(x[x.columns[::-1]])
    assert explained.data[:, 2].tolist() == x["shop"].tolist()
    np.testing.assert_array_equal(explained[:, :, "b"].values, model.explain(x)[:, 1, :-1])


@pytest.mark.parametrize("form", ["train", "cv", "own estimator"])
def test_optuna_prunes_a_trial(form):
    x, y = table()

    def objective(trial):
        rate = trial.suggest_float("rate", 1e-3, 1)
        data = lgb.Dataset(x[:200], y[:200])
        pruner = LightGBMPruningCallback(trial, "mse" if form == "own estimator" else "l2")
        if form == "train":
            lgb.train({"eta": rate}, data, 5, [lgb.Dataset(x[200:], y[200:])], callbacks=[pruner])
        elif form == "cv":
            lgb.cv({"eta": rate}, data, 5, stratified=False, callbacks=[pruner])
        else:
            model = gradfold.BoostedRegressor(n_estimators=5, eta=rate, metric="mse")
            model.fit(x[:200], y[:200], eval_set=[(x[200:], y[200:])], callbacks=[pruner])
        return 0

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    for rate in (0.4, 0.001):
        study.enqueue_trial({"rate": rate})
    study.optimize(objective, n_trials=2)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]


@pytest.mark.parametrize("kind", [gradfold.BoostedRegressor, lgb.LGBMRegressor])
def test_scikit_learn_routes_weights_and_groups(kind):
    x, y = table()
    weights, groups = np.linspace(0.1, 3, len(y)), np.arange(len(y)) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind(n_estimators=3).set_fit_request(sample_weight=True)
        search = GridSearchCV(
            model.set_score_request(sample_weight=False), {"num_leaves": [4]}, cv=GroupKFold(2)
        )
        search.fit(x, y, sample_weight=weights, groups=groups)
    direct = kind(n_estimators=3, num_leaves=4).fit(x, y, sample_weight=weights)
    np.testing.assert_array_equal(search.predict(x), direct.predict(x))


def test_mlflow_and_shap_take_the_layer_for_lightgbm(tmp_path, monkeypatch):
    script = """
import pathlib, pickle, numpy as np, gradfold, gradfold.lightgbm as lgb
lgb.stand_in()
import lightgbm, mlflow, shap
assert lightgbm is lgb
x = np.random.default_rng(0).random((200, 3))
booster = lightgbm.train({}, lightgbm.Dataset(x, x[:, 0]), 3)
own = gradfold.BoostedRegressor().fit(x, x[:, 0])
layered = lgb.LGBMRegressor(n_estimators=3).fit(x, x[:, 0])
with mlflow.start_run():
    logged = [(booster, mlflow.lightgbm.log_model(booster, name="booster", pip_requirements=[]))]
    for model in (own, layered):
        form = {"serialization_format": "cloudpickle", "pip_requirements": []}
        logged.append((model, mlflow.sklearn.log_model(model, name="model", **form)))
for model, record in logged:
    assert (mlflow.pyfunc.load_model(record.model_uri).predict(x) == model.predict(x)).all()
assert np.allclose(shap.TreeExplainer(layered)(x).values, layered.explanation(x).values)
pathlib.Path("layered.pickle").write_bytes(pickle.dumps(layered))
print("same")
"""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("same\n")
    assert type(pickle.loads((tmp_path / "layered.pickle").read_bytes()).booster_) is lgb.Booster


def test_the_plots_show_the_model_and_its_names_as_text():
    x, y = table()
    model = lgb.LGBMRegressor(n_estimators=5, num_leaves=6).fit(x, y, eval_set=[(x[:99], y[:99])])
    bars = lgb.plot_importance(model)
    assert [bar.get_width() for bar in bars.patches] == sorted(model.feature_importances_)
    bars.figure.canvas.draw()  # which fails if a name is read as mathematics
    [curve] = lgb.plot_metric(model).lines
    assert curve.get_ydata().tolist() == model.evals_result_["valid_0"]["l2"]
    splits = lgb.plot_split_value_histogram(model, "size").patches
    assert sum(bar.get_height() for bar in splits) == model.feature_importances_[0]
    graph = lgb.create_tree_digraph(model, 1, ["leaf_count"], example_case=x[:1])
    assert "&lt;b&gt;$a_$" in graph.source
    leaf = model.predict(x[:1], pred_leaf=True)[0, 1]
    assert [line for line in graph.body if "blue" in line and line.startswith("\tleaf")] == [
        line for line in graph.body if line.startswith(f"\tleaf{leaf} ")
    ]
    assert len(lgb.plot_tree(model, tree_index=1).images) == 1

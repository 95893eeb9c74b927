import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import estimator_checks_generator

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "min_child_samples and the held-out draw count rows, whatever their weights"
    )
    for kind in ("dense", "sparse")
}
CHECKS = [
    pytest.param(estimator, check, id=f"{estimator!r}-{check.func.__name__}")
    for kind in (BoostedClassifier, BoostedRegressor)
    for settings in ({}, {"n_estimators": 20, "min_child_samples": 3})
    for estimator, check in estimator_checks_generator(kind(**settings), mark=None)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_checks(estimator, check, request):
    if reason := EXPECTED_FAILURES.get(check.func.__name__):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    check(estimator)


def test_unknown_and_unsupported_options_are_errors():
    x, y = np.eye(3), [0, 1, 1]
    with pytest.raises(TypeError, match="num_leafs"):
        BoostedRegressor(num_leafs=3)
    with pytest.raises(ValueError, match="did you mean 'num_leaves'"):
        BoostedRegressor().set_params(num_leafs=3)
    for name, value in {
        "num_leaves": 1,
        "subsample": "half",
        "n_estimators": True,
        "boosting_type": "dark",
        "monotone_constraints": [1, 0],
        "importance_type": "cover",
        "objective": "binary",
        "class_weight": "balanced",
        "n_jobs": 1.5,
    }.items():
        with pytest.raises(ValueError, match=name):
            BoostedRegressor(**{name: value}).fit(x, y)


def test_a_parallel_search_over_a_pipeline(mixed):
    frame, targets = mixed
    pipeline = make_pipeline(StandardScaler(), BoostedRegressor(n_estimators=30))
    search = GridSearchCV(pipeline, {"boostedregressor__num_leaves": [2, 8]}, n_jobs=2, cv=2)
    search.fit(frame[["a", "b"]], targets["regression"])
    assert search.best_params_ == {"boostedregressor__num_leaves": 8}


@pytest.mark.parametrize(
    "labels", [[3, 7], [-1.0, 1.0], [False, True], ["no", "yes"], ["N", "Y"], ["False", "True"]]
)
def test_labels_keep_their_type(labels, tmp_path):
    x = np.arange(100.0).reshape(-1, 1)
    y = np.array(labels).repeat(50)
    model = BoostedClassifier(n_estimators=5).fit(x, y)
    assert model.predict(x).dtype == y.dtype
    assert model.predict(x).tolist() == y.tolist()
    model.save(tmp_path / "m.gf")
    assert gradfold.load(tmp_path / "m.gf").classes_.tolist() in (labels, [False, True])


def test_so_do_those_of_a_categorical_column_that_y_names():
    frame = pd.DataFrame({"a": range(100), "y": pd.Categorical([10] * 50 + [9] * 50)})
    model = BoostedClassifier(n_estimators=5).fit(frame, "y", eval_set=[(frame[::3], "y")])
    assert model.classes_.tolist() == [9, 10]
    assert model.score(frame, frame.y) == 1
    assert frame.y.dtype == "category"


def test_pickle_save_and_a_clone_of_the_loaded_model(mixed, tmp_path):
    frame, targets = mixed
    model = BoostedClassifier(n_estimators=9, num_leaves=5, subsample=0.8, random_state=3)
    expected = model.fit(frame, targets["multiclass"]).predict_proba(frame)
    model.save(tmp_path / "m.gf")
    loaded = gradfold.load(tmp_path / "m.gf")
    refitted = clone(loaded).fit(frame, targets["multiclass"])
    for other in (pickle.loads(pickle.dumps(model)), loaded, refitted):
        np.testing.assert_array_equal(other.predict_proba(frame), expected)
        assert other.feature_names_in_.tolist() == list(frame)
    with pytest.raises(FileNotFoundError):
        gradfold.load(tmp_path / "absent.gf")
    with pytest.raises(OSError, match="cannot write"):
        model.save(tmp_path / "absent" / "m.gf")


@pytest.mark.parametrize("library", [gradfold, lightgbm])
def test_early_stopping_and_the_history(mixed, library, capsys):
    frame, targets = mixed
    x, y = frame[:1000], targets["binary"][:1000]
    other_x, other_y = frame[1000:], targets["binary"][1000:]
    weights = np.arange(len(other_y))
    recorded = {}
    model = BoostedClassifier(n_estimators=1000).fit(
        x,
        y,
        eval_set=[(x, y), (other_x, other_y)],
        eval_names=["train", "test"],
        eval_sample_weight=[None, weights],
        eval_metric="binary_logloss",
        callbacks=[
            library.early_stopping(5),
            library.log_evaluation(10),
            library.record_evaluation(recorded),
        ],
    )
    history = model.evals_result_["test"]["binary_logloss"]
    assert len(history) == model.best_iteration_ + 5 < 1000
    assert (
        min(history) == history[model.best_iteration_ - 1] == model.best_score_["test"]["logloss"]
    )
    loss = metrics.log_loss(other_y, model.predict_proba(other_x), sample_weight=weights)
    assert min(history) == pytest.approx(loss)
    assert recorded == model.evals_result_
    assert "[10]\ttest's logloss: 0." in capsys.readouterr().out


def test_a_callback_can_stop_or_raise(mixed):
    frame, targets = mixed
    model = BoostedRegressor(n_estimators=50)
    assert (
        model.fit(
            frame, targets["regression"], callbacks=[lambda env: env.iteration == 2]
        ).n_estimators_
        == 3
    )
    with pytest.raises(ZeroDivisionError):
        model.fit(frame, targets["regression"], callbacks=[lambda env: 1 / 0])


class StopAfterEight:
    stopping_rounds, min_delta = 100, 0.1  # as a user's own early stopping might have

    def __init__(self, best):
        self.best = best

    def __call__(self, env):
        if env.iteration == 7:
            raise lightgbm.callback.EarlyStopException(self.best, env.evaluation_result_list)


@pytest.mark.parametrize("best", [7, 2, 0])
@pytest.mark.parametrize(
    "model",
    [
        BoostedRegressor(n_estimators=20),
        BoostedRegressor(n_estimators=20, boosting_type="dart", skip_drop=0),
        gradfold.NetRegressor(epochs=20),
    ],
    ids=repr,
)
def test_lightgbms_exception_stops_and_keeps_the_round_that_it_names(mixed, model, best, tmp_path):
    x, y = mixed[0][:400], mixed[1]["regression"][:400]
    arguments = {"X": x[:300], "y": y[:300], "eval_set": [(x[300:], y[300:])]}
    expected = clone(model).fit(**arguments, callbacks=[lambda env: env.iteration == best])
    found = clone(model).set_params(checkpoint=tmp_path / "m", keep_checkpoint=True)
    found.fit(**arguments, callbacks=[StopAfterEight(best)])
    np.testing.assert_array_equal(found.predict(x), expected.predict(x))
    assert found.best_score_ == expected.best_score_
    assert len(found.evals_result_["valid_0"]["rmse"]) == 8


def test_importances_find_the_idle_feature(mixed):
    frame, targets = mixed
    model = BoostedRegressor(n_estimators=10, num_leaves=12).fit(frame, targets["regression"])
    assert model.feature_importances_.sum() == 10 * 11
    assert (
        frame.columns[model.set_params(importance_type="gain").feature_importances_.argmin()] == "c"
    )


def test_class_weights_are_row_weights(mixed):
    frame, targets = mixed
    y = targets["binary"]

    def shares(weights=None, **settings):
        return (
            BoostedClassifier(n_estimators=5, **settings)
            .fit(frame, y, weights)
            .predict_proba(frame)
        )

    np.testing.assert_allclose(
        shares(class_weight="balanced"), shares(compute_sample_weight("balanced", y))
    )
    np.testing.assert_array_equal(shares(class_weight={1: 3}), shares(1 + 2 * y))
    assert shares(scale_pos_weight=3)[:, 1].mean() == pytest.approx(
        shares(1 + 2 * y)[:, 1].mean(), abs=0.01
    )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_same_bins_give_lightgbms_predictions(task):
    rng = np.random.default_rng(0)
    x = rng.integers(1, 30, (3000, 4)).astype(float)
    signal = np.sin(x[:, 0] / 4) * x[:, 1] + x[:, 2] / 3 + rng.normal(0, 3, 3000)
    x[rng.random(x.shape) < 0.1] = np.nan
    y = {"regression": signal, "binary": signal > 5, "multiclass": np.digitize(signal, [0, 9])}[
        task
    ]
    weights = rng.uniform(0.5, 2, 3000)
    settings = {
        "n_estimators": 5,
        "num_leaves": 8,
        "min_child_samples": 1,
        "reg_alpha": 0.5,
        "reg_lambda": 2,
    }
    kinds = (BoostedRegressor, lightgbm.LGBMRegressor)
    if task != "regression":
        kinds = (BoostedClassifier, lightgbm.LGBMClassifier)
    ours, theirs = (
        kind(**settings, verbose=-1).fit(x, y, weights).predict(x, raw_score=True) for kind in kinds
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "target"),
    [("adult", "income"), ("diamonds", "price"), ("california_housing", "median_house_value")],
)
def test_real_tables_score_as_in_lightgbm(tables, name, target):
    frame = pd.read_csv(tables / f"{name}.csv.gz").sample(frac=1, random_state=0)
    y = frame.pop(target)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    cut = len(frame) * 2 // 3

    def loss(kind):
        model = kind(n_estimators=100, verbose=-1).fit(frame[:cut], y[:cut])
        if name == "adult":
            return metrics.log_loss(y[cut:], model.predict_proba(frame[cut:]))
        return metrics.root_mean_squared_error(y[cut:], model.predict(frame[cut:]))

    if name == "adult":
        assert loss(BoostedClassifier) < 1.005 * loss(lightgbm.LGBMClassifier)
    else:
        assert loss(BoostedRegressor) < 1.01 * loss(lightgbm.LGBMRegressor)


@pytest.mark.parametrize("weight", [None, 0.001])
def test_a_column_that_is_mostly_zero_keeps_apart_the_values_that_repeat(weight):
    x = np.r_[np.zeros(30_000), np.repeat(np.arange(1.0, 101), 25)][:, None]
    y = x[:, 0] % 2
    model = BoostedRegressor(n_estimators=1, learning_rate=1, num_leaves=128)
    model.fit(x, y, weight and np.full(len(y), weight))
    np.testing.assert_allclose(model.predict(x), y, atol=1e-6)

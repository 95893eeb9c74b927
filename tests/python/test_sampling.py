"""Which rows a round draws, and which rounds DART drops."""

import lightgbm
import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import log_loss

from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor

MVS = {"data_sample_strategy": "mvs"}


def tensors(model, tmp_path):
    model.save(tmp_path / "m.gf")
    return load_file(tmp_path / "m.gf")


def test_each_class_is_drawn_with_its_own_chance(tmp_path):
    y = np.arange(40_000) % 4 == 0
    options = {"pos_bagging_fraction": 0.8, "neg_bagging_fraction": 0.1, "n_estimators": 1}
    options |= {"subsample": 0.5, "subsample_freq": 1, "n_jobs": 1}
    ours = tensors(BoostedClassifier(**options).fit(1.0 * y[:, None], y), tmp_path)["leaves.rows"]
    peer = lightgbm.LGBMClassifier(**options, verbose=-1).fit(1.0 * y[:, None], y)
    theirs = peer.booster_.trees_to_dataframe()["count"][1:]
    np.testing.assert_allclose(ours, [3000, 8000], rtol=0.05)
    np.testing.assert_allclose(ours, theirs, rtol=0.07)


def test_mvs_keeps_the_loss_on_few_rows_where_equal_chances_do_not(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 6))
    y = 3 * x[:, 0] * x[:, 1] + 2 * x[:, 2] + rng.logistic(size=len(x)) > 4

    def loss(**options):
        model = BoostedClassifier(n_estimators=80, **options).fit(x[:40_000], y[:40_000])
        drawn = tensors(model, tmp_path)["leaves.rows"].sum() / 80 / 40_000
        assert drawn == pytest.approx(options.get("subsample", 1), rel=0.05)
        return log_loss(y[40_000:], model.predict_proba(x[40_000:]))

    every_row = loss()
    assert loss(subsample=0.1, **MVS) < 1.02 * every_row < loss(subsample=0.1)


def test_mvs_goes_on_once_every_gradient_is_0():
    x = np.arange(400.0)[:, None]
    y = 1.0 * (x[:, 0] >= 200)
    model = BoostedRegressor(n_estimators=6, learning_rate=1, subsample=1, **MVS)
    np.testing.assert_array_equal(model.fit(x, y).predict(x), y)
    np.testing.assert_array_equal(model.set_params(subsample=0.3).fit(x, 0 * y).predict(x), 0)


def test_queries_are_drawn_whole(tmp_path):
    x = np.random.default_rng(0).random((37 * 200, 1))
    model = BoostedRanker(n_estimators=10, num_leaves=2, subsample=0.3, bagging_by_query=True)
    model.fit(x, (x[:, 0] * 3).astype(int), group=[37] * 200)
    drawn = tensors(model, tmp_path)["leaves.rows"].reshape(10, 2).sum(axis=1)
    assert (drawn % 37 == 0).all()
    assert len(set(drawn)) > 3
    assert drawn.mean() == pytest.approx(0.3 * len(x), rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pos_bagging_fraction": 0.5}, "need a binary target"),
        ({"neg_bagging_fraction": 0.5, "boosting_type": "goss"}, "goss cannot sample by class"),
        ({"neg_bagging_fraction": 0.5, **MVS}, "mvs cannot sample by class"),
        ({"boosting_type": "goss", **MVS}, "two ways to sample"),
        ({"boosting_type": "rf", **MVS}, "a random forest cannot use mvs"),
        ({"bagging_by_query": True, "subsample": 0.5}, "needs group"),
        ({"bagging_by_query": True, "boosting_type": "goss"}, "leave out bagging_by_query"),
    ],
)
def test_sampling_that_cannot_work_is_refused(options, message):
    x = np.random.default_rng(0).random((100, 2))
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(n_estimators=1, **options).fit(x, x[:, 0])


def dart_pair(x, y, **options):
    options |= {"boosting_type": "dart", "num_leaves": 4, "n_jobs": 1}
    peer = lightgbm.LGBMRegressor(**options, min_data_in_bin=1, verbose=-1)
    return BoostedRegressor(**options).fit(x, y).predict(x), peer.fit(x, y).predict(x)


@pytest.fixture
def centred():
    """LightGBM drops the starting score with the first round, so here that is 0."""
    x = np.random.default_rng(0).integers(-50, 50, size=(500, 2)) / 16
    y = x[:, 0] + x[:, 1] ** 2
    return x, y - y.mean()


@pytest.mark.parametrize("as_xgboost", [False, True])
@pytest.mark.parametrize("linear", [False, True])
def test_dart_weighs_rounds_as_lightgbm_does(centred, as_xgboost, linear):
    drops_all = {"drop_rate": 1.0, "skip_drop": 0.0, "uniform_drop": True, "n_estimators": 6}
    ours, theirs = dart_pair(
        *centred, **drops_all, learning_rate=0.4, xgboost_dart_mode=as_xgboost, linear_tree=linear
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_dart_drops_heavy_rounds_as_often_as_lightgbm_does(centred):
    x, y = centred
    options = {"drop_rate": 0.3, "skip_drop": 0.5, "n_estimators": 60, "learning_rate": 0.02}
    reach = {
        uniform: np.mean(
            [dart_pair(x, y, **options, uniform_drop=uniform, random_state=s) for s in range(12)],
            axis=0,
        ).std(axis=1)
        for uniform in (False, True)
    }
    for ours, theirs in reach.values():
        assert ours == pytest.approx(theirs, rel=0.04)
    assert reach[False][0] < 0.92 * reach[True][0]

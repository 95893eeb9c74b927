"""The options of bins and of the split search, against LightGBM."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

PEER = {"n_jobs": 1, "verbose": -1, "min_data_in_bin": 1}
# One tree, which has a leaf for each bin.
EVERY_BIN = {"n_estimators": 1, "num_leaves": 2000, "min_child_samples": 1, "learning_rate": 1}
MONOTONE = {"monotone_constraints": [1, 0, -1, 0, 0]}


@pytest.fixture(scope="module")
def data():
    """So few distinct values that both libraries give each its own bin."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, size=(3000, 5)) * (rng.random((3000, 5)) < 0.8).astype(float)
    y = x[:, 0] / 4 + np.sin(x[:, 1]) * x[:, 3] / 5 - x[:, 2] / 6 + 2 * (x[:, 4] % 7 == 0)
    return x, y + rng.normal(size=len(x))


def bin_sizes(x, weights=None, **options):
    model = BoostedRegressor(**EVERY_BIN, **options).fit(x[:, None], x, sample_weight=weights)
    return np.unique(model.predict(x[:, None]), return_counts=True)[1].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"path_smooth": 40},
        {"path_smooth": 3, "reg_alpha": 5, "reg_lambda": 10, "min_split_gain": 2},
        {"max_delta_step": 0.8},
        {"max_delta_step": 1, "path_smooth": 20, "reg_alpha": 3},
        {"feature_contri": [0.1, 2, 0, 1, 0.5]},
        {"feature_contri": [0.1, 2, 0, 1, 0.5], "min_split_gain": 0.2},
        {"monotone_penalty": 0.7, "num_leaves": 4} | MONOTONE,
        {"monotone_penalty": 1.5, "num_leaves": 4} | MONOTONE,
        {"monotone_penalty": 2, "max_depth": 3, "path_smooth": 10} | MONOTONE,
        {"monotone_penalty": 1, "max_depth": 1, "monotone_constraints": [1, 1, -1, 1, 1]},
        {"min_data_in_bin": 450},
        {"zero_as_missing": True},
    ],
    ids=str,
)
def test_the_trees_are_those_of_lightgbm(data, options):
    x, y = data
    # Below a node where a feature gains nothing LightGBM no longer tries it, so trees stay small.
    usual = {"n_estimators": 4, "num_leaves": 10, "learning_rate": 0.2, "importance_type": "gain"}
    options = usual | options
    ours = BoostedRegressor(**options).fit(x, y)
    theirs = lightgbm.LGBMRegressor(**PEER | options).fit(x, y)
    assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-5)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=1e-4)


def test_max_delta_step_limits_a_classifier_as_in_lightgbm(data):
    x, y = data[0], data[1] > 3
    options = {"n_estimators": 6, "max_delta_step": 1.5, "num_leaves": 6}
    ours = BoostedClassifier(**options).fit(x, y)
    theirs = lightgbm.LGBMClassifier(**PEER | options).fit(x, y)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize("objective", ["regression", "absolute", "huber", "quantile"])
def test_limited_leaves_keep_their_limits_and_their_order(data, objective):
    x, y = data
    options = {"objective": objective, "n_estimators": 1, "learning_rate": 0.5} | MONOTONE

    def spread(**more):
        model = BoostedRegressor(**options, **more).fit(x, y)
        assert (model.predict(x + np.eye(5)[0]) >= model.predict(x)).all()
        assert (model.predict(x + np.eye(5)[2]) <= model.predict(x)).all()
        return np.ptp(model.predict(x))

    assert 0.2 < spread(max_delta_step=0.4, path_smooth=5) <= 0.4 + 1e-12 < spread()
    assert spread(path_smooth=3000) < spread() / 2


@pytest.mark.parametrize("fewest", [1, 3, 7])
def test_few_values_share_bins_as_in_lightgbm(fewest):
    x = np.random.default_rng(fewest).integers(-30, 40, size=150).astype(float)
    peer = lightgbm.LGBMRegressor(**PEER | EVERY_BIN | {"min_data_in_bin": fewest})
    predicted = peer.fit(x[:, None], x).predict(x[:, None])
    expected = np.unique(predicted, return_counts=True)[1].tolist()
    assert bin_sizes(x, min_data_in_bin=fewest) == expected
    assert bin_sizes(x, 1 + np.arange(150) % 9, min_data_in_bin=fewest) == expected


def test_many_values_make_even_bins_of_the_size_asked_for():
    x = np.random.default_rng(0).normal(size=1000)
    assert bin_sizes(x, min_data_in_bin=50) == [50] * 20
    assert bin_sizes(x, min_data_in_bin=400) == [500, 500]
    assert bin_sizes(x, min_data_in_bin=1001) == [1000]
    assert bin_sizes(x, max_bin_by_feature=[4], max_bin=2) == [250] * 4
    assert len(bin_sizes(x, max_bin_by_feature=[500])) == 500
    assert 25 < len(bin_sizes(x, subsample_for_bin=40)) < 55
    assert len(bin_sizes(x, subsample_for_bin=1)) < 5
    assert bin_sizes(x, subsample_for_bin=1000) == bin_sizes(x)


def test_an_automatic_fit_follows_the_options():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"id": np.arange(600), "a": rng.normal(size=600)})
    x["b"] = rng.integers(-2, 3, 600).astype(float)
    x["town"] = pd.Categorical(rng.integers(0, 40, 600).astype(str))
    y = x.id / 300 + x.a + x.b + x.town.cat.codes / 10
    model = BoostedRegressor(
        max_bin_by_feature=[9, 3, 9, 9],
        feature_contri=[1, 1, 1, -1],
        zero_as_missing=True,
        learning_rate=0.5,
    ).fit(x, y)
    assert (model.feature_importances_ > 0).tolist() == [False, True, True, False]
    assert len(np.unique(model.predict(x.assign(b=1.0)))) == 3
    assert_array_equal(model.predict(x.assign(b=0.0)), model.predict(x.assign(b=np.nan)))


def test_zeros_are_missing_wherever_the_model_goes(data, tmp_path):
    x, y = data[0] * [1, -1, 1, 1, 1], data[1]
    holes = np.where(x == 0, np.nan, x)
    expected = BoostedRegressor(n_estimators=5).fit(holes, y)
    model = BoostedRegressor(n_estimators=5, zero_as_missing=True)
    for given in (x, sparse.csr_matrix(x)):
        model.fit(given, y).save(tmp_path / "m.gf")
        loaded = gradfold.load(tmp_path / "m.gf")
        assert_array_equal(loaded.predict(given), expected.predict(holes))
        assert_array_equal(loaded.predict(given[:1]), expected.predict(holes[:1]))
        shares = sparse.csr_matrix(loaded.explain(given[:50])).toarray()
        assert_array_equal(shares, expected.explain(holes[:50]))
    assert_array_equal(model.fit(gradfold.Dataset(x, y)).predict(x), expected.predict(holes))
    model.export(tmp_path / "m.txt", to="lightgbm")
    peer = lightgbm.Booster(model_file=tmp_path / "m.txt")
    assert_allclose(peer.predict(x, num_threads=1), expected.predict(holes), atol=1e-12)
    model.export(tmp_path / "m.onnx", to="onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    found = session.run(None, {session.get_inputs()[0].name: x.astype(np.float32)})[0]
    assert_allclose(found.ravel(), expected.predict(holes), atol=1e-5)


def test_training_goes_on_only_with_the_same_reading_of_zeros(data, tmp_path):
    x, y = data
    five = BoostedRegressor(n_estimators=5, zero_as_missing=True).fit(x, y)
    ten = BoostedRegressor(n_estimators=10, zero_as_missing=True).fit(x, y).predict(x)
    assert_allclose(BoostedRegressor(n_estimators=5).fit(x, y, init_model=five).predict(x), ten)
    with pytest.raises(ValueError, match=r"zero_as_missing is false, but .* reads 0 in"):
        BoostedRegressor(n_estimators=5, zero_as_missing=False).fit(x, y, init_model=five)
    # The file marks only the features in which a split needs it.
    five.export(tmp_path / "m.txt", to="lightgbm")
    more = BoostedRegressor(n_estimators=5, zero_as_missing=True)
    assert_allclose(more.fit(x, y, init_model=tmp_path / "m.txt").predict(x), ten, atol=1e-6)
    with pytest.raises(ValueError, match=r"zero_as_missing is true, but .* does not read 0 in"):
        more.fit(x, y, init_model=BoostedRegressor(n_estimators=5).fit(x, y))


def test_lists_count_the_empty_columns_of_a_wide_sparse_matrix(data):
    x, y = data
    width, columns = 100_000, np.array([3, 10, 500, 70_000, 99_999])
    narrow = sparse.csr_matrix(x)
    wide = sparse.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr), (len(x), width))
    lists = {"feature_contri": [0.1, 2, 0, 1, 0.5], "max_bin_by_feature": [3, 4, 5, 6, 7]}
    expected = BoostedRegressor(n_estimators=3, **lists).fit(x, y).predict(x)
    for name, values in lists.items():
        lists[name] = [2] * width
        for column, value in zip(columns, values, strict=True):
            lists[name][column] = value
    model = BoostedRegressor(n_estimators=3, **lists).fit(wide, y)
    assert_array_equal(model.predict(wide), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_contri": [1, 2]}, "feature_contri has 2 items for 5 features"),
        ({"feature_contri": [1, 1, 1, 1, np.nan]}, "feature_contri holds 'nan'"),
        ({"max_bin_by_feature": [9] * 6}, "max_bin_by_feature has 6 items for 5 features"),
        ({"max_bin_by_feature": [9, 9, 1, 9, 9]}, "holds '1', but a feature has from 2 to"),
        ({"max_bin_by_feature": [9, 9, 2.5, 9, 9]}, r"holds '2\.5'"),
    ],
)
def test_a_bad_list_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(n_estimators=1, **options).fit(*data)

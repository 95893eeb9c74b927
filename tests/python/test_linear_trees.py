"""Linear leaves, against LightGBM and against least squares."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import sparse

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

SMALL = {"n_estimators": 6, "num_leaves": 6, "learning_rate": 0.3, "n_jobs": 1}
LINEAR = SMALL | {"linear_tree": True}
PEER = {"verbose": -1, "min_data_in_bin": 1}


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture
def data():
    """So few distinct values that both libraries give each a bin, and all exact as float32."""
    rng = np.random.default_rng(0)
    x = rng.integers(-100, 100, size=(5000, 4)) / 32
    y = 2 * x[:, 0] + np.abs(x[:, 1]) * x[:, 2] - x[:, 3] + rng.normal(0, 0.5, len(x))
    return x, y


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"linear_lambda": 300.0, "reg_lambda": 5.0},
        {"objective": "binary"},
        {"objective": "gamma"},
    ],
    ids=str,
)
def test_predictions_are_lightgbms(data, options):
    x, y = data
    kind = options.get("objective")
    y = {None: y, "binary": y > 0, "gamma": np.exp(y / 8)}[kind]
    x[::17, 0] = np.nan
    weights = 1 + np.arange(len(y)) % 3
    options = LINEAR | options | {"learning_rate": 0.1}
    ours = (BoostedClassifier if kind == "binary" else BoostedRegressor)(**options)
    theirs = (lightgbm.LGBMClassifier if kind == "binary" else lightgbm.LGBMRegressor)(
        **options, **PEER
    )
    np.testing.assert_allclose(
        ours.fit(x, y, weights).predict(x, raw_score=True),
        theirs.fit(x, y, weights).predict(x, raw_score=True),
        atol=1e-4,
    )


def test_each_leaf_is_a_ridge_regression_on_its_path(mixed, tmp_path):
    frame, targets = mixed
    y = targets["regression"]
    options = LINEAR | {"num_leaves": 20, "linear_lambda": 2.0}
    first = BoostedRegressor(**options | {"n_estimators": 1}).fit(frame, y)
    model = BoostedRegressor(**options | {"n_estimators": 2}).fit(frame, y)
    model.save(tmp_path / "m.gf")
    file = load_file(tmp_path / "m.gf")
    assert list(file["trees.linear"]) == [0, 1]
    skipped = file["trees.node_count"][0]
    paths = {0: set()}
    for node, feature in enumerate(file["nodes.feature"][skipped:]):
        for side in ("nodes.left", "nodes.right"):
            paths[file[side][skipped + node]] = paths[node] | ({feature} & {0, 1, 2})
    x, leaves = frame[["a", "b", "c"]].to_numpy(), model.apply(frame)[:, 1]
    residuals = y - first.predict(frame)
    expected = np.empty(len(y))
    for leaf in range(20):
        rows = leaves == leaf
        expected[rows] = residuals[rows].mean()
        design = np.c_[np.ones(len(y)), x[:, sorted(paths[~leaf])]]
        rows &= ~np.isnan(design).any(axis=1)
        if rows.sum() >= design.shape[1]:
            z = design[rows]
            penalty = np.diag([0] + [2.0] * (z.shape[1] - 1))
            expected[rows] = z @ np.linalg.solve(z.T @ z + penalty, z.T @ residuals[rows])
    steps = model.predict(frame) - first.predict(frame)
    np.testing.assert_allclose(steps, 0.3 * expected, atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(32, 1.7e9), (2.0**-200, 0), (2.0**900, 0)])
def test_units_and_offsets_change_nothing(data, scale, offset):
    x, y = data
    moved = x * scale + offset
    np.testing.assert_allclose(
        BoostedRegressor(**LINEAR).fit(moved, y).predict(moved),
        BoostedRegressor(**LINEAR).fit(x, y).predict(x),
        atol=1e-5,
    )


def test_collinear_columns_get_no_large_slopes(data):
    x, y = data
    copies = np.c_[x, x / 3, (x / 7 + 1).astype(np.float32), x[:, 0] + x[:, 1]]
    model = BoostedRegressor(**LINEAR | {"num_leaves": 40, "extra_trees": True}).fit(copies, y)
    shaken = copies + np.random.default_rng(1).normal(0, 1e-4, copies.shape)
    assert np.abs(model.predict(shaken) - y).max() < np.abs(y).max()
    assert rmse(model.predict(copies), y) < 0.4 * y.std()


@pytest.mark.parametrize("outlier", [np.inf, -1.7e308, 1e9])
@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_outliers_throw_no_row_far(data, outlier, subsample):
    x, y = data
    x[:8, 0] = x[4:12, 2] = outlier
    model = BoostedRegressor(**LINEAR | {"n_estimators": 20, "subsample": subsample}).fit(x, y)
    assert np.abs(model.predict(x)).max() < 5 * np.abs(y).max()
    assert rmse(model.predict(x)[12:], y[12:]) < 0.4 * y.std()


def test_separable_classes_and_tiny_leaves_stay_bounded(data):
    x, y = data[0][:300], data[1][:300] > 0
    tiny = {"learning_rate": 1.0, "num_leaves": 100, "min_child_samples": 1, "min_child_weight": 0}
    model = BoostedClassifier(**LINEAR | tiny).fit(x, y)
    assert (model.predict(x) == y).all()
    assert np.abs(model.predict(x, raw_score=True)).max() < 4 * 6 + 1


@pytest.mark.parametrize(
    "options",
    [
        {"subsample": 0.25},
        {"boosting_type": "goss"},
        {"boosting_type": "dart", "drop_rate": 0.5},
        {"boosting_type": "rf"},
    ],
    ids=str,
)
def test_every_way_of_boosting_gains_and_reports_its_own_score(data, options):
    x, y = data
    model = BoostedRegressor(**LINEAR | options, metric="rmse")
    model.fit(x[:4000], y[:4000], eval_set=[(x[4000:], y[4000:])])
    error = rmse(model.predict(x[4000:]), y[4000:])
    assert model.evals_result_["valid_0"]["rmse"][-1] == pytest.approx(error, rel=1e-9)
    plain = BoostedRegressor(**SMALL | options).fit(x[:4000], y[:4000])
    assert error < 0.9 * rmse(plain.predict(x[4000:]), y[4000:])


def test_training_goes_on_in_either_form(data, tmp_path):
    x, y = data
    half = BoostedRegressor(**LINEAR | {"n_estimators": 3}).fit(x, y)
    rest = BoostedRegressor(n_estimators=3).fit(x, y, init_model=half)
    np.testing.assert_array_equal(rest.predict(x), BoostedRegressor(**LINEAR).fit(x, y).predict(x))
    plain = BoostedRegressor(n_estimators=1, linear_tree=False).fit(x, y, init_model=half)
    again = BoostedRegressor(n_estimators=1, linear_tree=True).fit(x, y, init_model=plain)
    again.save(tmp_path / "m.gf")
    assert list(load_file(tmp_path / "m.gf")["trees.linear"]) == [0, 1, 1, 0, 1]
    np.testing.assert_array_equal(gradfold.load(tmp_path / "m.gf").predict(x), again.predict(x))
    assert rmse(again.predict(x), y) < rmse(plain.predict(x), y) < rmse(half.predict(x), y)


def test_a_sparse_matrix_gives_the_same_model(data):
    x, y = data
    x[np.random.default_rng(1).random(x.shape) < [0, 0.5, 0.9, 0.95]] = 0
    np.testing.assert_array_equal(
        BoostedRegressor(**LINEAR).fit(sparse.csr_array(x), y).predict(sparse.csr_array(x)),
        BoostedRegressor(**LINEAR).fit(x, y).predict(x),
    )


def test_an_automatic_fit_with_derived_features_follows_a_trend():
    rng = np.random.default_rng(0)
    days, shops = rng.uniform(0, 400, 1500), rng.integers(0, 40, 1500)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"when": when, "shop": [f"s{shop}" for shop in shops]})
    y = days / 20 + np.sin(shops) + rng.normal(0, 0.2, 1500)
    past = days < 340
    linear, plain = (
        BoostedRegressor(linear_tree=on, learning_rate=0.3, n_jobs=1).fit(frame[past], y[past])
        for on in (True, False)
    )
    later = frame[~past]
    assert rmse(linear.predict(later), y[~past]) < rmse(plain.predict(later), y[~past])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "l1"}, "absolute, whose leaves are quantiles"),
        ({"objective": "huber", "alpha": 1e-4}, "raise alpha"),
        ({"monotone_constraints": [1, 0, 0, 0]}, "monotone_constraints"),
        ({"zero_as_missing": True}, "zero_as_missing"),
    ],
)
def test_what_cannot_be_linear_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(**LINEAR | options).fit(*data)

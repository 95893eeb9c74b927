"""SHAP interaction values, against XGBoost's and against the SHAP values that they add up to."""

import io

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

import gradfold


def interactions(model, x):
    """As (rows, outputs, features + 1, features + 1)."""
    values = model._fitted().explain_interactions(model._table_to_predict(x), 2)
    return values.reshape(len(x), -1, x.shape[1] + 1, x.shape[1] + 1)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("regression", {"max_depth": 9}),
        ("binary", {"objective": "binary:logistic", "max_depth": 1}),
        ("multiclass", {"objective": "multi:softprob", "num_class": 4, "max_depth": 4}),
    ],
)
def test_they_equal_xgboosts_in_python_and_in_the_command(run, mixed, tmp_path, task, settings):
    frame, targets = mixed
    data = xgboost.DMatrix(frame, targets[task], enable_categorical=True, nthread=1)
    peer = xgboost.train({"nthread": 1} | settings, data, 4)
    peer.save_model(tmp_path / "m.ubj")
    expected = peer.predict(data.slice(np.arange(70)), pred_interactions=True)
    found = interactions(gradfold.load(tmp_path / "m.ubj"), frame[:70])
    assert_allclose(found, expected.reshape(found.shape), atol=1e-5)

    frame[:70].to_csv(tmp_path / "t.csv", index=False)
    printed = run("predict", "m.ubj", "t.csv", "--interactions", "--raw").stdout
    printed = pd.read_csv(io.StringIO(printed))
    suffix = "_3" if task == "multiclass" else ""
    assert_allclose(printed["shap_b:few" + suffix], found[:, -1, 1, 3], atol=1e-12)
    assert_allclose(printed["base_value" + suffix], found[:, -1, -1, -1])
    added = printed.filter(regex=f"^(shap_|base_value).*{suffix}$").sum(axis=1)
    assert_allclose(added, printed["prediction" + suffix], atol=1e-12)


def test_derived_features_and_offsets_are_folded_in_as_for_shap_values(run, tmp_path):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, 400), "D")
    x, offset, weekend = rng.normal(size=400), rng.normal(size=400), days.day_of_week > 4
    frame = pd.DataFrame({"day": days, "x": x, "offset": offset, "y": weekend * x + offset})
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--target", "y", "--init-score", "offset", "--learning-rate", 0.5, "--threads", 1]
    run("train", "t.csv", *flags, "-o", "m.gf")
    pairs, alone = (
        pd.read_csv(io.StringIO(run("predict", "m.gf", "t.csv", flag).stdout))
        for flag in ("--interactions", "--explain")
    )
    assert_allclose(pairs["shap_day:day"] + pairs["shap_day:x"], alone.shap_day, atol=1e-12)
    assert_allclose(pairs.iloc[:, 1:].sum(axis=1), pairs.prediction, atol=1e-12)
    assert np.corrcoef(pairs["shap_day:x"], (weekend - 2 / 7) * x)[0, 1] > 0.9


def test_linear_trees_are_refused_by_name(mixed, tmp_path):
    frame, targets = mixed
    settings = {"linear_tree": True, "verbose": -1, "num_threads": 1}
    peer = lightgbm.train(settings, lightgbm.Dataset(frame, targets["regression"]), 2)
    peer.save_model(tmp_path / "m.txt")
    model = gradfold.load(tmp_path / "m.txt")
    with pytest.raises(ValueError, match="linear_tree"):
        model.explain(frame)
    with pytest.raises(ValueError, match="linear_tree"):
        interactions(model, frame)

"""What a fit with no options derives and reports."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

ROWS = 4000


def split(frame, y):
    return frame[:ROWS], y[:ROWS], frame[ROWS:], y[ROWS:]


def test_many_categories_become_leak_free_statistics(tmp_path):
    rng = np.random.default_rng(0)
    shop, noise = rng.integers(0, 600, 2 * ROWS), rng.integers(0, 2000, 2 * ROWS)
    y = rng.random(2 * ROWS) < 1 / (1 + np.exp(-2 * rng.normal(size=600)[shop]))
    frame = pd.DataFrame({"shop": [f"s{k}" for k in shop], "noise": [f"n{k}" for k in noise]})
    x, y, test_x, test_y = split(frame, y)
    model = BoostedClassifier().fit(x, y)
    loss = log_loss(test_y, model.predict_proba(test_x))
    assert loss < 0.56
    assert loss - 0.02 < model.best_score_["held_out"]["logloss"] < loss + 0.05
    gains = model.set_params(importance_type="gain").feature_importances_
    assert gains[0] > 4 * gains[1]
    np.testing.assert_allclose(
        model.explain(test_x[:9]).sum(1), model.decision_function(test_x[:9])
    )

    model.save(tmp_path / "m.gf")
    unseen = pd.DataFrame({"shop": ["new", None, "s1"], "noise": "n1"})
    found = gradfold.load(tmp_path / "m.gf").predict_proba(unseen)
    np.testing.assert_array_equal(found, model.predict_proba(unseen))
    np.testing.assert_array_equal(found[0], found[1])
    with pytest.raises(ValueError, match="effort fast"):
        model.export(tmp_path / "m.txt", to="lightgbm")
    plain = BoostedClassifier(derive_features=False).fit(x[:500], y[:500])
    plain.export(tmp_path / "m.txt", to="lightgbm")


def test_noise_is_reported_as_noise():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"code": rng.integers(0, 700, 2000).astype(str), "x": rng.random(2000)})
    model = BoostedClassifier().fit(frame.assign(code="c" + frame.code), rng.random(2000) < 0.5)
    assert model.best_score_["held_out"]["logloss"] > 0.685
    assert model.best_score_["held_out"]["auc"] < 0.55


def test_identifiers_are_ignored_even_in_a_sorted_table():
    rng = np.random.default_rng(2)
    x = rng.normal(size=600)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=600)}).sort_values("y")
    frame = frame.assign(
        RowId=np.arange(600), uuid=[f"u{k}" for k in range(600)], paid=rng.permutation(600)
    )
    used = BoostedRegressor().fit(frame, "y").feature_importances_ > 0
    assert used.tolist() == [True, False, False, True]


def test_timestamps_gain_calendar_features():
    rng = np.random.default_rng(3)
    when = pd.Series(pd.to_datetime(np.sort(rng.integers(0, 4 * 365 * 86400, 2 * ROWS)), unit="s"))
    y = (when.dt.day_of_week > 4) * 2.0 + (when.dt.hour > 17) + (when.dt.month == 12)
    x, y, later_x, later_y = split(when.to_frame("when"), y)
    assert BoostedRegressor().fit(x, y).score(later_x, later_y) > 0.95
    assert BoostedRegressor(n_estimators=50).fit(x, y).score(later_x, later_y) < 0.1


def test_the_bytes_do_not_depend_on_the_threads(mixed, tmp_path):
    frame, targets = mixed
    files = set()
    for threads in (1, 2, 5):
        BoostedClassifier(n_jobs=threads).fit(frame[:800], targets["multiclass"][:800]).save(
            tmp_path / "m.gf"
        )
        files.add((tmp_path / "m.gf").read_bytes())
    assert len(files) == 1

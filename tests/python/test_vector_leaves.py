"""One tree a round for all classes or targets."""

import lightgbm
import numpy as np
import onnxruntime
import pytest
import xgboost
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, r2_score

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor


def test_the_loss_is_that_of_xgboosts_vector_leaves():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:1200], order[1200:]
    shared = {"n_estimators": 120, "learning_rate": 0.2, "max_depth": 5, "reg_lambda": 1}
    ours = BoostedClassifier(vector_leaves=True, min_child_samples=1, **shared)
    theirs = xgboost.XGBClassifier(multi_strategy="multi_output_tree", n_jobs=1, **shared)
    losses = [
        log_loss(y[test], model.fit(x[train], y[train]).predict_proba(x[test]))
        for model in (ours, theirs)
    ]
    assert losses[0] < 1.05 * losses[1]


def test_a_target_in_a_small_unit_is_learned_as_well():
    x = np.random.default_rng(0).random((4000, 4))
    y = np.c_[1e6 * np.sin(6 * x[:, 0]), 1e-6 * np.sin(6 * x[:, 1]), np.ones(len(x))]
    model = BoostedRegressor(vector_leaves=True, n_estimators=100, num_leaves=8)
    predicted = model.fit(x[:3000], y[:3000]).predict(x[3000:])
    assert min(r2_score(y[3000:, :2], predicted[:, :2], multioutput="raw_values")) > 0.99
    np.testing.assert_array_equal(predicted[:, 2], 1)


def test_it_predicts_explains_and_leaves_as_any_model_does(mixed, tmp_path):
    frame, targets = mixed
    x = frame[["a", "b", "c"]].to_numpy(np.float32)
    model = BoostedClassifier(vector_leaves=True, n_estimators=8).fit(x, targets["multiclass"])
    expected = model.predict_proba(x)
    np.testing.assert_array_equal(model.predict_proba(x[:1]), expected[:1])
    model.save(tmp_path / "m.gf")
    np.testing.assert_array_equal(gradfold.load(tmp_path / "m.gf").predict_proba(x), expected)
    model.export(tmp_path / "m.txt", to="lightgbm")
    peer = lightgbm.Booster(model_file=tmp_path / "m.txt")
    np.testing.assert_allclose(peer.predict(x), expected, atol=1e-12)
    np.testing.assert_allclose(
        model.predict(x, pred_contrib=True), peer.predict(x, pred_contrib=True), atol=1e-9
    )
    model.export(tmp_path / "m.onnx", to="onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (found,) = session.run(["probabilities"], {session.get_inputs()[0].name: x})
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_an_automatic_fit_takes_them_for_many_classes_where_it_may():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = np.digitize(x[:, 0] + rng.normal(size=300), [-1.5, -0.5, 0, 0.5, 1.5])

    def has_vectors(y, fit=None, **options):
        model = BoostedClassifier(**options).fit(x, y, **fit or {})
        leaves = model.predict(x, pred_leaf=True)[:, -len(model.classes_) :]
        return (leaves == leaves[:, :1]).all()

    assert has_vectors(y)
    assert not has_vectors(y // 2)
    assert has_vectors(y // 2, vector_leaves=True)
    assert not has_vectors(y, vector_leaves=False)
    assert not has_vectors(y, path_smooth=1)
    start = {"init_model": BoostedClassifier().fit(x, y)}
    assert has_vectors(y, start, n_estimators=1)
    assert not has_vectors(y, start, n_estimators=1, monotone_constraints=[1, 0, 0])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"monotone_constraints": [1, 0]}, "monotone_constraints"),
        ({"linear_tree": True}, "linear_tree"),
        ({"path_smooth": 1}, "path_smooth"),
        ({"objective": "absolute"}, "an objective whose leaves are quantiles"),
        ({"num_leaves": 40_000}, "a num_leaves above 32768"),
    ],
)
def test_what_it_cannot_follow_is_refused(options, named):
    x = np.random.default_rng(0).random((100, 2))
    model = BoostedRegressor(vector_leaves=True, n_estimators=1, **options)
    with pytest.raises(ValueError, match=f"vector_leaves cannot go with {named}"):
        model.fit(x, x)

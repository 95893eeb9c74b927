"""The efforts of an automatic fit, and models that blend trees with nets."""

import pickle
import re

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import log_loss

import gradfold
from gradfold import BoostedClassifier, BoostedRegressor

GRADES = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)


def slanted(rows, seed=0):
    """A smooth target along no axis, which nets learn far better than trees do."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    frame = pd.DataFrame(x * [1, 10, 0.1, 1, 1, 1] + [0, 500, 0, 0, 0, 0], columns=list("abcdef"))
    frame["kind"] = rng.choice(["m", "p", "t"], rows)
    frame["grade"] = pd.Categorical.from_codes(rng.integers(0, 3, rows), dtype=GRADES)
    signal = x.sum(axis=1) + x[:, 0] * x[:, 1] / 2 + (frame.kind == "p") + frame.grade.cat.codes
    frame.loc[rng.random(rows) < 0.03, "f"] = np.nan
    return frame, signal.to_numpy() + rng.normal(0, 0.1, rows)


def target_of(signal, classes):
    return np.digitize(signal, np.linspace(-1, 3, classes - 1)) if classes else signal


def net_count(model, folder):
    model.save(folder / "counted.gf")
    return sum(name.endswith(":low_high_share") for name in load_file(folder / "counted.gf"))


def loss_of(model, frame, y):
    if isinstance(model, BoostedClassifier):
        return log_loss(y, model.predict_proba(frame))
    return np.sqrt(np.mean((model.predict(frame) - y) ** 2))


X, SIGNAL = slanted(600)
NEW, NEW_SIGNAL = slanted(2000, 1)


@pytest.fixture(scope="module", params=[0, 2, 5])
def blend(request):
    kind = BoostedClassifier if request.param else BoostedRegressor
    return kind(n_jobs=1).fit(X, target_of(SIGNAL, request.param))


def classes_of(model):
    return getattr(model, "n_classes_", 0)


def test_nets_lower_the_loss(blend, tmp_path):
    assert net_count(blend, tmp_path) > 0
    y = target_of(NEW_SIGNAL, classes_of(blend))
    plain = type(blend)(effort="fast").fit(X, target_of(SIGNAL, classes_of(blend)))
    loss = loss_of(blend, NEW, y)
    assert loss < 0.85 * loss_of(plain, NEW, y)


def test_the_reported_score_does_not_flatter_a_blend():
    models = [BoostedClassifier().fit(x, y > 1) for x, y in map(slanted, [600] * 12, range(2, 14))]
    reported = np.mean([model.best_score_["held_out"]["logloss"] for model in models])
    truth = np.mean([loss_of(model, NEW, NEW_SIGNAL > 1) for model in models])
    assert 0.85 < reported / truth < 1.3


def test_a_blend_is_the_same_on_any_threads_and_after_storing(blend, tmp_path):
    again = type(blend)(n_jobs=5).fit(X, target_of(SIGNAL, classes_of(blend)))
    assert pickle.dumps(again._model) == pickle.dumps(blend._model)
    blend.save(tmp_path / "m.gf")
    raw = blend.predict(NEW, raw_score=True)
    assert np.array_equal(gradfold.load(tmp_path / "m.gf").predict(NEW, raw_score=True), raw)
    assert np.array_equal(blend.predict(NEW[7:8], raw_score=True), raw[7:8])


def test_explanations_add_up(blend):
    values = blend.explain(NEW[:100])
    np.testing.assert_allclose(values.sum(-1), blend.predict(NEW[:100], raw_score=True), atol=1e-9)
    np.testing.assert_allclose(blend.explain_interactions(NEW[:100]).sum(-1), values, atol=1e-9)


def test_explanations_find_each_column_s_own_effect():
    rng = np.random.default_rng(0)
    x, slopes = rng.uniform(-1, 1, (800, 4)), np.array([3, -2, 1, 0])
    model = BoostedRegressor().fit(x, x @ slopes)
    np.testing.assert_allclose(model.explain(x)[:, :4], (x - x.mean(0)) * slopes, atol=0.25)
    assert np.array_equal(model.predict(x[:3]), model.predict(x)[:3])


def test_onnx_predicts_the_same_from_raw_columns(blend, tmp_path):
    frame = NEW[:300].copy()
    frame.loc[0, ["a", "kind"]] = np.nan, "unseen"
    frame.loc[1, "b"] = np.inf
    blend.export(tmp_path / "m.onnx", "onnx-columns")
    feed = {
        name: frame[[name]].to_numpy(object if name in ("kind", "grade") else float)
        for name in frame
    }
    raw = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["raw"], feed)[0]
    np.testing.assert_allclose(raw.squeeze(), blend.predict(frame, raw_score=True), atol=1e-3)


def test_training_goes_on_with_the_nets_though_codes_move(blend, tmp_path):
    wider = X.assign(grade=X.grade.cat.set_categories(["none", *GRADES.categories]))
    wider.loc[:50, ["kind", "grade"]] = "a", "none"
    more = type(blend)(n_estimators=1, learning_rate=1e-9)
    more.fit(wider, target_of(SIGNAL, classes_of(blend)), init_model=blend)
    assert net_count(more, tmp_path) == net_count(blend, tmp_path)
    np.testing.assert_allclose(
        more.predict(NEW, raw_score=True), blend.predict(NEW, raw_score=True), atol=1e-6
    )


def test_only_a_fast_fit_is_sure_to_export_to_lightgbm(blend, tmp_path):
    with pytest.raises(ValueError, match=r"nets.*effort fast"):
        blend.export(tmp_path / "m.txt", "lightgbm")
    rows = np.arange(len(X))
    frame = X.assign(shop=[f"s{row % 50}" for row in rows], day=pd.to_datetime(rows, unit="D"))
    fast = type(blend)(effort="fast").fit(frame, target_of(SIGNAL, classes_of(blend)))
    fast.export(tmp_path / "m.txt", "lightgbm")
    assert lightgbm.Booster(model_file=tmp_path / "m.txt").num_feature() == frame.shape[1]


def test_wild_rows_get_predictions_near_the_targets():
    model = BoostedRegressor().fit(X, SIGNAL)
    wild = NEW[:200].copy()
    wild[list("abcdef")] = np.random.default_rng(0).choice([-1e300, 1e9, np.inf, np.nan], (200, 6))
    predicted = model.predict(wild)
    assert SIGNAL.min() - 1 < predicted.min() < predicted.max() < SIGNAL.max() + 1


@pytest.mark.parametrize(
    "options", [{"monotone_constraints": {"a": 1}}, {"max_depth": 1}, {"objective": "absolute"}]
)
def test_nets_stay_out_where_they_would_break_an_option(options, tmp_path):
    model = BoostedRegressor(effort="best", **options).fit(X, SIGNAL)
    assert net_count(model, tmp_path) == 0
    if "monotone_constraints" in options:
        steps = [model.predict(NEW[:200].assign(a=a)) for a in np.linspace(-3, 3, 20)]
        assert np.diff(steps, axis=0).min() >= 0


def test_nets_follow_weights_and_units():
    spoiled = np.arange(len(X)) % 4 == 0
    y = np.where(spoiled, -SIGNAL, SIGNAL) * 1e12
    model = BoostedRegressor().fit(X, y, np.where(spoiled, 1e-9, 1e-4))
    assert loss_of(model, NEW, NEW_SIGNAL * 1e12) < 0.5e12


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
@pytest.mark.parametrize("rows", [30, 51])
def test_tiny_tables_fit(effort, rows):
    model = BoostedRegressor(effort=effort).fit(X[:rows], SIGNAL[:rows])
    assert loss_of(model, NEW, NEW_SIGNAL) < NEW_SIGNAL.std()


def test_an_interrupted_blend_resumes_to_the_same_bytes(tmp_path):
    whole = BoostedRegressor().fit(X, SIGNAL)

    def interrupt(env):
        if not env.evaluation_result_list:  # the final runs, which come after the nets
            raise KeyboardInterrupt

    stem = tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        BoostedRegressor(checkpoint=stem).fit(X, SIGNAL, callbacks=[interrupt])
    assert (tmp_path / "run-checkpoint.gf").exists()
    resumed = BoostedRegressor(checkpoint=stem, resume=True).fit(X, SIGNAL)
    assert pickle.dumps(resumed._model) == pickle.dumps(whole._model)


def test_a_set_of_training_rows_is_scored_by_the_whole_blend():
    model = BoostedRegressor().fit(X, SIGNAL, eval_set=[(X, SIGNAL)])
    assert model.best_score_["valid_0"]["rmse"] == pytest.approx(loss_of(model, X, SIGNAL), 1e-4)


def test_the_report_lists_what_was_tried(tmp_path):
    BoostedRegressor(report=tmp_path / "r.html").fit(X, SIGNAL)
    tried = (tmp_path / "r.html").read_text().split("What was tried")[1].split("</table>")[0]
    assert all(name in tried for name in ("smooth trees", "sharp trees", "small nets"))


def test_the_reports_shares_make_a_whole_when_scores_are_scaled(tmp_path):
    BoostedClassifier(report=tmp_path / "r.html").fit(X, target_of(SIGNAL, 2))
    tried = (tmp_path / "r.html").read_text().split("What was tried")[1].split("</table>")[0]
    assert "calibration: all scores times" in tried
    shares = [float(share) for share in re.findall(r"([\d.]+)%", tried)]
    assert sum(shares) == pytest.approx(100, abs=1)

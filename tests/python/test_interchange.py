import json

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost

import gradfold

TASKS = ["regression", "binary", "multiclass"]


def fitted(task, x, y, **arguments):
    kind = gradfold.BoostedRegressor if task == "regression" else gradfold.BoostedClassifier
    return kind(n_estimators=15, min_data_per_group=20).fit(x, y, **arguments)


def values(model, x):
    """Predictions in the shape that LightGBM and XGBoost give them."""
    if isinstance(model, gradfold.BoostedRegressor):
        return model.predict(x)
    shares = model.predict_proba(x)
    return shares[:, 1] if shares.shape[1] == 2 else shares


def awkward(frame):
    """The frame with unseen categories, infinities, and missing values where training had none."""
    frame = frame.copy()
    frame.loc[::7, "b"] = np.nan
    frame.loc[::11, "a"] = np.inf
    frame.loc[::13, "a"] = 0
    frame["many"] = frame.many.cat.add_categories("new")
    frame.loc[::5, "many"] = "new"
    return frame


def as_codes(frame, step=1):
    """Categories as the numbers 0, step, 2 × step and so on."""
    codes = {
        name: frame[name].cat.codes.astype(float).replace(-1, np.nan) * step
        for name in ("few", "many")
    }
    return frame.assign(**codes).to_numpy()


def assert_agrees_with_lightgbm(model, booster, x):
    np.testing.assert_allclose(
        model.predict(x, raw_score=True), booster.predict(x, raw_score=True), rtol=0, atol=1e-9
    )
    np.testing.assert_allclose(values(model, x), booster.predict(x), rtol=1e-9, atol=1e-9)


def run_onnx(path, x):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"input": x.astype(np.float32)}), strict=True))


@pytest.mark.parametrize("task", TASKS)
def test_lightgbm_runs_an_export(mixed, tmp_path, task):
    frame, targets = mixed
    model = fitted(task, frame, targets[task])
    model.export(tmp_path / "m.txt", to="lightgbm")
    booster = lightgbm.Booster(model_file=tmp_path / "m.txt")
    assert_agrees_with_lightgbm(model, booster, awkward(frame))
    assert_agrees_with_lightgbm(gradfold.load(tmp_path / "m.txt"), booster, awkward(frame))
    np.testing.assert_array_equal(booster.feature_importance(), model.feature_importances_)
    explained = booster.predict(frame[:50], pred_contrib=True).reshape(50, -1, 6).sum(axis=2)
    np.testing.assert_allclose(
        explained.squeeze(), model.predict(frame[:50], raw_score=True), atol=1e-9
    )


@pytest.mark.parametrize("task", TASKS)
def test_onnx_runtime_runs_an_export(mixed, tmp_path, task):
    frame, targets = mixed
    y = targets[task] if task != "multiclass" else np.array(list("abcd"))[targets[task]]
    model = fitted(task, frame, y)
    model.export(tmp_path / "m.onnx", to="onnx")
    frame = awkward(frame)
    found = run_onnx(tmp_path / "m.onnx", as_codes(frame))
    np.testing.assert_allclose(
        found["raw"].squeeze(), model.predict(frame, raw_score=True), atol=5e-6
    )
    if task == "regression":
        np.testing.assert_allclose(found["prediction"][:, 0], model.predict(frame), atol=5e-6)
    else:
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(frame), atol=5e-6)
        np.testing.assert_array_equal(found["label"], model.predict(frame))
    notes = {
        note.key: json.loads(note.value) for note in onnx.load(tmp_path / "m.onnx").metadata_props
    }
    assert notes["category_codes"]["few"] == {"blue": 0, "green": 1, "red": 2}


def test_exports_take_whole_number_categories_as_they_are(mixed, tmp_path):
    frame, targets = mixed
    model = fitted(
        "regression", as_codes(frame, 3), targets["regression"], categorical_feature=[3, 4]
    )
    x = np.vstack([as_codes(awkward(frame), 3), as_codes(frame)])
    model.export(tmp_path / "m.txt", to="lightgbm")
    assert_agrees_with_lightgbm(model, lightgbm.Booster(model_file=tmp_path / "m.txt"), x)
    model.export(tmp_path / "m.onnx", to="onnx")
    np.testing.assert_allclose(
        run_onnx(tmp_path / "m.onnx", x)["raw"][:, 0], model.predict(x), atol=5e-6
    )


@pytest.mark.parametrize("y", [[1, 1, 1, 1, 1], [1, 2, 3, 4, 5]])
def test_exports_of_odd_names_infinities_and_lone_leaves(tmp_path, y):
    frame = pd.DataFrame({"d, km": [-np.inf, 0, 1, np.inf, np.nan], "d: km": 0.0})
    model = gradfold.BoostedRegressor(n_estimators=2, min_child_samples=1).fit(frame, y)
    model.export(tmp_path / "m.txt", to="lightgbm")
    assert_agrees_with_lightgbm(
        model, lightgbm.Booster(model_file=tmp_path / "m.txt"), frame.to_numpy()
    )
    model.export(tmp_path / "m.onnx", to="onnx")
    np.testing.assert_allclose(
        run_onnx(tmp_path / "m.onnx", frame.to_numpy())["raw"][:, 0],
        model.predict(frame),
        atol=1e-6,
    )


def target_for(objective, targets):
    if "multi" in objective:
        return targets["multiclass"]
    if any(word in objective for word in ("binary", "entropy", "logistic")):
        return targets["binary"]
    return np.exp(targets["regression"] / 4)


def train_lightgbm(x, targets, settings, **data):
    settings = {"objective": "regression", "verbose": -1} | settings
    if "multi" in settings["objective"]:
        settings["num_class"] = 4
    return lightgbm.train(
        settings, lightgbm.Dataset(x, target_for(settings["objective"], targets), **data), 10
    )


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"objective": name}
            for name in [*TASKS, "multiclassova", "poisson", "quantile", "cross_entropy"]
        ),
        {"objective": "binary", "sigmoid": 0.7},
        {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"boosting": "dart", "use_missing": False},
        {"num_leaves": 400, "min_data_in_leaf": 2},
    ],
    ids=str,
)
def test_importing_lightgbm(run, mixed, tmp_path, settings):
    frame, targets = mixed
    frame = frame.assign(constant=pd.Categorical(["same"] * len(frame))).rename(
        columns={"c": "c d"}
    )
    booster = train_lightgbm(frame, targets, settings)
    booster.save_model(tmp_path / "m.txt")
    run("import", "m.txt", "-o", "m.gf")
    model = gradfold.load(tmp_path / "m.gf")
    assert_agrees_with_lightgbm(model, booster, awkward(frame))
    assert_agrees_with_lightgbm(model, booster, as_codes(frame.assign(constant=0)))
    run("export", "m.gf", "--to", "lightgbm", "-o", "back.txt")
    np.testing.assert_allclose(
        lightgbm.Booster(model_file=tmp_path / "back.txt").predict(frame),
        booster.predict(frame),
        atol=1e-9,
    )
    run("export", "m.gf", "--to", "onnx", "-o", "m.onnx")
    found = run_onnx(tmp_path / "m.onnx", as_codes(frame.assign(constant=0)))
    expected = model.predict_proba(frame) if "label" in found else model.predict(frame)[:, None]
    np.testing.assert_allclose(
        found.get("probabilities", found.get("prediction")), expected, atol=1e-5
    )


def test_importing_lightgbm_with_bare_codes(mixed, tmp_path):
    frame, targets = mixed
    booster = train_lightgbm(as_codes(frame, 3), targets, {}, categorical_feature=[3, 4])
    booster.save_model(tmp_path / "m.txt")
    x = np.vstack([as_codes(awkward(frame), 3), as_codes(frame), as_codes(frame, -1)])
    assert_agrees_with_lightgbm(gradfold.load(tmp_path / "m.txt"), booster, x)


def train_xgboost(x, targets, settings, **data):
    settings = {"objective": "reg:squarederror", "max_depth": 4} | settings
    if "multi:" in settings["objective"]:
        settings["num_class"] = 4
    matrix = xgboost.DMatrix(
        x, target_for(settings["objective"], targets), enable_categorical=True, **data
    )
    return xgboost.train(settings, matrix, 10)


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"objective": name}
            for name in ["reg:squarederror", "binary:logistic", "reg:logistic", "reg:gamma"]
        ),
        {"objective": "multi:softprob", "num_parallel_tree": 2, "subsample": 0.7},
        {"booster": "dart", "rate_drop": 0.3},
    ],
    ids=str,
)
def test_importing_xgboost(mixed, tmp_path, settings, bare):
    frame, targets = mixed
    data = {"feature_types": list("qqqcc")} if bare else {}
    booster = train_xgboost(as_codes(frame, 2) if bare else frame, targets, settings, **data)
    booster.save_model(tmp_path / "m.json")
    model = gradfold.load(tmp_path / "m.json")
    # XGBoost's thresholds are values from the data, so these land on them and just beside them.
    frame = pd.concat(
        [frame.assign(b=frame.b * factor) for factor in (1, 1 - 3e-8, 1 + 3e-8, np.nan)]
    )
    x = np.vstack([as_codes(frame, 2), as_codes(frame, 3)]) if bare else frame
    matrix = xgboost.DMatrix(x, enable_categorical=True, **data)
    np.testing.assert_allclose(
        model.predict(x, raw_score=True), booster.predict(matrix, output_margin=True), atol=3e-6
    )
    np.testing.assert_allclose(values(model, x), booster.predict(matrix), atol=3e-6)
    if bare:
        model.export(tmp_path / "m.onnx", to="onnx")
        x = x.astype(np.float32)
        np.testing.assert_allclose(
            run_onnx(tmp_path / "m.onnx", x)["raw"].squeeze(),
            model.predict(x, raw_score=True),
            atol=5e-6,
        )


def test_xgboosts_wrapper_keeps_its_best_round(mixed, tmp_path):
    frame, targets = mixed
    x, y = frame[["a", "b", "c"]], targets["regression"]
    peer = xgboost.XGBRegressor(early_stopping_rounds=5).fit(
        x[:500], y[:500], eval_set=[(x[500:], y[500:])], verbose=False
    )
    peer.save_model(tmp_path / "m.json")
    np.testing.assert_allclose(
        gradfold.load(tmp_path / "m.json").predict(x), peer.predict(x), atol=3e-6
    )


@pytest.mark.parametrize(
    ("train", "settings", "name"),
    [
        (train_xgboost, {"booster": "gblinear"}, "gblinear"),
        (train_xgboost, {"objective": "binary:hinge"}, "binary:hinge"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_cannot_be_represented_is_refused_by_name(mixed, tmp_path, train, settings, name):
    frame, targets = mixed
    train(frame[["a", "b"]], targets, settings).save_model(tmp_path / "m.json")
    with pytest.raises(ValueError, match=name):
        gradfold.load(tmp_path / "m.json")


def test_a_cut_lightgbm_file_is_refused(mixed, tmp_path):
    frame, targets = mixed
    (tmp_path / "m.txt").write_text(
        train_lightgbm(frame, targets, {}).model_to_string().split("Tree=5")[0]
    )
    with pytest.raises(ValueError, match="cut short"):
        gradfold.load(tmp_path / "m.txt")

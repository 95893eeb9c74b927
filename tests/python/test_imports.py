"""An imported model against the library that trained it, on inputs that each reads its own way."""

import json
import pickle

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import gradfold

ROWS = 600
RNG = np.random.default_rng(3)
NUMBERS = RNG.normal(size=(ROWS, 3)).round(2)
HOLED = np.where(np.abs(NUMBERS) > 0.6, NUMBERS, 0)
TARGET = np.where(HOLED[:, 0] == 0, 6, NUMBERS[:, 0]) + NUMBERS[:, 1]
KINDS = RNG.integers(0, 4, ROWS)
SHOPS = RNG.integers(0, 4, ROWS)
EFFECT = np.array([2.0, 9, -4, 5])[KINDS] + np.array([0.0, 3, 1, -2])[SHOPS]
ODD_CODES = np.array([-7, -1, -0.5, 0, 0.9, 1, 1.5, 2, 2.99, 3, 3.5, 4, 40, 1e6, np.nan])[:, None]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_and_loaded(path):
    gradfold.load(path).save("imported.gf")
    return gradfold.load("imported.gf")


def from_lightgbm(x, y, categorical="auto", start=None, **settings):
    settings |= {"verbose": -1, "num_threads": 1, "num_leaves": 9, "min_data_per_group": 5}
    data = lightgbm.Dataset(x, y, categorical_feature=categorical)
    peer = lightgbm.train(settings, data, 8, init_model=start)
    peer.save_model("peer.txt")
    return peer, saved_and_loaded("peer.txt")


def matrix(x, y=None, **arguments):
    return xgboost.DMatrix(x, y, enable_categorical=True, nthread=1, **arguments)


def from_xgboost(data, edit=None, **settings):
    """`edit` changes the file's JSON into what another release would have written."""
    peer = xgboost.train({"max_depth": 4, "nthread": 1} | settings, data, 8)
    content = json.loads(peer.save_raw("json"))
    if edit:
        edit(content, content["learner"], content["learner"]["gradient_booster"]["model"])
    with open("peer.json", "w") as file:
        json.dump(content, file)
    return peer, saved_and_loaded("peer.json")


def assert_predicts(model, x, expected):
    """In a batch, and a row at a time."""
    assert_allclose(model.predict(x), expected, atol=1e-5)
    alone = [model.predict(x[row : row + 1])[0] for row in range(min(x.shape[0], 15))]
    assert_allclose(alone, expected[:15], atol=1e-5)


def back_in_lightgbm(model, **options):
    model.export("back.txt", to="lightgbm", **options)
    return lightgbm.Booster(model_file="back.txt")


def in_onnx(model, x):
    model.export("back.onnx", to="onnx")
    session = onnxruntime.InferenceSession("back.onnx")
    return session.run(["prediction"], {"input": x.astype(np.float32)})[0][:, 0]


def test_to_xgboost_an_unstored_entry_is_missing_and_a_stored_zero_is_not(run):
    rows = scipy.sparse.csr_matrix(HOLED)
    peer, model = from_xgboost(matrix(rows, TARGET))
    rows.data[::5] = 0
    expected = peer.predict(matrix(rows))
    for form in (rows, rows.tocsc(), scipy.sparse.csr_array(rows)):
        assert_predicts(model, form, expected)
    assert_predicts(model, HOLED, peer.predict(matrix(HOLED)))
    assert_allclose(
        model.explain(rows).toarray(), peer.predict(matrix(rows), pred_contribs=True), atol=1e-4
    )
    dump_svmlight_file(rows, TARGET, "rows.svm")
    printed = run("predict", "peer.json", "rows.svm").stdout.split()[1:]
    assert_allclose(np.array(printed, float), expected, atol=1e-5)


def test_training_on_from_xgboost_reads_sparse_rows_as_it_does():
    rows = scipy.sparse.csr_matrix(np.where(np.abs(NUMBERS) > 1.6, NUMBERS, 0))
    _, start = from_xgboost(matrix(rows, TARGET))
    dense = np.where(rows.toarray() == 0, np.nan, rows.toarray())
    a, b = (
        gradfold.BoostedRegressor(n_estimators=5).fit(x, TARGET, init_model=start)
        for x in (rows, dense)
    )
    assert_array_equal(a.predict(rows), b.predict(dense))


def test_leaves_keep_their_numbers():
    peer, model = from_lightgbm(NUMBERS, TARGET)
    expected = peer.predict(NUMBERS, pred_leaf=True)
    assert_array_equal(model.apply(NUMBERS), expected)
    assert_array_equal(back_in_lightgbm(model).predict(NUMBERS, pred_leaf=True), expected)

    # Pruning leaves gaps among XGBoost's numbers.
    peer, model = from_xgboost(matrix(NUMBERS, TARGET), tree_method="exact", gamma=3)
    expected = peer.predict(matrix(NUMBERS), pred_leaf=True)
    assert_array_equal(pickle.loads(pickle.dumps(model)).apply(NUMBERS), expected)
    longer = gradfold.BoostedRegressor(n_estimators=2).fit(NUMBERS, TARGET, init_model=model)
    longer.save("longer.gf")
    assert_array_equal(gradfold.load("longer.gf").apply(NUMBERS), longer.apply(NUMBERS))
    assert_array_equal(longer.apply(NUMBERS)[:, :8], expected)


def test_lightgbm_explains_an_export_of_xgboost():
    peer, model = from_xgboost(matrix(NUMBERS, TARGET))
    assert_allclose(
        back_in_lightgbm(model).predict(NUMBERS, pred_contrib=True),
        peer.predict(matrix(NUMBERS), pred_contribs=True),
        atol=1e-4,
    )


def as_version_1_7(wrapper, best=None):
    def edit(content, learner, forest):
        content["version"] = [1, 7, 6]
        del forest["iteration_indptr"]
        learner["attributes"] = {"scikit_learn": json.dumps(wrapper)}
        if best is not None:
            learner["attributes"]["best_iteration"] = str(best)

    return edit


def test_an_old_wrapper_keeps_its_best_round_and_its_classes():
    edit = as_version_1_7({"missing": np.nan, "classes_": ["a", "b", "c", "d"]}, best=2)
    settings = {"objective": "multi:softprob", "num_class": 4, "num_parallel_tree": 2}
    peer, model = from_xgboost(matrix(NUMBERS, KINDS), edit, **settings)
    expected = peer.predict(matrix(NUMBERS), iteration_range=(0, 3))
    assert_allclose(model.predict_proba(NUMBERS), expected, atol=1e-6)
    assert model.classes_.tolist() == list("abcd")


@pytest.mark.parametrize("missing", [-999, -999.9, 0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_old_wrapper_keeps_its_missing_value(missing, dtype):
    x = np.where(HOLED == 0, missing, HOLED).astype(dtype)
    edit = as_version_1_7({"missing": missing})
    peer, model = from_xgboost(matrix(x, TARGET, missing=missing), edit)
    expected = peer.predict(matrix(x, missing=missing))
    assert_predicts(model, x, expected)
    assert_predicts(model, scipy.sparse.csr_matrix(x), expected)
    assert_allclose(in_onnx(model, x), expected, atol=1e-5)
    if missing != 0:
        with pytest.raises(ValueError, match=r"-999.*as missing"):
            back_in_lightgbm(model)
        x = np.where(HOLED == 0, np.nan, x)
    exported = back_in_lightgbm(model, na=None if missing == 0 else ["NaN"])
    assert_allclose(exported.predict(x), expected, atol=1e-5)


def test_before_1_3_1_the_base_of_a_raw_logit_was_a_probability():
    def edit(content, learner, forest):
        content["version"] = [1, 2, 1]

    data = matrix(NUMBERS, TARGET > 1)
    peer, model = from_xgboost(data, edit, objective="binary:logitraw", base_score=0.5)
    assert_predicts(model, NUMBERS, peer.predict(data) - 0.5)


def test_zero_as_missing():
    peer, model = from_lightgbm(HOLED, TARGET, zero_as_missing=True)
    x = HOLED.copy()
    x[::3, 0] = np.resize([np.nan, 1e-36, -1e-36, 1e-30, -0.0], ROWS // 3)
    expected = peer.predict(x)
    assert_predicts(model, x, expected)
    assert_predicts(model, scipy.sparse.csr_matrix(x), expected)
    assert_allclose(model.explain(x), peer.predict(x, pred_contrib=True), atol=1e-9)
    assert_allclose(back_in_lightgbm(model).predict(x), expected)
    assert_allclose(in_onnx(model, x), model.predict(x.astype(np.float32)), atol=1e-5)


def test_zero_as_missing_in_only_some_trees_is_refused():
    first, _ = from_lightgbm(HOLED, TARGET, zero_as_missing=True)
    x = np.where(NUMBERS > 1, np.nan, HOLED)
    with pytest.raises(ValueError, match="zero_as_missing"):
        from_lightgbm(x, np.isnan(x[:, 0]) * 20 + TARGET, start=first)


LEVELS = [
    ["w", "x", "y", "z"],
    ["", "NA", "b", "a"],
    [3, 2, 1, 0],
    [10, 20, 30, 40],
    [0.5, 1.5, 2.5, 3.5],
    ["3", "1", "0", "2"],
]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", LEVELS, ids=str)
def test_lightgbm_takes_a_frame_by_label_and_an_array_by_code(levels, ordered):
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(KINDS, levels, ordered=ordered)})
    peer, model = from_lightgbm(frame, EFFECT)
    unseen = "new" if isinstance(levels[0], str) else 77
    other = pd.DataFrame({"kind": pd.Categorical([*levels[::-1], unseen, None], ordered=ordered)})
    back = back_in_lightgbm(model)
    for x in (frame, other, ODD_CODES):
        assert_predicts(model, x, peer.predict(x))
        assert_allclose(back.predict(x), peer.predict(x))
    assert_allclose(in_onnx(model, ODD_CODES), peer.predict(ODD_CODES), atol=1e-5)
    assert_predicts(gradfold.load("back.txt"), other, peer.predict(other))
    if levels[0] != "":
        plain = pd.DataFrame({"kind": np.array(levels)[KINDS]})
        assert_predicts(model, plain, peer.predict(frame))


@pytest.mark.parametrize("levels", [LEVELS[0], LEVELS[2], LEVELS[5]], ids=str)
def test_xgboost_takes_a_frame_by_label_and_an_array_by_code(levels):
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(KINDS, levels)})
    frame.loc[::9, "kind"] = np.nan
    peer, model = from_xgboost(matrix(frame, np.where(frame.kind.isna(), 9, EFFECT)))
    assert_predicts(model, frame, peer.predict(matrix(frame)))
    expected = peer.predict(matrix(ODD_CODES, feature_names=["kind"], feature_types=["c"]))
    assert_predicts(model, ODD_CODES, expected)
    assert_allclose(in_onnx(model, ODD_CODES), expected, atol=1e-5)
    assert_allclose(back_in_lightgbm(model).predict(frame), model.predict(frame))


def test_bare_codes_are_truncated(run):
    codes = KINDS[:, None].astype(float)
    peer, model = from_lightgbm(codes, EFFECT, [0])
    assert_predicts(model, ODD_CODES, peer.predict(ODD_CODES))
    assert_allclose(in_onnx(model, ODD_CODES), peer.predict(ODD_CODES), atol=1e-5)
    np.savetxt("codes.csv", ODD_CODES[:-1], header="kind", comments="")
    printed = run("predict", "peer.txt", "codes.csv").stdout.split()[1:]
    assert_allclose(np.array(printed, float), peer.predict(ODD_CODES[:-1]), atol=1e-5)

    peer, model = from_xgboost(matrix(codes, EFFECT, feature_types=["c"]))
    expected = peer.predict(matrix(ODD_CODES, feature_types=["c"]))
    assert_predicts(model, ODD_CODES, expected)
    assert_allclose(in_onnx(model, ODD_CODES), expected, atol=1e-5)


@pytest.mark.parametrize("levels", [LEVELS[0], LEVELS[2]], ids=str)
@pytest.mark.parametrize("shops", [3, 4])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("names", [["kind", "shop", "x"], ["x", "shop", "kind"]], ids=str)
def test_lightgbms_labels_find_their_columns(levels, shops, ordered, names):
    kinds = pd.Categorical.from_codes(KINDS, levels, ordered=ordered)
    frame = pd.DataFrame({"kind": kinds, "shop": SHOPS % shops, "x": NUMBERS[:, 0]})[names]
    peer, model = from_lightgbm(frame, EFFECT, ["shop"] if ordered else ["kind", "shop"])
    assert_predicts(model, frame, peer.predict(frame))
    assert_allclose(back_in_lightgbm(model).predict(frame), peer.predict(frame))


@pytest.mark.parametrize("levels", [LEVELS[0], LEVELS[3]], ids=str)
def test_without_labels_xgboost_takes_a_categoricals_own_codes(levels):
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(KINDS, levels)})
    peer, model = from_xgboost(matrix(frame, EFFECT), lambda _, __, forest: forest.pop("cats"))
    assert_predicts(model, frame, peer.predict(matrix(frame)))
    with pytest.raises(ValueError, match="too few categories"):
        model.predict(pd.DataFrame({"kind": pd.Categorical(levels[-1:])}))
    with pytest.raises(ValueError, match="no whole labels"):
        model.predict(pd.DataFrame({"kind": ["w"]}))


def test_labels_that_xgboost_cut_are_not_trusted():
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(KINDS, ["a", "bés", "cd", "de"])})

    def edit(content, learner, forest):
        content["version"] = [3, 2, 0]

    peer, model = from_xgboost(matrix(frame, EFFECT), edit)
    with pytest.raises(ValueError, match="no whole labels"):
        model.predict(frame)
    assert_predicts(model, KINDS[:, None], peer.predict(matrix(frame)))


def test_an_import_drops_labels_that_no_split_uses():
    frame = pd.DataFrame({"x": NUMBERS[:, 0], "mail": [f"u{row}@a.org" for row in range(ROWS)]})
    frame = frame.astype({"mail": "category"})
    peer, model = from_lightgbm(frame, TARGET)
    assert b"@a.org" not in pickle.dumps(model)
    assert_predicts(model, frame, peer.predict(frame))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("bare", [False, True])
def test_training_on_learns_new_categories_and_keeps_the_codes(library, bare):
    def table(codes, levels):
        column = pd.Categorical.from_codes(codes, levels)
        return codes[:, None].astype(float) if bare else pd.DataFrame({"kind": column})

    old = table(KINDS, LEVELS[0])
    if library == "lightgbm":
        _, start = from_lightgbm(old, EFFECT, [0])
    else:
        _, start = from_xgboost(matrix(old, EFFECT, feature_types=["c"]))
    codes = np.arange(ROWS) % 5
    new, y = table(codes, [*LEVELS[0], "a"]), np.array([1.0, 8, 20, -5, 40])[codes]
    model = gradfold.BoostedRegressor(n_estimators=80).fit(new, y, init_model=start)
    assert_allclose(model.predict(new), y, atol=0.1)
    assert_allclose(model.predict(codes[:, None]), y, atol=0.1)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_an_export_of_a_random_forest_keeps_its_raw_scores(objective):
    settings = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}
    peer, model = from_lightgbm(NUMBERS, TARGET > 1, objective=objective, **settings)
    back = back_in_lightgbm(model)
    for raw in (False, True):
        assert_allclose(back.predict(NUMBERS, raw_score=raw), peer.predict(NUMBERS, raw_score=raw))

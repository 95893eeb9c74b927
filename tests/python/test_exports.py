"""An export against its model, on values by a threshold and on labels of every kind."""

import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import gradfold

ROWS = 600
RNG = np.random.default_rng(4)
NOISE = RNG.normal(size=ROWS)
KINDS = RNG.integers(0, 4, ROWS)
EFFECT = np.array([2.0, 9, -4, 5])[KINDS]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trees(**options):
    return gradfold.BoostedRegressor(**{"n_estimators": 20, "n_jobs": 1} | options)


def net():
    return gradfold.NetRegressor(epochs=3, n_jobs=1)


def in_lightgbm(model, **options):
    model.export("m.txt", to="lightgbm", **options)
    return lightgbm.Booster(model_file="m.txt")


def in_onnx(model, x, dtype=np.float32, to="onnx"):
    """ONNX Runtime refuses an input of the wrong `dtype`."""
    model.export("m.onnx", to=to)
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    return session.run(["prediction"], {"input": x.astype(dtype)})[0][:, 0]


def around_thresholds():
    """A column of each threshold in m.txt, with its neighbours as doubles and as floats."""
    lists = re.findall(r"^threshold=(.*)", Path("m.txt").read_text(), re.MULTILINE)
    edges = np.unique(np.array(" ".join(lists).split(), float))
    sides = [
        np.nextafter(edges.astype(dtype), dtype(end))
        for dtype in (np.float32, np.float64)
        for end in (-np.inf, np.inf)
    ]
    return np.concatenate([edges, edges.astype(np.float32), edges.round(2), *sides])[:, None]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(ROWS) % 50 / 10,
        np.sin(np.arange(ROWS) * np.pi / 12),
        np.arange(ROWS) % 3 * 0.1 + np.arange(ROWS) % 4 * 0.1,
        np.sign(NOISE),
        1000 + RNG.normal(size=30_000),
        1.7e9 + RNG.integers(0, 3e7, 5000),
    ],
    ids=["tenths", "sines", "sums", "signs", "crowded", "a year"],
)
def test_float32_is_enough_on_and_beside_every_threshold(values):
    x = values[:, None]
    model = trees(min_child_samples=2).fit(x, np.sin(values * 1e15) + np.resize(NOISE, len(x)))
    exported = in_lightgbm(model)
    x = np.vstack([x, around_thresholds()])
    assert_array_equal(model.predict(x), model.predict(x.astype(np.float32)))
    assert_allclose(in_onnx(model, x), model.predict(x), atol=1e-5)
    x = x[(np.abs(x[:, 0]) > np.float32(1e-35)) | (x[:, 0] == 0)]
    assert_allclose(exported.predict(x), model.predict(x), atol=1e-12)


@pytest.mark.parametrize(
    "values", [1.7e9 + KINDS, 2.0**52 + KINDS, 1 + KINDS * 1e-9, KINDS * 1e-60, KINDS * 1e60]
)
def test_values_finer_than_float32_stay_apart_and_make_the_input_float64(values):
    x = np.c_[values, np.arange(ROWS) % 3]
    y = EFFECT + x[:, 1] % 2
    model = trees(n_estimators=80).fit(x, y, categorical_feature=[1])
    assert_allclose(model.predict(x), y, atol=0.1)
    x[::7] = np.nan
    assert_allclose(in_onnx(model, x, np.float64), model.predict(x), atol=1e-5)


def test_a_net_takes_float64_where_floats_would_blur_a_feature():
    for values, dtype in [
        (1.7e9 + NOISE * 100, np.float64),
        (2020.1 + KINDS // 3 - 0.1, np.float32),
    ]:
        x = np.c_[values, KINDS]
        x[::9, 0] = np.nan
        model = net().fit(x, NOISE + EFFECT, categorical_feature=[1])
        assert_allclose(in_onnx(model, x, dtype), model.predict(x), atol=2e-5)


def test_onnx64_is_exact_for_lightgbms_thresholds():
    x = (np.arange(ROWS) % 50 / 10)[:, None]
    peer = lightgbm.train({"verbose": -1, "min_data_in_leaf": 2}, lightgbm.Dataset(x, NOISE), 10)
    peer.save_model("m.txt")
    model, x = gradfold.load("m.txt"), around_thresholds()
    assert_allclose(in_onnx(model, x, np.float64, "onnx64"), peer.predict(x), atol=1e-6)
    assert_allclose(in_onnx(model, x), peer.predict(x.astype(np.float32)), atol=1e-6)


def test_lightgbm_cannot_split_next_to_zero():
    with pytest.raises(ValueError, match="1e-35"):
        in_lightgbm(trees().fit(KINDS[:, None] * 1e-40, EFFECT))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "levels",
    [
        ["low", "mid", "high", "top"],
        ["7", "12", "30", "1"],
        [7, 12, 30, 1],
        [-7, 12, 30, 1],
        ["-7", "12", "030", "1.5"],
        ["none of", "12", "30", "1"],
        [0.5, 1.0, 2.5, 3.0],
        ["true", "false", "1.5", "2"],
    ],
    ids=str,
)
@pytest.mark.parametrize("first_is_unused", [False, True])
def test_labels_keep_their_types_and_codes(levels, ordered, first_is_unused):
    kinds = np.where(KINDS == 0, np.where(NOISE > 2.3, 0, -1), KINDS) if first_is_unused else KINDS
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(kinds, levels, ordered=ordered)})
    trees().fit(frame, np.where(kinds > 0, EFFECT, -4)).save("m.gf")
    model = gradfold.load("m.gf")
    frame = pd.DataFrame({"kind": pd.Categorical([*levels, None], ordered=ordered)})
    expected = model.predict(frame)
    assert_allclose(in_lightgbm(model).predict(frame), expected)
    assert_array_equal(in_lightgbm(model).predict(frame, pred_leaf=True), model.apply(frame))

    texts = [str(level).removesuffix(".0") for level in levels]
    are_own = all(text.isdigit() for text in texts)
    codes = [int(text) if are_own else sorted(texts).index(text) for text in texts]
    x = np.array([*codes, 99], float)[:, None]
    assert_allclose(in_lightgbm(model).predict(x), expected)
    assert_allclose(in_onnx(model, x), expected, atol=1e-5)
    notes = {note.key: json.loads(note.value) for note in onnx.load("m.onnx").metadata_props}
    assert notes["category_codes"]["kind"].items() <= dict(zip(texts, codes, strict=True)).items()


def test_an_export_holds_no_unused_label():
    mails = pd.Categorical([f"u{row % 200}@a.org" for row in range(ROWS)])
    frame = pd.DataFrame({"x": EFFECT, "mail": mails})
    model = trees().fit(frame, EFFECT)
    assert_allclose(in_lightgbm(model).predict(frame), model.predict(frame))
    assert_allclose(in_onnx(model, np.c_[EFFECT, mails.codes]), model.predict(frame), atol=1e-5)
    assert b"@a.org" not in Path("m.txt").read_bytes() + Path("m.onnx").read_bytes()


def test_a_file_and_a_frame_of_whole_number_categories_give_one_model(run):
    frame = pd.DataFrame({"kind": KINDS * 3, "y": EFFECT + 0.5})
    frame.to_csv("t.csv", index=False)
    flags = ["--target", "y", "--objective", "regression", "--n-estimators", 20]
    run("train", "t.csv", *flags, "--categorical", "kind", "-o", "file.gf")
    trees().fit(frame[["kind"]].astype("category"), frame.y).save("frame.gf")
    assert Path("file.gf").read_bytes() == Path("frame.gf").read_bytes()


@pytest.mark.parametrize("marker", [-999, 0])
@pytest.mark.parametrize("family", [["--n-estimators", 20], ["--net", "mlp", "--epochs", 2]])
def test_numbers_that_mean_missing_are_carried_or_refused(run, marker, family):
    x = np.where(KINDS == 0, marker, NOISE.astype(np.float32))[:, None].astype(float)
    y = np.where(KINDS == 0, 9, NOISE)
    pd.DataFrame({"x": x[:, 0], "y": y}).to_csv("t.csv", index=False)
    run("train", "t.csv", "--target", "y", f"--na={marker}", *family, "-o", "m.gf")
    model = gradfold.load("m.gf")
    blanked = np.where(x == marker, np.nan, x)
    assert_allclose(in_onnx(model, x), model.predict(blanked), atol=1e-4)
    if "--net" in family:
        return
    if marker != 0:
        refusal = run("export", "m.gf", "--to", "lightgbm", "-o", "m.txt", status=1)
        assert "-999 in 'x' as missing" in refusal.stderr
    run("export", "m.gf", "--to", "lightgbm", "-o", "m.txt", *(["--na", "NaN"] if marker else []))
    found = lightgbm.Booster(model_file="m.txt").predict(blanked if marker else x)
    assert_allclose(found, model.predict(x))


def test_an_export_takes_the_whole_width_of_a_sparse_matrix():
    columns = np.array([5, 900, 40_000, 79_990])[KINDS]
    x = scipy.sparse.csr_matrix((1 + NOISE**2, (np.arange(ROWS), columns)), (ROWS, 80_000))
    model = trees().fit(x, EFFECT)
    assert_allclose(in_lightgbm(model).predict(x), model.predict(x))
    assert_allclose(in_onnx(model, x[:9].toarray()), model.predict(x[:9]), atol=1e-5)

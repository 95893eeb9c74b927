"""ONNX Runtime against the model, from raw columns and for every kind of model."""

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
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import gradfold

ROWS = 400
NOISE = np.random.default_rng(5).normal(size=ROWS)
KINDS = np.arange(ROWS) % 4
EFFECT = np.array([2.0, 9, -4, 5])[KINDS]
FAILURES = (
    onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument,
    onnxruntime.capi.onnxruntime_pybind11_state.Fail,
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trees(**options):
    return gradfold.BoostedRegressor(**{"n_estimators": 20, "n_jobs": 1} | options)


def net(**options):
    return gradfold.NetRegressor(epochs=2, n_jobs=1, **options)


class Export:
    def __init__(self, model, to="onnx-columns", **options):
        model.export("m.onnx", to=to, **options)
        onnx.checker.check_model("m.onnx", full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession("m.onnx", settings)
        notes = self.session.get_modelmeta().custom_metadata_map
        self.notes = {key: json.loads(value) for key, value in notes.items()}
        self.inputs = [given.name for given in self.session.get_inputs()]

    def run(self, feed):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, feed), strict=True))

    def __call__(self, frame):
        return self.run(
            {
                given.name: frame[[given.name]].to_numpy(object, na_value="")
                if given.type == "tensor(string)"
                else frame[[given.name]].to_numpy(float, na_value=np.nan)
                for given in self.session.get_inputs()
            }
        )


def assert_agrees(model, frame, found):
    raw = model.predict(frame, raw_score=True)
    assert_allclose(found["raw"].reshape(raw.shape), raw, rtol=1e-5, atol=2e-5)
    if "label" in found:
        assert_allclose(found["probabilities"], model.predict_proba(frame), atol=1e-5)
        assert_array_equal(found["label"], model.predict(frame))
    else:
        expected = model.predict(frame)
        assert_allclose(found["prediction"].reshape(expected.shape), expected, rtol=1e-5, atol=2e-5)


def random_table(rng, rows):
    """A frame with columns of random kinds, and a signal to which each adds."""

    def levels(count, spell):
        codes = rng.integers(0, count, rows)
        return pd.Series([spell(code) for code in codes]), np.sin(codes * 7.0)

    def times(first, last):
        seconds = rng.integers(first, last, rows)
        stamps = pd.Series(pd.to_datetime(seconds, unit="s"))
        parts = stamps.dt
        return stamps, np.sin(
            parts.month
        ) + parts.day_of_week % 2 + parts.hour // 12 + parts.day // 16

    def changed(pair, change):
        return change(pair[0]), pair[1]

    makers = [
        lambda: levels(50, lambda code: code / 10),
        lambda: changed(levels(9, int), lambda column: column.astype("Int64")),
        lambda: levels(5, ["é", "Ünï", "東京", "a b", "None"].__getitem__),
        lambda: levels(60, lambda code: f"São {code}" if code % 2 else f"TOWN {code}"),
        lambda: changed(levels(45, lambda code: code * 3 - 9), lambda c: c.astype("category")),
        lambda: changed(
            levels(4, "dbca".__getitem__),
            lambda column: column.astype(pd.CategoricalDtype(list("dbca"), ordered=True)),
        ),
        lambda: changed(levels(2, bool), lambda column: column.astype("boolean")),
        lambda: levels(2, ["no", "Yes"].__getitem__),
        lambda: times(-3e8, 1e8),
        lambda: changed(times(1.5e9, 1.7e9), lambda c: c.dt.tz_localize("Etc/GMT+5")),
        lambda: changed(times(-9e8, 1e9), lambda column: column.dt.strftime("%Y-%m-%d")),
        lambda: (pd.Series([f"row {key}" for key in rng.permutation(rows)]), 0),
    ]
    frame, signal = pd.DataFrame(), rng.normal(0, 0.3, rows)
    for kind in rng.choice(len(makers), 7, replace=False):
        column, effect = makers[kind]()
        frame[f"kind {kind}"] = column.mask(rng.random(rows) < 0.05)
        signal += np.asarray(effect, float)
    return frame, signal - signal.mean()


@pytest.mark.parametrize("seed", range(6))
def test_a_default_fit_on_any_table_leaves_and_agrees(seed):
    frame, signal = random_table(np.random.default_rng(seed), 500)
    y = [signal, (signal > 0) * 1, np.array(list("xyz"))[np.digitize(signal, [-1, 1])]][seed % 3]
    family = gradfold.BoostedClassifier if seed % 3 else gradfold.BoostedRegressor
    model = family(n_jobs=1).fit(frame[:300], y[:300])
    for name in frame.columns[frame.columns.isin(["kind 2", "kind 3"])]:
        frame.loc[490:, name] = "never seen"
    export = Export(model)
    assert export.inputs == list(frame.columns)
    assert_agrees(model, frame, export(frame))
    assert_agrees(model, frame[:1], export(frame[:1]))
    assert len(export(frame[:0])["raw"]) == 0
    if seed % 3:
        assert export.notes["classes"] == list(model.classes_)


@pytest.mark.parametrize("seed", range(3))
def test_a_net_reads_raw_columns(seed):
    frame, signal = random_table(np.random.default_rng(seed), 500)
    model = net().fit(frame[:300], signal[:300])
    assert_agrees(model, frame, Export(model)(frame))


def test_onnx_takes_a_matrix_unless_the_model_derives_features():
    days = pd.Series(pd.to_datetime(np.arange(ROWS) * 5, unit="D"))
    frame = pd.DataFrame({"shop": [f"s{row % 40}" for row in range(ROWS)], "day": days})
    y = EFFECT + days.dt.day_of_week
    assert Export(trees().fit(frame, y), "onnx").inputs == ["input"]
    model = trees(n_estimators=None).fit(frame, y)
    export = Export(model, "onnx")
    assert export.notes["input_kinds"] == {"shop": "category", "day": "timestamp"}
    assert_agrees(model, frame, export(frame))
    export = Export(model, "onnx64")
    x = np.c_[frame.shop.map(export.notes["category_codes"]["shop"]), np.arange(ROWS) * 5 * 86400.0]
    assert_agrees(model, frame, export.run({"input": x}))


def read_by_the_graph(frame):
    """The input of the trees in m.onnx, for a frame whose columns all go in as text."""
    graph = onnx.load("m.onnx")
    ensemble = next(node for node in graph.graph.node if node.op_type == "TreeEnsembleRegressor")
    graph.graph.output.append(onnx.ValueInfoProto(name=ensemble.input[0]))
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feed = {name: frame[[name]].to_numpy(object) for name in frame}
    return session.run([ensemble.input[0]], feed)[0]


def test_the_calendar_is_exact_on_every_day_of_leap_years_and_centuries():
    def parts(times):
        seconds = times.to_numpy("M8[s]").astype(float)
        on = times.dt
        days = [on.day_of_week + 1, on.day, on.day_of_year, on.month]
        return np.column_stack([seconds, seconds % 86400 / 3600, *days])

    seconds = np.random.default_rng(0).integers(-3e8, 3e8, ROWS)
    frame = pd.DataFrame({"t": pd.to_datetime(seconds, unit="s")})
    model = trees(n_estimators=None).fit(frame, (parts(frame.t) / parts(frame.t).std(0)).sum(1))
    starts = np.array(["1600", "1899", "1968", "1999", "2099", "2399"], "M8[s]")
    times = (starts[:, None] + np.arange(800) * np.timedelta64(86400 - 37, "s")).ravel()
    frame = pd.DataFrame({"t": np.r_[times, starts - 1]})
    assert_agrees(model, frame, Export(model)(frame))
    assert_array_equal(read_by_the_graph(frame), parts(frame.t))


def assert_reads_exactly(run, training, texts, values, refused, *flags):
    pd.DataFrame({"x": training, "y": np.arange(len(training)) % 7}).to_csv("t.csv", index=False)
    options = ["--objective", "regression", "--n-estimators", 1, "--num-leaves", 200]
    options += ["--min-child-samples", 1, "--learning-rate", 1]
    run("train", "t.csv", "--target", "y", *options, *flags, "-o", "m.gf")
    model = gradfold.load("m.gf")
    export = Export(model)
    frame = pd.DataFrame({"x": [*texts, "", "NA", "none", None]})
    assert_agrees(model, frame, export(frame))
    assert_array_equal(read_by_the_graph(frame)[:, 0], [*values, *[np.nan] * 4])
    for text in refused:
        frame = pd.DataFrame({"x": [text]})
        with pytest.raises(ValueError, match="must hold"):
            model.predict(frame)
        with pytest.raises(FAILURES, match="column 'x' must hold"):
            export(frame)


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_dates_are_read_as_the_model_reads_them(run, order):
    either = "2024-04-03" if order == "dmy" else "2024-03-04"
    spelled = {
        "2024-02-29": "2024-02-29",
        "1969-12-31T23:59:59.75Z": "1969-12-31 23:59:59.75",
        "2000-03-01 00:30:00+01:00": "2000-02-29 23:30",
        "1900/3/1 7:05-0330": "1900-03-01 10:35",
        "2021-10-09T08:07:06,5 -11": "2021-10-09 19:07:06.5",
        "2021.10.09 12:00 am UTC": "2021-10-09",
        "13 Oct 2021, 12:15 PM": "2021-10-13 12:15",
        "1-AUG-68 1:02:03pm GMT": "2068-08-01 13:02:03",
        "Sept. 5, 69": "1969-09-05",
        "2020 December 31 23:59": "2020-12-31 23:59",
        "3/4/2024": either,
        "03.04.24 10:00:00.125+00:00": f"{either} 10:00:00.125",
    }
    values = [pd.Timestamp(time).timestamp() for time in spelled.values()]
    refused = ["2023-02-29", "2024-13-01", "2024-01-00", "2024-01-01 24:00", "1 Foo 2020", "soon"]
    refused += ["2024-01-01 0:30 pm", "2024-01-01 13:00 pm", "20240101", "2024-01-01x"]
    training = [f"{1 + row % 12}/{1 + row % 11}/{1960 + row}" for row in range(80)]
    assert_reads_exactly(run, training, spelled, values, refused, "--date-order", order)


@pytest.mark.parametrize(
    ("training", "spelled", "refused"),
    [
        ("${}", {"$1,234,567.5": 1234567.5, "($3)": -3, "-$.5": -0.5, "7": 7}, ["€3", "$1,23"]),
        ("{}%", {"40%": 0.4, "−1.1 %": -0.011, "+12.3%": 0.123, "0": 0}, ["40", "%"]),
        ("{},5 kg", {"1.234,5 kg": 1234.5, "12 000 kg": 12000, "3-": -3}, ["3 lb", "1.5 kg"]),
        ("{}", {"true": 1, "No": 0, "Y": 1, "0": 0, "1.0": 1, "FALSE": 0}, ["maybe"]),
    ],
    ids=["dollars", "percent", "kilograms", "booleans"],
)
def test_amounts_and_booleans_are_read_as_the_model_reads_them(run, training, spelled, refused):
    cells = [training.format(row % 2 == 0 if training == "{}" else row) for row in range(80)]
    assert_reads_exactly(run, cells, spelled, spelled.values(), refused)


@pytest.mark.parametrize("family", [trees, net])
@pytest.mark.parametrize(
    ("labels", "others"),
    [
        (["Café", "a", "A", " b c"], ["CAFé", "café", " a", "b c", "B C ", "c", " "]),
        (["cafe\u0301", "NA", "None", "ß"], ["café", "na", "none", "ss", "nan"]),
        (
            ["école été", "Нижний Новгород", "ΑΘΗΝΑ", "b"],
            [
                "École été",
                "École Été",
                "ÉCOLE ÉTÉ",
                "e\u0301cole e\u0301te\u0301",
                "нижний новгород",
                "Αθηνα",
            ],
        ),
        (["007", "1", "2.5", "-3"], ["7", "7.0", "1.0", "True", "-3.0", "4"]),
        ([2**60, 2**60 + 1, 5, -(2**60)], [2**60 + 2]),
        ([False, True, 0.25, 1e20], [1, 0.0, 3]),
        (list(pd.date_range("2020-01-01", periods=4, freq="12h")), ["2020-01-02", "2020-01-03"]),
    ],
    ids=["case", "forms", "scripts", "values", "long", "booleans", "times"],
)
def test_labels_match_as_in_the_model(family, labels, others):
    column = pd.Categorical.from_codes(KINDS, pd.Index(labels, dtype=object))
    model = family().fit(pd.DataFrame({"x": column}), EFFECT)
    frame = pd.DataFrame({"x": pd.Series([*labels, *others, None], dtype=object)})
    assert_agrees(model, frame, Export(model)(frame))


def test_listed_words_and_numbers_are_missing(run):
    x = np.where(KINDS == 0, -999, NOISE)
    frame = pd.DataFrame({"x": x, "kind": np.array(["a", "b", "unknown"])[np.arange(ROWS) % 3]})
    frame.assign(y=EFFECT + np.arange(ROWS) % 3 + 0.5).to_csv("t.csv", index=False)
    run("train", "t.csv", "--target", "y", "--na=-999,unknown", "--n-estimators", 9, "-o", "m.gf")
    model = gradfold.load("m.gf")
    assert_agrees(model, frame.replace([-999, "unknown"], np.nan), Export(model)(frame))
    found = Export(model, na=["b", -999])(frame)
    assert_agrees(model, frame.replace([-999, "b"], np.nan), found)


def test_columns_keep_names_that_the_graph_would_use():
    frame = pd.DataFrame({"label": KINDS, "raw": NOISE, "value:3": "a", "größe, m": NOISE**2})
    model = gradfold.BoostedClassifier(n_estimators=5, n_jobs=1).fit(frame, KINDS % 2)
    found = Export(model)(frame)
    assert list(found) == ["label_", "probabilities", "raw_"]
    assert_agrees(model, frame, {name.rstrip("_"): value for name, value in found.items()})


def test_a_model_that_never_splits_still_counts_the_rows():
    frame = pd.DataFrame({"x": ["a"] * 9})
    model = trees().fit(frame, NOISE[:9])
    assert_agrees(model, frame, Export(model)(frame))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_an_imported_model_reads_its_labels(library):
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(KINDS, list("dacb")), "x": NOISE})
    if library == "lightgbm":
        lightgbm.train(
            {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, EFFECT), 5
        ).save_model("peer.json")
    else:
        rows = xgboost.DMatrix(frame, EFFECT, enable_categorical=True)
        xgboost.train({"nthread": 1}, rows, 5).save_model("peer.json")
    model = gradfold.load("peer.json")
    frame = pd.DataFrame({"kind": [*"abcde", None], "x": 0.5})
    assert_agrees(model, frame, Export(model)(frame))


def test_codes_past_the_floats_make_the_matrix_float64():
    x = (KINDS + 2.0**24)[:, None]
    peer = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, EFFECT, categorical_feature=[0]), 1)
    peer.save_model("peer.txt")
    model = gradfold.load("peer.txt")
    assert_agrees(model, x, Export(model, "onnx").run({"input": x}))


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"objective": "quantile", "alpha": [0.4, 0.5, 0.6]}, EFFECT + NOISE),
        ({"objective": "poisson"}, EFFECT + 4),
        ({}, np.c_[EFFECT, NOISE, KINDS]),
    ],
    ids=["quantiles", "poisson", "several targets"],
)
def test_links_and_several_outputs(options, y):
    x = np.c_[KINDS, np.sin(np.arange(ROWS))].astype(np.float32)
    model = trees(min_child_samples=2, learning_rate=0.5, **options).fit(x, y)
    assert_agrees(model, x, Export(model, "onnx").run({"input": x}))


def test_offsets_are_an_input_of_their_own(run):
    frame = pd.DataFrame({"x": KINDS, "log": NOISE})
    frame.assign(y=np.exp(NOISE) * (1 + KINDS)).to_csv("t.csv", index=False)
    flags = ["--objective", "poisson", "--init-score", "log", "--n-estimators", 9]
    run("train", "t.csv", "--target", "y", *flags, "-o", "m.gf")
    model = gradfold.load("m.gf")
    export = Export(model, "onnx")
    assert (export.inputs, export.notes["offsets"]) == (["x", "log"], ["log"])
    assert_agrees(model, frame, export(frame))
    matrix = {"input": KINDS[:, None].astype(float)}
    assert_agrees(model, frame, Export(model, "onnx64").run(matrix | {"log": NOISE[:, None]}))
    assert_agrees(
        model, frame.assign(log=0), Export(model, "onnx64", init_score="none").run(matrix)
    )


def padded(matrix):
    lengths = np.diff(matrix.indptr)
    stored = np.arange(lengths.max()) < lengths[:, None]
    indices, values = np.full(stored.shape, -1), np.zeros(stored.shape)
    indices[stored], values[stored] = matrix.indices, matrix.data
    return {"indices": indices, "values": values}


def test_a_sparse_export_takes_only_what_is_stored():
    rows = np.r_[np.arange(ROWS), np.arange(0, ROWS, 3)]
    columns = np.r_[np.array([0, 900, 40_000, 2**22])[KINDS], rows[ROWS:] + 1000]
    x = scipy.sparse.csr_matrix((1 + np.resize(NOISE, len(rows)) ** 2, (rows, columns)))
    model = trees().fit(x, EFFECT)
    assert_agrees(model, x, Export(model, "onnx-sparse").run(padded(x)))
    assert Path("m.onnx").stat().st_size < 100_000

    x = x[:, :2000]
    xgboost.train({"nthread": 1}, xgboost.DMatrix(x, EFFECT), 5).save_model("peer.json")
    model = gradfold.load("peer.json")
    assert_agrees(model, x, Export(model, "onnx-sparse").run(padded(x)))


@pytest.mark.parametrize("reducer", ["mean", "max"])
def test_a_bag_with_a_separator_is_split_by_the_graph(reducer):
    graph = gradfold.Graph().add("table", "table", reducer=reducer).add("out", "dense", size=1)
    tags = np.array(["red; Big", "blue", "red;blue;;é", "small ; red"])[KINDS]
    model = net(net=graph, bag=["tags"], bag_sep=";").fit(pd.DataFrame({"tags": tags}), EFFECT)
    frame = pd.DataFrame({"tags": [*tags[:4], "", None, "new;RED;red", ";"]})
    export = Export(model, "onnx")
    assert_agrees(model, frame, export(frame))
    assert_agrees(model, frame[4:6], export(frame[4:6]))
    with pytest.raises(ValueError, match="export to onnx-columns"):
        Export(model, "onnx64")


def words(text):
    found = re.findall("[0-9a-zA-Z\xc0-\u1fff]+|[^\0- ]", text)
    return found + [re.sub("[0-9]", "#", word) for word in found if re.search("[0-9]", word)]


def test_a_bag_of_words_takes_them_cut_up():
    texts = np.array(["Win £100 now!", "see you at 5", "déjà vu, 東京", "OK"])[KINDS]
    model = net(bag=["text"]).fit(pd.DataFrame({"text": texts}), EFFECT)
    frame = pd.DataFrame({"text": [*texts[:4], "", "win 200, ok?"]})
    items = np.array([(words(text) + [""] * 9)[:9] for text in frame.text], object)
    assert_agrees(model, frame, Export(model, "onnx").run({"text.items": items}))


@pytest.mark.parametrize("objective", ["regression", "cross_entropy_lambda"])
def test_the_links_of_imported_models(objective):
    x, y = np.c_[KINDS, NOISE], EFFECT if objective == "regression" else (EFFECT + 4) / 13
    options = {"objective": objective, "reg_sqrt": True, "verbose": -1, "num_threads": 1}
    peer = lightgbm.train(options, lightgbm.Dataset(x, y), 20)
    peer.save_model("peer.txt")
    found = Export(gradfold.load("peer.txt"), "onnx64").run({"input": x})
    assert_allclose(found["prediction"][:, 0], peer.predict(x), rtol=1e-5)


@pytest.mark.parametrize("classes", [0, 3])
def test_linear_trees(classes):
    frame = pd.DataFrame({"kind": np.array(list("abcd"))[KINDS], "x": NOISE, "z": NOISE[::-1]})
    y = EFFECT * NOISE + frame.z
    frame.loc[::9, "x"] = np.nan
    family = gradfold.BoostedClassifier if classes else gradfold.BoostedRegressor
    model = family(linear_tree=True, n_estimators=40, num_leaves=6, n_jobs=1)
    model.fit(frame, np.digitize(y, [-2, 2]) if classes else y)
    far = pd.DataFrame({"kind": "b", "x": [10.0, 20], "z": 0.0})
    assert np.ptp(model.predict(far, raw_score=True), axis=0).max() > 1
    frame.loc[::7, "z"] = np.nan
    frame.loc[5, "x"], frame.loc[6, "x"] = np.inf, 50
    assert_agrees(model, frame, Export(model)(frame))


def test_zero_as_missing():
    frame = pd.DataFrame({"x": np.where(KINDS == 1, 0, NOISE)})
    model = trees(zero_as_missing=True).fit(frame, EFFECT)
    assert_agrees(model, frame, Export(model)(frame))
    assert_agrees(model, frame, Export(model, na=["NaN"])(frame))

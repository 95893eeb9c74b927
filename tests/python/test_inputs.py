import datetime
import decimal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

from gradfold import BoostedClassifier, BoostedRegressor

SETTINGS = {"n_estimators": 8, "min_child_samples": 5, "subsample": 0.8, "random_state": 4}
FLAGS = [
    word for name, value in SETTINGS.items() for word in ("--" + name.replace("_", "-"), str(value))
]


@pytest.fixture
def bytes_of(tmp_path):
    def bytes_of(x, y, kind=BoostedRegressor, **arguments):
        kind(**SETTINGS).fit(x, y, **arguments).save(tmp_path / "python.gf")
        return (tmp_path / "python.gf").read_bytes()

    return bytes_of


@pytest.fixture
def typed():
    """A table with a null in every kind of column, and a target that uses them all."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 9, (600, 7))
    start = datetime.datetime(2020, 1, 1)
    makers = {
        "real": lambda code: code / 4,
        "whole": lambda code: code - 3,
        "flag": lambda code: code % 2 == 0,
        "word": lambda code: "größe " * (code % 4) + str(code) + "x",
        "day": lambda code: start.date() + datetime.timedelta(days=code),
        "instant": lambda code: start + datetime.timedelta(seconds=code * 1000.25),
        "money": lambda code: decimal.Decimal(code) / 10,
    }
    columns = {
        name: [make(int(code)) if code else None for code in codes[:, index]]
        for index, (name, make) in enumerate(makers.items())
    }
    return pa.table(columns | {"y": np.round(np.sin(codes).sum(axis=1), 3)})


def in_odd_chunks(table):
    padded = pa.concat_tables([table.slice(0, 3), table]).combine_chunks().slice(3)
    return pa.Table.from_batches(padded.to_batches(max_chunksize=77))


def with_dictionaries(table):
    chunks = [chunk.dictionary_encode() for chunk in in_odd_chunks(table)["word"].chunks]
    return table.set_column(3, "word", pa.chunked_array(chunks))


def with_zone(table):
    frame = table.to_pandas()
    return frame.assign(
        instant=frame.instant.dt.tz_localize("UTC").dt.tz_convert("+09:00").dt.as_unit("ns")
    )


FORMS = {
    "arrow": lambda table: table,
    "arrow chunks": in_odd_chunks,
    "arrow dictionaries": with_dictionaries,
    "polars": pl.from_arrow,
    "polars categories": lambda table: pl.from_arrow(table).cast({"word": pl.Categorical}),
    "pandas": lambda table: table.to_pandas(),
    "pandas objects": lambda table: table.to_pandas().astype(object),
    "pandas nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas categories": lambda table: table.to_pandas().astype({"word": "category"}),
    "pandas zone": with_zone,
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_frame_gives_the_commands_bytes(run, bytes_of, typed, tmp_path, form):
    pyarrow.csv.write_csv(typed, tmp_path / "t.csv")
    run("train", "t.csv", "--target", "y", "-o", "m.gf", *FLAGS)
    frame = FORMS[form](typed)
    features = frame.drop(columns="y") if isinstance(frame, pd.DataFrame) else frame.drop(["y"])
    assert bytes_of(features, frame["y"]) == (tmp_path / "m.gf").read_bytes()
    assert bytes_of(frame, "y") == (tmp_path / "m.gf").read_bytes()


def test_a_classifier_with_weights_and_categories_too(run, bytes_of, penguins, tmp_path):
    frame = pd.read_csv(penguins).assign(w=np.arange(344) % 3)
    frame.to_csv(tmp_path / "t.csv", index=False)
    run(
        "train",
        "t.csv",
        "--target",
        "species",
        "--weight",
        "w",
        "--categorical",
        "year",
        "-o",
        "m.gf",
        *FLAGS,
    )
    y, weights = frame.pop("species"), frame.pop("w")
    found = bytes_of(frame, y, BoostedClassifier, sample_weight=weights, categorical_feature=[6])
    assert found == (tmp_path / "m.gf").read_bytes()


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_arrow_files_from_python_and_the_command(run, bytes_of, typed, tmp_path, write):
    write(typed.to_pandas().set_axis(np.arange(600) ** 2), tmp_path / "t")
    expected = bytes_of(typed, "y")
    assert bytes_of(tmp_path / "t", "y") == expected
    line = [sys.executable, "-m", "gradfold", "train", "t", "--target", "y", "-o", "m.gf", *FLAGS]
    subprocess.run(line, cwd=tmp_path, check=True)
    assert (tmp_path / "m.gf").read_bytes() == expected
    assert "pip install" in run("predict", "m.gf", "t", status=1).stderr

    (tmp_path / "t").write_bytes((tmp_path / "t").read_bytes()[:500])
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "cannot read t" in done.stderr


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", ">f8", np.longdouble, "i1", "u2", "i4", "u8", object]
)
def test_arrays_of_any_type_order_and_stride(bytes_of, dtype):
    rng = np.random.default_rng(0)
    plain = rng.integers(0, 100, (300, 5)).astype(float)
    y = plain.sum(axis=1)
    model = BoostedRegressor(**SETTINGS).fit(plain, y)
    x = plain.astype(dtype)
    packed = np.zeros(300, [("pad", "i1"), ("x", dtype, 5)])  # unaligned
    packed["x"] = x
    for view in (x, np.asfortranarray(x), x[::-1].repeat(2, axis=1)[::-1, ::2], packed["x"]):
        assert bytes_of(view, y) == bytes_of(plain, y)
        np.testing.assert_array_equal(model.predict(view), model.predict(plain))
        np.testing.assert_array_equal(model.predict(view[:1]), model.predict(plain)[:1])


def test_masks_and_lists_mean_what_they_say(bytes_of):
    x = np.arange(60.0).reshape(30, 2) % 7
    y = np.arange(30.0)
    with_nan = np.where(x == 3, np.nan, x)
    assert bytes_of(np.ma.masked_equal(x, 3), y) == bytes_of(with_nan, y)
    rows = [[value, "ab"[int(value) % 2]] for value in y.tolist()]
    assert bytes_of(rows, y) == bytes_of(pd.DataFrame(rows), y)


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: pd.DataFrame(x, copy=False)])
def test_no_copy_of_the_matrix_is_made(wrap):
    x = np.random.default_rng(0).random((20000, 50), dtype=np.float32)
    data, y = wrap(x), x[:, 0].copy()
    tracemalloc.start()
    BoostedRegressor(n_estimators=1).fit(data, y).predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_prediction_goes_by_names_and_labels(mixed):
    frame, targets = mixed
    model = BoostedRegressor(n_estimators=10).fit(frame, targets["regression"])
    expected = model.predict(frame)
    other = frame[frame.columns[::-1]].assign(
        few=frame.few.cat.set_categories(["red", "x", "green", "blue"])
    )
    np.testing.assert_array_equal(model.predict(other.assign(extra=[[1]] * len(frame))), expected)
    np.testing.assert_array_equal(model.predict(pl.from_pandas(other).head(1)), expected[:1])
    np.testing.assert_array_equal(model.predict(frame.to_numpy()), expected)
    assert model.predict(frame[:0]).shape == (0,)
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict(frame.drop(columns="b"))
    with pytest.raises(ValueError, match="'few' holds the number"):
        model.predict(frame.assign(few=frame.few.cat.codes))


def test_bad_input_is_named():
    x = np.eye(3)
    for data, y, weights, message in [
        (x, [np.nan, 5, 6], None, "row 0: the target"),
        (x, pd.Series([4, None, 6], dtype="Int64"), None, "row 1: the target"),
        (x, [4, 5, 6], [1, 1, -1], "row 2: the weight"),
        (x, ["b", "a", "b"], None, "labels such as '[ab]'; to predict them, use a classifier"),
        (x, ["4", "5", "six"], None, "row 2: column .* must hold numbers, but has 'six'"),
        ({"a": [1, 2, 3]}, [4, 5, 6], None, r"pass pandas.DataFrame\(X\)"),
        ([{"a": 1}] * 3, [4, 5, 6], None, r"pass pandas.DataFrame\(X\)"),
        (x, [4, 5], None, r"y must have the shape \(3,\)"),
        (pa.table({"tags": [[1], [2], []]}), [4, 5, 6], None, "'tags' holds lists"),
        (pd.DataFrame(x, columns=["a", "b", "a"]), [4, 5, 6], None, "two columns named 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            BoostedRegressor().fit(data, y, weights)


def test_numpy_alone_is_needed_and_pandas_needs_no_pyarrow(penguins):
    script = f"""
import sys
sys.modules.update(pyarrow=None, sklearn=None, scipy=None)
import gradfold
assert not {{"pandas", "polars", "torch"}} & sys.modules.keys()
import pandas
frame = pandas.read_csv({str(penguins)!r}).convert_dtypes()
y = frame.pop("species")
assert gradfold.BoostedClassifier().fit(frame, y).score(frame, y) > 0.95
"""
    subprocess.run([sys.executable, "-c", script], check=True)

"""The C interface, called as another language would call it, predicts what the command does."""

import ctypes as c
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

VALUE, RAW = 0, 1
SIZE, POINTER, TEXT = c.c_size_t, c.c_void_p, c.c_char_p
BATCH = (c.c_int, POINTER, POINTER, SIZE, SIZE, c.c_int, c.c_int, POINTER, SIZE)
SIGNATURES = {
    "last_error": (TEXT,),
    "load": (POINTER, TEXT),
    "load_bytes": (POINTER, TEXT, SIZE),
    "free": (None, POINTER),
    "feature_count": (c.c_int64, POINTER),
    "feature_name": (TEXT, POINTER, SIZE),
    "feature_type": (TEXT, POINTER, SIZE),
    "row_size": (c.c_int64, POINTER),
    "output_count": (c.c_int64, POINTER, c.c_int),
    "class_count": (c.c_int64, POINTER),
    "class_label": (TEXT, POINTER, SIZE),
    "encode": (c.c_int, POINTER, SIZE, TEXT, POINTER),
    "predict": BATCH,
    "predict_float": BATCH,
    "predict_text": BATCH,
    "predict_row": (c.c_int, POINTER, POINTER, SIZE, c.c_int, POINTER, SIZE),
}


class Library:
    def __init__(self, path):
        shared = c.CDLL(str(path))
        for name, (result, *arguments) in SIGNATURES.items():
            setattr(self, name, c.CFUNCTYPE(result, *arguments)((f"gradfold_{name}", shared)))

    def names(self, model):
        return [self.feature_name(model, k).decode() for k in range(self.feature_count(model))]

    def batch(self, function, model, rows, shape, output=VALUE, threads=2):
        out = np.empty((shape[0], self.output_count(model, output)))
        status = function(model, rows, *shape, output, threads, out.ctypes.data, out.size)
        assert status == 0, self.last_error()
        return out

    def from_text(self, model, cells, output=VALUE):
        texts = (TEXT * cells.size)(*(text.encode() or None for text in cells.ravel()))
        return self.batch(self.predict_text, model, texts, cells.shape, output)

    def from_numbers(self, model, rows, output=VALUE):
        function = self.predict_float if rows.dtype == np.float32 else self.predict
        rows = np.ascontiguousarray(rows)
        return self.batch(function, model, rows.ctypes.data, rows.shape, output)

    def encoded(self, model, cells):
        rows, value = np.empty(cells.shape), c.c_double()
        for (row, feature), text in np.ndenumerate(cells):
            status = self.encode(model, feature, text.encode(), c.byref(value))
            assert status == 0, self.last_error()
            rows[row, feature] = value.value
        return rows


@pytest.fixture(scope="module")
def lib(command):
    return Library(Path(command).parent / "src" / "libgradfold.so")


@pytest.fixture
def penguin_model(lib, run, penguins, tmp_path):
    run("train", penguins, "--target", "species", "--n-estimators", 9, "-o", "m.gf")
    model = lib.load(bytes(tmp_path / "m.gf"))
    yield model
    lib.free(model)


def sales(rows, towns):
    rng = np.random.default_rng(0)
    town, day = rng.integers(0, towns, rows), rng.integers(0, 700, rows)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, -999, rng.integers(0, 64, rows) / 8),
            "town": [f"Zürich {code}" if code else "" for code in town],
            "store": rng.integers(1, 5, rows) * 10,
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D"),
            "open": rng.choice(["yes", "no"], rows),
            "base": rng.integers(0, 8, rows) / 4,
        }
    )
    y = np.sin(town) + 3 * (day % 7 == 0) + (frame.store == 20) + (frame["size"] < 2)
    return frame.assign(y=y + (frame.open == "no"), kind=np.digitize(y, [0.5, 2]))


@pytest.mark.parametrize(
    "flags",
    [
        "--target y --drop kind",
        "--target kind --drop y --n-estimators 9",
        "--target y --drop kind --n-estimators 9 --init-score base",
        "--target kind --drop y --net mlp --epochs 1",
    ],
)
def test_every_way_in_predicts_as_the_command_does(lib, run, tmp_path, flags):
    sales(600, 60).to_csv(tmp_path / "t.csv", index=False)
    sales(300, 70).drop(columns=["y", "kind"]).to_csv(tmp_path / "new.csv", index=False)
    run("train", "t.csv", *flags.split(), "--na=-999", "--categorical", "store", "-o", "m.gf")
    if "-estimators" not in flags and "net" not in flags:
        assert "derived" in json.loads(run("inspect", "m.gf", "--json").stdout)
    saved = (tmp_path / "m.gf").read_bytes()
    model = lib.load_bytes(saved, len(saved))
    new = pd.read_csv(tmp_path / "new.csv", dtype=str, keep_default_na=False)
    cells = new[lib.names(model)].to_numpy(object)
    rows = lib.encoded(model, cells)
    rows[:, 0] = new["size"].astype(float)  # with the number that means missing
    for output, more in ((VALUE, []), (RAW, ["--raw"])):
        said = json.loads(run("predict", "m.gf", "new.csv", "--json", *more).stdout)["predictions"]
        expected = np.array(list(said.values())[-lib.output_count(model, output) :], float).T
        close = {"rtol": 0, "atol": 1e-5 if "net" in flags else 0}
        np.testing.assert_allclose(lib.from_text(model, cells, output), expected, **close)
        for some in (np.arange(3), np.arange(300), np.arange(5000) % 300):
            for kind in (np.float64, np.float32):  # these dates are exact in both
                found = lib.from_numbers(model, rows[some].astype(kind), output)
                np.testing.assert_allclose(found, expected[some], **close)
        out = np.empty(expected.shape[1])
        arguments = (rows[7].ctypes.data, rows.shape[1], output, out.ctypes.data, out.size)
        assert lib.predict_row(model, *arguments) == 0
        np.testing.assert_allclose(out, expected[7], **close)
    lib.free(model)


def test_an_imported_model_takes_the_rows_that_its_library_takes(lib):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.choice([3, 17, 40, 41], 500), rng.random(500)])
    data = lightgbm.Dataset(x, np.sin(x[:, 0]) + x[:, 1], categorical_feature=[0])
    booster = lightgbm.train({"num_threads": 1, "verbose": -1}, data, 5)
    text = booster.model_to_string().encode()
    model = lib.load_bytes(text, len(text))
    x[:4, 0] = [np.nan, 0, 99, -1]
    for rows in (x, x[:9], lib.encoded(model, x[:9].astype(str))):
        np.testing.assert_allclose(
            lib.from_numbers(model, rows)[:, 0], booster.predict(x)[: len(rows)]
        )
    lib.free(model)


def test_the_model_describes_itself(lib, penguin_model):
    assert lib.names(penguin_model)[:2] == ["island", "bill_length_mm"]
    assert [lib.feature_type(penguin_model, k) for k in (0, 1)] == [b"category", b"number"]
    assert lib.row_size(penguin_model) == 7
    assert lib.class_count(penguin_model) == 3
    assert lib.class_label(penguin_model, 2) == b"Gentoo"


def test_mistakes_are_errors(lib, penguin_model, penguins):
    model = penguin_model
    numbers, results = np.zeros(7), np.zeros(3)
    stray = np.array([2007.0, 0, 0, 0, 0, 0, 0])
    row, out = numbers.ctypes.data, results.ctypes.data
    words = (TEXT * 7)(b"Dream", b"long")
    for message, function, *arguments in [
        ("path is NULL", lib.load, None),
        ("absent.gf", lib.load, b"absent.gf"),
        ("penguins.csv", lib.load, bytes(penguins)),
        ("bytes is NULL", lib.load_bytes, None, 9),
        ("more than memory", lib.load_bytes, b"", 2**64 - 1),
        ("the model", lib.load_bytes, b"", 0),
        ("model is NULL", lib.feature_count, None),
        ("no feature 7", lib.feature_name, model, 7),
        ("no feature 7", lib.feature_type, model, 7),
        ("no class 3", lib.class_label, model, 3),
        ("GRADFOLD_RAW", lib.output_count, model, 2),
        ("value is NULL", lib.encode, model, 0, b"Dream", None),
        ("'bill_length_mm' must hold numbers", lib.encode, model, 1, b"long", out),
        ("model is NULL", lib.predict_row, None, row, 7, VALUE, out, 3),
        ("rows is NULL", lib.predict_row, model, None, 7, VALUE, out, 3),
        ("out is NULL", lib.predict_row, model, row, 7, VALUE, None, 3),
        ("the model takes 7", lib.predict_row, model, row, 6, VALUE, out, 3),
        ("room for 2 values", lib.predict_row, model, row, 7, VALUE, out, 2),
        ("2007 is not a code", lib.predict_row, model, stray.ctypes.data, 7, VALUE, out, 3),
        ("threads", lib.predict, model, row, 1, 7, VALUE, -1, out, 3),
        ("at most", lib.predict, model, row, 2**63, 7, VALUE, 1, out, 2**64 - 1),
        ("row 0: column 'bill_length_mm'", lib.predict_text, model, words, 1, 7, VALUE, 1, out, 3),
    ]:
        assert function(*arguments) in (None, -1), message
        assert message in lib.last_error().decode()
    assert lib.predict(model, None, 0, 7, VALUE, 1, None, 0) == 0
    lib.free(None)


def test_threads_share_a_model_but_not_their_errors(lib, penguin_model):
    rows = np.random.default_rng(0).uniform(30, 230, (5000, 7)) * [0, 1, 1, 1, 1, 0, 1]
    expected = lib.from_numbers(penguin_model, rows)

    def serve(index):
        assert lib.feature_name(penguin_model, index) is None
        np.testing.assert_array_equal(lib.from_numbers(penguin_model, rows), expected)
        assert f"no feature {index};".encode() in lib.last_error()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(10, 30)))


def test_the_example_predicts_as_the_command_does(run, command, penguins, tmp_path):
    run("train", penguins, "--target", "species", "-o", "m.gf")
    said = json.loads(run("predict", "m.gf", penguins, "--json").stdout)["predictions"]
    frame = pd.read_csv(penguins, dtype=str)
    example = [Path(command).parent / "tests" / "serve_example", tmp_path / "m.gf"]
    for row in (0, 3, 200, 343):
        words = [f"{name}={text}" for name, text in frame.loc[row].dropna().items()]
        lines = subprocess.check_output([*example, *words], text=True).splitlines()
        found = {label: float(share) for label, share in map(str.split, lines)}
        assert found == {label: said[f"p_{label}"][row] for label in frame.species.unique()}
    failed = subprocess.run([*example, "year=soon"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "'soon'" in failed.stderr

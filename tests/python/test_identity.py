"""Values keep their identity, and a model holds no label that it does not use."""

import decimal
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open

import gradfold

KINDS = np.tile([0, 1, 2, 3], 80)
MEANS = np.array([4.0, -3, 9, 1])[KINDS]
NOISE = np.random.default_rng(0).normal(size=len(KINDS))
LONG = 2**62 + KINDS


def trees(**options):
    return gradfold.BoostedRegressor(**{"n_estimators": 60} | options)


def assert_learned(model, table):
    assert_allclose(model.predict(table), MEANS, atol=0.1)


LONG_TABLES = {
    "NumPy": lambda: pd.DataFrame({"x": LONG}),
    "unsigned": lambda: pd.DataFrame({"x": LONG.astype(np.uint64) + np.uint64(2**63)}),
    "nullable": lambda: pd.DataFrame({"x": pd.array(LONG).copy()}).mask(KINDS[:, None] == 0),
    "objects": lambda: pd.DataFrame({"x": pd.Series(LONG.tolist(), dtype=object)}),
    "Arrow": lambda: pa.table({"x": LONG}),
    "dictionary": lambda: pa.table({"x": pa.array(LONG, pa.uint64()).dictionary_encode()}),
    "runs": lambda: pa.table({"x": pyarrow.compute.run_end_encode(pa.array(LONG))}),
    "decimals": lambda: pa.table({"x": pa.array(LONG).cast(pa.decimal128(20, 0))}),
    "Polars": lambda: pl.DataFrame({"x": LONG}).cast(pl.Int128),
}


@pytest.mark.parametrize("kind", LONG_TABLES)
def test_long_integers_are_distinct_categories(kind):
    table = LONG_TABLES[kind]()
    assert_learned(trees().fit(table, MEANS, categorical_feature=["x"]), table)
    assert_learned(trees().fit(table, MEANS), table)


def test_long_codes_after_many_missing_values():
    order = np.argsort(KINDS, kind="stable")
    table = pa.table({"x": pa.array(LONG, mask=KINDS == 0)})
    assert_learned(trees().fit(table.take(order), MEANS[order]), table)


def test_long_integers_in_a_stream_and_as_floats():
    table = pa.table({"x": LONG})
    model = trees().fit(table.to_reader(100), MEANS, categorical_feature=["x"])
    assert_learned(model, pd.DataFrame({"x": LONG.astype(str)}))
    with pytest.raises(ValueError, match="as a float"):
        model.predict(pd.DataFrame({"x": LONG.astype(float)}))


@pytest.mark.parametrize("labels", [LONG, -LONG, LONG.astype(np.uint64) * np.uint64(3)])
def test_long_integers_are_distinct_classes(labels, tmp_path):
    model = gradfold.BoostedClassifier(n_estimators=9).fit(KINDS[:, None], labels)
    model.save(tmp_path / "m.gf")
    for each in model, gradfold.load(tmp_path / "m.gf"):
        assert each.classes_.tolist() == np.unique(labels).tolist()
        assert each.predict(KINDS[:, None]).tolist() == labels.tolist()


def test_one_label_in_two_unicode_forms():
    decomposed = unicodedata.normalize("NFD", "é")
    labels = np.array(["é", decomposed, "e", "e"])[KINDS]
    model = gradfold.BoostedClassifier(n_estimators=2)
    assert model.fit(KINDS[:, None], labels).classes_.tolist() == ["e", "é"]
    labels = np.array([decomposed, "e"])[KINDS % 2]
    assert_array_equal(model.fit(KINDS[:, None], labels).predict(KINDS[:, None]), labels)


def test_numbers_as_column_names():
    frame = pd.DataFrame({2020: KINDS, 2021: NOISE})
    assert_learned(trees().fit(frame, MEANS), frame[[2021, 2020]])
    assert_learned(trees().fit(frame.to_numpy(), MEANS), frame.set_axis([1, 0], axis=1))


SIZES = ["small", "medium", "large", "huge"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pa.table,
        lambda f: pl.DataFrame({"x": list(f.x)}, {"x": pl.Enum(SIZES)}),
    ],
    ids=["pandas", "Arrow", "Polars"],
)
def test_an_ordered_categorical_keeps_its_order(convert, tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical.from_codes(KINDS, SIZES, ordered=True)})
    options = {"monotone_constraints": {"x": 1}}
    trees(**options).fit(convert(frame), MEANS).save(tmp_path / "m.gf")
    model = gradfold.load(tmp_path / "m.gf")
    codes = pd.DataFrame({"x": KINDS})
    expected = trees(**options).fit(codes, MEANS)
    assert_array_equal(model.predict(frame.astype(str)), expected.predict(codes))
    assert_array_equal(model.explain(frame), expected.explain(codes))


def test_new_levels_of_an_ordered_categorical():
    frame = pd.DataFrame({"x": pd.Categorical.from_codes(KINDS, SIZES, ordered=True)})
    known = KINDS != 1
    old = pd.DataFrame({"x": frame.x[known].cat.remove_unused_categories()})
    first = trees().fit(old, MEANS[known])
    assert_learned(trees().fit(frame, MEANS, init_model=first), frame)
    with pytest.raises(ValueError, match="'medium', which has no place in the order"):
        trees().fit(frame.astype(str), MEANS, init_model=first)


@pytest.mark.parametrize("labels", [["d", "a", "c", "b"], [40, 10, 30, 20]])
def test_trees_learn_categories_that_are_new_in_continued_training(labels):
    frame = pd.DataFrame({"x": pd.Categorical(np.array(labels)[KINDS])})
    first = trees().fit(frame[KINDS % 2 == 0], MEANS[KINDS % 2 == 0])
    unmoved = trees(n_estimators=1, learning_rate=1e-12).fit(frame, MEANS, init_model=first)
    assert_allclose(unmoved.predict(frame), first.predict(frame))
    assert_learned(trees().fit(frame, MEANS, init_model=first), frame)


def test_a_new_category_beside_target_statistics():
    shops = np.arange(4000) % 40
    frame, sales = pd.DataFrame({"x": shops.astype(str)}), np.where(shops == 0, 20.0, shops % 3)
    first = gradfold.BoostedRegressor().fit(frame[shops > 0], sales[shops > 0])
    second = trees(learning_rate=0.2).fit(frame, sales, init_model=first)
    assert_allclose(second.predict(frame), sales, atol=0.2)


def test_a_net_learns_categories_that_are_new_in_continued_training(tmp_path):
    frame = pd.DataFrame({"x": np.array(["d", "a", "c", "b"])[KINDS]})
    options = {"epochs": 60, "batch_size": 32, "learning_rate": 0.005}
    first = gradfold.NetRegressor(**options).fit(frame[KINDS < 2], MEANS[KINDS < 2])
    first.save(tmp_path / "m.gf")
    second = gradfold.NetRegressor(**options).fit(frame, MEANS, init_model=tmp_path / "m.gf")
    assert_allclose(second.predict(frame), MEANS, atol=0.5)


@pytest.mark.parametrize("rounds", [20, None])
def test_labels_that_nothing_uses_are_written_nowhere(rounds, tmp_path):
    people = [f"user{row}@secret.example" for row in range(len(KINDS))][:200]
    frame = pd.DataFrame({"x": KINDS[:200], "mail": people})
    options = {"checkpoint": str(tmp_path / "m"), "keep_checkpoint": True}
    model = trees(n_estimators=rounds, report=str(tmp_path / "m.html"), **options)
    model.fit(frame, MEANS[:200]).save(tmp_path / "m.gf")
    model.export(tmp_path / "m.txt", to="lightgbm")
    model.export(tmp_path / "m.onnx", to="onnx")
    written = list(tmp_path.iterdir())
    assert len(written) == 5
    assert not [path for path in written if b"secret" in path.read_bytes()]


def test_only_the_labels_in_use_are_kept(tmp_path):
    frame = pd.DataFrame({"x": np.array(["Loud", "loud", "quiet", "silent"])[KINDS]})
    target = (KINDS == 0).astype(float)
    trees().fit(frame, target).save(tmp_path / "m.gf")
    assert b"quiet" not in (tmp_path / "m.gf").read_bytes()
    assert_allclose(gradfold.load(tmp_path / "m.gf").predict(frame), target, atol=0.01)


def test_very_long_labels_stay_out_of_the_header(tmp_path):
    labels = np.array(["a" * 9_000_000, "b" * 9_000_000], object)[[0, 1, 0, 1]]
    model = gradfold.BoostedClassifier(n_estimators=1, min_child_samples=1)
    model.fit(np.c_[[0, 1, 0, 1]], labels).save(tmp_path / "m.gf")
    with safe_open(tmp_path / "m.gf", "np") as file:
        assert sum(map(len, file.metadata().values())) < 10_000
    assert gradfold.load(tmp_path / "m.gf").classes_.tolist() == labels[:2].tolist()


WORDS = pa.array(np.array(["a", "b", "c", "d"])[KINDS])


@pytest.mark.parametrize(
    ("column", "plain"),
    [
        (
            pa.array([decimal.Decimal(int(k) - 2) / 4 for k in KINDS], pa.decimal256(50, 2)),
            KINDS / 4 - 0.5,
        ),
        (pa.array([decimal.Decimal(int(k) - 2) for k in KINDS], pa.decimal256(76, 60)), KINDS - 2),
        (pa.array(KINDS.astype(np.int8)).cast(pa.decimal32(5, 1)), KINDS),
        (pyarrow.compute.run_end_encode(pa.concat_arrays([WORDS[:1], WORDS]))[1:], WORDS),
        (WORDS.cast(pa.binary()), WORDS),
        (WORDS.cast(pa.binary_view()), WORDS),
    ],
    ids=["decimal256", "past 128 bits", "decimal32", "runs of text", "bytes", "views of bytes"],
)
def test_rarer_arrow_types(column, plain):
    table, expected = pa.table({"x": column}), pa.table({"x": plain})
    assert_learned(trees().fit(table, MEANS), expected)
    assert_learned(trees().fit(expected, MEANS), table)


def test_a_file_of_another_format_is_named(tmp_path):
    (tmp_path / "t").write_bytes(b"SQLite format 3\0" + bytes(99))
    with pytest.raises(ValueError, match="is an SQLite database, not a Parquet"):
        trees().fit(tmp_path / "t", "y")


def test_continued_training_takes_up_columns_that_were_empty(run, tmp_path):
    columns = np.array([900_000, 7, 999_999, 500])[KINDS]
    rows = scipy.sparse.csr_array((np.ones(len(KINDS)), columns, np.arange(len(KINDS) + 1)))
    first = trees().fit(rows[KINDS % 2 == 0], MEANS[KINDS % 2 == 0])
    assert_learned(trees().fit(rows, MEANS, init_model=first), rows)
    first.save(tmp_path / "first.gf")
    (tmp_path / "t").write_text("".join(map("{} {}:1\n".format, MEANS, columns)))
    run("train", "t", "--init", "first.gf", "--n-estimators", 60, "-o", "m.gf")
    assert_learned(gradfold.load(tmp_path / "m.gf"), rows)


def test_a_very_wide_sparse_table_costs_what_it_holds(run, tmp_path):
    columns = np.array([7, 5_000_000, 9_999_998, 9_999_999])[KINDS]
    rows = scipy.sparse.csr_array((np.ones(len(KINDS)), columns, np.arange(len(KINDS) + 1)))
    (tmp_path / "t").write_text(
        "".join(f"{y} {k}:1\n" for y, k in zip(MEANS, columns, strict=True))
    )
    run("train", "t", "--objective", "regression", "--n-estimators", 60, "-o", "m.gf")
    assert (tmp_path / "m.gf").stat().st_size < 50_000
    assert_allclose(
        np.array(run("predict", "m.gf", "t").stdout.split()[1:], float), MEANS, atol=0.1
    )
    for model in (
        gradfold.load(tmp_path / "m.gf"),
        trees().fit(rows, MEANS, eval_set=[(rows, MEANS)]),
    ):
        assert_learned(model, rows)
        assert model.n_features_in_ == len(model.feature_importances_) == 10_000_000
        assert set(model.feature_importances_.nonzero()[0]) <= set(columns)
        assert set(model.explain(rows).indices) <= {*columns, 10_000_000}

"""What is not data is not learned from, and what is data is not dropped."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import gradfold

RNG = np.random.default_rng(0)
EXACT = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d"),
        "shop": np.repeat(["east", "north", "west"], 40),
        "units": RNG.integers(1, 30, 120),
        "change": RNG.normal(size=120),
        "y": RNG.uniform(5, 90, 120),
    }
)
SALES = EXACT.round(2)
HEADER, *ROWS = SALES.to_csv(index=False).splitlines()


def summary(label, rows=slice(None), how="sum"):
    numbers = EXACT[rows][["units", "change", "y"]].agg(how)
    return ",".join([label, "", *(f"{number:.4f}" for number in numbers)])


def subtotalled():
    for first in 0, 40, 80:
        yield from ROWS[first : first + 40]
        yield summary("Subtotal", slice(first, first + 40))


FORMS = {
    "a total": [HEADER, *ROWS, summary("Gesamt")],
    "a total with no label": [HEADER, *ROWS, summary("")],
    "a total on top": [HEADER, summary("All"), *ROWS],
    "a total after a gap": [HEADER, *ROWS, ",,,,", summary("合計"), ""],
    "a total of one column": [HEADER, *ROWS, f"Total,,,,{SALES.y.sum():.2f}"],
    "a total that is short": [HEADER, *ROWS, f"Total,,{SALES.units.sum()}"],
    "a total and a mean": [HEADER, *ROWS, summary("Sum"), summary("Mean", how="mean")],
    "subtotals": [HEADER, *subtotalled()],
    "subtotals and a total": [HEADER, *subtotalled(), summary("Total")],
    "comments": ["# one", "#two", HEADER, "# a, b, c, d, e", *ROWS[:9], "#", *ROWS[9:], "# end"],
    "a long preamble": [*(f"# line {k}; of 200" for k in range(200)), HEADER, *ROWS],
    "a quote in a comment": [HEADER, *ROWS[:50], '# said,"stop', *ROWS[50:]],
    "a row commented out": [HEADER, *ROWS[:50], "# " + ROWS[0], *ROWS[50:]],
}


@pytest.fixture
def clean(save, fit):
    return fit(save("clean", SALES))


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_what_the_clean_file_does(form, clean, save, fit, predicted):
    assert fit(save("t", FORMS[form])) == clean
    assert predicted("t", "--keep", "shop") == predicted("clean")


def test_each_file_may_have_its_total(clean, save, fit):
    save("a", [HEADER, *ROWS[:70], summary("Total", slice(70))])
    assert fit("a", save("b", [HEADER, *ROWS[70:]])) == clean


def test_a_total_in_a_frame():
    numbers = SALES[["units", "change", "y"]]
    totalled = pd.concat([numbers, numbers.sum().to_frame().T])
    models = [gradfold.BoostedRegressor(n_estimators=9).fit(t, "y") for t in (numbers, totalled)]
    assert models[0].predict(numbers).tolist() == models[1].predict(numbers).tolist()


def test_the_label_of_a_total_is_not_a_class():
    shops = SALES[["shop", "units", "y"]]
    totalled = pd.concat(
        [shops, pd.DataFrame([["Total", shops.units.sum(), shops.y.sum()]], columns=shops.columns)]
    )
    model = gradfold.BoostedClassifier(n_estimators=2).fit(totalled, "shop")
    assert model.classes_.tolist() == ["east", "north", "west"]


def rows_read(run, *arguments):
    return json.loads(run("inspect", *arguments, "--json").stdout)["rows"]


def test_the_total_of_a_long_table(save, run):
    values = np.random.default_rng(1).integers(0, 99, (20_000, 2))
    assert (
        rows_read(run, save("t", pd.DataFrame([*values, values.sum(0)], columns=["a", "b"])))
        == 20_000
    )
    assert rows_read(run, "t", "--keep-totals") == 20_001


def test_ordinary_rows_are_not_totals(save, run):
    assert rows_read(run, save("t", [HEADER, *ROWS, "2024-06-01,Total,900,55,9000"])) == 121
    rng = np.random.default_rng(2)
    for trial in range(40):
        shape = (rng.integers(8, 60), rng.integers(2, 5))
        values = rng.poisson(0.5, shape) if trial % 2 else rng.integers(-3, 4, shape)
        assert rows_read(run, save("t", pd.DataFrame(values).add_prefix("c"))) == shape[0]


def test_cells_that_start_with_a_hash_are_data(save, run):
    rows = ["red,1", "#ff0000,2", "#N/A,3", "# of items,4", '# x,"5"']
    assert rows_read(run, save("t", ["#,n", *rows])) == 5
    assert rows_read(run, save("t", ["a,n", *rows, "# and now, more", "blue,6"])) == 6
    assert rows_read(run, save("t", ["a,n", *rows]), "--comment", "#") == 1
    assert "--comment" in run("inspect", save("t", ["a,b", "1,2", "3,4", "#5,6"]), status=1).stderr


def test_numpy_writes_its_header_as_a_comment(save, fit, predicted, tmp_path):
    numbers = SALES[["units", "y"]]
    np.savetxt(tmp_path / "t", numbers, delimiter=",", header="made today\nunits,y")
    fit("t")
    expected = predicted("t")
    fit(save("clean", numbers))
    assert predicted("clean") == expected == predicted("t")


INDICES = {
    "a range": np.arange(120),
    "shuffled": RNG.permutation(1000)[:120],
    "of partitions": np.arange(120) % 20,
    "of names": [f"row {k}" for k in range(120)],
    "of two levels": pd.MultiIndex.from_product([["a", "b"], range(60)]),
}


@pytest.mark.parametrize("kind", INDICES)
def test_a_saved_index_is_not_a_feature(kind, clean, save, fit, tmp_path):
    assert fit(save("t", SALES.set_axis(INDICES[kind]), index=True), "--valid", "clean") == clean
    assert fit(save("again", pd.read_csv(tmp_path / "t"))) == clean


def test_the_index_of_a_frame_without_names(save, run):
    save("t", pd.DataFrame(SALES[["units", "change", "y"]].to_numpy()), index=True)
    run("train", "t", "--target", 2, "--n-estimators", 5, "-o", "m.gf")
    features = json.loads(run("inspect", "m.gf", "--json").stdout)["features"]
    assert [feature["name"] for feature in features] == ["0", "1"]


@pytest.mark.parametrize("name", [None, "row", "__null_dask_index__"])
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_an_index_in_an_arrow_file(name, kind, tmp_path):
    frame = SALES.set_axis(pd.Index(INDICES["shuffled"], name=name))
    getattr(frame, f"to_{kind}")(tmp_path / "t")
    model = gradfold.BoostedRegressor(n_estimators=2).fit(tmp_path / "t", "y")
    assert model.feature_name_ == ["day", "shop", "units", "change"]


def test_a_measurement_with_no_name_is_a_feature(save, fit, run):
    fit(save("t", SALES[["change", "y"]].rename(columns={"change": ""})))
    assert len(json.loads(run("inspect", "m.gf", "--json").stdout)["features"]) == 1


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
def test_backslash_escapes(quoting, save, fit):
    names = {"east": 'the "east"', "north": '5", wide', "west": "C:\\west\\"}
    frame = SALES.assign(shop=SALES.shop.map(names))
    escaped = save("t", frame, escapechar="\\", doublequote=False, quoting=quoting)
    assert fit(escaped) == fit(save("clean", frame, quoting=csv.QUOTE_ALL))


def test_rows_may_leave_off_their_empty_last_cells(save, fit, run):
    frame = SALES[["y", "shop", "units", "change"]].copy()
    frame.loc[frame.index % 3 > 0, "change"] = np.nan
    frame.loc[frame.index % 3 == 1, "units"] = np.nan
    lines = frame.to_csv(index=False).splitlines()
    assert fit(save("t", [line.rstrip(",") for line in lines])) == fit(save("clean", lines))
    for end in ["1.5,east"], ["Source: the tills", "Page 1"]:
        error = run("inspect", save("t", [HEADER, *ROWS, *end]), status=1).stderr
        assert "line 122: the row has" in error

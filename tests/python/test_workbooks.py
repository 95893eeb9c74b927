"""A workbook as people save it gives the model that the clean CSV gives, or one clear error."""

import datetime
import json
import os
import signal
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from gradfold import BoostedRegressor, _core
from gradfold._files import read_arrow_files
from gradfold._workbooks import read_sheet

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "shop": np.repeat(["east", 'the "north";\nend', "Zürich"], 20),
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(3 * k) for k in range(60)],
        "units": RNG.integers(100, 999, 60),
        "weight": [None, 950, *(RNG.integers(1001, 9999, 58) / 1000)],
        "open": RNG.random(60) < 0.5,
        "y": RNG.integers(0, 800, 60) / 8,
    }
)
ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
FIT = ["--target", "y", "--n-estimators", "9", "--min-child-samples", "2", "-o", "m.gf"]


@pytest.fixture
def go(tmp_path, monkeypatch, capfd):
    """Run the command that pip installs, beside the clean table."""
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("clean.csv", index=False)

    def go(*words, status=0):
        found = _core.run_command(list(map(os.fsencode, words)), read_arrow_files, read_sheet)
        out, err = capfd.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    yield go
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # the command takes them
        signal.signal(number, signal.getsignal(number))


@pytest.fixture
def fit(go, tmp_path):
    def fit(*words):
        go("train", *words, *FIT)
        return (tmp_path / "m.gf").read_bytes()

    return fit


def write_rows(sheet, rows=ROWS, top=0, left=0):
    for index, row in enumerate(rows):
        sheet.write_row(top + index, left, row)


def save(change=None, top=0, left=0, name="t.xlsx", **options):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yy"} | options) as book:
        sheet = book.add_worksheet("Sales")
        write_rows(sheet, ROWS, top, left)
        if change:
            change(book, sheet)
    return name


def titled(book, sheet):
    sheet.merge_range("A1:F1", "Sales\nby shop")
    sheet.write("A2", "Made on 3 May")
    sheet.write("A68", "Source: the tills")
    sheet.write_blank("XFD90", None, book.add_format({"bold": True}))


def stored_as_text(mark):
    def change(book, sheet):
        for row in range(2, 61, 2):
            sheet.write_string(row, 1, f"{ROWS[row][1]}")
            sheet.write_string(row, 2, f" {ROWS[row][2]}")
            sheet.write_string(row, 5, f"{ROWS[row][5]}".replace(".", mark))

    return change


def with_formulas(book, sheet):
    sheet.write_formula("D2", "=1/0", None, "#DIV/0!")
    sheet.write_formula("C3", "=C2+1", None, ROWS[2][2])
    sheet.write("A62", "Total")
    for letter, name in zip("CDF", ["units", "weight", "y"], strict=True):
        sheet.write_formula(f"{letter}62", f"=SUM({letter}2:{letter}61)", None, FRAME[name].sum())


def merged(book, sheet):
    for first in (1, 21, 41):
        sheet.merge_range(first, 0, first + 19, 0, ROWS[first][0])


def among_others(book, sheet):
    book.add_worksheet("Empty")
    book.add_worksheet("Notes").write_column("A1", ["About", "y"])
    write_rows(book.add_worksheet("Prices"), [["shop", "rent"], ["east", 1]])
    write_rows(old := book.add_worksheet("Old"), ROWS[:9])
    old.hide()
    book.worksheets_objs.append(book.worksheets_objs.pop(0))


SAVED = {
    "plain": {},
    "1904": {"date_1904": True},
    "inline strings": {"constant_memory": True},
    "no suffix": {"name": "t"},
    "titles": {"change": titled, "top": 3},
    "margins": {"change": titled, "top": 3, "left": 2},
    "text": {"change": stored_as_text(".")},
    "formulas": {"change": with_formulas},
    "merged": {"change": merged},
    "sheets": {"change": among_others},
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_workbook_gives_the_clean_result(go, fit, kind):
    name = save(**SAVED[kind])
    assert fit(name, "--valid", name) == fit("clean.csv", "--valid", "clean.csv")
    assert go("predict", "m.gf", name).out == go("predict", "m.gf", "clean.csv").out
    assert go("eval", "m.gf", name).out == go("eval", "m.gf", "clean.csv").out


def test_python_takes_a_workbook_by_its_path(go, fit, tmp_path):
    fit("clean.csv")
    expected = json.loads(go("predict", "m.gf", "clean.csv", "--json").out)["predictions"]
    model = BoostedRegressor(n_estimators=9, min_child_samples=2)
    with pytest.warns(UserWarning, match="cell A68: left out"):
        model.fit(tmp_path / save(titled, 3, 2), "y")
    assert model.predict(save(among_others) + ":Sales").tolist() == expected["prediction"]
    with pytest.raises(ValueError, match=r"cell C9: .* pandas.read_excel"):
        model.fit(save(lambda book, sheet: sheet.write("C9", "many")), "y")


def test_true_numbers_keep_their_values_beside_decimal_commas(go, fit):
    fit("clean.csv")
    expected = go("predict", "m.gf", "clean.csv").out
    FRAME.to_csv("commas.csv", index=False, sep=";", decimal=",")
    for name in (save(stored_as_text(","), name="commas.xlsx"), "commas.csv"):
        fit(name)
        assert go("predict", "m.gf", save()).out == expected


def test_percentages_reach_a_model_that_was_trained_on_their_text(go, fit):
    FRAME.assign(units=FRAME.units.astype(str) + "%").to_csv("shares.csv", index=False)
    fit("shares.csv")
    name = save(
        lambda book, sheet: sheet.write_column(
            "C2", FRAME.units / 100, book.add_format({"num_format": "0%"})
        )
    )
    assert go("predict", "m.gf", name).out == go("predict", "m.gf", "shares.csv").out


def test_sheets_are_named_and_may_join_other_files(go, fit):
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "d mmm yy"}) as book:
        write_rows(book.add_worksheet("Part 1"), ROWS[:21])
        write_rows(book.add_worksheet("Part 2"), [row[::-1] for row in ROWS[:1] + ROWS[21:41]])
    FRAME[40:].to_csv("rest.csv", index=False)
    assert fit("t.xlsx:Part 1", "t.xlsx:part 2", "rest.csv") == fit("clean.csv")
    assert "'Part 1', 'Part 2'; name one" in go("train", "t.xlsx", *FIT, status=1).err
    assert "no sheet 'Part 3'" in go("inspect", "t.xlsx:Part 3", status=1).err
    assert "t.xlsx" in go("predict", "m.gf", "t.xlsx:Part 1", "-o", "t.xlsx", status=2).err
    assert zipfile.is_zipfile("t.xlsx")


def test_what_is_left_out_gets_a_note(go):
    assert "t.xlsx:Sales, cell D2: errors" in go("inspect", save(with_formulas)).err
    said = go("inspect", save(titled, 3)).err
    assert "t.xlsx:Sales, row 4: the table starts" in said
    assert "cell A68: left out" in said
    assert "rows: 59" in go("inspect", "t.xlsx", "--skip-rows", "5", "--header", "no").out


@pytest.mark.parametrize(
    ("value", "way_out"), [("many", "--na"), ("=1+1", "open the workbook in a spreadsheet")]
)
def test_an_error_names_the_cell(go, value, way_out):
    name = save(lambda book, sheet: sheet.write("E50", value), top=3, left=2)
    said = go("train", name, *FIT, status=1).err
    assert said.splitlines()[-1].startswith("gradfold: t.xlsx:Sales, cell E50: ")
    assert way_out in said


def test_formulas_with_no_results_are_refused(go):
    FRAME.assign(units="=1+1").to_excel("t.xlsx", index=False, engine="openpyxl")
    assert "t.xlsx:Sheet1, cell C2: the formula" in go("inspect", "t.xlsx", status=1).err


def test_damaged_and_empty_workbooks_are_refused(go, tmp_path):
    whole = (tmp_path / save()).read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:1500] + bytes(200) + whole[1700:]):
        (tmp_path / "t.xlsx").write_bytes(damaged)
        said = go("inspect", "t.xlsx", status=1).err
        assert said.startswith("gradfold: cannot read t.xlsx as an Excel workbook")
        assert said.count("\n") == 1
    xlsxwriter.Workbook("t.xlsx").close()
    assert "t.xlsx:Sheet1 is empty" in go("inspect", "t.xlsx", status=1).err


def test_the_way_to_the_readers_is_named_where_they_are_absent(go, run, monkeypatch):
    FRAME.to_parquet("t.parquet")
    for name, package in ((save(), "openpyxl"), ("t.parquet", "pyarrow")):
        assert "pip install" in run("inspect", name, status=1).stderr
        monkeypatch.setitem(sys.modules, package, None)
        assert f"pip install {package}" in go("inspect", name, status=1).err

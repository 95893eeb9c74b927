"""A model reads new data as it read its training data."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

import gradfold

LEVELS = [1, 2, 3, 4] * 50


def near(*values):
    return pytest.approx(list(values), abs=0.1)


def rmse(run, *arguments):
    return json.loads(run("eval", "m.gf", *arguments, "--json").stdout)["metrics"]["rmse"]


def test_the_decimal_comma(save, fit, predicted, run, tmp_path):
    fit(save("t", ["x;z;y", *(f"{k}.000;0;{k},5" for k in LEVELS)]))
    assert predicted(save("n", ["x;z", "3.000;0"])) == near(3.5)
    assert predicted(save("n", ["x,z", "3000.0,0"])) == near(3.5)
    error = run("predict", "m.gf", save("n", ["x;z", "3.000;0", "2.5;0"]), status=1).stderr
    assert "line 3: column 'x'" in error
    assert "--decimal" in error
    assert predicted("n", "--decimal", ".") == near(1.5, 1.5)
    frame = pd.DataFrame({"x": ["3.000"], "z": [0]})
    assert gradfold.load(tmp_path / "m.gf").predict(frame) == near(3.5)


def test_commas_between_thousands(save, fit, predicted, run):
    fit(save("t", ["x;y", *(f"{k},000;{k}.5" for k in LEVELS)]))
    assert predicted(save("n", ["x;other", "3,000;0"])) == near(3.5)
    assert predicted(save("n", ["x", "3,000", "2,000"])) == near(3.5, 2.5)
    assert "line 2" in run("predict", "m.gf", save("n", ["x;o", "3,5;0"]), status=1).stderr


def test_validation_and_continued_training_keep_the_notation(save, fit, predicted, run):
    save("t", ["x;y", *(f"{k}.000;{k},5" for k in LEVELS)])
    save("v", ["x;y", *(f"{k}.000;{k + 1}" for k in LEVELS)])
    arguments = ["train", "--target", "y", "--n-estimators", 50, "--json"]
    scores = json.loads(run(*arguments, "t", "--valid", "v", "-o", "first.gf").stdout)
    assert scores["metrics"]["rmse"] == pytest.approx(0.5, abs=0.01)
    fit("v", "--init", "first.gf")
    assert predicted("v")[:4] == near(2, 3, 4, 5)


@pytest.mark.parametrize("written", ["-1", "-1.00", "lost"])
def test_words_for_missing(written, save, fit, predicted, run, tmp_path):
    rows = [
        f"{written if k == 4 else k},{written if k == 1 else 'abcd'[k - 1]},{k}.5" for k in LEVELS
    ]
    fit(save("t", ["x,kind,y", *rows]), "--na=-1,lost", "--drop", "kind")
    assert predicted(save("n", ["x,kind", f"{written},", ",a", "0,a"])) == near(4.5, 4.5, 1.5)
    assert rmse(run, save("e", ["x,y", "2,2.5", f"2,{written}"])) < 0.1
    model = gradfold.load(tmp_path / "m.gf")
    for rows in 1, 100:
        assert model.predict(np.full((rows, 1), -1.0))[:1] == near(4.5)


@pytest.mark.parametrize(
    ("form", "other"),
    [("%d/%m/%Y", "03/25/2022"), ("%m/%d/%Y", "25/03/2022"), ("%d.%m.%Y", "03.25.2022")],
)
def test_the_order_of_dates(form, other, save, fit, predicted, run, tmp_path):
    days = pd.date_range("2022-01-01", "2022-12-31")
    fit(save("t", ["day,y", *(f"{day:{form}},{day.quarter}.5" for day in days)]))
    august = f"{pd.Timestamp('2022-08-03'):{form}}"
    assert predicted(save("n", ["day", august, "2022-08-03"])) == near(3.5, 3.5)
    assert gradfold.load(tmp_path / "m.gf").predict(pd.DataFrame({"day": [august]})) == near(3.5)
    error = run("predict", "m.gf", save("n", ["day", august, other]), status=1).stderr
    assert "line 3: column 'day'" in error


@pytest.mark.parametrize(
    ("spell", "fitting", "other"),
    [("{} km", "3", "3 mi"), ("${}", "3", "€3"), ("{}%", "3.0 %", "3"), ("{} MW", "3", "3 mW")],
)
def test_units(spell, fitting, other, save, fit, predicted, run):
    fit(save("t", ["x,y", *(f"{spell.format(k)},{k}.5" for k in LEVELS)]))
    assert predicted(save("n", ["x", spell.format(2), fitting])) == near(2.5, 3.5)
    error = run("predict", "m.gf", save("n", ["x", other]), status=1).stderr
    assert "line 2: column 'x'" in error
    assert repr(spell.format("").strip()) in error


def test_the_unit_of_a_target(save, fit, predicted, run):
    fit(save("t", ["x,y", *(f"{k},{k}.5 kg" for k in LEVELS)]))
    assert predicted(save("n", ["x,y", "2,2500 g"])) == near(2.5)
    assert "'kg'" in run("eval", "m.gf", "n", status=1).stderr


def test_offsets_are_added(save, fit, predicted, run, tmp_path):
    exposure = np.random.default_rng(0).uniform(1, 50, len(LEVELS))
    frame = pd.DataFrame({"x": LEVELS, "log": np.log(exposure), "y": exposure * LEVELS})
    fit(save("t", frame), "--init-score", "log", "--objective", "poisson", "--learning-rate", 0.5)
    assert predicted("t") == pytest.approx(frame.y.tolist(), rel=0.01)
    assert rmse(run, "t") < 0.1
    model = gradfold.load(tmp_path / "m.gf")
    assert model.explain(frame).sum(axis=1) == pytest.approx(np.log(frame.y), abs=0.01)
    assert "no column 'log'" in run("predict", "m.gf", save("n", ["x", "3"]), status=1).stderr
    assert predicted("n", "--init-score", "none") == near(3)
    assert predicted(save("n", ["x,z", "3,1"]), "--init-score", "z") == near(3 * np.e)
    export = ["export", "m.gf", "--to", "lightgbm", "-o", "m.txt"]
    assert "--init-score none" in run(*export, status=1).stderr
    run(*export, "--init-score", "none")
    more = gradfold.BoostedRegressor(n_estimators=2, objective="poisson").fit(
        frame, "y", init_model=model
    )
    assert more.predict(frame) == pytest.approx(frame.y, rel=0.01)


def test_an_array_of_offsets_is_not_remembered():
    rows = np.c_[LEVELS]
    model = gradfold.BoostedRegressor(n_estimators=50).fit(rows, LEVELS, init_score=[1] * 200)
    assert model.predict(rows[:4]) == near(0, 1, 2, 3)


def test_labels_and_headers_in_another_case_or_form(save, fit, predicted, run):
    towns = ["Łódź", "us", "US", "Straße"]
    fit(save("t", ["Città,y", *(f"{towns[k - 1]},{k}.5" for k in LEVELS)]))
    lines = ["CITTÀ", "Łódź", "ŁÓDŹ", "us", "US", "'STRASSE\u00a0'"]
    for form in "NFC", "NFD":
        save("n", [unicodedata.normalize(form, line) for line in lines])
        assert predicted("n") == near(1.5, 1.5, 2.5, 3.5, 4.5)
    assert "no column" in run("predict", "m.gf", save("n", ["CITTÀ,città", "a,b"]), status=1).stderr


def test_the_encoding(fit, predicted, tmp_path):
    towns = ["Омск", "Тула", "Уфа", "Чита"]
    text = "town,y\n" + "".join(f"{towns[k - 1]},{k}.5\n" for k in LEVELS)
    for encoding in "cp1251", "utf-8":
        (tmp_path / encoding).write_text(text, encoding)
    fit("cp1251", "--encoding", "cp1251")
    assert predicted("cp1251")[:4] == predicted("utf-8")[:4] == near(1.5, 2.5, 3.5, 4.5)


def test_a_header_of_numbers(save, run, predicted):
    rows = [f"{k},{5 - k},{k}.5" for k in LEVELS]
    run("train", save("t", ["400,950,1700", *rows]), "--target", 1700, "-o", "m.gf")
    assert predicted(save("n", ["950,400", "2,3"])) == near(3.5)
    assert "no column '400'" in run("predict", "m.gf", save("n", ["a,b", "2,3"]), status=1).stderr


@pytest.mark.parametrize("labels", [["DE", "NA", "", "FR"], ["int", "null", "", "text"]])
def test_a_word_for_missing_that_is_a_label(labels, save, fit, predicted, run):
    save("t", ["kind,y", *(f"{labels[k - 1]},{k}.5" for k in LEVELS)])
    fit("t")
    assert predicted("t")[:4] == near(1.5, 2.5, 3.5, 4.5)
    assert predicted(save("n", ["kind", labels[1]])) == near(2.5)
    fit("t", "--na", labels[1])
    assert predicted("t")[:4] == near(1.5, 3, 3, 4.5)


@pytest.mark.parametrize("labels", [["EU", "NA", "SA", "OC"], ["alt", "null", "other", "both"]])
def test_a_target_that_may_be_a_class_or_missing(labels, save, fit, predicted, run):
    word = labels[1]
    save("t", ["x,y", *(f"{k},{labels[k - 1]}" for k in LEVELS)])
    assert f"--not-na {word}" in run("train", "t", "--target", "y", "-o", "m.gf", status=1).stderr
    fit("t", "--not-na", word)
    assert predicted("t")[:4] == labels
    assert json.loads(run("eval", "m.gf", "t", "--json").stdout)["rows"] == 200
    fit("t", "--na", word)
    assert word not in predicted("t")


def test_missing_targets_among_ordinary_words_are_left_out(save, fit, predicted):
    fit(save("t", ["x,y", *(f"{k},{['cat', 'NA', 'dog', 'dog'][k - 1]}" for k in LEVELS)]))
    assert set(predicted("t")) == {"cat", "dog"}


@pytest.mark.parametrize("first", [2**53, -(2**63), 2**64 - 5, 10**25])
def test_long_integers_in_a_file(first, save, fit, predicted, run):
    fit(save("t", ["x,y", *(f"{k},{first + k}" for k in LEVELS)]))
    assert list(map(int, predicted("t")[:4])) == [first + k for k in LEVELS[:4]]
    fit(save("t", ["x,y", *(f"{first + k},{k}.5" for k in LEVELS)]), "--categorical", "x")
    assert predicted("t")[:4] == near(1.5, 2.5, 3.5, 4.5)
    if first < 2**64:
        fit("t", "--valid", "t")
        assert predicted("t")[:4] == near(1.5, 2.5, 3.5, 4.5)

    def ranker(start):
        rows = (f"{row * 7 % 11},{start + row // 50},{k}" for row, k in enumerate(LEVELS))
        return fit(save("t", ["x,q,y", *rows]), "--group", "q", "--objective", "lambdarank")

    assert ranker(first) == ranker(0)

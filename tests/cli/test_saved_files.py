"""Tables as people save them."""

import csv
import gzip
import io
import json
import zlib

import numpy as np
import pandas as pd
import pyarrow
import pytest
import safetensors.numpy

ROWS = 120
TRAIN = ["--target", "price", "--n-estimators", 5, "--min-child-samples", 5, "-o", "m.gf"]


def make_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "día": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, ROWS), "D"),
            "size": rng.normal(500, 2000, ROWS).round(2),
            "new": rng.random(ROWS) < 0.5,
            "town": rng.choice(["Köln", "A, B; C|D", 'the "Bay"', "two\nlines", "5€"], ROWS),
        }
    )
    season = np.sin(frame["día"].dt.day_of_year / 50)
    frame["price"] = (frame["size"] / 999 + frame.new + frame.town.str.len() / 3 + season).round(3)
    frame.loc[::7, "size"] = np.nan
    return frame


FRAME = make_frame()
CLEAN = FRAME.to_csv(index=False)


def saved(**options):
    return FRAME.to_csv(index=False, **options)


def respelled(name, spell, **options):
    column = FRAME[name].map(spell, na_action="ignore")
    return FRAME.assign(**{name: column}).to_csv(index=False, **options)


def rewritten(change, separator=",", end="\n"):
    """Every field in quotes, after `change` has had the list of rows."""
    rows = change(list(csv.reader(io.StringIO(CLEAN))))
    quoted = (['"' + field.replace('"', '""') + '"' if field else "" for field in r] for r in rows)
    return "".join(separator.join(row) + end for row in quoted)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


FORMS = {
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "pipes": saved(sep="|"),
    "comma and space": rewritten(list, ", "),
    "stray spaces": rewritten(list, "  ;\t", " \n"),
    "decimal commas": saved(sep=";", decimal=","),
    "decimal commas in quotes": saved(decimal=","),
    "a sep line": "sep=;\r\n" + saved(sep=";"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + saved(sep="\t")).encode("utf-16-be"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": rewritten(list, end="\r\n"),
    "CR": rewritten(list, end="\r"),
    "no last line end": CLEAN.rstrip(),
    "a title": "Sales by town\n\n" + CLEAN,
    "a padded title": "Sales;;;;\nExported:;2024-05-01;;;\n;;;;\n" + saved(sep=";", decimal=","),
    "a title with commas": "Sales, by town\n# a, b, c, d, e, f, g\n" + CLEAN,
    "empty rows": rewritten(lambda r: [*r[:9], [""] * 5, [], *r[9:], [""] * 5, [""] * 2]),
    "trailing empty columns": rewritten(lambda rows: [[*row, "", ""] for row in rows]),
    "a separator after each row": rewritten(lambda r: [r[0], *([*row, ""] for row in r[1:])]),
    "a separator after the header": rewritten(lambda r: [[*r[0], ""], *r[1:]]),
    **{
        f"missing as {word}": saved(na_rep=word) for word in ["NA", "null", "None", "?", "-", "\\N"]
    },
    **{
        f"booleans as {words}": respelled(
            "new", dict(zip((True, False), words.split("/"), strict=True)).get
        )
        for words in ["TRUE/FALSE", "Yes/No", "y/n", "t/f"]
    },
    "exponents": respelled("size", "{:+.8E}".format),
    "thousands": respelled("size", "{:,}".format),
    "thousands with points": FRAME.assign(
        size=FRAME["size"].map(german, na_action="ignore")
    ).to_csv(index=False, sep=";", decimal=","),
    "thousands with spaces": respelled("size", lambda x: f"{x:,}".replace(",", "\u202f")),
    "a currency": respelled("size", lambda x: f"${x:,}" if x > 0 else f"(${-x:,})"),
    "a unit": respelled("size", "{} m²".format),
    "percentages": respelled("price", lambda x: f"{x * 100:.1f}%"),
    "a typographic minus": respelled("size", lambda x: str(x).replace("-", "\u2212")),
    **{
        f"dates as {form}": saved(date_format=form)
        for form in [
            "%d/%m/%Y",
            "%-m/%-d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%Y",
            "%B %-d, %Y",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
        ]
    },
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
    "zstd": zstd(CLEAN.encode()),
    "zstd in two frames": zstd(CLEAN[:99].encode()) + zstd(CLEAN[99:].encode()),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def train(run, tmp_path):
    def train(*arguments, **options):
        run("train", *TRAIN, *arguments, **options)
        return (tmp_path / "m.gf").read_bytes()

    return train


@pytest.fixture
def clean(train, write):
    return train(write("clean.csv", CLEAN))


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_model_and_predictions_of_the_clean_file(form, clean, train, write, run):
    # A model also stores how its cells were written, so only its tensors are the same.
    tensors = safetensors.numpy.load(train(write("t", FORMS[form])))
    np.testing.assert_equal(tensors, safetensors.numpy.load(clean))
    assert run("predict", "m.gf", "t").stdout == run("predict", "m.gf", "clean.csv").stdout


def test_standard_input_and_several_files(clean, train, write, run, tmp_path):
    assert train("-", input=CLEAN) == clean
    with (tmp_path / write("t.zst", FORMS["zstd"])).open("rb") as file:
        assert train("-", stdin=file) == clean
    parts = [
        write("a", FRAME[:50].to_csv(index=False)),
        write("b", gzip.compress(FRAME[50:90].iloc[:, ::-1].to_csv(index=False, sep=";").encode())),
        write("c", FRAME[90:].to_csv(index=False, header=False)),
    ]
    assert train(*parts) == clean
    assert run("predict", "m.gf", *parts).stdout == run("predict", "m.gf", "-", input=CLEAN).stdout
    write("b", FRAME.drop(columns="new").to_csv(index=False))
    assert "b has no column 'new', which a has" in run("train", *parts, *TRAIN, status=1).stderr
    write("b", FRAME.assign(price=[1, np.inf] * 60).to_csv(index=False))
    assert "data row 2 of b" in run("train", *parts, *TRAIN, status=1).stderr


def test_a_large_file_reads_as_its_compressed_copy_does(train, write, run):
    text = CLEAN + CLEAN.partition("\n")[2] * 1000
    assert train(write("t", text)) == train(write("t.zst", zstd(text.encode())))
    line = text.count("\n") + 1
    assert (
        f"line {line}: the text is not"
        in run("inspect", write("t", text.encode() + b"\xe9"), status=1).stderr
    )


def test_no_header(clean, run, write):
    expected = run("predict", "m.gf", "clean.csv").stdout
    write("t", saved(header=False, sep=";", decimal=","))
    assert "no header" in run("train", "t", *TRAIN, "--target", 4).stderr
    assert run("predict", "m.gf", "t").stdout == expected


@pytest.mark.parametrize(
    ("text", "message", "flags", "examples"),
    [
        ("a,y\n,1\n01/02/2024,2\n", "line 3: column 'a'", ["--date-order", "dmy"], ["2024-02-01"]),
        ("a,y\n01/02/2024,2\n", "line 2: column 'a'", ["--date-order", "mdy"], ["2024-01-02"]),
        ("a;y\n7;1\n1,234;2\n", "line 3: column 'a'", ["--decimal", ","], ["7", "1.234"]),
        ("a;y\n7;1\n1,234;2\n", "line 3: column 'a'", ["--decimal", "."], ["7", "1234"]),
        ("a;y\n950;1\n1.200;2\n", "line 3: column 'a'", ["--decimal", ","], ["950", "1200"]),
        ("a,y\n1,1\n2,1\nlost,2\n", "line 4: column 'a'", ["--na", "lost"], ["1", "2"]),
        ("a,y\n1,1\n2,1\n3+,2\n", "line 4: column 'a'", ["--categorical", "a"], ["1", "2", "3+"]),
        ("a,y\n$1,1\n$2,1\n£3,2\n", "line 4: column 'a'", ["--na", "£3"], ["1", "2"]),
        (
            "a,y\n2024-01-02,1\n2024-01-02,1\nsoon,2\n",
            "line 4: column 'a'",
            ["--na", "soon"],
            ["2024-01-02"],
        ),
        (
            "a,y\né,1\n".encode() + b"\xe9,2\n",
            "line 3: the text",
            ["--encoding", "latin1"],
            ["Ã©", "é"],
        ),
    ],
)
def test_what_is_ambiguous_names_its_line_and_flag(run, write, text, message, flags, examples):
    error = run("inspect", write("t", text), status=1).stderr
    assert message in error
    assert flags[0] in error
    assert (
        json.loads(run("inspect", "t", "--json", *flags).stdout)["columns"][0]["examples"]
        == examples
    )


def test_nothing_is_retyped_or_dropped_in_silence(run, write):
    codes = "a,y\n" + "".join(f"{k if k % 4 else f'x{k}'},1\n" for k in range(1, 30))
    assert "line 5: column 'a' holds numbers, but 'x4'" in run("inspect", write("t", codes)).stderr
    notes = run("inspect", write("t", "Title\na,y\n1,2\n,\n3,4\nTotal,6\n"), "--drop", "a").stderr
    assert "line 2: the table starts here" in notes
    assert "1 row with nothing but separators, from t, line 4" in notes
    assert "line 6: this looks like a row of totals" in notes
    assert (
        json.loads(
            run("inspect", write("t", "1,2\n3,4\n5,6\n"), "--skip-rows", 2, "--json").stdout
        )["rows"]
        == 1
    )


def test_inspect_shows_what_was_understood(run, write):
    found = json.loads(
        run("inspect", write("t", FORMS["a padded title"].encode("cp1252")), "--json").stdout
    )
    dialect = {"separator": ";", "decimal": ",", "encoding": "Windows-1252", "skipped_lines": 3}
    assert found.items() >= (dialect | {"rows": ROWS, "header": True}).items()
    types = ["timestamp", "number", "boolean", "category", "number"]
    assert [column["type"] for column in found["columns"]] == types
    assert [column["missing"] for column in found["columns"]] == FRAME.isna().sum().tolist()


def test_the_schema_decides_at_prediction(clean, run, write):
    header = "extra,día,size,new,town\n"
    assert (
        len(run("predict", "m.gf", write("t", header + "1/2/3,13/1/2024,1,1,5\n")).stdout.split())
        == 2
    )
    for row, column in [
        ("x,45000,1,no,a", "día"),
        ("x,,big,no,a", "size"),
        ("x,,1,maybe,a", "new"),
    ]:
        assert (
            f"line 3: column '{column}'"
            in run("predict", "m.gf", write("t", f"{header}x,,,,\n{row}\n"), status=1).stderr
        )
    assert (
        len(run("predict", "m.gf", write("t", "día,size,new,town\n,,,\n,1,,\n")).stdout.split())
        == 3
    )


def test_kept_columns_stay_as_written_and_none_is_a_formula(run, write):
    ids = ["007", "NA", "", "12345678901234567890", "-1.50", "=1+1", "@SUM(A1)", "+cmd", 'a,"b"']
    frame = pd.DataFrame({"id": ids, "x": 1.5, "y": ["=A1", "b", "b"] * 3})
    run(
        "train",
        write("t", frame.to_csv(index=False)),
        "--target",
        "y",
        "--drop",
        "id",
        "-o",
        "m.gf",
    )
    rows = list(csv.DictReader(io.StringIO(run("predict", "m.gf", "t", "--keep", "id,y").stdout)))
    assert [row["id"] for row in rows] == [*ids[:5], "'=1+1", "'@SUM(A1)", "'+cmd", ids[-1]]
    assert rows[0]["y"] == "'=A1"
    assert (
        json.loads(run("predict", "m.gf", "t", "--keep", "id", "--json").stdout)["predictions"][
            "id"
        ]
        == ids
    )
    assert "did you mean 'id'" in run("predict", "m.gf", "t", "--keep", "ids", status=2).stderr


def bomb():
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(b"0,0\n" * 2**22) + packer.flush()
    return member * 1000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (bomb, "over 400 times its size"),
        (lambda: "," * 2**21, "limit of 1048576 columns"),
        (lambda: "a,b\n1," + "x" * (2**24 + 1), "line 2: a field is longer than the limit"),
        (lambda: '{"a":' + "[" * 10**6, "nested deeper than the limit"),
        (lambda: FORMS["zstd"][:-9], "zstd data is damaged or cut short"),
        (lambda: FORMS["gzip"][:-2], "gzip data is damaged or cut short"),
    ],
)
def test_past_a_limit_the_refusal_is_clear(run, write, make, message):
    assert message in run("inspect", write("t", make()), status=1).stderr


@pytest.mark.parametrize(
    ("name", "arguments", "accuracy"),
    [
        ("adult.data.gz", ["--target", 14, "--n-estimators", 30], 0.86),
        ("sms_spam.tsv.gz", ["--target", 0, "--bag", 1, "--net", "mlp", "--epochs", 2], 0.98),
    ],
)
def test_public_files_train_as_they_are(run, tables, name, arguments, accuracy):
    run("train", tables / name, *arguments, "-o", "m.gf")
    assert (
        json.loads(run("eval", "m.gf", tables / name, "--json").stdout)["metrics"]["accuracy"]
        > accuracy
    )

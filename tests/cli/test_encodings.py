"""How bytes become text."""

import json

import pytest


@pytest.fixture
def inspect(run, tmp_path):
    def inspect(content, *flags, status=0):
        (tmp_path / "t.csv").write_bytes(content)
        return run("inspect", "t.csv", "--json", *flags, status=status)

    return inspect


def cells(result):
    return [
        [column["name"], *column["examples"]] for column in json.loads(result.stdout)["columns"]
    ]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(mark, name) for mark in ("", "\ufeff") for name in ("UTF-8", "UTF-16LE", "UTF-16BE")]
    + [("\ufeff", "UTF-32LE"), ("\ufeff", "UTF-32BE")],
)
def test_unicode_is_recognised(inspect, mark, encoding):
    # In UTF-16LE, the first of these is also valid UTF-32.
    for columns in [["y", "a"]], [["x", "é"], ["продолжительность", "😀"]], [["名前", "一"]]:
        text = "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))
        result = inspect((mark + text).encode(encoding), "--header", "yes")
        assert cells(result) == columns
        assert json.loads(result.stdout)["encoding"] == encoding


@pytest.mark.parametrize("word", ["é", "Œuvre", "5€", "señor", "Ærø", "þú", "crème"])
def test_one_letter_is_enough_for_windows_1252(inspect, word):
    for rows in 0, 5000:
        result = inspect(("a,y\n" + ",1\n" * rows + f"x{word},1\n").encode("cp1252"))
        assert f"line {rows + 2}: the text is not UTF-8, so it is read as Windows" in result.stderr
        assert cells(result)[0] == ["a", f"x{word}"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("latin-1", "é"),
        ("utf-8-sig", "é"),
        ("utf-16", "é"),
        ("ISO-8859-16", "ș"),
        ("cp949", "똠\\"),
        ("cp874", "ก…"),
        ("shift_jis", "名前"),
        ("cp1258", "đa"),  # whose last letter could still get an accent when the file ends
    ],
)
def test_a_named_encoding(inspect, encoding, word):
    result = inspect(f"y,a\n1,{word}".encode(encoding), "--encoding", encoding)
    assert cells(result) == [["y", "1"], ["a", word]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xef\xbb\xbfa,y\nx,1\n\xe9,2\n", "line 3: the text is not UTF-8"),
        ("a,y\nx,1\nü,2\n".encode("cp850"), "line 3: the text is not Windows-1252"),
        ("a,y\nx,1\nz,2\n".encode("utf-16")[:-1], "line 3: the text is not UTF-16LE"),
        ("a,y\nx,1\n".encode("utf-32-le"), "line 1: there is a zero byte"),
        (b"a,y\n1,\0\n2,3\n", "line 2: there is a zero byte"),
        (b"a,y\n" + b"x,1\n" * 9 + b"\0,\x81\n", "line 11: there is a zero byte"),
    ],
)
def test_damage_names_its_line(inspect, content, message):
    assert message in inspect(content, status=1).stderr


def test_an_unknown_encoding(inspect):
    assert "'klingon' is unknown" in inspect(b"a\n1\n", "--encoding", "klingon", status=2).stderr


def test_a_letter_may_lie_across_two_slices(inspect):
    rows = "a\n" + "x\n" * (2**21 - 2)
    assert json.loads(inspect(f"{rows}😀\n".encode()).stdout)["encoding"] == "UTF-8"

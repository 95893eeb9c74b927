"""A file of another format is named for what it is, by every reader."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

TABLE = b"a,y\n" + b"1,2\n3,4.5\n" * 30
FRAME = pd.read_csv(io.BytesIO(TABLE))


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)

    return written(write)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def arrow_stream(file):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def picture(kind):
    return written(lambda file: Image.new("RGB", (8, 8)).save(file, kind))


KINDS = {
    "xz": lambda: lzma.compress(TABLE),
    "bzip2": lambda: bz2.compress(TABLE),
    "LZ4": lambda: pa.compress(TABLE, "lz4", asbytes=True),
    "a zip archive": lambda: zipped({"t.csv": TABLE}),
    "a tar archive": lambda: written(tarred),
    "an Excel workbook": lambda: zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "an OpenDocument workbook": lambda: zipped(
        {"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}
    ),
    "old or encrypted Excel": lambda: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504),
    ".npz": lambda: written(lambda file: np.savez(file, x=np.ones(3))),
    "an SQLite database": lambda: b"SQLite format 3\0" + bytes(100),
    "an Arrow stream": lambda: written(arrow_stream),
    "a Stata file": lambda: written(lambda file: FRAME.to_stata(file, version=118)),
    "a Python pickle": lambda: pickle.dumps(FRAME),
    "an HDF5 file": lambda: b"\x89HDF\r\n\x1a\n" + bytes(100),
    "a PDF document": lambda: picture("PDF"),
    "JSON": lambda: FRAME.to_json(orient="records").encode(),
    "a web page": lambda: b"<!DOCTYPE html>\n<html><body>Not found, sorry</body></html>\n",
    "an ARFF file": lambda: b"% Iris\n\n@RELATION iris\n@ATTRIBUTE a REAL\n@DATA\n1\n",
    "a Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    **{f"a {kind} picture": lambda k=kind: picture(k) for kind in ("GIF", "BMP", "TIFF", "WebP")},
}


@pytest.mark.parametrize("name", KINDS)
def test_each_reader_names_the_format(run, tmp_path, name):
    (tmp_path / "t.csv").write_bytes(TABLE)
    np.save(tmp_path / "x.npy", np.zeros((2, 16, 16), "u1"))
    (tmp_path / "folder").mkdir()
    for path in ("f.csv", "f.bin", "folder/f.png"):
        (tmp_path / path).write_bytes(KINDS[name]())
    (tmp_path / "f.gz").write_bytes(gzip.compress(KINDS[name]()))
    for line in [
        "train f.csv --target y -o m.gf",
        "train f.gz --target y -o m.gf",
        "train t.csv --valid f.csv --target y -o m.gf",
        "train f.bin --net nnue-768 -o m.gf",
        "train x.npy --labels f.bin --net lenet -o m.gf",
        "train t.csv --target y --net f.bin -o m.gf",
        "inspect folder",
        "convert f.bin out.plain",
    ]:
        said = run(*line.split(), status=1).stderr
        assert name in said, line
        assert "damaged" not in said
        assert "encoding" not in said


def test_what_gradfold_reads_elsewhere_is_named(run, plain, tmp_path):
    (tmp_path / "t.csv").write_bytes(TABLE)
    (tmp_path / "a.png").write_bytes(picture("PNG"))
    (tmp_path / "t.parquet.gz").write_bytes(gzip.compress(FRAME.to_parquet()))
    run("train", "t.csv", "--target", "y", "--n-estimators", 1, "-o", "m.gf")
    run("export", "m.gf", "--to", "lightgbm", "-o", "m.txt")
    run("export", "m.gf", "--to", "onnx", "-o", "m.onnx")
    names = {"m.gf": "a Gradfold model", "m.txt": "a LightGBM model", "m.onnx": "an ONNX model"}
    names |= {"a.png": "a PNG picture", "t.parquet.gz": "a Parquet file", plain: "format plain"}
    for kind in ("binpack", "bin", "bullet", "viri", "marlin"):
        run("convert", plain, "--to", kind, f"{kind}.data")
        names[f"{kind}.data"] = kind
    for path, name in names.items():
        assert name in run("predict", "m.gf", path, status=1).stderr.partition(" is ")[2]
    assert "format: bin\n" in run("inspect", "bin.data").stdout


@pytest.mark.parametrize(
    "header",
    ["BMI", "PAR1", "ORC", "GIF89a", "BZh9", "RDX", "MATLAB x", "tree", "fen x", "[m]", '{"a":1}'],
)
def test_a_table_may_start_as_another_format_does(run, tmp_path, header):
    (tmp_path / "t.tsv").write_text(f"{header}\ty\n" + "1\t2\n3\t4.5\n" * 30)
    run("train", "t.tsv", "--target", "y", "--n-estimators", 1, "-o", "m.gf")


def test_utf32_is_known_by_its_mark(run, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.decode(), "utf-32")
    assert "rows: 60" in run("inspect", "t.csv").stdout


@pytest.mark.parametrize("name", ["a Python pickle", "an Excel workbook", "xz"])
def test_the_model_loader_names_the_format(run, penguins, tmp_path, name):
    (tmp_path / "m.gf").write_bytes(KINDS[name]())
    assert name in run("predict", "m.gf", penguins, status=1).stderr

"""The benchmarks page, the chart and the README are written from the benchmarks' output."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WRITTEN = ["README.md", "docs/benchmarks.md", "docs/speed.svg"]


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    (tmp_path / "docs").mkdir()
    (tmp_path / "new").mkdir()
    for name in WRITTEN:
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def publish(copy):
    line = [sys.executable, copy / "bench" / "publish.py", copy / "new"]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def pages(root):
    return [(root / name).read_text() for name in WRITTEN]


def measure_again(copy, part, pattern, replacement):
    kept = (copy / "bench" / "output" / f"{part}.md").read_text()
    (copy / "new" / f"{part}.md").write_text(re.sub(pattern, replacement, kept, count=1))


def test_the_pages_show_the_kept_output(copy):
    for name in WRITTEN:
        blanked = re.sub(r"(<!-- figure .*\n)(.+\n)+", r"\1old\n", (copy / name).read_text())
        (copy / name).write_text(blanked if name.endswith(".md") else "old")
    assert publish(copy).stderr == ""
    assert pages(copy) == pages(ROOT), "run make figures"


def test_a_new_loss_reaches_the_summary_the_chart_and_the_losses(copy):
    measure_again(copy, "images", r"(\| lenet \|.*?\|.*?\|).*?\|", r"\1 0.50 |")
    assert publish(copy).stderr == ""
    _, page, chart = pages(copy)
    assert "| Training image nets | PyTorch | 0.5 to " in page
    assert "lenet (2.00)" in page
    assert ">0.5 to " in chart
    assert "| 0.50 |" in (copy / "bench" / "output" / "images.md").read_text()


@pytest.mark.parametrize(
    ("part", "before_figure", "case"),
    [
        ("bag", r"\| FBGEMM .*?\|", "a step"),
        ("dask", r"\| XGBoost \|", "a fit"),
        ("search", r"\| LightGBM .*?\|", "the fits"),
        ("predict", r"\| 255 \| tl2cgen \|", "a batch, 255 leaves"),
        ("predict", r"\| 31 \| lleaves (?:\|.*?){2}\|", "one row, 31 leaves"),
        ("layer", r"\| 255 (?:\|.*?){2}\|", "255 (2.00)"),
        ("fit", r"YDF \|\n.*\n(?:\|.*?){2}\|", "10,000 x 20, 31 leaves (2.00)"),
    ],
)
def test_a_faster_peer_is_a_loss_however_its_table_is_laid_out(copy, part, before_figure, case):
    measure_again(copy, part, rf"({before_figure}) [\d,.]+", r"\1 0.5")
    assert publish(copy).stderr == ""
    assert f"| More time in part `{part}` | {case}" in pages(copy)[1]


@pytest.mark.parametrize(
    ("pattern", "replacement", "advice"),
    [
        (r"commit \w+", "commit 0000000", "different settings"),
        (r"Machine: ", "Machine: another ", "different settings"),
        (r"###", "Skipped lleaves: no module\n###", "part predict is not whole"),
    ],
)
def test_output_that_does_not_belong_with_the_rest_changes_nothing(
    copy, pattern, replacement, advice
):
    measure_again(copy, "predict", pattern, replacement)
    done = publish(copy)
    assert done.returncode == 1
    assert advice in done.stderr
    assert pages(copy) == pages(ROOT)
    kept = Path("bench/output/predict.md")
    assert (copy / kept).read_text() == (ROOT / kept).read_text()

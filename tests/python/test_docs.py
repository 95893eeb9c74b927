"""The examples of the README and the manual run as they are written."""

import gzip
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost
from PIL import Image

import gradfold

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))
PAGES = ["README.md", "CONTRIBUTING.md", *MANUAL]
MARKS = {
    "docs/clusters.md": pytest.mark.cluster,
    "docs/devices.md": pytest.mark.device,
    "docs/graphs.md": pytest.mark.torch,
    "docs/images.md": pytest.mark.torch,
    "docs/ops.md": pytest.mark.torch,
}

# What the C++ examples take for granted: a program around them, and the arrays that they name.
CPP_PROGRAM = """
#include <gradfold/gradfold.h>
#include <gradfold/stream.h>
std::vector<uint32_t> indices{0, 4, 8, 2};
std::vector<uint64_t> offsets{0, 1, 3, 4};
std::vector<float> results{1, 0, 0.5}, weights{1, 2, 3}, values(9);
size_t rows = 3;
int main() {
%s}
"""


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def pages_with(language):
    found = [page for page in PAGES if examples(page, language) and "tutorials" not in page]
    return [pytest.param(page, marks=MARKS.get(page, ())) for page in found]


def write_images(folder):
    images = np.random.default_rng(0).integers(0, 256, (8, 16, 16), np.uint8)
    labels = np.arange(8, dtype=np.uint8) % 2
    for part in ("train", "test"):
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{part}-{name}.gz").write_bytes(gzip.compress(header + array.tobytes()))
    for index, image in enumerate(images):
        (folder / "photos" / str(labels[index])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "photos" / str(labels[index]) / f"{index}.png")


@pytest.fixture
def folder(tmp_path, mixed, games, run):
    """The files that the examples name."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    frame = mixed[0][["a", "b", "few"]].assign(price=mixed[1]["regression"])[:300]
    for name in ("sales", "new", "test"):
        more = {"id": range(300), "url": "x", "date": range(300), "customer": [*range(30)] * 10}
        frame.assign(**more).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "parts").mkdir()
    frame.rename(columns={"price": "y"}).to_csv(tmp_path / "parts" / "0.csv", index=False)
    run("train", "sales.csv", "--target", "price", "--effort", "fast", "-o", "price.gf")
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(frame[["a", "b"]], frame.price), 2)
    booster.save_model(tmp_path / "booster.json")
    (tmp_path / "games.plain").write_text("".join(record.plain() for record in games[:200]))
    for name in ("a", "b", "held", "games"):
        run("convert", "games.plain", f"{name}.binpack")
    (tmp_path / "fens.txt").write_text(games[9].board.fen() + "\n")
    write_images(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_examples_run(tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for example in examples(page, "python"):
        (tmp_path / "example.py").write_text(example)
        subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)


def commands(page):
    """The lines that run Gradfold. Those that build and install it are the make targets' own."""
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(("gradfold ", "mpirun "))]


@pytest.mark.parametrize("page", [page for page in pages_with("sh") if commands(*page.values)])
def test_the_commands_run(folder, command, page):
    on_loopback = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }
    path = {"PATH": f"{Path(command).parent}:{os.environ['PATH']}"}
    for line in commands(page):
        subprocess.run(
            line, shell=True, cwd=folder, env=os.environ | path | on_loopback, check=True
        )


@pytest.mark.parametrize("page", pages_with("cpp"))
def test_the_cpp_examples_run(folder, page):
    library = ROOT / "build" / "release" / "src"
    for example in examples(page, "cpp"):
        (folder / "example.cpp").write_text(CPP_PROGRAM % example)
        flags = [f"-I{ROOT / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-lgradfold"]
        subprocess.run(["c++", "-std=c++20", "example.cpp", *flags], cwd=folder, check=True)
        subprocess.run(["./a.out"], cwd=folder, check=True)


def test_the_net_file_of_the_manual_exports(tmp_path):
    text = "".join(
        examples("docs/nets.md", "toml") + examples("docs/reference/layers.md", "toml")
    )  # with the export of one tensor
    others = gradfold.Net(text).state_dict().keys() - {"sums.weight"}
    text += "".join(f'[[export]]\ntensor = "{name}"\ntype = "f32"\n' for name in others)
    gradfold.Net(text).export(tmp_path / "net.bin", "raw")
    assert (tmp_path / "net.bin").stat().st_size == 200 * 64 * 2 + (64 + 64 + 1) * 4


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.torch
@pytest.mark.parametrize("name", ["", ".ops", ".torch", ".torch.scatter", ".dask", ".lightgbm"])
def test_every_public_name_has_a_docstring_for_the_reference(name):
    module = importlib.import_module(f"gradfold{name}")
    things = {name: getattr(module, name) for name in module.__all__}
    for owner, kind in [*things.items()]:
        members = inspect.getmembers(kind) if inspect.isclass(kind) else []
        things |= {f"{owner}.{name}": one for name, one in members if inspect.isfunction(one)}
    own = {name: one for name, one in things.items() if "gradfold" in inspect.getfile(one)}
    assert [name for name, one in own.items() if "._" not in name and not inspect.getdoc(one)] == []

"""The tutorials run as they are written, and print what they show."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.tutorial

NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
BLOCK = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def printed_by(language, code, session):
    if language == "sh":
        return subprocess.check_output(["bash", "-euo", "pipefail", "-c", code], text=True)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, session)
    return printed.getvalue()


@pytest.fixture
def follow(root, command, tmp_path, monkeypatch):
    """Run a tutorial, and return all that it prints."""
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    folders = [Path(command).parent, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))

    def run(name):
        page, session, outputs = root / "docs" / "tutorials" / f"{name}.md", {}, []
        for language, code, shown in BLOCK.findall(page.read_text()):
            outputs.append(printed_by(language, code, session))
            # The figures of nets differ between processors, so each test checks its own.
            assert re.sub(NUMBER, "0", outputs[-1]).split() == re.sub(NUMBER, "0", shown).split()
        return "".join(outputs)

    return run


def figures(before, text):
    return [float(found) for found in re.findall(rf"{before}({NUMBER})", text)]


def test_the_table(follow):
    printed = follow("table")
    assert min(figures("accuracy ", printed)) > 0.95
    assert figures(r"bill_length_mm +(?=\S+\n)", printed)[-1] > 0
    assert figures("\nGentoo ", printed)[-1] > 0.9


def test_the_chess_net(follow):
    printed = follow("chess")
    assert figures("Elo ", printed)[0] > 0


def test_the_graph_network(follow):
    printed = follow("graph")
    assert figures("with it: ", printed)[0] > figures("without the graph: ", printed)[0] + 3

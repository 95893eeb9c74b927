"""The rules of docs/architecture.md on what may include what."""

import re

# From the top down. A file may include its own folder and those after it.
FOLDERS = "cli api report train interchange model"
FOLDERS += " trees/boost trees/cpu trees/device trees/growth trees/forest"
FOLDERS += " nets/inputs nets/optim nets/layers nets/graph"
FOLDERS += " ops loss dataset io chess table options cluster device kernels core"
SYSTEM = re.compile(
    r"sys/.*|linux/.*|csignal|(unistd|fcntl|dlfcn|sched|signal|glob|pthread|poll)\.h"
)
# Where options arrive by name: the front ends, a net's TOML file, and the files that store options.
PARSERS = ("cli/", "api/", "options/", "nets/graph/", "model/file/", "train/checkpoint/")


def includes(root, folder="src"):
    """Yield each source's path within the folder, with each header that it includes."""
    sources = [path for path in (root / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert sources
    for path in sources:
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            yield path.relative_to(root / folder).as_posix(), header


def depth(path):
    return next(
        (i for i, folder in enumerate(FOLDERS.split()) if path.startswith(f"{folder}/")), None
    )


def test_includes_point_down(root):
    for source, header in includes(root):
        assert depth(source) is not None, f"{source} is in no listed folder"
        assert depth(header) is None or depth(header) >= depth(source), f"{source} has {header}"


def test_the_operating_system_is_called_from_one_folder(root):
    for source, header in [*includes(root), *includes(root, "python/bindings")]:
        assert source.startswith("core/platform/") or not SYSTEM.fullmatch(header), source


def test_only_the_inputs_of_nets_know_of_chess_and_tables(root):
    for source, header in includes(root, "src/nets"):
        assert source.startswith("inputs/") or not header.startswith(("chess/", "table/")), source


def test_only_parsers_know_options_by_name(root):
    for source, header in includes(root):
        assert header != "options/declarations.h" or source.startswith(PARSERS), source

"""Installing as a user would, into a new environment outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.packaging

CLEAN = {
    name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MAKEFLAGS")
}


def call(*words, cwd):
    return subprocess.run(
        words, cwd=cwd, env=CLEAN, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.fixture(scope="module")
def wheel(root, tmp_path_factory):
    """The wheel that `make wheel` builds from a git repository of these sources."""
    source = tmp_path_factory.mktemp("source")
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=root).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, source / name)
    call("git", "init", "--quiet", cwd=source)
    call("git", "add", ".", cwd=source)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    call("git", *author, "commit", "-qm", "test", cwd=source)
    # The other tests cover the optimised code, so this builds as quickly as it can.
    quick = "-C'cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 -DHWY_COMPILE_ONLY_SCALAR'"
    quick += " -Ccmake.define.GRADFOLD_UNITY=ON -Ccmake.define.CMAKE_CUDA_ARCHITECTURES=80"
    wheels = tmp_path_factory.mktemp("dist")
    call("make", "wheel", f"WHEEL_SOURCE=git+file://{source} {quick}", f"DIST={wheels}", cwd=root)
    (wheel,) = wheels.glob("*.whl")
    return wheel


class OldSystem:
    """A new environment, whose programs run on glibc 2.28 and on no library of this system."""

    def __init__(self, root, folder):
        self.folder = folder
        self.toolchain = root / ".toolchains" / "wheel-{}.{}".format(*sys.version_info)
        (libraries,) = self.toolchain.glob("*/sysroot/lib64")
        (loader,) = libraries.glob("ld-linux*.so.?")
        # The second folder has what NumPy takes from any system: libgcc, libstdc++ and zlib.
        path = f"{libraries}:{self.toolchain}/lib"
        self.loader = [loader, "--inhibit-cache", "--library-path", path]
        self.environment = {"PATH": "", "GCONV_PATH": f"{libraries.parent}/usr/lib64/gconv"}
        call(self.toolchain / "bin" / "python", "-m", "venv", "env", cwd=folder)

    def run(self, *words):
        line = [*self.loader, *words]
        return subprocess.check_output(line, cwd=self.folder, env=self.environment, text=True)

    def python(self, *words):
        return self.run(self.folder / "env" / "bin" / "python", *words)

    def command(self, line):
        return self.python("env/bin/gradfold", *shlex.split(line, comments=True))


def run_the_readme(system, root):
    (system.folder / "examples").symlink_to(root / "examples")
    readme = (root / "README.md").read_text()
    lines = re.findall(r"^gradfold (.*)", readme, re.MULTILINE)
    scripts = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert lines
    assert scripts
    for line in lines:
        # Unoptimised, a net would take a minute to choose its epochs.
        system.command(line.replace("--net ", "--epochs 1 --net "))
    for script in scripts:
        system.python("-c", script)


def read_every_format(system, penguins):
    frame = pd.read_csv(penguins).rename(columns={"island": "île №"})
    frame.to_csv(system.folder / "t.csv", index=False, encoding="utf-16-le")
    frame.to_parquet(system.folder / "t.parquet")
    frame.to_feather(system.folder / "t.feather")
    frame.to_excel(system.folder / "t.xlsx", index=False)
    # Only ICU's table of compatible forms makes one name of the two.
    frame.rename(columns={"île №": "ÎLE No"}).to_csv(
        system.folder / "t.csv.gz", index=False, encoding="cp1252"
    )
    system.command("train t.xlsx --target species --n-estimators 9 -o m.gf")
    kinds = ("csv", "csv.gz", "parquet", "feather", "xlsx")
    assert len({system.command(f"predict m.gf t.{kind}") for kind in kinds}) == 1


def check_libraries(system, wheel):
    script = """
import os, gradfold
print(os.confstr("CS_GNU_LIBC_VERSION"), *open("/proc/self/maps"))
"""
    said = system.python("-c", script)
    assert said.startswith("glibc 2.28 ")
    mapped = {Path(path) for path in re.findall(r"/\S+\.so\S*", said)}
    own = (system.folder, system.toolchain.resolve())
    assert not [path for path in mapped if not any(map(path.is_relative_to, own))]
    assert len([path for path in mapped if path.parent.name == "gradfold.libs"]) == 2
    shown = call(system.toolchain / "bin" / "auditwheel", "show", wheel, cwd=system.folder)
    assert '"manylinux_2_27_' in shown  # as docs/installing.md states


def list_devices(system):
    """The plug-in loads with no CUDA library of the system's, and its errors reach the user."""
    cuda = system.command("devices").splitlines()[1]
    assert re.match("cuda:0 |cuda +not usable: there is no NVIDIA driver for CUDA 12", cuda), cuda


def serve_from_c(system, root, wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(system.folder / "unzipped")
    (compiler,) = system.toolchain.glob("bin/*-linux-gnu-gcc")
    package = system.folder / "unzipped" / "gradfold"
    flags = [f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", "-lgradfold"]
    call(compiler, root / "examples" / "serve" / "serve.c", *flags, cwd=system.folder)
    lines = system.run("./a.out", "m.gf", "bill_length_mm=48", "flipper_length_mm=220").splitlines()
    assert max(lines, key=lambda line: float(line.split()[1])).startswith("Gentoo")


def test_the_wheel_needs_nothing_but_an_old_glibc(wheel, root, penguins, tmp_path):
    assert "manylinux_2_28" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"gradfold/py.typed", "gradfold/_core.pyi"} <= set(names)
    for library in (
        "hwy",
        "TBB",
        "fmt",
        "ICU",
        "nanobind",
        "libpng",
        "libjpeg-turbo",
        "zstd",
        "cuda-cudart-static",
    ):
        assert any(re.search(rf"dist-info/licenses/{library}/.", name) for name in names)
    system = OldSystem(root, tmp_path)
    call("env/bin/pip", "install", "--quiet", "--only-binary=:all:", wheel, "pandas", cwd=tmp_path)
    run_the_readme(system, root)
    read_every_format(system, penguins)
    check_libraries(system, wheel)
    list_devices(system)
    serve_from_c(system, root, wheel)


def test_a_failed_download_follows_the_line_that_installs_the_library(root, tmp_path):
    # As a proxy, this server refuses every request.
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        offline = CLEAN | {"https_proxy": f"http://127.0.0.1:{proxy.server_port}"}
        offline = {name: value for name, value in offline.items() if name.lower() != "no_proxy"}
        line = ["cmake", "-S", root, "-B", tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON"]
        done = subprocess.run(line, env=offline, capture_output=True, text=True)
        proxy.shutdown()
    assert done.returncode != 0
    assert re.findall(r"sudo apt-get install (.*)", done.stdout)[-1] == "libtbb-dev"

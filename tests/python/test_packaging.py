"""Installing as a user would, into a new environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

pytestmark = pytest.mark.packaging

CLEAN = {
    name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MAKEFLAGS")
}


def call(*words, cwd):
    return subprocess.run(
        words, cwd=cwd, env=CLEAN, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def install_and_train(requirement, folder, penguins):
    call(sys.executable, "-m", "venv", "env", cwd=folder)
    call("env/bin/pip", "install", "--quiet", requirement, cwd=folder)
    assert "accuracy" in call(
        "env/bin/gradfold", "train", penguins, "--target", "0", "-o", "m.gf", cwd=folder
    )
    script = """
import gradfold, numpy as np
x = np.arange(200.0).reshape(-1, 2)
assert gradfold.BoostedRegressor().fit(x, x[:, 0]).score(x, x[:, 0]) > 0.9
print(gradfold.load("m.gf").classes_[0])
"""
    assert call("env/bin/python", "-c", script, cwd=folder) == "Adelie\n"


def test_pip_builds_from_git_and_the_wheel_is_self_contained(root, penguins, tmp_path):
    source = tmp_path / "source"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=root).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, source / name)
    call("git", "init", "--quiet", cwd=source)
    call("git", "add", ".", cwd=source)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    call("git", *author, "commit", "-qm", "test", cwd=source)
    # The other tests cover the optimised code, so this builds as quickly as it can.
    quick = "-C'cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 -DHWY_COMPILE_ONLY_SCALAR'"
    quick += " -Ccmake.define.GRADFOLD_UNITY=ON"
    wheels = tmp_path / "dist"
    call("make", "wheel", f"WHEEL_SOURCE=git+file://{source} {quick}", f"DIST={wheels}", cwd=root)
    (wheel,) = wheels.glob("*.whl")
    install_and_train(wheel, tmp_path, penguins)
    (package,) = tmp_path.glob("env/lib/*/site-packages/gradfold")
    assert {"py.typed", "_core.pyi"} <= {path.name for path in package.iterdir()}
    for line in call("ldd", *package.glob("_core*.so"), cwd=tmp_path).splitlines():
        if any(name in line for name in ("tbb", "hwy", "fmt", "icu")):
            assert str(tmp_path) in line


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

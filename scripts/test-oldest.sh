#!/usr/bin/env bash
# Builds and tries the package with the oldest releases that pyproject.toml allows and that have
# wheels for the Python named. Everything that it installs goes to build/oldest.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$(command -v "${1:-python3}")
work=build/oldest
unset PYTHONPATH

if [ ! -x $work/tools/bin/uv ]; then
  "$python" -m venv $work/tools
  $work/tools/bin/pip install --quiet tomli uv
fi

# environment NAME REQUIREMENT...
environment() {
  $work/tools/bin/uv venv --quiet --clear --python "$python" "$work/$1"
  $work/tools/bin/uv pip install --python "$work/$1" --resolution lowest-direct \
    --only-binary :all: "${@:2}"
}

$work/tools/bin/python - >$work/build-requirements.txt <<'PYTHON'
import tomli
with open("pyproject.toml", "rb") as file:
    print(*tomli.load(file)["build-system"]["requires"], sep="\n")
PYTHON
environment builder -r $work/build-requirements.txt
rm -rf $work/dist
# The other tests cover the optimised code, so this builds as quickly as it can.
$work/tools/bin/uv build --quiet --wheel --no-build-isolation --python $work/builder -o $work/dist \
  -C"build-dir=$work/{wheel_tag}" -Ccmake.define.GRADFOLD_UNITY=ON \
  -C'cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 -DHWY_COMPILE_ONLY_SCALAR'

# try NAME REQUIREMENT... runs tests/oldest/NAME.py.
try() {
  environment "$@" -r pyproject.toml
  $work/tools/bin/uv pip install --quiet --python "$work/$1" --no-deps $work/dist/*.whl
  "$work/$1/bin/python" -X faulthandler "tests/oldest/$1.py"
  echo "$1: passed"
}

try numpy_alone
try every_extra --all-extras 'pandas>=2.0'  # the oldest that Dask takes

#!/usr/bin/env bash
# Builds a manylinux wheel: build-wheel.sh PYTHON_VERSION FOLDER SOURCE [PIP_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH
glibc=2.28
subdir=linux-$(uname -m | sed s/x86_64/64/)
libraries=(cli11=2.7 cuda-cudart-static=12.9 fast_float=8.1 libjpeg-turbo=3 libpng=1.6 nlohmann_json=3 tomlplusplus=3.3
  xxhash=0.8 zlib=1.3 zstd=1.5)

scripts/fetch-sources.sh
scripts/install-toolchain.sh "wheel-$1" "gxx_$subdir=12" "sysroot_$subdir=$glibc" "python=$1" pip \
  cuda-nvcc=12.9 "${libraries[@]}"
export GRADFOLD_TOOLCHAIN="$PWD/.toolchains/wheel-$1"
export PATH="$GRADFOLD_TOOLCHAIN/bin:$PATH"
python -m pip install --quiet --root-user-action ignore auditwheel patchelf

python - "${libraries[@]%=*}" <<'PYTHON'
import json, pathlib, shutil, sys

prefix = pathlib.Path(sys.prefix)
records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
unpacked = {record["name"]: record["extracted_package_dir"] for record in records}
for name in sys.argv[1:]:
    if not (folder := prefix / "licences" / name).exists():
        shutil.copytree(f"{unpacked[name]}/info/licenses", folder)
PYTHON

echo "Compiling the wheel, which takes over 10 minutes on 2 cores"
rm -rf build/wheel
python -m pip wheel --quiet --no-deps --wheel-dir build/wheel \
  -C"cmake.define.CMAKE_TOOLCHAIN_FILE=$PWD/cmake/manylinux.cmake" "${@:3}"
# auditwheel copies in the shared libraries, and fails if anything needs a newer system.
LD_LIBRARY_PATH="$GRADFOLD_TOOLCHAIN/lib" python -m auditwheel repair --wheel-dir "$2" \
  --plat "manylinux_${glibc/./_}_$(uname -m)" build/wheel/*.whl

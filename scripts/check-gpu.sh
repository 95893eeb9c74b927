#!/usr/bin/env bash
# Checks and times a CUDA card in under 10 minutes, with no network: check-gpu.sh WHEEL_FOLDER
# See docs/devices.md. A step that fails or runs out of time does not stop the others.
set -uo pipefail
wheels=$(realpath "${1:?name the folder of wheels}")
cd "$(dirname "$0")/.."
work=$PWD/build/gpu
failed=()

step() {
  local name=$1 seconds=$2
  echo "== $name, at $SECONDS s"
  timeout --kill-after=2 "$seconds" "${@:3}" || failed+=("$name")
}
sanitized=(compute-sanitizer --error-exitcode 1 --print-limit 5)
cases=(python3 -m pytest -q --noconftest -p no:cacheprovider tests/device/test_gpu.py)

step configure 15 cmake -S plugins -B "$work" -DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-native}" \
  -DCMAKE_CUDA_FLAGS=-lineinfo --log-level=WARNING
step build 60 cmake --build "$work" -j "$(nproc)"
step install 25 python3 -m pip install --quiet --no-index --no-deps --upgrade --target "$work/site" \
  "$wheels"/*.whl
export PYTHONPATH=$work/site

# The wheel's own plug-in is listed. All else uses the new one, so a change to a kernel needs no wheel.
step devices 10 python3 -m gradfold devices
export GRADFOLD_PLUGIN_PATH=$work
step usable 10 python3 -c 'import gradfold; assert "cuda:0" in gradfold.devices()'
step self-check 20 "$work/gradfold_check"
step cases 70 "${cases[@]}"
step memcheck 30 "${sanitized[@]}" "$work/gradfold_check"
step "memcheck of a fit" 25 "${sanitized[@]}" "${cases[@]}" -k small
step "racecheck of a fit" 35 "${sanitized[@]}" --tool racecheck "${cases[@]}" -k small
step timings 270 env BENCH_REPEATS=2 BENCH_THREADS="$(nproc)" python3 bench/run.py gpu

echo "== done, at $SECONDS s${failed[*]:+; FAILED: ${failed[*]}}"
[ "${#failed[@]}" = 0 ]

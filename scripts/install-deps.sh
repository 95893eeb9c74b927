#!/usr/bin/env bash
# Installs the Debian packages that are missing, for the groups named.
# Elsewhere it does nothing, and CMake downloads the libraries that it cannot find.
set -euo pipefail

packages=()
for group in "$@"; do
  case "$group" in
    build) packages+=(g++ cmake ninja-build libhwy-dev libtbb-dev libfmt-dev libcli11-dev
      nlohmann-json3-dev libfast-float-dev libtomlplusplus-dev libxxhash-dev zlib1g-dev libpng-dev
      libjpeg-dev libzstd-dev libicu-dev libgtest-dev) ;;
    test) packages+=(git ca-certificates python3-dev python3-venv libgomp1 locales stockfish
      dataset-fashion-mnist) ;;
    mpi) packages+=(libopenmpi-dev openmpi-bin) ;;
    aarch64) packages+=(g++-aarch64-linux-gnu qemu-user) ;;
    browser) packages+=(chromium) ;;
    neighbours) packages+=(graphviz) ;;
    fuzz) packages+=(clang-19 libclang-rt-19-dev llvm-19) ;;
    sources) packages+=(dpkg-dev) ;;
    clang) packages+=(clang-19 libc++-19-dev libc++abi-19-dev lld-19) ;;
    docs) packages+=(doxygen) ;;
    lint) packages+=(clang-format) ;;
    *) echo "unknown group $group" >&2 && exit 2 ;;
  esac
done

command -v dpkg-query >/dev/null || exit 0
missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [ "$status" = installed ] || missing+=("$package")
done
[ "${#missing[@]}" -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if ! { "${as_root[@]}" apt-get update -qq &&
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; }; then
  echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
  exit 1
fi

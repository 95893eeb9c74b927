#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of the dependencies into .toolchains/aarch64, for cross-compiling.
# The system's own package lists and architectures are left alone.
set -euo pipefail

packages=(libhwy-dev libhwy1 libtbb-dev libtbb12 libtbbmalloc2 libtbbbind-2-5 libfmt-dev libfmt9 libcli11-dev
  nlohmann-json3-dev libfast-float-dev libtomlplusplus-dev libxxhash-dev zlib1g-dev zlib1g
  libpng-dev libpng16-16 libjpeg62-turbo-dev libjpeg62-turbo libzstd-dev libzstd1
  libicu-dev libicu72 libgtest-dev)
root="$(cd "$(dirname "$0")/.." && pwd)/.toolchains/aarch64"
[ "$(cat "$root/packages" 2>/dev/null)" != "${packages[*]}" ] || exit 0

rm -rf "$root"
mkdir -p "$root/apt/lists/partial"
cd "$root/apt"
touch status
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
  -o "Dir::State=$PWD" -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD")
"${apt[@]}" update
"${apt[@]}" download "${packages[@]}"
for archive in *.deb; do dpkg-deb --extract "$archive" "$root"; done
cd "$root"
rm -r apt
# Absolute links would lead out of the folder.
find . -type l -lname '/*' | while read -r link; do ln -sfn "$root$(readlink "$link")" "$link"; done
echo "${packages[*]}" > packages

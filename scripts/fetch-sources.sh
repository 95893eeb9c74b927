#!/usr/bin/env bash
# Unpacks Debian's sources of the C++ libraries into .toolchains/sources, for the builds that cannot
# link the system's. The system's own package lists are left alone. Elsewhere it does nothing.
set -euo pipefail

# Each is a library's name in cmake/dependencies.cmake, and then Debian's.
packages=(hwy=highway TBB=onetbb fmt=fmtlib ICU=icu googletest=googletest)
root="$(cd "$(dirname "$0")/.." && pwd)/.toolchains/sources"
[ "$(cat "$root/packages" 2>/dev/null)" != "${packages[*]}" ] || exit 0
grep -qs '^ID=debian' /etc/os-release || exit 0

rm -rf "$root"
mkdir -p "$root/apt/lists/partial"
cd "$root/apt"
# The mirrors are those that the system's packages come from.
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
  'Label: Debian' 'Identifier: Packages' 'Component: main' | sort -u >sources.list
apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$PWD" -o "Dir::Cache=$PWD"
  -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-)
"${apt[@]}" update
for pair in "${packages[@]}"; do
  "${apt[@]}" source --only-source "${pair#*=}" >/dev/null
  mv "${pair#*=}"-*/ "$root/${pair%=*}"
done
cd "$root"
rm -r apt
echo "${packages[*]}" >packages

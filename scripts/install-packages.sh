#!/bin/sh
# Installs the Debian packages that are missing for each named job.
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -eu

wanted=
for group in "$@"; do
  case $group in
  build)
    wanted="$wanted ccache clang-22 cmake g++ libboost-context-dev libdlpack-dev libgtest-dev
      liblld-22-dev libmlir-22-dev libxxhash-dev libzstd-dev lld-22 llvm-22-dev llvm-22-tools
      mlir-22-tools ninja-build python3-dev python3-numpy python3-pytest python3-venv
      libopenmpi-dev nlohmann-json3-dev openmpi-bin zlib1g-dev" ;;
  lint) wanted="$wanted clang-format-22 clang-tidy-22 git shellcheck" ;;
  sanitizers) wanted="$wanted libclang-rt-22-dev" ;;
  bench) wanted="$wanted libdnnl-dev" ;;
  packages) wanted="$wanted dpkg-dev file" ;;
  clean-root) wanted="$wanted debootstrap git" ;;
  *) echo "usage: $0 build|lint|sanitizers|bench|packages|clean-root..." >&2; exit 2 ;;
  esac
done

if ! command -v dpkg-query > /dev/null; then
  echo "This is not Debian, so nothing is installed; see docs/installing.md." >&2
  exit 0
fi

set --
for package in $wanted; do
  status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2> /dev/null) || true
  [ "$status" = installed ] || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "Installing with apt-get: $*"
sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
# An unrelated source that is unreachable must not stop the install.
$sudo apt-get update -qq || true
$sudo env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "$@"

#!/bin/sh
# Installs the project as a stranger would, and runs the README's examples outside the checkout.
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -eu
checkout=$(realpath "$(dirname "$0")/..")
build=$(realpath -m "$2")
scratch=$(mktemp -d)
trap 'cd / && rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch"
export PDEV_CACHE_DIR="$scratch/cache"

# check_tools PREFIX EXAMPLES
check_tools() {
  "$2/data-parallel/run.sh" "$1/bin/pd-run" | grep 'result_0.d1'
  "$1/bin/pd-run" "$2/sharding/ffn.mlir" --devices SIMGPU:0 --input "$2/sharding/ffn.npz" |
    grep -c 'on SIMGPU:0'
  "$1/bin/pd-opt" "$2/sharding/ffn.mlir" --pdev-import-pipeline | grep -c linalg
}

# write_python PAGE FILE
write_python() {
  # shellcheck disable=SC2016
  sed -n '/^```python/,/^```$/{/^```/!p}' "$checkout/$1" > "$2"
}

check_packages() {
  mkdir 'from tar'
  tar -xf "$build"/packages/*.tar.gz -C 'from tar' --strip-components 1
  for package in "$build"/packages/*.deb; do
    dpkg-deb --field "$package" Package Depends
    dpkg-deb --extract "$package" deb
  done
  for prefix in "$scratch/from tar" "$scratch/deb/usr"; do
    test -f "$prefix/lib/libpdev_mpi.so"
    check_tools "$prefix" "$prefix/share/doc/ParallelDevice/examples"
  done
}

# It takes what is committed, and builds the compiler twice.
check_wheel() {
  python3 -m venv venv
  venv/bin/pip install --quiet --requirement "$checkout/test/requirements.txt"
  url="git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
  venv/bin/pip wheel --quiet --no-deps --wheel-dir "$build/packages" "$url"
  write_python README.md readme.py
  write_python docs/jax.md platform_of_jax.py
  for source in "$build"/packages/pdev-*.whl "$url"; do
    venv/bin/pip install --quiet "$source"
    venv/bin/python readme.py
    JAX_PLATFORMS=pdev PDEV_DEVICES=CPU:0,CPU:1 venv/bin/python platform_of_jax.py
    check_tools "$scratch/venv" "$checkout/examples"
    venv/bin/pip uninstall --quiet --yes pdev
  done
}

# make_root PACKAGES
make_root() {
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mirror=${MIRROR:-http://deb.debian.org/debian}
  debootstrap --variant=minbase --include="$1" "$suite" root "$mirror"
}

# It needs root. The new system has Python, and no LLVM or compiler.
check_standalone() {
  make_root python3-venv
  mkdir root/trial root/trial/tar
  tar -xf "$build"/packages/*.tar.gz -C root/trial/tar --strip-components 1
  "$build/tensorflow/bin/pip" download --quiet --dest root/trial/wheels \
    --constraint "$checkout/test/requirements.txt" tensorflow-cpu "$build"/packages/pdev-*.whl
  write_python README.md root/trial/readme.py
  test -z "$(find root -name 'libLLVM*' -o -name 'libMLIR*')"
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    for folder in dev proc sys; do mount --rbind /$folder root/$folder; done
    chroot root env -i -C /trial PATH=/usr/bin HOME=/trial sh -ecx "$1"' sh '
    python3 -m venv venv
    venv/bin/pip install --quiet --no-index --find-links wheels pdev tensorflow-cpu
    venv/bin/python readme.py
    examples=/trial/tar/share/doc/ParallelDevice/examples
    for prefix in /trial/tar /trial/venv; do
      $examples/data-parallel/run.sh $prefix/bin/pd-run | grep result_0.d1
      $prefix/bin/pd-opt $examples/sharding/ffn.mlir --pdev-import-pipeline | grep -c linalg
      rm -r "$HOME/.cache/pdev"
    done'
}

# It needs root. The new system has only make, and gets the host's settings for apt. At the same
# path it can use the host's ccache, which still needs the compiler and every header to be there.
check_clean_root() {
  make_root make
  echo "deb $mirror-security $suite-security main" >> root/etc/apt/sources.list
  apt-config dump Acquire | grep -i -e proxy -e check- > root/etc/apt/apt.conf.d/host || true
  cp /etc/hosts root/etc
  objects=$(ccache --get-config cache_dir 2> /dev/null || echo "$scratch/ccache")
  mkdir -p "root$checkout" root/ccache "$objects"
  git -C "$checkout" archive HEAD | tar -x -C "root$checkout"
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    for folder in dev proc sys; do mount --rbind /$folder root/$folder; done
    mount --bind "$2" root/ccache
    chroot root env -C "$1" -u PDEV_CACHE_DIR PATH=/usr/sbin:/usr/bin CCACHE_DIR=/ccache \
      sh -c "make demo && make test"' sh "$checkout" "$objects"
}

case $1 in
packages) check_packages ;;
wheel) check_wheel ;;
standalone) check_standalone ;;
clean-root) check_clean_root ;;
*) echo "usage: $0 packages|wheel|standalone|clean-root BUILD" >&2; exit 2 ;;
esac

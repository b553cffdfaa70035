#!/bin/sh
# Runs the linters and the type checker; with --fix, only the formatters.
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -eu
build=$1
tools=$build/lint-tools

scripts/make-venv.sh "$tools" scripts/lint-requirements.txt

list() { git ls-files -z --cached --others --exclude-standard "$@"; }

if [ "${2:-}" = --fix ]; then
  list '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format-22 -i
  "$tools/bin/ruff" check --quiet --fix-only
  "$tools/bin/ruff" format --quiet
  exit
fi

list '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format-22 --dry-run -Werror
list '*.sh' .ci/run | xargs -0 shellcheck
"$tools/bin/ruff" check
"$tools/bin/ruff" format --check
"$tools/bin/mypy"
"$tools/bin/python" scripts/tidy.py "$build"

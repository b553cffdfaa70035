#!/bin/sh
# Makes a Python environment in $1 from the requirements in $2, unless it is current.
# PYTHON names the interpreter.
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -eu
cmp -s "$2" "$1/requirements.txt" && exit
echo "Installing $2 into $1"
"${PYTHON:-python3}" -m venv "$1"
"$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
cp "$2" "$1/requirements.txt"

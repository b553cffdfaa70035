#!/bin/sh
# One training step on two devices. Each has its own rows, and both start from
# the same weights. The argument is the pd-run to use.
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -eu
pd_run=$(realpath "$(command -v "${1:-pd-run}")")
cd "$(dirname "$0")"
set -x
"$pd_run" step.mlir --replicate --devices CPU:0,CPU:1 \
  --input x0.npy,x1.npy --input labels0.npy,labels1.npy \
  --input w1.npy --input b1.npy --input w2.npy --input b2.npy

//===- StripExecutable.cpp - Leave only the programs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_STRIPEXECUTABLEPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct StripExecutable : pdev::impl::StripExecutablePassBase<StripExecutable> {
  void runOnOperation() override {
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps()))
      if (isa<ExecutableOp, MeshOp>(op))
        op.erase();
  }
};
} // namespace

//===- my-opt.cpp - An opt tool with pdev and a pass of its own -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Registration.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

namespace {
struct ShowReductions : PassWrapper<ShowReductions, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShowReductions)

  StringRef getArgument() const override { return "show-reductions"; }

  void runOnOperation() override {
    getOperation()->walk([](pdev::AllReduceOp op) {
      emitRemark(op.getLoc(), "reduces ") << op.getType();
    });
  }
};
} // namespace

int main(int argc, char **argv) {
  registerAllPasses();
  pdev::registerPasses();
  PassRegistration<ShowReductions>();
  DialectRegistry registry;
  pdev::registerDialectsWithUpstream(registry);
  return asMainReturnCode(MlirOptMain(argc, argv, "my-opt\n", registry));
}

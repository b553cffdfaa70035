//===- ImportPass.cpp - TOSA, by upstream's conversions -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Import/Tosa/Passes.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_IMPORTTOSAPASS
#include "ParallelDevice/Import/Tosa/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;

static OpPassManager createConversions() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  // Validation would hold the program to a hardware profile.
  tosa::addTosaToLinalgPasses(passes, {}, {},
                              /*validationOptions=*/std::nullopt);
  OpPassManager &function = passes.nest<func::FuncOp>();
  function.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  function.addPass(createTosaToTensorPass());
  // The shape constants are now unused.
  function.addPass(createCSEPass());
  return passes;
}

namespace {
struct ImportTosa : pdev::impl::ImportTosaPassBase<ImportTosa> {
  void getDependentDialects(DialectRegistry &registry) const override {
    createConversions().getDependentDialects(registry);
  }

  void runOnOperation() override {
    WalkResult search = getOperation().walk([](Operation *op) {
      return isa_and_nonnull<tosa::TosaDialect>(op->getDialect())
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (!search.wasInterrupted())
      return markAllAnalysesPreserved();
    OpPassManager conversions = createConversions();
    if (failed(runPipeline(conversions, getOperation())))
      signalPassFailure();
  }
};
} // namespace

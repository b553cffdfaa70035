//===- PassRunner.cpp - Runs pipelines as the options ask -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassRunner.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult PassRunner::run(StringRef name, Operation *op, Verify verify,
                              function_ref<void(OpPassManager &)> build) const {
  if (options.verifiesEachPass)
    verify = Verify::EachPass;
  TimingScope timer = timing.nest(name);
  PassManager passes(op->getName());
  passes.enableVerifier(verify == Verify::EachPass);
  if (options.usesMlirFlags) {
    if (failed(applyPassManagerCLOptions(passes)))
      return failure();
    passes.enableTiming(timer);
  }
  build(passes);
  if (failed(passes.run(op)))
    return failure();
  return verify == Verify::AtEnd ? mlir::verify(op) : success();
}

//===- PassRunner.cpp - Runs pipelines as the options ask -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassRunner.h"

#include "OpCounts.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Config/abi-breaking.h"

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
  if (options.printsStatistics) {
    passes.addInstrumentation(std::make_unique<OpCounts>(name));
    // An LLVM with assertions has the passes' own counters too.
    if constexpr (LLVM_ENABLE_ABI_BREAKING_CHECKS)
      passes.enableStatistics();
  }
  build(passes);
  if (failed(passes.run(op)))
    return failure();
  return verify == Verify::AtEnd ? mlir::verify(op) : success();
}

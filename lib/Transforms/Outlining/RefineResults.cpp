//===- RefineResults.cpp - Precise result types ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REFINERESULTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct RefineResults : pdev::impl::RefineResultsPassBase<RefineResults> {
  void runOnOperation() override {
    for (func::FuncOp program : getPublicFunctions(getOperation())) {
      FailureOr<func::ReturnOp> terminator = getReturn(program);
      if (failed(terminator))
        return signalPassFailure();
      for (OpOperand &result : (*terminator)->getOpOperands()) {
        while (auto cast = result.get().getDefiningOp<tensor::CastOp>()) {
          if (cast.getType().hasRank() && !tensor::canFoldIntoConsumerOp(cast))
            break;
          result.set(cast.getSource());
          if (cast.use_empty())
            cast.erase();
        }
      }
      updateFunctionType(program);
    }
  }
};
} // namespace

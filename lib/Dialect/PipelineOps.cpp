//===- PipelineOps.cpp - Stages and microbatches --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult StageOp::verifyRegions() {
  // C1
  auto function = (*this)->getParentOfType<func::FuncOp>();
  int64_t count = function ? getNumStages(function) : 0,
          stage = getNumberAttr().getInt();
  if (stage < 0 || stage >= count)
    return emitOpError("names stage ")
           << stage << ", but the function has " << count;
  // C2
  TypeRange yielded = getBody()->getTerminator()->getOperandTypes();
  if (!llvm::equal(yielded, getResultTypes()))
    return emitOpError("yields (")
           << yielded << "), but its results are (" << getResultTypes() << ")";
  // C3
  if ((*this)->getParentOfType<StageOp>())
    return emitOpError("cannot be inside another 'pdev.stage'");
  // C4
  Operation *stranger = nullptr;
  visitUsedValuesDefinedAbove(getRegion(), getRegion(), [&](OpOperand *use) {
    auto variable = dyn_cast<BlockArgument>(use->get());
    if (isa<VariableType>(use->get().getType()) &&
        (!variable || getArgumentStage(variable) != stage))
      stranger = use->getOwner();
  });
  if (stranger)
    return stranger->emitOpError("uses a variable that is not on stage ")
           << stage;
  return success();
}

//===- Stages.cpp - The attributes of a pipeline --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;

int64_t pdev::getNumStages(Operation *function) {
  auto meshes = function->getAttrOfType<ArrayAttr>(PdevDialect::stagesAttrName);
  return meshes ? std::ssize(meshes) : 0;
}

static std::optional<int64_t> toStage(IntegerAttr stage) {
  return stage ? std::optional(stage.getValue().getSExtValue()) : std::nullopt;
}

std::optional<int64_t> pdev::getArgumentStage(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  unsigned index = argument.getArgNumber();
  if (auto function = dyn_cast<func::FuncOp>(owner))
    return toStage(function.getArgAttrOfType<IntegerAttr>(
        index, PdevDialect::stageAttrName));
  if (!isa<ReplicateOp>(owner) || index >= owner->getNumOperands())
    return std::nullopt;
  auto outer = dyn_cast<BlockArgument>(owner->getOperand(index));
  return outer ? getArgumentStage(outer) : std::nullopt;
}

void pdev::setArgumentStage(BlockArgument argument, int64_t stage) {
  cast<func::FuncOp>(argument.getOwner()->getParentOp())
      .setArgAttr(argument.getArgNumber(), PdevDialect::stageAttrName,
                  Builder(argument.getContext()).getI64IntegerAttr(stage));
}

std::optional<int64_t> pdev::getMeshStage(MeshOp mesh) {
  return toStage(mesh->getAttrOfType<IntegerAttr>(PdevDialect::stageAttrName));
}

bool pdev::isMicrobatchLoop(Operation *op) {
  return isa<scf::ForOp>(op) && op->hasAttr(PdevDialect::microbatchesAttrName);
}

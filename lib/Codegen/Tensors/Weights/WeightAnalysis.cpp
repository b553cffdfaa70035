//===- WeightAnalysis.cpp - What depends on weights alone -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Weights/WeightAnalysis.h"

#include "PassDetail.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pdev;

SmallVector<OpOperand *> pdev::getOuterUses(Operation *op) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { uses.push_back(use); });
  return uses;
}

/// Whether running it early does no harm. Only an op that every call reaches
/// may fail, or read at an index that something else might have to check.
static bool canRunEarly(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>())
    return true;
  bool isStatic = llvm::all_of(op->getResultTypes(), [](Type type) {
    return isa<RankedTensorType>(type) &&
           cast<ShapedType>(type).hasStaticShape();
  });
  if (!isStatic ||
      !isa<exec::FusedOp, linalg::LinalgOp, tensor::CollapseShapeOp,
           tensor::ConcatOp, tensor::EmptyOp, tensor::ExpandShapeOp,
           tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::PadOp>(op))
    return false;
  auto isHarmless = [&](Operation &inner) {
    if (inner.getNumRegions() > 0 ||
        isa<DeviceIdOp, exec::DeviceIndexOp>(inner) ||
        !(isMemoryEffectFree(&inner) || isa<CheckOp>(inner)))
      return false;
    return isa<func::FuncOp>(op->getParentOp()) ||
           (isPure(&inner) && !isa<tensor::ExtractOp>(inner));
  };
  return llvm::all_of(op->getRegions(), [&](Region &region) {
    return llvm::all_of(region.getOps(), isHarmless);
  });
}

WeightAnalysis::WeightAnalysis(func::FuncOp program) {
  for (BlockArgument argument : program.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
      if (type.hasStaticShape() &&
          program.getArgAttr(argument.getArgNumber(),
                             exec::ExecDialect::weightAttrName))
        weights.insert(argument);
  program.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (canRunEarly(op) && llvm::all_of(getOuterUses(op), [&](OpOperand *use) {
          return isWeight(use->get());
        }))
      weights.insert_range(op->getResults());
    return isa<exec::FusedOp, linalg::LinalgOp>(op) ? WalkResult::skip()
                                                    : WalkResult::advance();
  });
  forgetReturnedProducts(program);
}

/// Each call computes its results, even from weights alone. So the products on
/// the way are ordinary ones, and should have their weights prepared.
void WeightAnalysis::forgetReturnedProducts(func::FuncOp program) {
  llvm::SetVector<Value> reached;
  for (auto exit : program.getOps<func::ReturnOp>())
    reached.insert_range(exit.getOperands());
  SmallVector<Operation *> forgotten;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (!op || !isWeight(reached[next]))
      continue;
    if (isa<exec::FusedOp>(op))
      forgotten.push_back(op);
    for (OpOperand *use : getOuterUses(op))
      reached.insert(use->get());
  }
  while (!forgotten.empty())
    for (Value result : forgotten.pop_back_val()->getResults())
      if (weights.erase(result))
        for (Operation *user : result.getUsers())
          llvm::append_range(forgotten, std::array{user, user->getParentOp()});
}

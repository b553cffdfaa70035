//===- Dataflow.cpp - What an op needs from other stages ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Dataflow.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Sharding/Graph.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

bool pipelining::isScalar(Value value) {
  return llvm::all_of(getShape(value.getType()),
                      [](int64_t size) { return size == 1; });
}

bool pipelining::isLargeEnoughForWeight(Value value) {
  constexpr int64_t largestKey = 8;
  ArrayRef<int64_t> shape = getShape(value.getType());
  return ShapedType::isDynamicShape(shape) ||
         ShapedType::getNumElements(shape) >
             (getElementTypeOrSelf(getValueType(value.getType())).isFloat()
                  ? 1
                  : largestKey);
}

static bool onlyRearranges(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return isa<linalg::FillOp, tensor::CastOp, tensor::CollapseShapeOp,
               tensor::EmptyOp, tensor::ExpandShapeOp, tensor::SplatOp>(op);
  return generic.getNumDpsInputs() <= 1 &&
         generic.getNumReductionLoops() == 0 &&
         llvm::hasSingleElement(*generic.getBody()) &&
         llvm::all_of(generic.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

bool Dataflow::canCopy(Operation *op) const {
  if (op->getNumResults() != 1 || isMicrobatchLoop(op) ||
      !isMemoryEffectFree(op))
    return false;
  bool hasSources = !getSources(op).empty();
  // What a terminator or a loop takes must come from some stage.
  if (llvm::any_of(op->getUsers(), [&](Operation *user) {
        return isMicrobatchLoop(user) ? hasSources
                                      : user == &op->getBlock()->back();
      }))
    return false;
  Value result = op->getResult(0);
  if (SplatElementsAttr splat; op->hasTrait<OpTrait::ConstantLike>())
    return matchPattern(result, m_Constant(&splat)) ||
           !isLargeEnoughForWeight(result);
  if (!hasLayout(result.getType()))
    return !hasSources && op->getNumRegions() == 0;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (onlyRearranges(op))
    return true;
  if (!generic || generic.getNumReductionLoops() > 0 || isScalar(result))
    return false;
  // An iota, but not a random generator.
  constexpr size_t mostOps = 16;
  if (generic.hasIndexSemantics())
    return !hasSources && generic.getBody()->getOperations().size() <= mostOps;
  return llvm::all_of(getSources(op), isScalar);
}

void Dataflow::visit(Block &block) {
  constexpr unsigned maxLength = 32;
  for (Operation &op : block.without_terminator()) {
    if (isMicrobatchLoop(&op))
      visit(op.getRegion(0).front());
    if (!canCopy(&op))
      continue;
    unsigned length = 0;
    for (OpOperand *use : getInputs(&op))
      length =
          std::max(length, copied.lookup(use->get().getDefiningOp()).length);
    if (length < maxLength)
      copied.try_emplace(&op, Copied{getSources(&op), length + 1});
  }
}

Dataflow::Dataflow(func::FuncOp function) : grid(getPartitionMesh(function)) {
  visit(function.front());
}

SmallVector<Value, 2> Dataflow::getSources(Value value) const {
  if (auto found = copied.find(value.getDefiningOp()); found != copied.end())
    return found->second.sources;
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && argument.getArgNumber() == 0 &&
      isMicrobatchLoop(argument.getOwner()->getParentOp()))
    return {};
  return {value};
}

SmallVector<Value, 2> Dataflow::getSources(Operation *op) const {
  llvm::SmallSetVector<Value, 2> sources;
  for (OpOperand *use : getInputs(op))
    sources.insert_range(getSources(use->get()));
  return sources.takeVector();
}

double Dataflow::getBytes(Value value) const {
  return grid.getBytes(value.getType(), hasLayout(value.getType())
                                            ? grid.getLayout(value)
                                            : Layout());
}

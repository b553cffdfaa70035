//===- Branches.cpp - Conditional updates, one weight at a time -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Branches.h"

#include "Pipelining/BatchAnalysis.h"
#include "Pipelining/Dataflow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

static bool hasStaticSize(Type type) {
  auto tensor = dyn_cast<TensorType>(getValueType(type));
  return !tensor || tensor.hasStaticShape();
}

static bool isLight(Operation &op) {
  if (!llvm::all_of(op.getResultTypes(), hasStaticSize))
    return false;
  if (isa<AssignVariableOp, ReadVariableOp>(op))
    return isa<BlockArgument>(op.getOperand(0)) &&
           hasStaticSize(op.getOperand(0).getType());
  if (isa<scf::IfOp>(op))
    return llvm::none_of(op.getResultTypes(), llvm::IsaPred<VariableType>) &&
           llvm::all_of(op.getRegions(), [](Region &branch) {
             return llvm::all_of(branch.getOps(), isLight);
           });
  return !multiplies(&op) &&
         (op.getNumRegions() == 0 || isa<linalg::LinalgOp>(op));
}

/// Whether it can run on any values at all, without the checks before it.
static bool isHarmless(Operation &op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return llvm::all_of(*structured.getBlock(), isHarmless);
  if (auto read = dyn_cast<tensor::ExtractOp>(op))
    return read.getIndices().empty();
  return isa<ConstrainOp, ReadVariableOp, linalg::IndexOp, linalg::YieldOp,
             tensor::CollapseShapeOp, tensor::EmptyOp, tensor::ExpandShapeOp,
             tensor::FromElementsOp>(op) ||
         (isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
              op.getDialect()) &&
          isPure(&op));
}

/// Puts `op` into one branch of a conditional of its own. The other gives any
/// values of its types.
static void guard(Operation *op, Value condition, size_t index) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto own = scf::IfOp::create(b, op->getResultTypes(), condition,
                               /*addThenBlock=*/true, /*addElseBlock=*/true);
  op->replaceAllUsesWith(own);
  Block &taken = own->getRegion(index).front();
  op->moveBefore(&taken, taken.end());
  b.setInsertionPointToEnd(&taken);
  scf::YieldOp::create(b, op->getResults());
  b.setInsertionPointToEnd(&own->getRegion(1 - index).front());
  scf::YieldOp::create(
      b, llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Value {
        if (isa<TensorType>(type))
          return tensor::EmptyOp::create(b, type, ValueRange());
        return arith::ConstantOp::create(b, b.getZeroAttr(type));
      }));
}

static bool updatesSeveral(scf::IfOp op) {
  int64_t count = llvm::count_if(op.getResults(), isLargeEnoughForWeight);
  op.walk([&](AssignVariableOp assign) {
    count += isLargeEnoughForWeight(assign.getValue()) ? 1 : 0;
  });
  return count > 1;
}

static Value choose(ImplicitLocOpBuilder &b, Value condition, Value x,
                    Value y) {
  auto type = dyn_cast<RankedTensorType>(x.getType());
  if (!type || x == y)
    return b.createOrFold<arith::SelectOp>(condition, x, y);
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(
        b, arith::SelectOp::create(b, condition, elements[0], elements[1])
               .getResult());
  };
  return linalg::GenericOp::create(
             b, type, ValueRange{x, y}, empty,
             SmallVector(3, b.getMultiDimIdentityMap(type.getRank())),
             SmallVector(type.getRank(), utils::IteratorType::parallel), body)
      .getResult(0);
}

static void flattenBranches(scf::IfOp op) {
  // By variable: what each branch has assigned last, if anything.
  llvm::MapVector<Value, std::array<Value, 2>> assigned;
  for (auto [index, branch] : llvm::enumerate(op->getRegions())) {
    for (scf::IfOp inner : llvm::to_vector(branch.getOps<scf::IfOp>()))
      flattenBranches(inner);
    for (Operation &inner : llvm::make_early_inc_range(branch.getOps())) {
      auto read = dyn_cast<ReadVariableOp>(inner);
      if (auto assign = dyn_cast<AssignVariableOp>(inner)) {
        assigned[assign.getVariable()][index] = assign.getValue();
      } else if (Value last = read ? assigned.lookup(read.getVariable())[index]
                                   : Value()) {
        read.replaceAllUsesWith(last);
      } else if (!isa<scf::YieldOp>(inner)) {
        inner.moveBefore(op);
        if (!isHarmless(inner))
          guard(&inner, op.getCondition(), index);
      }
    }
  }

  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (OpResult result : op.getResults())
    result.replaceAllUsesWith(
        choose(b, op.getCondition(),
               op.thenYield().getOperand(result.getResultNumber()),
               op.elseYield().getOperand(result.getResultNumber())));
  for (auto [variable, values] : assigned) {
    for (Value &value : values)
      value = value ? value : ReadVariableOp::create(b, variable).getResult();
    AssignVariableOp::create(
        b, variable, choose(b, op.getCondition(), values[0], values[1]));
  }
  op.erase();
}

void pipelining::flattenUpdates(func::FuncOp function) {
  for (scf::IfOp op : llvm::to_vector(function.getOps<scf::IfOp>()))
    if (updatesSeveral(op) && isLight(*op))
      flattenBranches(op);
}

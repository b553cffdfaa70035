//===- Linearity.cpp - Ops that can work on the terms of a sum ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Linearity.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

static bool isZeroScalar(Value value) {
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

bool pipelining::isNothing(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (isa<tensor::EmptyOp>(op) || sharding::isZeros(tensor))
      return true;
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (generic && op->getNumResults() == 1 &&
        llvm::hasSingleElement(*generic.getBody())) {
      Value yielded = generic.getBody()->back().getOperand(0);
      auto argument = dyn_cast<BlockArgument>(yielded);
      if (!argument || argument.getOwner() != generic.getBody())
        return isZeroScalar(yielded);
      tensor = generic.getMatchingOpOperand(argument)->get();
    } else if (isa<ConstrainOp, tensor::CastOp, tensor::CollapseShapeOp,
                   tensor::ExpandShapeOp>(op)) {
      tensor = op->getOperand(0);
    } else {
      break;
    }
  }
  return false;
}

static bool hasLinearBody(linalg::LinalgOp op, function_ref<bool(Value)> isTerm,
                          bool ignoresOffsets) {
  DenseSet<Value> terms, zeros;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    Value element = op.getMatchingBlockArgument(operand);
    // An output holds what the body has made of the terms so far.
    bool isOutput = op.isDpsInit(operand) && !element.use_empty();
    if (isOutput && !isTerm(operand->get()) && !isNothing(operand->get()) &&
        !ignoresOffsets)
      return false;
    if (isOutput || isTerm(operand->get()))
      terms.insert(element);
    else if (isNothing(operand->get()))
      zeros.insert(element);
  }
  auto isOwn = [&](Value value) { return terms.contains(value); };
  auto canAdd = [&](Value value) {
    return isOwn(value) || zeros.contains(value) || isZeroScalar(value) ||
           ignoresOffsets;
  };
  for (Operation &inner : op.getBlock()->without_terminator()) {
    OperandRange operands = inner.getOperands();
    if (inner.getNumRegions() > 0 || llvm::any_of(operands, isTerm))
      return false;
    int64_t count = llvm::count_if(operands, isOwn);
    if (count == 0)
      continue;
    if (!llvm::TypeSwitch<Operation *, bool>(&inner)
             .Case<arith::AddFOp, arith::AddIOp, arith::ExtFOp, arith::NegFOp,
                   arith::SubFOp, arith::SubIOp, arith::TruncFOp>(
                 [&](Operation *) { return llvm::all_of(operands, canAdd); })
             .Case([&](arith::MulFOp) { return count == 1; })
             .Case([&](arith::DivFOp) { return !isOwn(operands[1]); })
             .Case([&](arith::SelectOp) {
               return !isOwn(operands[0]) &&
                      llvm::all_of(operands.drop_front(), canAdd);
             })
             .Default(false))
      return false;
    terms.insert(inner.getResult(0));
  }
  return llvm::all_of(op.getBlock()->back().getOperands(), canAdd);
}

bool pipelining::isLinear(Operation *op, function_ref<bool(Value)> isTerm,
                          bool ignoresOffsets) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return hasLinearBody(structured, isTerm, ignoresOffsets);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() &&
           isZeroScalar(pad.getConstantPaddingValue());
  return isa<ConstrainOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ConcatOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return !isa<TensorType>(operand.getType()) || isTerm(operand) ||
                  isNothing(operand) || ignoresOffsets;
         });
}

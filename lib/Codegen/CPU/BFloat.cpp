//===- BFloat.cpp - Arithmetic on bf16 ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/BFloat.h"

#include "Kernels/KernelBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;

static bool isBFloatVector(Type type) {
  return isa<VectorType>(type) && getElementTypeOrSelf(type).isBF16();
}

/// To the nearest bf16, as an f32. A NaN whose low half is not zero could
/// become a number, and only `mayHaveAnyNan` guards against that.
static Value roundToBFloat(KernelBuilder &b, Value x, bool mayHaveAnyNan) {
  int64_t width = getWidth(x);
  auto word = [&](uint32_t value) {
    return b.widen(
        arith::ConstantIntOp::create(b, static_cast<int32_t>(value), 32),
        width);
  };
  Value bits =
      arith::BitcastOp::create(b, getWideType(b.getI32Type(), width), x);
  Value isOdd = arith::AndIOp::create(
      b, arith::ShRUIOp::create(b, bits, word(16)), word(1));
  bits = arith::AndIOp::create(b, b.add(b.add(bits, word(0x7FFF)), isOdd),
                               word(0xFFFF0000));
  if (mayHaveAnyNan)
    bits = arith::SelectOp::create(
        b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x),
        word(0x7FC00000), bits);
  return arith::BitcastOp::create(b, x.getType(), bits);
}

/// Of an f32 that is a bf16.
static Value takeHighHalf(KernelBuilder &b, Value x) {
  int64_t width = getWidth(x);
  Value bits =
      arith::BitcastOp::create(b, getWideType(b.getI32Type(), width), x);
  bits = arith::ShRUIOp::create(
      b, bits, b.widen(arith::ConstantIntOp::create(b, 16, 32), width));
  return arith::BitcastOp::create(
      b, getWideType(b.getBF16Type(), width),
      arith::TruncIOp::create(b, getWideType(b.getI16Type(), width), bits));
}

void pdev::emulateBFloat(Operation *root) {
  // The f32 form of what has been rewritten.
  DenseMap<Value, Value> wide;
  root->walk([&](Operation *op) {
    if (!OpTrait::hasElementwiseMappableTraits(op) ||
        op->getNumResults() != 1 || isa<arith::BitcastOp>(op) ||
        (llvm::none_of(op->getOperandTypes(), isBFloatVector) &&
         !isBFloatVector(op->getResult(0).getType())))
      return;
    KernelBuilder b(op->getLoc(), op);
    Value result = op->getResult(0);
    Type f32 = getWideType(b.getF32Type(), getWidth(result));
    auto widen = [&](Value value) -> Value {
      if (!isBFloatVector(value.getType()))
        return value;
      if (Value known = wide.lookup(value))
        return known;
      auto repeated = value.getDefiningOp<vector::BroadcastOp>();
      if (repeated && repeated.getSource().getType().isBF16())
        return b.widen(
            arith::ExtFOp::create(b, b.getF32Type(), repeated.getSource()),
            getWidth(value));
      return b.createOrFold<arith::ExtFOp>(f32, value);
    };
    SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), widen);

    bool isNarrow = isBFloatVector(result.getType());
    Type type = isNarrow ? f32 : result.getType();
    Value computed = operands.front();
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op) || computed.getType() != type)
      computed = b.insert(Operation::create(
                              OperationState(op->getLoc(), op->getName(),
                                             operands, type, op->getAttrs())))
                     ->getResult(0);
    if (isNarrow) {
      // Arithmetic passes on an operand's NaN, or makes the usual one.
      if (!isa<arith::MaximumFOp, arith::MinimumFOp, arith::NegFOp,
               arith::SelectOp, math::AbsFOp>(op))
        computed = roundToBFloat(
            b, computed,
            !isa<arith::AddFOp, arith::DivFOp, arith::MulFOp, arith::SubFOp>(
                op));
      Value narrow = takeHighHalf(b, computed);
      wide[narrow] = std::exchange(computed, narrow);
    }
    IRRewriter(b).replaceOp(op, computed);
  });
}

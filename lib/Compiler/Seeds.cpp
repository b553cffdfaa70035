//===- Seeds.cpp - Random bits that repeat from run to run ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Seeds.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::pdev;

static Value getConstant(ImplicitLocOpBuilder &b, uint64_t bits) {
  return arith::ConstantIntOp::create(b, static_cast<int64_t>(bits), 64);
}

Value pdev::addCounter(func::FuncOp function) {
  Builder builder(function);
  auto type = RankedTensorType::get({}, builder.getI64Type());
  NamedAttribute initial(PdevDialect::initialAttrName,
                         builder.getZeroAttr(type));
  (void)function.insertArgument(
      function.getNumArguments(), VariableType::get(builder.getContext(), type),
      builder.getDictionaryAttr(initial), function.getLoc());
  return function.getArguments().back();
}

Value pdev::advanceCounter(ImplicitLocOpBuilder &b, Value counter,
                           int64_t step) {
  Value old = unwrapScalar(b, b.getLoc(), b.getI64Type(),
                           ReadVariableOp::create(b, counter));
  Value next = arith::AddIOp::create(b, old, getConstant(b, step));
  AssignVariableOp::create(b, counter, wrapScalar(b, b.getLoc(), next));
  return next;
}

/// The finalizer of SplitMix64.
Value pdev::hashBits(ImplicitLocOpBuilder &b, Value bits) {
  auto shift = [&](uint64_t count) -> Value {
    return arith::XOrIOp::create(
        b, bits, arith::ShRUIOp::create(b, bits, getConstant(b, count)));
  };
  bits =
      arith::MulIOp::create(b, shift(30), getConstant(b, 0xbf58476d1ce4e5b9));
  bits =
      arith::MulIOp::create(b, shift(27), getConstant(b, 0x94d049bb133111eb));
  return shift(31);
}

/// A kernel cannot assign a variable. It draws once, before it starts, and each
/// element mixes its position in.
static Value drawSeed(SeedOp op, Value counter) {
  auto kernel = op->getParentOfType<linalg::LinalgOp>();
  ImplicitLocOpBuilder b(op.getLoc(), kernel ? kernel.getOperation() : op);
  Value seed = hashBits(b, advanceCounter(b, counter, 1));
  b.setInsertionPoint(op);
  for (unsigned loop : llvm::seq(kernel ? kernel.getNumLoops() : 0)) {
    Value position = arith::IndexCastOp::create(
        b, b.getI64Type(), linalg::IndexOp::create(b, loop));
    seed = hashBits(b, arith::AddIOp::create(b, seed, position));
  }
  return seed;
}

void pdev::fixSeeds(func::FuncOp function) {
  Value counter;
  function.walk([&](SeedOp op) {
    // Such a region cannot see the counter.
    if (op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() != function)
      return;
    if (!counter)
      counter = addCounter(function);
    op.replaceAllUsesWith(drawSeed(op, counter));
    op.erase();
  });
}

//===- Loops.cpp - What the expansions share ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Loops.h"

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

Value structured::getIndex(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIndexOp::create(b, value);
}

Value structured::createFilled(ImplicitLocOpBuilder &b,
                               ArrayRef<OpFoldResult> sizes, TypedAttr value) {
  Value empty = tensor::EmptyOp::create(b, sizes, value.getType());
  Value scalar = arith::ConstantOp::create(b, value);
  return linalg::FillOp::create(b, scalar, empty).getResult(0);
}

Values structured::createIf(ImplicitLocOpBuilder &b, Value condition,
                            function_ref<Values()> then, ValueRange otherwise) {
  auto op = scf::IfOp::create(b, otherwise.getTypes(), condition,
                              /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(b, then());
  b.setInsertionPointToStart(op.elseBlock());
  scf::YieldOp::create(b, otherwise);
  return op.getResults();
}

SmallVector<OpFoldResult> structured::getSizes(ImplicitLocOpBuilder &b,
                                               Value tensor) {
  return tensor::getMixedSizes(b, b.getLoc(), tensor);
}

Values structured::forEachIndex(ImplicitLocOpBuilder &b,
                                ArrayRef<OpFoldResult> sizes, ValueRange state,
                                LoopBody body) {
  Values ends = getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes);
  Values zeros(ends.size(), getIndex(b, 0)), ones(ends.size(), getIndex(b, 1));
  return scf::buildLoopNest(
             b, b.getLoc(), zeros, ends, ones, state,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) { return body(indices, carried); })
      .results;
}

void structured::markIndependent(ValueRange indices) {
  for (Value index : indices)
    scf::getForInductionVarOwner(index)->setAttr(
        exec::ExecDialect::independentAttrName,
        UnitAttr::get(index.getContext()));
}

Values structured::forEachElement(ImplicitLocOpBuilder &b, Value tensor,
                                  ValueRange state, LoopBody body) {
  return forEachIndex(b, getSizes(b, tensor), state, body);
}

Values
structured::forEachLine(ImplicitLocOpBuilder &b, Value tensor, int64_t axis,
                        ValueRange state,
                        function_ref<Values(const Line &, ValueRange)> body) {
  SmallVector<OpFoldResult> sizes = getSizes(b, tensor);
  sizes.erase(sizes.begin() + axis);
  return forEachIndex(b, sizes, state, [&](ValueRange at, ValueRange carried) {
    return body({at, axis}, carried);
  });
}

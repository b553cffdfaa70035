//===- Scan.cpp - Expand scan ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

Values structured::lower(ImplicitLocOpBuilder &b, ScanOp op) {
  Value input = op.getInput();
  Type element = op.getType().getElementType();
  arith::AtomicRMWKind kind = getArithKind(op.getReduction(), element);
  Value neutral = arith::getIdentityValue(kind, element, b, b.getLoc());
  Value length = b.createOrFold<tensor::DimOp>(input, op.getAxis());
  Value last = b.createOrFold<arith::SubIOp>(length, getIndex(b, 1));

  auto scanLine = [&](const Line &line, ValueRange totals) -> Values {
    auto advance = [&](ValueRange step, ValueRange state) -> Values {
      Values at =
          line.at(op.getReverse() ? b.createOrFold<arith::SubIOp>(last, step[0])
                                  : step[0]);
      Value before = state[1];
      Value after = arith::getReductionOp(
          kind, b, b.getLoc(), before, tensor::ExtractOp::create(b, input, at));
      return {tensor::InsertOp::create(b, op.getExclusive() ? before : after,
                                       state[0], at),
              after};
    };
    return {forEachIndex(b, {length}, {totals[0], neutral}, advance).front()};
  };
  Value empty = tensor::EmptyOp::create(b, getSizes(b, input), element);
  return forEachLine(b, input, op.getAxis(), empty, scanLine);
}

Values structured::lowerForGpu(KernelBuilder &b, ScanOp op) {
  Value input = op.getInput();
  Lines lines{getSizes(b, input),
              static_cast<int64_t>(op.getAxis()),
              op.getType().getElementType(),
              {}};
  Value last = b.sub(lines.getLength(b), b.index(1));
  auto locate = [&](ValueRange at) {
    return op.getReverse() ? lines.withPosition(at, b.sub(last, at[lines.axis]))
                           : Values(at);
  };
  auto read = [&](ValueRange at) -> Value {
    return tensor::ExtractOp::create(b, input, locate(at));
  };
  auto write = [&](Value dest, ValueRange at, Value before,
                   Value after) -> Value {
    return tensor::InsertOp::create(b, op.getExclusive() ? before : after, dest,
                                    locate(at));
  };
  lines.read = read;
  return {scanInParallel(
      b, lines, getArithKind(op.getReduction(), lines.element),
      tensor::EmptyOp::create(b, lines.sizes, lines.element), write)};
}

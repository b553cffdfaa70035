//===- Sort.cpp - Expand sort ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

/// The first values and positions of each line, as many as `op` has room for.
template <typename Op>
static Values takeSorted(KernelBuilder &b, Op op, int64_t axis,
                         bool isDescending) {
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  auto read = [&](ValueRange at) {
    return getSortKey(b, tensor::ExtractOp::create(b, input, at),
                      op.getIsUnsigned(), isDescending);
  };
  Lines lines{getSizes(b, input), axis, b.getIntegerType(bits), read};
  SortedKeys sorted(b, lines, b.index(bits));

  ShapedType type = op.getPositions().getType();
  SmallVector<OpFoldResult> sizes =
      type.isDynamicDim(axis)
          ? lines.sizes
          : lines.withLength(b.index(type.getDimSize(axis)));
  Values results = {tensor::EmptyOp::create(b, sizes, element),
                    tensor::EmptyOp::create(b, sizes, type.getElementType())};
  return forEachThread(
      b, sizes, results, [&](ValueRange at, ValueRange state) -> Values {
        Value position = sorted.getPosition(at);
        Value value = tensor::ExtractOp::create(
            b, input, lines.withPosition(at, position));
        return {tensor::InsertOp::create(b, value, state[0], at),
                tensor::InsertOp::create(
                    b, resizeInteger(b, position, type.getElementType()),
                    state[1], at)};
      });
}

Values structured::lowerForGpu(KernelBuilder &b, SortOp op) {
  return takeSorted(b, op, op.getAxis(), op.getDescending());
}

Values structured::lowerForGpu(KernelBuilder &b, TopKOp op) {
  return takeSorted(b, op, op.getInput().getType().getRank() - 1,
                    /*isDescending=*/true);
}

//===- Generation.cpp - Tensors from a few numbers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/DynamicSizes.h"
#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev::tf;

static Lowered lowerFill(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 0));
  PDEV_TRY(value, op.getScalarOperand(1));
  return op.fill(sizes, value);
}

static Lowering filledLike(double value) {
  return [=](OpImporter &op) {
    return op.fill(op.getSizes(op.operands[0]),
                   op.constant(op.operands[0], value));
  };
}

static Lowered lowerRange(OpImporter &op) {
  PDEV_TRY(start, op.getScalarOperand(0));
  PDEV_TRY(limit, op.getScalarOperand(1));
  PDEV_TRY(delta, op.getScalarOperand(2));
  if (failed(require(op,
                     ((delta > 0) & (start <= limit)) |
                         ((delta < 0) & (start >= limit)),
                     "needs a delta that leads from the start to the limit")))
    return failure();
  auto countSteps = [&] {
    if (start.isFloat())
      return convert(((limit - start) / delta).apply<math::CeilOp>(),
                     op.getF64Type());
    // The distance may not fit the type, nor any signed one.
    auto widen = [&](const Scalar &x) { return convert(x, op.getI64Type()); };
    auto asUnsigned = [&](const Scalar &x) {
      return Scalar{&op, x, /*isUnsigned=*/true};
    };
    Scalar from = widen(start), to = widen(limit);
    Scalar distance = asUnsigned(max(from, to) - min(from, to));
    Scalar step = max(asUnsigned(abs(widen(delta))), 1);
    return select(distance != 0, (distance - 1) / step + 1, 0);
  };
  // What is too large must stay so as an index.
  OpFoldResult count =
      evaluateSize(op, min(countSteps(), 2 * pd::maxTensorBytes));
  // The positions along a dimension have the size of that.
  if (isZeroInteger(start.value) && isOneInteger(delta.value))
    if (Scalar size = *getIndexOperand(op, 1); isSize(size))
      count = size.asSize();
  if (failed(requireValidShape(op, count)))
    return failure();
  return op.generate(count, {}, [&](ArrayRef<Scalar>) {
    return start + convert(op.position(0), start.getType()) * delta;
  });
}

static Lowered lowerOneHot(OpImporter &op) {
  Tensor indices = op.operands[0];
  if (indices.getElementType().isFloat())
    return op.error() << "needs integer indices";
  PDEV_TRY(axis,
           op.normalizeAxis(op.getInt("axis", -1), indices.getRank() + 1));
  PDEV_TRY(depth, getIndexOperand(op, 1));
  PDEV_TRY(on, op.getScalarOperand(2));
  PDEV_TRY(off, op.getScalarOperand(3));
  Sizes sizes = op.getSizes(indices);
  sizes.insert(sizes.begin() + axis, depth.asSize());
  if (failed(requireValidShape(op, sizes)))
    return failure();
  SmallVector<int64_t> loops = op.getLoops(0, std::ssize(sizes));
  llvm::erase(loops, axis);
  return op.generate(sizes, {{indices, loops}}, [&](ArrayRef<Scalar> x) {
    return select(convert(x[0], op.getIndexType()) == op.position(axis), on,
                  off);
  });
}

OpFamily mlir::pdev::tf::getGenerationOps() {
  return {"Generation",
          {
              {"Fill", "iT->T", AllTypes, lowerFill},
              {"ZerosLike", "T->T", AllTypes, filledLike(0)},
              {"OnesLike", "T->T", Plain, filledLike(1)},
              {"Range", "TTT->T", Numbers, computeInF32(lowerRange)},
              {"OneHot", "aiTT->T", Plain, lowerOneHot},
          }};
}

//===- Generation.cpp - Tensors from a few numbers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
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
      return ((limit - start) / delta).apply<math::CeilOp>();
    // The distance may not fit the type.
    auto widen = [&](const Scalar &x) { return convert(x, op.getI64Type()); };
    Scalar step = max(abs(widen(delta)), 1);
    return (abs(widen(limit) - widen(start)) + step - 1) / step;
  };
  OpFoldResult count = evaluateSize(op, countSteps());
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
              {"OnesLike", "T->T", AllTypes, filledLike(1)},
              {"Range", "TTT->T", Numbers, computeInF32(lowerRange)},
              {"OneHot", "aiTT->T", AllTypes, lowerOneHot},
          }};
}

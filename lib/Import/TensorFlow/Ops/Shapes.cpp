//===- Shapes.cpp - Constants, shapes and rearranging ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static Lowered lowerConst(OpImporter &op) {
  auto value = op.getAttribute<DenseIntOrFPElementsAttr>("value");
  if (!value)
    return failure();
  if (!getTensorSpec(value.getType()))
    return op.error() << "has a value of the unsupported type "
                      << value.getType();
  return Tensor{arith::ConstantOp::create(
      op, value.bitcast(getSignless(value.getElementType())))};
}

static Lowered forwardOperands(OpImporter &op) { return op.operands; }

/// Sizes as a tensor of the op's result type.
static Tensor createSizeTensor(OpImporter &op, ArrayRef<OpFoldResult> sizes,
                               ArrayRef<int64_t> shape) {
  Type element = op.getResultType().getElementType();
  auto entries = llvm::map_to_vector(sizes, [&](OpFoldResult size) {
    return convert(op.size(size), element).value;
  });
  return {op.createOrFold<tensor::FromElementsOp>(
      RankedTensorType::get(shape, element), entries)};
}

static Lowered lowerShape(OpImporter &op) {
  return createSizeTensor(op, op.getSizes(op.operands[0]),
                          op.operands[0].getRank());
}

static Lowered lowerSize(OpImporter &op) {
  return createSizeTensor(op, {op.product(op.getSizes(op.operands[0])).value},
                          {});
}

static Lowered lowerRank(OpImporter &op) {
  return createSizeTensor(op, {op.getIndexAttr(op.operands[0].getRank())}, {});
}

static Lowered lowerReshape(OpImporter &op) {
  PDEV_TRY(sizes, op.getSizesOperand(1));
  Scalar count = op.product(op.getSizes(op.operands[0]));
  // Any one entry may be -1, if only at run time.
  Scalar known = op.size(1), numUnknown = op.size(0);
  for (OpFoldResult size : sizes) {
    if (getConstantIntValue(size).value_or(0) < -1)
      return op.error() << "has the negative size "
                        << *getConstantIntValue(size);
    Scalar isUnknown = op.size(size) == -1;
    known = known * select(isUnknown, op.size(1), op.size(size));
    numUnknown = numUnknown + select(isUnknown, op.size(1), 0);
  }
  op.check(numUnknown <= 1, "only one size may be -1");
  for (OpFoldResult &size : sizes)
    size =
        select(op.size(size) == -1, count / max(known, 1), op.size(size)).value;
  if (failed(op.requireEqual(count.value, op.product(sizes).value,
                             "element counts")))
    return failure();
  return op.reshape(op.operands[0], sizes);
}

static Tensor insertUnitDim(OpImporter &op, const Tensor &input, int64_t axis) {
  Sizes sizes = op.getSizes(input);
  sizes.insert(sizes.begin() + axis, op.getIndexAttr(1));
  return op.reshape(input, sizes);
}

static Lowered lowerExpandDims(OpImporter &op) {
  PDEV_TRY(axis, op.getAxisOperand(1, op.operands[0].getRank() + 1));
  return insertUnitDim(op, op.operands[0], axis);
}

static Lowered lowerSqueeze(OpImporter &op) {
  Tensor input = op.operands[0];
  SmallVector<int64_t> axes = op.getInts("squeeze_dims");
  for (int64_t &axis : axes) {
    PDEV_TRY(normalized, op.normalizeAxis(axis, input.getRank()));
    axis = normalized;
  }
  if (axes.empty() && !input.getType().hasStaticShape())
    return op.error() << "needs its axes named, since the shape is dynamic";
  Sizes kept;
  for (auto [axis, size] : llvm::enumerate(op.getSizes(input))) {
    if (axes.empty() ? !isOneInteger(size) : !llvm::is_contained(axes, axis))
      kept.push_back(size);
    else if (failed(op.requireEqual(size, op.getIndexAttr(1), "sizes")))
      return failure();
  }
  return op.reshape(input, kept);
}

static Lowered concatenate(OpImporter &op, ArrayRef<Tensor> inputs,
                           int64_t axis) {
  Sizes first = op.getSizes(inputs.front());
  for (const Tensor &input : inputs.drop_front()) {
    Sizes sizes = op.getSizes(input);
    if (sizes.size() != first.size())
      return op.error() << "needs operands of one rank";
    for (size_t dim : llvm::seq(sizes.size()))
      if (std::cmp_not_equal(dim, axis) &&
          failed(op.requireEqual(first[dim], sizes[dim], "sizes off the axis")))
        return failure();
  }
  return inputs.front().like(op.createOrFold<tensor::ConcatOp>(
      axis, llvm::to_vector_of<Value>(inputs)));
}

static Lowered lowerConcat(OpImporter &op) {
  PDEV_TRY(axis,
           op.getAxisOperand(op.operands.size() - 1, op.operands[0].getRank()));
  return concatenate(op, ArrayRef(op.operands).drop_back(), axis);
}

static Lowered lowerPack(OpImporter &op) {
  PDEV_TRY(axis, op.normalizeAxis(op.getInt("axis", 0),
                                  op.operands[0].getRank() + 1));
  SmallVector<Tensor> inputs;
  for (const Tensor &input : op.operands) {
    if (failed(op.requireSameShape(op.operands.front(), input)))
      return failure();
    inputs.push_back(insertUnitDim(op, input, axis));
  }
  return concatenate(op, inputs, axis);
}

static Lowered lowerTranspose(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(order, op.getConstantOperand(1));
  for (int64_t &axis : order) {
    PDEV_TRY(normalized, op.normalizeAxis(axis, input.getRank()));
    axis = normalized;
  }
  if (std::ssize(order) != input.getRank() || !isPermutationVector(order))
    return op.error() << "needs a permutation of " << input.getRank()
                      << " axes";
  return op.generate(applyPermutation(op.getSizes(input), order),
                     {{input, invertPermutationVector(order)}},
                     [](ArrayRef<Scalar> x) { return x[0]; });
}

OpFamily mlir::pdev::tf::getShapeOps() {
  return {"Shapes",
          {
              {"Const", "->T", AllTypes, lowerConst},
              {"Identity", "T->T", AllTypes, forwardOperands},
              {"IdentityN", "a*->a*", AllTypes, forwardOperands},
              {"NoOp", "->", AllTypes, forwardOperands},
              {"StopGradient", "T->T", AllTypes, forwardOperands},
              {"Shape", "T->i", AllTypes, lowerShape},
              {"Size", "T->i", AllTypes, lowerSize},
              {"Rank", "T->i", AllTypes, lowerRank},
              {"Reshape", "Ti->T", AllTypes, lowerReshape},
              {"ExpandDims", "Ti->T", AllTypes, lowerExpandDims},
              {"Squeeze", "T->T", AllTypes, lowerSqueeze},
              {"ConcatV2", "TT*i->T", AllTypes, lowerConcat},
              {"Pack", "TT*->T", AllTypes, lowerPack},
              {"Transpose", "Ti->T", AllTypes, lowerTranspose},
          }};
}

//===- Rearranging.cpp - Joining, padding and reordering ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev::tf;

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
    inputs.push_back(op.insertUnitDim(input, axis));
  }
  return concatenate(op, inputs, axis);
}

Lowered tf::lowerTranspose(OpImporter &op) {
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

static Lowered lowerBroadcastTo(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 1));
  return broadcastTo(op, op.operands[0], sizes);
}

/// A broadcast along a new axis, which is then merged with `axis`.
static Tensor repeat(OpImporter &op, const Tensor &input, int64_t axis,
                     OpFoldResult count) {
  Sizes sizes = op.getSizes(input), merged = sizes;
  merged[axis] = (op.size(sizes[axis]) * op.size(count)).asSize();
  auto copy = [](ArrayRef<Scalar> x) { return x[0]; };
  // Without a reshape, the broadcast fuses into its users.
  if (isOneInteger(sizes[axis]))
    return op.generate(merged, op.broadcast(input, merged), copy);
  sizes.insert(sizes.begin() + axis, count);
  SmallVector<int64_t> loops = op.getLoops(0, std::ssize(sizes));
  llvm::erase(loops, axis);
  return op.reshape(op.generate(sizes, {{input, loops}}, copy), merged);
}

static Lowered lowerTile(OpImporter &op) {
  Tensor result = op.operands[0];
  PDEV_TRY(counts, getPerAxisOperand(op, 1, result.getRank()));
  Sizes factors = op.getSizes(result);
  llvm::append_range(factors, counts);
  if (failed(requireValidShape(op, factors)))
    return failure();
  for (auto [axis, count] : llvm::enumerate(counts))
    if (!isOneInteger(count))
      result = repeat(op, result, axis, count);
  return result;
}

namespace {
struct PaddedAxes {
  Sizes low, high;
  /// Of the padded tensor.
  Sizes sizes;
};
} // namespace

/// The second operand, as the padding of a tensor with these sizes.
static FailureOr<PaddedAxes> getPadding(OpImporter &op,
                                        ArrayRef<OpFoldResult> sizes) {
  Tensor pairs = op.operands[1];
  if (failed(requireSizes(
          op, pairs, {op.getIndexAttr(std::ssize(sizes)), op.getIndexAttr(2)})))
    return failure();
  PaddedAxes padding;
  for (int64_t axis : llvm::seq(std::ssize(sizes))) {
    Scalar low = convert(op.getElement(pairs, {axis, 0}), op.getIndexType());
    Scalar high = convert(op.getElement(pairs, {axis, 1}), op.getIndexType());
    if (failed(require(
            op, (min(low, high) >= 0) & (max(low, high) <= pd::maxTensorBytes),
            "cannot pad by {} and {}", {low, high})))
      return failure();
    padding.low.push_back(low.asSize());
    padding.high.push_back(high.asSize());
    padding.sizes.push_back((low + op.size(sizes[axis]) + high).asSize());
  }
  if (failed(requireValidShape(op, padding.sizes)))
    return failure();
  return padding;
}

static Lowered lowerPad(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(padding, getPadding(op, op.getSizes(input)));
  PDEV_TRY(value, op.operands.size() > 2
                      ? op.getScalarOperand(2)
                      : FailureOr<Scalar>(op.constant(input, 0)));
  if (llvm::is_contained(input.getShape(), 0))
    return op.fill(padding.sizes, value);
  if (input.getRank() == 0)
    return input;
  return input.like(tensor::PadOp::create(op, Type(), input.value, padding.low,
                                          padding.high, value.value));
}

/// How far from the edge the mirror image begins.
static int64_t getMirrorOffset(OpImporter &op) {
  return op.getChoice("mode", {"SYMMETRIC", "REFLECT"}, /*isRequired=*/true);
}

static LogicalResult requireMirrorFits(OpImporter &op,
                                       const PaddedAxes &padding, int64_t axis,
                                       const Scalar &size, int64_t offset) {
  Scalar widest = max(op.size(padding.low[axis]), op.size(padding.high[axis]));
  return require(op, (size >= 0) & (widest <= max(size - op.size(offset), 0)),
                 "cannot mirror {} elements of a dimension of size {}",
                 {widest, size});
}

static Lowered lowerMirrorPad(OpImporter &op) {
  Tensor input = op.operands[0];
  Sizes sizes = op.getSizes(input);
  int64_t offset = getMirrorOffset(op);
  PDEV_TRY(padding, getPadding(op, sizes));
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (failed(requireMirrorFits(op, padding, axis, op.size(size), offset)))
      return failure();
  return op.remap(input, padding.sizes,
                  [&](int64_t axis, const Scalar &padded) {
                    if (isZeroInteger(padding.low[axis]) &&
                        isZeroInteger(padding.high[axis]))
                      return padded;
                    Scalar at = padded - op.size(padding.low[axis]),
                           size = op.size(sizes[axis]);
                    return select(at < 0, op.size(offset - 1) - at,
                                  select(at < size, at,
                                         size * 2 - op.size(offset + 1) - at));
                  });
}

/// Folds the two margins of each axis back onto the elements that they mirror.
static Lowered lowerMirrorPadGrad(OpImporter &op) {
  Tensor grad = op.operands[0];
  int64_t offset = getMirrorOffset(op);
  PDEV_TRY(padding, getPadding(op, op.getSizes(grad)));
  for (int64_t axis : llvm::seq(grad.getRank())) {
    Sizes sizes = op.getSizes(grad);
    Scalar low = op.size(padding.low[axis]), padded = op.size(sizes[axis]);
    Scalar size = padded - low - op.size(padding.high[axis]);
    if (failed(requireMirrorFits(op, padding, axis, size, offset)))
      return failure();
    if (isZeroInteger(padding.low[axis]) && isZeroInteger(padding.high[axis]))
      continue;
    sizes[axis] = size.asSize();
    grad = op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
      SmallVector<Value> at = op.getPositions(grad.getRank());
      auto read = [&](const Scalar &index, const Scalar &isUsed) {
        at[axis] = select(isUsed, index, 0);
        return select(isUsed, op.extract(grad, at), 0);
      };
      Scalar i = op.position(axis), end = low + size;
      Scalar before = low + op.size(offset - 1) - i,
             after = end + size - op.size(offset + 1) - i;
      return read(low + i, i >= 0) +
             read(before, (before >= 0) & (before < low)) +
             read(after, (after >= end) & (after < padded));
    });
  }
  return grad;
}

static Lowered lowerReverse(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(axes, getAxesOperand(op, 1, input.getRank()));
  Box box = op.getBox(input);
  for (int64_t axis : axes) {
    box.starts[axis] = (op.size(box.sizes[axis]) - 1).asSize();
    box.strides[axis] = -1;
  }
  return op.slice(input, box);
}

static Lowered lowerReverseSequence(OpImporter &op) {
  Tensor input = op.operands[0];
  Sizes sizes = op.getSizes(input);
  PDEV_TRY(axis, op.normalizeAxis(op.getInt("seq_dim"), input.getRank()));
  PDEV_TRY(batch, op.normalizeAxis(op.getInt("batch_dim", 0), input.getRank()));
  if (axis == batch)
    return op.error() << "needs seq_dim and batch_dim to differ";
  if (failed(requireSizes(op, op.operands[1], sizes[batch])))
    return failure();
  Tensor lengths = op.checkIndices(
      op.operands[1], (op.size(sizes[axis]) + 1).asSize(), "length");
  return op.generate(sizes, {{lengths, {batch}}}, [&](ArrayRef<Scalar> x) {
    SmallVector<Value> at = op.getPositions(input.getRank());
    Scalar length = convert(x[0], op.getIndexType()), i = op.position(axis);
    at[axis] = select(i < length, length - 1 - i, i);
    return op.extract(input, at);
  });
}

static Lowered lowerRoll(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(axes, op.getConstantOperand(2));
  PDEV_TRY(shifts, getPerAxisOperand(op, 1, std::ssize(axes)));
  Sizes sizes = op.getSizes(input), totals(sizes.size(), op.getIndexAttr(0));
  for (auto [named, shift] : llvm::zip_equal(axes, shifts)) {
    PDEV_TRY(axis, op.normalizeAxis(named, input.getRank()));
    Scalar size = max(op.size(sizes[axis]), 1);
    totals[axis] =
        ((op.size(totals[axis]) + op.size(shift) % size + size) % size)
            .asSize();
  }
  // Unlike a computed index, slices let a split axis stay split.
  for (int64_t axis : llvm::seq(input.getRank())) {
    if (getConstantIntValue(totals[axis]).value_or(0) == 0)
      continue;
    OpFoldResult moved = std::exchange(totals[axis], op.getIndexAttr(0));
    OpFoldResult kept = (op.size(sizes[axis]) - op.size(moved)).asSize();
    PDEV_TRY(rolled,
             concatenate(op,
                         {op.slice(input, axis, kept, moved),
                          op.slice(input, axis, op.getIndexAttr(0), kept)},
                         axis));
    input = rolled.front();
  }
  return op.remap(input, sizes, [&](int64_t axis, const Scalar &at) {
    if (isZeroInteger(totals[axis]))
      return at;
    Scalar from = at - op.size(totals[axis]);
    return select(from < 0, from + op.size(sizes[axis]), from);
  });
}

OpFamily mlir::pdev::tf::getRearrangingOps() {
  return {"Rearranging",
          {
              {"ConcatV2", "TT*i->T", AllTypes, lowerConcat},
              {"Pack", "TT*->T", AllTypes, lowerPack},
              {"Transpose", "Ti->T", AllTypes, lowerTranspose},
              {"BroadcastTo", "Ti->T", AllTypes, lowerBroadcastTo},
              {"Tile", "Ti->T", AllTypes, lowerTile},
              {"Pad", "Ti->T", AllTypes, lowerPad},
              {"PadV2", "TiT->T", AllTypes, lowerPad},
              {"MirrorPad", "Ti->T", AllTypes, lowerMirrorPad},
              {"MirrorPadGrad", "Ti->T", Numbers, lowerMirrorPadGrad},
              {"ReverseV2", "Ti->T", AllTypes, lowerReverse},
              {"ReverseSequence", "Ti->T", AllTypes, lowerReverseSequence},
              {"Roll", "Tii->T", AllTypes, lowerRoll},
          }};
}

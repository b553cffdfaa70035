//===- Blocks.cpp - Moving blocks of an image between dimensions ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BatchOrder.h"
#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "WindowAttributes.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Keeps products of block sizes from overflowing.
constexpr int64_t maxBlockElements = 1 << 30;

namespace {
/// For each dimension, the factors of its size, major first.
using Factoring = SmallVector<SmallVector<int64_t>>;

/// Two ways to arrange the same factors. In `space`, the elements of a block
/// are neighbours; in `stacked`, they are along the batch or the channels.
struct Blocks {
  int64_t addFactor(OpFoldResult size) {
    factors.push_back(size);
    return factors.size() - 1;
  }

  Sizes factors;
  Factoring space, stacked;
};
} // namespace

static Tensor rearrange(OpImporter &op, const Tensor &input,
                        const Sizes &factors, const Factoring &from,
                        const Factoring &to) {
  Sizes split, moved, merged;
  SmallVector<int64_t> loopOfFactor(factors.size()), loops;
  for (ArrayRef<int64_t> dim : to) {
    for (int64_t factor : dim) {
      loopOfFactor[factor] = moved.size();
      moved.push_back(factors[factor]);
    }
    merged.push_back(
        op.product(ArrayRef(moved).take_back(dim.size())).asSize());
  }
  for (ArrayRef<int64_t> dim : from) {
    for (int64_t factor : dim) {
      split.push_back(factors[factor]);
      loops.push_back(loopOfFactor[factor]);
    }
  }
  Tensor result = op.generate(moved, {{op.reshape(input, split), loops}},
                              [](ArrayRef<Scalar> x) { return x[0]; });
  return op.reshape(result, merged);
}

static FailureOr<OpFoldResult> divide(OpImporter &op, OpFoldResult size,
                                      int64_t divisor) {
  if (int64_t known = getConstantIntValue(size).value_or(0); known % divisor)
    return op.error() << "needs a size that is a multiple of " << divisor
                      << ", but has " << known;
  Scalar x = op.size(size), y = op.size(divisor);
  op.check(x % y == 0, "needs a size that is a multiple of {}, but has {}",
           ValueRange{y, x});
  return (x / y).asSize();
}

static FailureOr<int64_t> countElements(OpImporter &op,
                                        ArrayRef<int64_t> block) {
  int64_t count = 1;
  for (int64_t size : block) {
    if (size < 1 || size > maxBlockElements / count)
      return op.error() << "needs blocks of 1 to " << maxBlockElements
                        << " elements";
    count *= size;
  }
  return count;
}

static Lowering moveChannels(bool isToSpace) {
  return [=](OpImporter &op) -> Lowered {
    DataFormat layout = DataFormat::read(op, 2);
    int64_t side = op.getInt("block_size", 0);
    PDEV_TRY(count, countElements(op, {side, side}));
    if (failed(layout.require(op, 0)))
      return failure();
    Blocks blocks;
    SmallVector<int64_t> offsets;
    for (auto [dim, size] : llvm::enumerate(op.getSizes(op.operands[0]))) {
      bool isSpatial = llvm::is_contained(layout.getSpatialDims(), dim);
      int64_t divisor = isSpatial ? (isToSpace ? 1 : side)
                                  : (isToSpace && dim > 0 ? count : 1);
      PDEV_TRY(quotient, divide(op, size, divisor));
      blocks.space.push_back({blocks.addFactor(quotient)});
      blocks.stacked.push_back(blocks.space.back());
      if (isSpatial) {
        offsets.push_back(blocks.addFactor(op.getIndexAttr(side)));
        blocks.space.back().push_back(offsets.back());
      }
    }
    SmallVector<int64_t> &channels = blocks.stacked[layout.getChannelDim()];
    channels.insert(channels.begin(), offsets.begin(), offsets.end());
    if (isToSpace)
      std::swap(blocks.space, blocks.stacked);
    return rearrange(op, op.operands[0], blocks.factors, blocks.space,
                     blocks.stacked);
  };
}

/// The last operand has a row for each dimension of a block.
static FailureOr<SmallVector<Padding>> readMargins(OpImporter &op,
                                                   int64_t count) {
  const Tensor &table = op.operands.back();
  if (table.getShape() != ArrayRef<int64_t>{count, 2})
    return op.error() << "needs paddings or crops of shape " << count
                      << "x2, but has " << table.getType();
  OpFoldResult none = op.getIndexAttr(0);
  SmallVector<Padding> margins(op.operands[0].getRank(), {none, none});
  std::string message =
      "needs paddings or crops in [0, " + std::to_string(INT32_MAX) + "]";
  for (int64_t row : llvm::seq(count)) {
    for (int64_t end : {0, 1}) {
      Scalar amount =
          convert(op.getElement(table, {row, end}), op.getIndexType());
      Scalar isValid = (amount >= 0) & (amount <= INT32_MAX);
      if (isZeroInteger(isValid.value))
        return op.error() << message;
      op.check(isValid, message);
      (end ? margins[row + 1].high : margins[row + 1].low) = amount.asSize();
    }
  }
  return margins;
}

static FailureOr<Tensor> crop(OpImporter &op, const Tensor &input,
                              SmallVector<Padding> margins) {
  StringRef message = "crops more than a dimension has";
  for (auto [margin, size] : llvm::zip_equal(margins, op.getSizes(input))) {
    if (isZeroInteger(margin.low) && isZeroInteger(margin.high))
      continue;
    Scalar low = op.size(margin.low), high = op.size(margin.high);
    Scalar fits = low + high <= op.size(size);
    if (isZeroInteger(fits.value))
      return op.error() << message;
    op.check(fits, message);
    margin = {(-low).asSize(), (-high).asSize()};
  }
  return input.like(applyPadding(op, input, margins, op.constant(input, 0)));
}

/// The ops without `ND` have square blocks, whose size is an attribute.
static FailureOr<SmallVector<int64_t>> readBlock(OpImporter &op) {
  if (op.operands.size() == 3)
    return op.getConstantOperand(1);
  if (failed(op.requireRank(0, 4, 4)))
    return failure();
  return SmallVector<int64_t>(2, op.getInt("block_size", 0));
}

static Lowering moveBatch(bool isToSpace) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(block, readBlock(op));
    PDEV_TRY(count, countElements(op, block));
    if (failed(op.requireRank(0, block.size() + 1)))
      return failure();
    PDEV_TRY(margins, readMargins(op, block.size()));
    Tensor input = op.operands[0];
    if (!isToSpace)
      input.value = applyPadding(op, input, margins, op.constant(input, 0));

    // Then a batch that is split over devices stays so.
    bool keepsImagesTogether = isBatchOrderHidden(op.getSource());
    Blocks blocks;
    for (auto [dim, size] : llvm::enumerate(op.getSizes(input))) {
      bool isSpatial = dim > 0 && dim <= block.size();
      int64_t divisor = isSpatial ? (isToSpace ? 1 : block[dim - 1])
                                  : (isToSpace && dim == 0 ? count : 1);
      PDEV_TRY(quotient, divide(op, size, divisor));
      blocks.space.push_back({blocks.addFactor(quotient)});
      blocks.stacked.push_back(blocks.space.back());
      if (isSpatial) {
        int64_t offset = blocks.addFactor(op.getIndexAttr(block[dim - 1]));
        blocks.space.back().push_back(offset);
        blocks.stacked.front().insert(blocks.stacked.front().end() -
                                          (keepsImagesTogether ? 0 : 1),
                                      offset);
      }
    }
    if (!isToSpace)
      return rearrange(op, input, blocks.factors, blocks.space, blocks.stacked);
    return crop(
        op, rearrange(op, input, blocks.factors, blocks.stacked, blocks.space),
        margins);
  };
}

static Lowering extractPatches(int64_t numSpatial) {
  return [=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    if (failed(DataFormat{numSpatial}.require(op, 0)))
      return failure();
    PDEV_TRY(windows, readWindows(op, op.getSizes(input),
                                  getAsIndexOpFoldResult(op.getContext(),
                                                         op.getInts("ksizes")),
                                  op.getInts("strides"), op.getInts("rates")));
    if (failed(requireTrivial(op, windows.front(), "batch")) ||
        failed(requireTrivial(op, windows.back(), "channels")))
      return failure();
    Sizes merged = getCounts(windows), sizes = merged;
    sizes.pop_back();
    Scalar zero = op.constant(input, 0);
    AffineAccess access{padWindows(op, input, windows, zero),
                        {op.getAffineDimExpr(0)}};
    for (int64_t dim : DataFormat{numSpatial}.getSpatialDims()) {
      const Window &window = windows[dim];
      access.indices.push_back(op.getAffineDimExpr(dim) * window.stride +
                               op.getAffineDimExpr(sizes.size()) *
                                   window.dilation);
      sizes.push_back(op.getIndexAttr(window.size));
    }
    access.indices.push_back(op.getAffineDimExpr(sizes.size()));
    sizes.push_back(merged.back());
    merged.back() =
        op.product(ArrayRef(sizes).take_back(numSpatial + 1)).asSize();
    return op.reshape(accumulate(op, sizes, {}, access, zero,
                                 [](ArrayRef<Scalar> x) { return x[0]; }),
                      merged);
  };
}

OpFamily tf::getBlockOps() {
  return {"Image blocks",
          {
              {"SpaceToDepth", "T->T", AllTypes, moveChannels(false)},
              {"DepthToSpace", "T->T", AllTypes, moveChannels(true)},
              {"SpaceToBatch", "Ti->T", AllTypes, moveBatch(false)},
              {"SpaceToBatchND", "Tii->T", AllTypes, moveBatch(false)},
              {"BatchToSpace", "Ti->T", AllTypes, moveBatch(true)},
              {"BatchToSpaceND", "Tii->T", AllTypes, moveBatch(true)},
              {"ExtractImagePatches", "T->T", Plain, extractPatches(2)},
              {"ExtractVolumePatches", "T->T", Numbers, extractPatches(3)},
          }};
}

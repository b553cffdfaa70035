//===- Padding.cpp - Padding, cropping and dilating -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Padding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using Sizes = SmallVector<OpFoldResult>;

template <typename OpTy>
static OpFoldResult apply(ImplicitLocOpBuilder &b, OpFoldResult lhs,
                          OpFoldResult rhs) {
  Value left = getValueOrCreateConstantIndexOp(b, b.getLoc(), lhs);
  Value right = getValueOrCreateConstantIndexOp(b, b.getLoc(), rhs);
  return getAsOpFoldResult(b.createOrFold<OpTy>(left, right));
}

Value pdev::getDilatedSize(ImplicitLocOpBuilder &b, OpFoldResult size,
                           int64_t dilation) {
  if (dilation > 1) {
    size = apply<arith::MulIOp>(b, size, b.getIndexAttr(dilation));
    size = apply<arith::SubIOp>(b, size, b.getIndexAttr(dilation - 1));
    size = apply<arith::MaxSIOp>(b, size, b.getIndexAttr(0));
  }
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), size);
}

Value pdev::applyPadding(ImplicitLocOpBuilder &b, Value tensor,
                         ArrayRef<Padding> paddings, Value filler) {
  auto add = [&](OpFoldResult x, OpFoldResult y) {
    return apply<arith::AddIOp>(b, x, y);
  };
  auto clamp = [&](OpFoldResult x) {
    return apply<arith::MaxSIOp>(b, x, b.getIndexAttr(0));
  };
  auto createFilled = [&](ArrayRef<OpFoldResult> sizes) {
    Value empty = tensor::EmptyOp::create(b, sizes, filler.getType());
    return linalg::FillOp::create(b, filler, empty).getResult(0);
  };
  Sizes sizes = tensor::getMixedSizes(b, b.getLoc(), tensor);
  Sizes lows, highs, steps, grown, offsets, kept;
  bool crops = false;
  for (auto [size, padding] : llvm::zip_equal(sizes, paddings)) {
    auto [low, high, dilation] = padding;
    Value dilated = getDilatedSize(b, size, dilation);
    lows.push_back(clamp(low));
    highs.push_back(clamp(high));
    steps.push_back(b.getIndexAttr(dilation));
    grown.push_back(add(add(dilated, lows.back()), highs.back()));
    offsets.push_back(apply<arith::SubIOp>(b, lows.back(), low));
    bool mayCrop = getConstantIntValue(low).value_or(-1) < 0 ||
                   getConstantIntValue(high).value_or(-1) < 0;
    kept.push_back(mayCrop ? clamp(add(add(dilated, low), high))
                           : grown.back());
    crops |= mayCrop;
  }
  // The verifiers reject empty slices at the end of a dimension.
  if (llvm::any_of(llvm::concat<OpFoldResult>(sizes, kept), isZeroInteger))
    return createFilled(kept);

  if (!llvm::all_of(steps, isOneInteger))
    tensor = tensor::InsertSliceOp::create(b, tensor, createFilled(grown), lows,
                                           sizes, steps);
  else if (!llvm::all_of(llvm::concat<OpFoldResult>(lows, highs),
                         isZeroInteger))
    tensor = tensor::PadOp::create(b, Type(), tensor, lows, highs, filler);
  if (!crops)
    return tensor;
  return tensor::ExtractSliceOp::create(b, tensor, offsets, kept,
                                        Sizes(kept.size(), b.getIndexAttr(1)));
}

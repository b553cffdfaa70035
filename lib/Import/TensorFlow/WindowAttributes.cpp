//===- WindowAttributes.cpp - Data formats, strides and padding -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WindowAttributes.h"

#include "Ops/Shared.h"

#include "ParallelDevice/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Leaves room for the paddings of gradients, which are sums of a few such.
constexpr int64_t maxAmount = ConvolutionOp::maxExtent / 4;

DataFormat DataFormat::read(OpImporter &op, int64_t numSpatial) {
  size_t choice = numSpatial == 2
                      ? op.getChoice("data_format", {"NHWC", "NCHW"})
                      : op.getChoice("data_format", {"NDHWC", "NCDHW"});
  return {numSpatial, choice == 0};
}

SmallVector<int64_t> DataFormat::getSpatialDims() const {
  int64_t first = isChannelsLast ? 1 : 2;
  return TensorBuilder::getLoops(first, first + numSpatial);
}

Lowering tf::computeGradientInF32(Lowering lower) {
  // The first operand decides the type, so the sizes step aside meanwhile.
  auto swapEnds = [](Lowering next) -> Lowering {
    return [next = std::move(next)](OpImporter &op) {
      std::swap(op.operands.front(), op.operands.back());
      return next(op);
    };
  };
  return swapEnds(computeInF32(swapEnds(std::move(lower))));
}

static LogicalResult verifyList(OpImporter &op, StringRef what,
                                ArrayRef<int64_t> list, size_t length,
                                int64_t least) {
  if (list.size() != length)
    return op.error() << "needs " << length << " " << what << ", but has "
                      << list.size();
  for (int64_t entry : list)
    if (entry < least || entry > maxAmount)
      return op.error() << "needs " << what << " in [" << least << ", "
                        << maxAmount << "], but has " << entry;
  return success();
}

/// Pads so that a window starts at every `stride`th element.
static void padToSame(OpImporter &op, Window &window) {
  Scalar extent = op.size(window.extent), stride = op.size(window.stride);
  Scalar total = op.size(window.span) - 1;
  if (window.stride > 1 && window.size != 1)
    total = max(total - (extent + stride - 1) % stride, 0);
  window.low = (total / 2).asSize();
  window.high = (total - total / 2).asSize();
}

static LogicalResult countWindows(OpImporter &op, Window &window) {
  if (window.isTrivial()) {
    window.count = window.extent;
    return success();
  }
  Scalar padded =
      op.size(window.extent) + op.size(window.low) + op.size(window.high);
  // As in TensorFlow, a window that is short of one stride gives no results.
  Scalar room = padded + op.size(window.stride) - op.size(window.span);
  if (failed(
          require(op, room >= 0,
                  "has a window of size {} for a padded dimension of size {}",
                  {op.size(window.span), padded})))
    return failure();
  window.count = (room / op.size(window.stride)).asSize();
  return success();
}

FailureOr<Windows> tf::readWindows(OpImporter &op,
                                   ArrayRef<OpFoldResult> extents,
                                   ArrayRef<OpFoldResult> sizes,
                                   ArrayRef<int64_t> strides,
                                   ArrayRef<int64_t> dilations) {
  size_t rank = extents.size();
  SmallVector<int64_t> ones(rank, 1), amounts = op.getInts("explicit_paddings");
  if (dilations.empty())
    dilations = ones;
  auto padding = op.getAttribute<StringAttr>("padding");
  if (!padding)
    return failure();
  if (padding != "SAME" && padding != "VALID" && padding != "EXPLICIT")
    return op.error() << "has the unsupported value " << Attribute(padding)
                      << " for 'padding'";
  auto known = llvm::map_to_vector(sizes, [](OpFoldResult size) {
    return getConstantIntValue(size).value_or(1);
  });
  if (failed(verifyList(op, "window sizes", known, rank, 1)) ||
      failed(verifyList(op, "strides", strides, rank, 1)) ||
      failed(verifyList(op, "dilations", dilations, rank, 1)) ||
      failed(verifyList(op, "explicit paddings", amounts,
                        padding == "EXPLICIT" ? 2 * rank : 0, 0)))
    return failure();
  amounts.resize(2 * rank);

  Windows windows;
  for (size_t dim : llvm::seq(rank)) {
    Window window{
        getConstantIntValue(sizes[dim]).value_or(ShapedType::kDynamic),
        strides[dim],
        dilations[dim],
        ((op.size(sizes[dim]) - 1) * op.size(dilations[dim]) + 1).asSize(),
        extents[dim],
        op.getIndexAttr(amounts[2 * dim]),
        op.getIndexAttr(amounts[2 * dim + 1]),
        /*count=*/{}};
    if (getConstantIntValue(window.span).value_or(1) > maxAmount)
      return op.error() << "has a window that spans more than " << maxAmount
                        << " elements";
    if (padding == "SAME")
      padToSame(op, window);
    if (failed(countWindows(op, window)))
      return failure();
    windows.push_back(window);
  }
  return windows;
}

LogicalResult tf::requireTrivial(OpImporter &op, const Window &window,
                                 StringRef dimension) {
  if (window.isTrivial() && window.dilation == 1)
    return success();
  return op.error() << "cannot have a window, stride, dilation or padding "
                    << "along the " << dimension;
}

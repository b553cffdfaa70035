//===- Pooling.cpp - Pooling and its gradients ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "WindowAttributes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// The V2 ops take the sizes and the strides as their last two operands.
static FailureOr<Windows> readPooling(OpImporter &op, int64_t numSpatial,
                                      const Sizes &extents, bool isV2 = false) {
  DataFormat layout = DataFormat::read(op, numSpatial);
  auto getList = [&](StringRef name,
                     unsigned fromEnd) -> FailureOr<SmallVector<int64_t>> {
    if (isV2)
      return op.getConstantOperand(op.operands.size() - fromEnd);
    return op.getInts(name);
  };
  PDEV_TRY(sizes, getList("ksize", 2));
  PDEV_TRY(strides, getList("strides", 1));
  if (static_cast<int64_t>(extents.size()) != layout.getRank())
    return op.error() << "needs an input of rank " << layout.getRank();
  PDEV_TRY(windows, readWindows(op, extents,
                                getAsIndexOpFoldResult(op.getContext(), sizes),
                                strides));
  if (failed(requireTrivial(op, windows.front(), "batch")))
    return failure();
  for (const Window &window : windows)
    for (OpFoldResult padding : {window.low, window.high})
      if (getConstantIntValue(padding).value_or(0) >= window.size)
        return op.error() << "needs paddings that are smaller than the window";
  return windows;
}

//===----------------------------------------------------------------------===//
// Maxima
//===----------------------------------------------------------------------===//

static Scalar getLowest(OpImporter &op, const Tensor &like) {
  Scalar zero = op.constant(like, 0);
  if (zero.isFloat())
    return zero.like(-std::numeric_limits<double>::infinity());
  if (zero.isUnsigned)
    return zero;
  return zero.like(arith::ConstantIntOp::create(
      op, zero.getType(),
      APInt::getSignedMinValue(zero.getType().getIntOrFloatBitWidth())));
}

static Tensor getMaxima(OpImporter &op, const Tensor &padded,
                        ArrayRef<Window> windows) {
  return reduceWindows(op, padded, windows, {}, getLowest(op, padded),
                       [](ArrayRef<Scalar> x) { return max(x[1], x[0]); });
}

/// The row-major place of the first maximum of each window, as an i32.
static Tensor findMaxima(OpImporter &op, const Tensor &input,
                         ArrayRef<Window> windows) {
  Tensor padded = padWindows(op, input, windows, getLowest(op, input));
  Scalar nowhere = convert(op.size(INT32_MAX), op.getI32Type());
  return reduceWindows(
      op, padded, windows, getMaxima(op, padded, windows), nowhere,
      [&](ArrayRef<Scalar> x) {
        // Padding must not win a tie with an element that is as low.
        Scalar place = op.size(0), wins = (x[0] == x[1]) | (x[0] != x[0]);
        int64_t tapLoop = windows.size();
        for (auto [dim, window] : llvm::enumerate(windows)) {
          if (window.size == 1)
            continue;
          Scalar tap = op.position(tapLoop++);
          place = place * op.size(window.size) + tap;
          if (!isZeroInteger(window.low))
            wins = wins & (op.position(dim) * op.size(window.stride) + tap >=
                           op.size(window.low));
        }
        return min(x[2],
                   select(wins, convert(place, op.getI32Type()), nowhere));
      });
}

static Lowering maxPool(int64_t numSpatial) {
  return [=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    PDEV_TRY(windows, readPooling(op, numSpatial, op.getSizes(input),
                                  /*isV2=*/op.operands.size() > 1));
    return getMaxima(op, padWindows(op, input, windows, getLowest(op, input)),
                     windows);
  };
}

static Lowering maxPoolGradient(int64_t numSpatial) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    PDEV_TRY(windows, readPooling(op, numSpatial, op.getSizes(input),
                                  /*isV2=*/op.operands.size() > 3));
    double places = 1;
    for (const Window &window : windows)
      places *= window.size;
    if (places > INT32_MAX)
      return op.error() << "needs a window of fewer than 2^31 elements";
    if (failed(requireSizes(op, op.operands[1], getCounts(windows))) ||
        failed(requireSizes(op, op.operands[2], getCounts(windows))))
      return failure();
    return spreadWindows(
        op, windows, {op.operands[2], findMaxima(op, input, windows)},
        [](ArrayRef<Scalar> x) { return select(x[1] == x[2], x[0], 0); });
  });
}

/// The row-major position in the input at which an image starts, if the op
/// counts the images before it.
static Scalar getImageStart(OpImporter &op, const Sizes &sizes) {
  return op.getBool("include_batch_in_index")
             ? op.position(0) * op.product(ArrayRef(sizes).drop_front())
             : op.size(0);
}

static Lowered lowerMaxPoolWithArgmax(OpImporter &op) {
  Tensor input = op.operands[0];
  Sizes sizes = op.getSizes(input);
  PDEV_TRY(windows, readPooling(op, 2, sizes));
  Tensor positions =
      op.map(findMaxima(op, input, windows), [&](ArrayRef<Scalar> x) {
        Scalar place = convert(x[0], op.getIndexType()),
               flat = getImageStart(op, sizes), stride = op.size(1);
        for (int64_t dim : {3, 2, 1}) {
          const Window &window = windows[dim];
          flat = flat +
                 stride * (op.position(dim) * op.size(window.stride) +
                           place % op.size(window.size) - op.size(window.low));
          place = place / op.size(window.size);
          stride = stride * op.size(sizes[dim]);
        }
        return convert(flat, op.getResultType(1).getElementType());
      });
  return SmallVector<Tensor>{
      getMaxima(op, padWindows(op, input, windows, getLowest(op, input)),
                windows),
      positions};
}

static Lowered lowerMaxPoolGradWithArgmax(OpImporter &op) {
  Tensor gradient = op.operands[1];
  Sizes sizes = op.getSizes(op.operands[0]);
  PDEV_TRY(windows, readPooling(op, 2, sizes));
  Sizes counts = getCounts(windows);
  if (failed(requireSizes(op, gradient, counts)) ||
      failed(requireSizes(op, op.operands[2], counts)))
    return failure();
  Scalar imageSize = op.product(ArrayRef(sizes).drop_front());
  counts.push_back(op.getIndexAttr(2));
  Tensor coordinates = op.generate(
      counts, {{op.operands[2], op.getLoops(0, 4)}}, [&](ArrayRef<Scalar> x) {
        Scalar at = convert(x[0], op.getIndexType()) - getImageStart(op, sizes);
        op.check((at >= 0) & (at < imageSize),
                 "position {} is not in its image", x[0].value);
        return convert(select(op.position(4) == 0, op.position(0), at),
                       op.getI64Type());
      });
  Tensor zeros =
      op.fill({sizes[0], imageSize.asSize()}, op.constant(gradient, 0));
  return op.reshape(op.scatter(zeros, coordinates, gradient, Combiner::Sum,
                               /*isBatched=*/true),
                    sizes);
}

/// Takes from the third operand what lies at each maximum of the first.
static Lowering maxPoolSecondGradient(int64_t numSpatial) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0], gradient = op.operands[2];
    PDEV_TRY(windows, readPooling(op, numSpatial, op.getSizes(input),
                                  /*isV2=*/op.operands.size() > 3));
    if (failed(op.requireSameShape(input, gradient)))
      return failure();
    Scalar zero = op.constant(gradient, 0);
    return reduceWindows(
        op, padWindows(op, gradient, windows, zero), windows,
        findMaxima(op, input, windows), zero, [&](ArrayRef<Scalar> x) {
          Scalar place = op.size(0);
          int64_t tapLoop = std::ssize(windows);
          for (const Window &window : windows)
            if (window.size != 1)
              place = place * op.size(window.size) + op.position(tapLoop++);
          return x[2] +
                 select(convert(place, op.getI32Type()) == x[1], x[0], 0);
        });
  });
}

//===----------------------------------------------------------------------===//
// Averages
//===----------------------------------------------------------------------===//

/// Divides by the number of elements of each window that are not padding.
static Tensor divideBySizes(OpImporter &op, const Tensor &perWindow,
                            ArrayRef<Window> windows) {
  return op.map(perWindow, [&](ArrayRef<Scalar> x) {
    Scalar count = op.size(1);
    for (auto [dim, window] : llvm::enumerate(windows)) {
      Scalar size = op.size(window.size);
      if (window.isPadded()) {
        Scalar start =
            op.position(dim) * op.size(window.stride) - op.size(window.low);
        size = min(start + size, op.size(window.extent)) - max(start, 0);
      }
      count = count * size;
    }
    return x[0] / convert(count, x[0].getType());
  });
}

static Lowering averagePool(int64_t numSpatial) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    PDEV_TRY(windows, readPooling(op, numSpatial, op.getSizes(input)));
    return divideBySizes(op, sumWindows(op, input, windows), windows);
  });
}

static Lowering averagePoolGradient(int64_t numSpatial) {
  return computeGradientInF32([=](OpImporter &op) -> Lowered {
    PDEV_TRY(sizes, getShapeOperand(op, 0, numSpatial + 2));
    PDEV_TRY(windows, readPooling(op, numSpatial, sizes));
    if (failed(requireSizes(op, op.operands[1], getCounts(windows))))
      return failure();
    return spreadWindows(op, windows,
                         divideBySizes(op, op.operands[1], windows),
                         [](ArrayRef<Scalar> x) { return x[0]; });
  });
}

OpFamily tf::getPoolingOps() {
  return {
      "Pooling",
      {
          {"MaxPool", "T->T", Numbers, maxPool(2)},
          {"MaxPoolV2", "Tii->T", Numbers, maxPool(2)},
          {"MaxPool3D", "T->T", Floats, maxPool(3)},
          {"MaxPoolWithArgmax", "T->Ti", Numbers, lowerMaxPoolWithArgmax},
          {"MaxPoolGradWithArgmax", "TTi->T", Numbers,
           computeInF32(lowerMaxPoolGradWithArgmax)},
          {"MaxPoolGrad", "TTT->T", Numbers, maxPoolGradient(2)},
          {"MaxPoolGradV2", "TTTii->T", Numbers, maxPoolGradient(2)},
          {"MaxPool3DGrad", "TTT->T", Floats, maxPoolGradient(3)},
          {"MaxPoolGradGrad", "TTT->T", Floats, maxPoolSecondGradient(2)},
          {"MaxPoolGradGradV2", "TTTii->T", Floats, maxPoolSecondGradient(2)},
          {"MaxPool3DGradGrad", "TTT->T", Floats, maxPoolSecondGradient(3)},
          {"AvgPool", "T->T", Floats, averagePool(2)},
          {"AvgPool3D", "T->T", Floats, averagePool(3)},
          {"AvgPoolGrad", "iT->T", Floats, averagePoolGradient(2)},
          {"AvgPool3DGrad", "iT->T", Floats, averagePoolGradient(3)},
      }};
}

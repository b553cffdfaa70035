//===- Images.cpp - Colours and projective transforms ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <array>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

using Color = std::array<Scalar, 3>;

static Scalar floor(const Scalar &x) { return x.apply<math::FloorOp>(); }
static Scalar clamp(const Scalar &x, Operand most) {
  return min(max(x, 0), most);
}

static Color toHsv(const Color &rgb) {
  auto [red, green, blue] = rgb;
  Scalar value = max(max(red, green), blue),
         range = value - min(min(red, green), blue);
  Scalar sixths = select(red == value, (green - blue) / range,
                         select(green == value, (blue - red) / range + 2,
                                (red - green) / range + 4));
  Scalar hue = select(range > 0, sixths / 6, 0);
  return {select(hue < 0, hue + 1, hue), select(value > 0, range / value, 0),
          value};
}

static Color toRgb(const Color &hsv) {
  Scalar sixths = hsv[0] * 6;
  auto mix = [&](const Scalar &pure) {
    return (hsv[1] * (clamp(pure, 1) - 1) + 1) * hsv[2];
  };
  return {mix(abs(sixths - 3) - 1), mix(-abs(sixths - 2) + 2),
          mix(-abs(sixths - 4) + 2)};
}

static Lowered mapColors(OpImporter &op,
                         function_ref<Color(const Color &)> formula) {
  Tensor image = op.operands[0];
  Sizes sizes = op.getSizes(image);
  if (failed(op.requireRank(0, 1)) ||
      failed(
          op.requireEqual(sizes.back(), op.getIndexAttr(3), "channel counts")))
    return failure();
  int64_t axis = image.getRank() - 1;
  SmallVector<Access> channels;
  for (int64_t channel : llvm::seq(3))
    channels.push_back(op.broadcast(
        op.slice(image, axis, op.getIndexAttr(channel), op.getIndexAttr(1)),
        sizes));
  return op.generate(sizes, channels, [&](ArrayRef<Scalar> x) {
    Color color = formula({x[0], x[1], x[2]});
    Scalar channel = op.position(axis);
    return select(channel == 0, color[0],
                  select(channel == 1, color[1], color[2]));
  });
}

static Lowering conversion(Color (*formula)(const Color &)) {
  return computeInF32([=](OpImporter &op) { return mapColors(op, formula); });
}

static Lowering adjustment(void (*adjust)(Color &hsv, const Scalar &amount)) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    PDEV_TRY(amount, op.getScalarOperand(1));
    return mapColors(op, [&](const Color &rgb) {
      Color hsv = toHsv(rgb);
      adjust(hsv, convert(amount, hsv[0].getType()));
      return toRgb(hsv);
    });
  });
}

static Lowered lowerAdjustContrast(OpImporter &op) {
  Tensor image = op.operands[0];
  PDEV_TRY(factor, op.getScalarOperand(1));
  if (failed(op.requireRank(0, 3)))
    return failure();
  int64_t rank = image.getRank();
  Sizes sizes = op.getSizes(image);
  SmallVector<int64_t> others = op.getLoops(0, rank - 3);
  others.push_back(rank - 1);
  Tensor sums = op.reduce(image, {rank - 3, rank - 2}, Combiner::Sum);
  return op.generate(
      sizes, {{image, op.getLoops(0, rank)}, {sums, others}},
      [&](ArrayRef<Scalar> x) {
        Scalar mean =
            x[1] / convert(op.product(ArrayRef(sizes).slice(rank - 3, 2)),
                           x[1].getType());
        return (x[0] - mean) * convert(factor, x[0].getType()) + mean;
      });
}

namespace {
/// In the order of the attribute's values.
enum class Fill { Constant, Reflect, Wrap, Nearest };
} // namespace

/// Brings a coordinate into an image, with TensorFlow's uneven periods.
static Scalar bringInside(const Scalar &at, const Scalar &size, Fill fill) {
  if (fill == Fill::Constant)
    return at;
  Scalar last = size - 1, before = at, after = at;
  if (fill == Fill::Reflect) {
    Scalar period = size * 2;
    before = at + period * floor(-at / period);
    before = select(before < -size, before + period, -before - 1);
    after = at - period * floor(at / period);
    after = select(after >= size, period - after - 1, after);
  } else if (fill == Fill::Wrap) {
    before = at + size * (floor(-at / max(last, 1)) + 1);
    after = at - size * floor(at / max(last, 1));
  }
  return clamp(select(at < 0, before, select(at > last, after, at)), last);
}

static Lowered lowerProjectiveTransform(OpImporter &op) {
  bool isNearest = op.getChoice("interpolation", {"NEAREST", "BILINEAR"},
                                /*isRequired=*/true) == 0;
  auto fill = static_cast<Fill>(
      op.getChoice("fill_mode", {"CONSTANT", "REFLECT", "WRAP", "NEAREST"}));
  if (failed(op.requireRank(0, 4, 4)) || failed(op.requireRank(1, 2, 2)))
    return failure();
  Type real = op.getF32Type();
  Tensor images = op.operands[0];
  Sizes sizes = op.getSizes(images);
  PDEV_TRY(extents, getShapeOperand(op, 2, 2));
  PDEV_TRY(transforms, broadcastTo(op, op.convert(op.operands[1], real),
                                   {sizes[0], op.getIndexAttr(8)}));
  PDEV_TRY(filler, op.operands.size() > 3 ? op.getScalarOperand(3)
                                          : FailureOr<Scalar>(op.size(0)));
  filler = convert(filler, images.getElementType());

  return op.generate(
      {sizes[0], extents[0], extents[1], sizes[3]}, {}, [&](ArrayRef<Scalar>) {
        Scalar height = convert(op.size(sizes[1]), real),
               width = convert(op.size(sizes[2]), real);
        auto entry = [&](int64_t index) {
          return op.extract(transforms,
                            {op.position(0).value, op.size(index).value});
        };
        auto apply = [&](int64_t first) {
          return entry(first) * convert(op.position(2), real) +
                 entry(first + 1) * convert(op.position(1), real);
        };
        Scalar depth = apply(6) + 1;
        Scalar x = bringInside((apply(0) + entry(2)) / depth, width, fill);
        Scalar y = bringInside((apply(3) + entry(5)) / depth, height, fill);
        auto read = [&](const Scalar &row, const Scalar &column) {
          Scalar isInside =
              (row >= 0) & (row < height) & (column >= 0) & (column < width);
          SmallVector<Value> at = op.getPositions(4);
          at[1] = convert(select(isInside, row, 0), op.getIndexType());
          at[2] = convert(select(isInside, column, 0), op.getIndexType());
          return select(isInside, op.extract(images, at), filler);
        };
        if (isNearest)
          return select(
              depth != 0,
              read(y.apply<math::RoundOp>(), x.apply<math::RoundOp>()), filler);
        Scalar top = floor(y), left = floor(x);
        auto blend = [&](const Scalar &row) {
          return (left + 1 - x) * convert(read(row, left), real) +
                 (x - left) * convert(read(row, left + 1), real);
        };
        Scalar value = (top + 1 - y) * blend(top) + (y - top) * blend(top + 1);
        return select(depth != 0, convert(value, images.getElementType()),
                      filler);
      });
}

OpFamily tf::getImageOps() {
  return {"Images",
          {
              {"RGBToHSV", "T->T", Floats, conversion(toHsv)},
              {"HSVToRGB", "T->T", Floats, conversion(toRgb)},
              {"AdjustHue", "Ta->T", Floats,
               adjustment([](Color &hsv, const Scalar &turn) {
                 hsv[0] = hsv[0] + turn - floor(hsv[0] + turn);
               })},
              {"AdjustSaturation", "Ta->T", Floats,
               adjustment([](Color &hsv, const Scalar &factor) {
                 hsv[1] = clamp(hsv[1] * factor, 1);
               })},
              {"AdjustContrastv2", "Ta->T", Floats,
               computeInF32(lowerAdjustContrast)},
              {"ImageProjectiveTransformV2", "Tai->T", Numbers,
               lowerProjectiveTransform},
              {"ImageProjectiveTransformV3", "Taia->T", Numbers,
               lowerProjectiveTransform},
          }};
}

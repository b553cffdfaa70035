//===- Crops.cpp - Boxes of images, resized -------------------------------===//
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

namespace {
/// Where a pixel of a crop lies along one dimension of its image.
struct Sample {
  Scalar isInside;
  /// The pixels on both sides, and how far it is towards the second.
  std::array<Scalar, 2> neighbours;
  Scalar fraction;
  /// How far it moves with the box's far edge, and with both edges.
  Scalar byFarEdge, byBoth;
};

/// Formulas whose first loops are the box, and a crop's row and column.
class Crops {
public:
  /// The boxes and their images' indices are operands `first` and `first + 1`.
  static FailureOr<Crops> get(OpImporter &op, unsigned first, Sizes imageSizes,
                              ArrayRef<OpFoldResult> cropSizes);

  /// Along dimension 1 or 2.
  Sample sample(int64_t dim) const;
  Scalar getImageIndex() const {
    return convert(op->extract(images, op->position(0).value),
                   op->getIndexType());
  }
  /// The channel is loop 3.
  Scalar read(const Tensor &image, const Scalar &y, const Scalar &x) const {
    return convert(op->extract(image, {getImageIndex().value, y.value, x.value,
                                       op->position(3).value}),
                   op->getF32Type());
  }

  OpImporter *op;
  Tensor boxes, images;
  Sizes imageSizes, sizes;
  bool isNearest;
};
} // namespace

FailureOr<Crops> Crops::get(OpImporter &op, unsigned first, Sizes imageSizes,
                            ArrayRef<OpFoldResult> cropSizes) {
  bool isNearest = op.getChoice("method", {"bilinear", "nearest"}) == 1;
  if (failed(op.requireRank(first + 1, 1, 1)))
    return failure();
  OpFoldResult count = op.getSizes(op.operands[first + 1]).front();
  if (failed(requireSizes(op, op.operands[first], {count, op.getIndexAttr(4)})))
    return failure();
  for (OpFoldResult size :
       {imageSizes[1], imageSizes[2], cropSizes[0], cropSizes[1]})
    if (failed(require(op, op.size(size) > 0,
                       "needs images and crops that are not empty")))
      return failure();
  return Crops{&op,
               op.convert(op.operands[first], op.getF32Type()),
               op.checkIndices(op.operands[first + 1], imageSizes[0], "image"),
               imageSizes,
               {count, cropSizes[0], cropSizes[1], imageSizes[3]},
               isNearest};
}

Sample Crops::sample(int64_t dim) const {
  auto real = [&](const Scalar &x) { return convert(x, op->getF32Type()); };
  auto getEdge = [&](int64_t column) {
    return op->extract(boxes, {op->position(0).value, op->size(column).value});
  };
  Scalar near = getEdge(dim - 1), far = getEdge(dim + 1),
         last = real(op->size(imageSizes[dim]) - 1),
         steps = real(op->size(sizes[dim]) - 1), own = real(op->position(dim));
  Scalar at =
      select(steps > 0, near * last + own * ((far - near) * last / steps),
             (near + far) * 0.5 * last);
  Scalar isInside = (at >= 0) & (at <= last);
  at = select(isInside, at, 0);
  if (isNearest)
    at = at.apply<math::RoundOp>();
  Scalar low = at.apply<math::FloorOp>();
  return {isInside,
          {convert(low, op->getIndexType()),
           convert(at.apply<math::CeilOp>(), op->getIndexType())},
          at - low,
          select(steps > 0, own * (last / steps), last * 0.5),
          last};
}

static Lowered lowerCropAndResize(OpImporter &op) {
  if (failed(op.requireRank(0, 4, 4)))
    return failure();
  Tensor image = op.operands[0];
  PDEV_TRY(cropSizes, getShapeOperand(op, 3, 2));
  PDEV_TRY(crops, Crops::get(op, 1, op.getSizes(image), cropSizes));
  auto outside =
      op.getAttribute<FloatAttr>("extrapolation_value", /*isRequired=*/false);
  return op.generate(crops.sizes, {}, [&](ArrayRef<Scalar>) {
    Sample y = crops.sample(1), x = crops.sample(2);
    auto blend = [&](const Scalar &row) {
      Scalar left = crops.read(image, row, x.neighbours[0]);
      return left +
             (crops.read(image, row, x.neighbours[1]) - left) * x.fraction;
    };
    Scalar top = blend(y.neighbours[0]);
    return select(y.isInside & x.isInside,
                  crops.isNearest
                      ? crops.read(image, y.neighbours[0], x.neighbours[0])
                      : top + (blend(y.neighbours[1]) - top) * y.fraction,
                  outside ? outside.getValueAsDouble() : 0);
  });
}

/// For the gradients, whose first operand has the shape of the crops.
static FailureOr<Crops> getGradientCrops(OpImporter &op, unsigned first,
                                         const Sizes &imageSizes) {
  if (failed(op.requireRank(0, 4, 4)))
    return failure();
  op.operands[0] = op.convert(op.operands[0], op.getF32Type());
  Sizes given = op.getSizes(op.operands[0]);
  PDEV_TRY(crops, Crops::get(op, first, imageSizes, {given[1], given[2]}));
  if (failed(requireSizes(op, op.operands[0], crops.sizes)))
    return failure();
  return crops;
}

static Lowered lowerCropGradImage(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 3, 4));
  PDEV_TRY(crops, getGradientCrops(op, 1, sizes));
  Tensor gradient = op.operands[0],
         sums = op.fill(sizes, op.constant(gradient, 0));
  Sizes listed = crops.sizes;
  listed.back() = op.getIndexAttr(3);
  for (int corner : llvm::seq(crops.isNearest ? 1 : 4)) {
    Tensor coordinates = op.generate(listed, {}, [&](ArrayRef<Scalar>) {
      Sample y = crops.sample(1), x = crops.sample(2);
      Scalar which = op.position(3);
      // A scatter drops what is out of range.
      return convert(
          select(which == 0,
                 select(y.isInside & x.isInside, crops.getImageIndex(), -1),
                 select(which == 1, y.neighbours[corner / 2],
                        x.neighbours[corner % 2])),
          op.getI64Type());
    });
    Tensor shares = op.map(gradient, [&](ArrayRef<Scalar> own) {
      auto weigh = [&](int64_t dim, bool isFar) {
        Scalar fraction = crops.sample(dim).fraction;
        return isFar ? fraction : -fraction + 1;
      };
      return own[0] * weigh(1, corner / 2) * weigh(2, corner % 2);
    });
    sums = op.scatter(sums, coordinates, shares, Combiner::Sum);
  }
  return op.convert(sums, op.getResultType().getElementType());
}

static Lowered lowerCropGradBoxes(OpImporter &op) {
  if (failed(op.requireRank(1, 4, 4)))
    return failure();
  Tensor image = op.operands[1];
  PDEV_TRY(crops, getGradientCrops(op, 2, op.getSizes(image)));
  SmallVector<Access> edges;
  for (int edge : llvm::seq(4)) {
    Tensor terms = op.map(op.operands[0], [&](ArrayRef<Scalar> gradient) {
      Sample y = crops.sample(1), x = crops.sample(2);
      bool isVertical = edge % 2 == 0;
      const Sample &along = isVertical ? y : x, &across = isVertical ? x : y;
      auto getSlope = [&](int side) {
        auto read = [&](int end) {
          return crops.read(image, y.neighbours[isVertical ? end : side],
                            x.neighbours[isVertical ? side : end]);
        };
        return read(1) - read(0);
      };
      Scalar slope =
          getSlope(0) * (-across.fraction + 1) + getSlope(1) * across.fraction;
      return select(
          y.isInside & x.isInside,
          gradient[0] * slope *
              (edge < 2 ? along.byBoth - along.byFarEdge : along.byFarEdge),
          0);
    });
    edges.push_back({op.reduce(terms, {1, 2, 3}, Combiner::Sum), {0}});
  }
  return op.generate(op.getSizes(crops.boxes), edges, [&](ArrayRef<Scalar> x) {
    Scalar edge = op.position(1);
    return select(edge < 2, select(edge == 0, x[0], x[1]),
                  select(edge == 2, x[2], x[3]));
  });
}

OpFamily tf::getCropOps() {
  return {
      "Crops",
      {
          {"CropAndResize", "Taii->a", Numbers, lowerCropAndResize},
          {"CropAndResizeGradImage", "aaii->T", Floats, lowerCropGradImage},
          {"CropAndResizeGradBoxes", "aTai->a", Numbers, lowerCropGradBoxes},
      }};
}

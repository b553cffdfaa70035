//===- Resize.cpp - Resizing images, and the gradients --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A resize is a weighted sum along the width and then the height. The weights
// and indices are tables that are computed at compile time.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "Resampling.h"
#include "Windows.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Bounds the sizes, which f32 must hold exactly, and the tables.
constexpr int64_t maxEntries = 1 << 24;

namespace {
using Table = std::vector<Taps>;
using Sampler = std::function<Taps(int64_t dim, int64_t position)>;

/// The height and width before and after a resize.
struct Resize {
  SmallVector<int64_t> from, to;
};

/// Reads the attributes and operands that decide an op's weights.
using Method = std::function<FailureOr<Sampler>(OpImporter &, const Resize &)>;
} // namespace

static FailureOr<SmallVector<int64_t>>
getConstantSizes(OpImporter &op, ArrayRef<OpFoldResult> sizes) {
  std::optional<SmallVector<int64_t>> values = getConstantIntValues(sizes);
  if (!values)
    return op.error() << "needs heights and widths that are known at compile "
                         "time";
  for (int64_t size : *values)
    if (size < 1 || size > maxEntries)
      return op.error() << "needs heights and widths in [1, " << maxEntries
                        << "], but has " << size;
  return *values;
}

/// The height and width of an image, or those that a vector lists.
static FailureOr<SmallVector<int64_t>> getExtents(OpImporter &op,
                                                  unsigned index, bool isList) {
  if (isList) {
    PDEV_TRY(sizes, getImageSizes(op, index, 2));
    return getConstantSizes(op, sizes);
  }
  if (failed(op.requireRank(index, 4, 4)))
    return failure();
  return getConstantSizes(
      op, ArrayRef(op.getSizes(op.operands[index])).slice(1, 2));
}

template <typename T>
static Tensor createTable(OpImporter &op, ArrayRef<int64_t> shape, Type element,
                          const std::vector<T> &values) {
  auto type = RankedTensorType::get(shape, element);
  return {arith::ConstantOp::create(
      op, DenseElementsAttr::get(type, ArrayRef(values)))};
}

static FailureOr<Tensor> resample(OpImporter &op, const Tensor &image,
                                  int64_t axis, const Table &table) {
  int64_t rows = table.size(), width = 1;
  for (const Taps &taps : table)
    width = std::max<int64_t>(width, taps.size());
  if (rows * width > maxEntries)
    return op.error() << "needs more than " << maxEntries << " weights";
  std::vector<int32_t> indices(rows * width);
  std::vector<float> weights(rows * width);
  for (auto [row, taps] : llvm::enumerate(table)) {
    for (auto [column, tap] : llvm::enumerate(taps)) {
      indices[row * width + column] = tap.index;
      weights[row * width + column] = tap.weight;
    }
  }
  auto gather = [&](ArrayRef<int64_t> shape) {
    Type type = image.getType().clone(
        GatherOp::arrangeDims(image.getShape(), shape, axis, 0));
    return image.like(GatherOp::create(
        op, type, image, createTable(op, shape, op.getI32Type(), indices),
        axis));
  };
  if (width == 1 && llvm::count(weights, 1.0f) == rows)
    return gather(rows);

  Tensor terms = gather({rows, width});
  Tensor factors = createTable(op, {rows, width}, op.getF32Type(), weights);
  terms = op.generate(
      op.getSizes(terms),
      {{terms, op.getLoops(0, terms.getRank())}, {factors, {axis, axis + 1}}},
      [](ArrayRef<Scalar> x) {
        // What fills a short row up must not spread an infinity.
        return select(x[1] != 0, x[0] * convert(x[1], x[0].getType()), 0);
      });
  return op.reduce(terms, axis + 1, Combiner::Sum);
}

/// A gradient goes through the transposed tables, and has the original image or
/// its size as its second operand.
static FailureOr<Tensor> resize(OpImporter &op, Tensor image,
                                const Method &method, bool isGradient,
                                bool hasSizeList) {
  PDEV_TRY(own, getExtents(op, 0, /*isList=*/false));
  PDEV_TRY(other, getExtents(op, 1, hasSizeList));
  if (!hasSizeList) {
    Sizes sizes = op.getSizes(image);
    for (int64_t dim : {0, 1})
      sizes[dim + 1] = op.getIndexAttr(other[dim]);
    if (failed(requireSizes(op, 1, sizes)))
      return failure();
  }
  Resize sizes = isGradient ? Resize{other, own} : Resize{own, other};
  PDEV_TRY(sample, method(op, sizes));
  for (int64_t dim : {1, 0}) {
    Table table(other[dim]);
    for (int64_t position : llvm::seq(sizes.to[dim])) {
      for (const Tap &tap : sample(dim, position)) {
        if (isGradient)
          table[tap.index].push_back({position, tap.weight});
        else
          table[position].push_back(tap);
      }
    }
    PDEV_TRY(resampled, resample(op, image, dim + 1, table));
    image = resampled;
  }
  return image;
}

static Method onGrid(Taps (*sample)(const Grid &, int64_t)) {
  return [=](OpImporter &op, const Resize &sizes) -> FailureOr<Sampler> {
    bool aligns = op.getBool("align_corners");
    bool centers = sample != sampleArea && op.getBool("half_pixel_centers");
    if (aligns && centers)
      return op.error() << "cannot have both 'align_corners' and "
                           "'half_pixel_centers'";
    return Sampler([=](int64_t dim, int64_t position) {
      return sample({sizes.from[dim], sizes.to[dim], aligns, centers},
                    position);
    });
  };
}

static FailureOr<SmallVector<float>> getFloatPair(OpImporter &op,
                                                  unsigned index) {
  const Tensor &operand = op.operands[index];
  if (operand.getType() != RankedTensorType::get(2, op.getF32Type()))
    return op.error() << "operand " << index
                      << " must be a tensor<2xf32>, but is "
                      << operand.getType();
  SmallVector<float> pair;
  for (int64_t i : {0, 1}) {
    FloatAttr value;
    if (!matchPattern(op.getElement(operand, i).value, m_Constant(&value)))
      return op.error() << "operand " << index
                        << " must be known at compile time";
    pair.push_back(value.getValue().convertToFloat());
  }
  return pair;
}

static FailureOr<Sampler> withKernel(OpImporter &op, const Resize &sizes) {
  ArrayRef<SamplingKernel> kernels = getSamplingKernels();
  auto names = llvm::map_to_vector(
      kernels, [](const SamplingKernel &kernel) { return kernel.name; });
  SamplingKernel kernel = kernels[op.getChoice("kernel_type", names)];
  bool antialiases = op.getBool("antialias", true);
  PDEV_TRY(scales, getFloatPair(op, 2));
  PDEV_TRY(translations, getFloatPair(op, 3));
  for (float scale : scales)
    if (!std::isnormal(scale) || scale < 0)
      return op.error() << "needs positive, finite scales";
  return Sampler([=](int64_t dim, int64_t position) {
    return sampleKernel(kernel, {scales[dim], translations[dim], antialiases},
                        sizes.from[dim], position);
  });
}

static Lowering interpolate(const Method &method) {
  return [=](OpImporter &op) -> Lowered {
    return resize(op, op.convert(op.operands[0], op.getF32Type()), method,
                  /*isGradient=*/false, /*hasSizeList=*/true);
  };
}

static Lowering interpolateGradient(const Method &method) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(gradient,
             resize(op, op.convert(op.operands[0], op.getF32Type()), method,
                    /*isGradient=*/true, /*hasSizeList=*/false));
    return op.convert(gradient, op.operands[1].getElementType());
  };
}

static Lowering nearest(bool isGradient) {
  return [=](OpImporter &op) -> Lowered {
    return resize(op, op.operands[0], onGrid(sampleNearest), isGradient,
                  /*hasSizeList=*/true);
  };
}

OpFamily tf::getResizeOps() {
  Method linear = onGrid(sampleLinear), cubic = onGrid(sampleCubic);
  return {
      "Resizing",
      {
          {"ResizeNearestNeighbor", "Ti->T", Numbers, nearest(false)},
          {"ResizeNearestNeighborGrad", "Ti->T", Numbers,
           computeInF32(nearest(true))},
          {"ResizeBilinear", "Ti->a", Numbers, interpolate(linear)},
          {"ResizeBilinearGrad", "aT->T", Floats, interpolateGradient(linear)},
          {"ResizeBicubic", "Ti->a", Numbers, interpolate(cubic)},
          {"ResizeBicubicGrad", "aT->T", Floats, interpolateGradient(cubic)},
          {"ResizeArea", "Ti->a", Numbers, interpolate(onGrid(sampleArea))},
          {"ScaleAndTranslate", "Tiaa->a", Numbers, interpolate(withKernel)},
          {"ScaleAndTranslateGrad", "TTaa->T", Floats,
           interpolateGradient(withKernel)},
      }};
}

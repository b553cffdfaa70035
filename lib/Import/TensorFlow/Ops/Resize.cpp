//===- Resize.cpp - Resizing images, and the gradients --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A resize is a weighted sum along the width and then the height. The weights
// and indices are tables that are computed at compile time where the sizes
// allow.
//
//===----------------------------------------------------------------------===//

#include "FunctionImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "Resampling.h"
#include "WindowAttributes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Bounds the sizes, which f32 must hold exactly, and the tables.
constexpr int64_t maxEntries = 1 << 24;

namespace {
using Table = std::vector<Taps>;
using GetTaps = std::function<Taps(int64_t dim, int64_t position)>;

/// The height and width before and after a resize.
struct Resize {
  SmallVector<int64_t> from, to;
};

/// Reads the attributes and operands that decide an op's weights.
using Method = std::function<FailureOr<GetTaps>(OpImporter &, const Resize &)>;
} // namespace

static FailureOr<SmallVector<int64_t>>
getConstantSizes(OpImporter &op, ArrayRef<OpFoldResult> sizes) {
  std::optional<SmallVector<int64_t>> values = getConstantIntValues(sizes);
  // Operand 1 gives those of the result.
  if (!values)
    return op.errorWithoutConstant(1)
           << "needs heights and widths that are known at compile "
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
    PDEV_TRY(sizes, getShapeOperand(op, index, 2));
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
  int32_t near = 0;
  for (auto [row, taps] : llvm::enumerate(table)) {
    // A short row repeats an index that is close, so that a piece of the rows
    // needs a short range.
    near = taps.empty() ? near : taps.front().index;
    std::fill_n(&indices[row * width], width, near);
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
    if (failed(requireSizes(op, op.operands[1], sizes)))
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
  return [=](OpImporter &op, const Resize &sizes) -> FailureOr<GetTaps> {
    bool aligns = op.getBool("align_corners");
    bool centers = sample != sampleArea && op.getBool("half_pixel_centers");
    if (aligns && centers)
      return op.error() << "cannot have both 'align_corners' and "
                           "'half_pixel_centers'";
    return GetTaps([=](int64_t dim, int64_t position) {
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
      return op.errorWithoutConstant(index)
             << "operand " << index << " must be known at compile time";
    pair.push_back(value.getValue().convertToFloat());
  }
  return pair;
}

static FailureOr<GetTaps> withKernel(OpImporter &op, const Resize &sizes) {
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
  return GetTaps([=](int64_t dim, int64_t position) {
    return sampleKernel(kernel, {scales[dim], translations[dim], antialiases},
                        sizes.from[dim], position);
  });
}

static bool hasDynamicExtents(OpImporter &op, bool hasSizeList) {
  auto isDynamic = [](const Tensor &image) {
    return image.getRank() == 4 &&
           ShapedType::isDynamicShape(image.getShape().slice(1, 2));
  };
  if (!hasSizeList)
    return isDynamic(op.operands[0]) || isDynamic(op.operands[1]);
  const Tensor &list = op.operands[1];
  return isDynamic(op.operands[0]) ||
         (list.getShape() == ArrayRef<int64_t>(2) &&
          llvm::any_of(llvm::seq<int64_t>(2), [&](int64_t dim) {
            return !op.state.evaluator.getElement(list, dim);
          }));
}

/// Nearest and linear sampling for sizes that the call decides. The taps are
/// formulas.
static FailureOr<Tensor> resizeAtRunTime(OpImporter &op, Tensor image,
                                         bool isLinear, bool isGradient) {
  bool aligns = op.getBool("align_corners"),
       centers = op.getBool("half_pixel_centers");
  bool hasSizeList = !isLinear || !isGradient;
  if (failed(op.requireRank(0, 4, 4)) ||
      (!hasSizeList && failed(op.requireRank(1, 4, 4))))
    return failure();
  PDEV_TRY(other,
           hasSizeList
               ? getShapeOperand(op, 1, 2)
               : Sizes(ArrayRef(op.getSizes(op.operands[1])).slice(1, 2)));
  Type real = op.getF32Type();
  for (int64_t axis : {2, 1}) {
    Sizes sizes = op.getSizes(image);
    Scalar from = op.size(std::exchange(sizes[axis], other[axis - 1])),
           to = op.size(sizes[axis]);
    if (isGradient)
      std::swap(from, to);
    if (failed(require(op, (from > 0) & (to > 0), "cannot resize from {} to {}",
                       {from, to})))
      return failure();
    Scalar corner = aligns ? select(to > 1, op.size(1), 0) : op.size(0);
    Scalar scale = convert(from - corner, real) / convert(to - corner, real);
    // Adds up what `term` gives for the index and the weight of each tap.
    auto sumTaps = [&](const Scalar &position,
                       function_ref<Scalar(Scalar, Scalar)> term) {
      auto clamp = [&](const Scalar &x) {
        return min(convert(max(x, 0), op.getIndexType()), from - 1);
      };
      Scalar at = (convert(position, real) + (centers ? 0.5 : 0)) * scale;
      if (!isLinear)
        return term(clamp(aligns ? at.apply<math::RoundOp>() : at), at.like(1));
      at = at - (centers ? 0.5 : 0);
      Scalar below = at.apply<math::FloorOp>();
      return term(clamp(below), below - at + 1) +
             term(clamp(at.apply<math::CeilOp>()), at - below);
    };
    auto weigh = [](const Scalar &x, const Scalar &weight) {
      return select(weight != 0, x * convert(weight, x.getType()), 0);
    };
    if (!isGradient) {
      image = op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
        return sumTaps(op.position(axis), [&](Scalar index, Scalar weight) {
          SmallVector<Value> at = op.getPositions(4);
          at[axis] = index;
          return weigh(op.extract(image, at), weight);
        });
      });
      continue;
    }
    SmallVector<int64_t> loops = op.getLoops(0, 4);
    loops[axis] = 4;
    sizes.push_back(to.asSize());
    Tensor terms =
        op.generate(sizes, {{image, loops}}, [&](ArrayRef<Scalar> x) {
          return sumTaps(op.position(4), [&](Scalar index, Scalar weight) {
            return weigh(x[0], select(index == op.position(axis), weight, 0));
          });
        });
    image = op.reduce(terms, 4, Combiner::Sum);
  }
  return image;
}

/// With `isLinear`, the sizes may be dynamic.
static Lowering interpolate(const Method &method, bool isGradient,
                            bool isLinear = false) {
  return [=](OpImporter &op) -> Lowered {
    Tensor image = op.convert(op.operands[0], op.getF32Type());
    PDEV_TRY(result, isLinear && hasDynamicExtents(op, !isGradient)
                         ? resizeAtRunTime(op, image, isLinear, isGradient)
                         : resize(op, image, method, isGradient,
                                  /*hasSizeList=*/!isGradient));
    return isGradient ? op.convert(result, op.operands[1].getElementType())
                      : result;
  };
}

static Lowering nearest(bool isGradient) {
  return [=](OpImporter &op) -> Lowered {
    if (hasDynamicExtents(op, /*hasSizeList=*/true))
      return resizeAtRunTime(op, op.operands[0], /*isLinear=*/false,
                             isGradient);
    return resize(op, op.operands[0], onGrid(sampleNearest), isGradient,
                  /*hasSizeList=*/true);
  };
}

OpFamily tf::getResizeOps() {
  constexpr bool forward = false, backward = true;
  Method linear = onGrid(sampleLinear), cubic = onGrid(sampleCubic);
  return {
      "Resizing",
      {
          {"ResizeNearestNeighbor", "Ti->T", Numbers, nearest(forward)},
          {"ResizeNearestNeighborGrad", "Ti->T", Numbers,
           computeInF32(nearest(backward))},
          {"ResizeBilinear", "Ti->a", Numbers,
           interpolate(linear, forward, /*isLinear=*/true)},
          {"ResizeBilinearGrad", "aT->T", Floats,
           interpolate(linear, backward, /*isLinear=*/true)},
          {"ResizeBicubic", "Ti->a", Numbers, interpolate(cubic, forward)},
          {"ResizeBicubicGrad", "aT->T", Floats, interpolate(cubic, backward)},
          {"ResizeArea", "Ti->a", Numbers,
           interpolate(onGrid(sampleArea), forward)},
          {"ScaleAndTranslate", "Tiaa->a", Numbers,
           interpolate(withKernel, forward)},
          {"ScaleAndTranslateGrad", "TTaa->T", Floats,
           interpolate(withKernel, backward)},
      }};
}

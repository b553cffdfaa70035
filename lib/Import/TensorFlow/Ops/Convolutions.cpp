//===- Convolutions.cpp - Convolutions and their gradients ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "WindowAttributes.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

namespace {
enum class Kind { Planar, Volumetric, Depthwise };

/// The input, filter or output of the forward convolution, or its gradient.
struct Role {
  /// As TensorFlow has it.
  Sizes sizes;
  /// With the groups as a dimension of their own.
  Sizes grouped;
  std::string labels;
};

/// One digit of a pdev.convolution.
struct Slide {
  int64_t stride, dilation;
  Padding padding;
};

/// What a convolution and its two gradients have in common.
class Convolution {
public:
  Convolution(OpImporter &op, Kind kind)
      : layout(DataFormat::read(op, kind == Kind::Volumetric ? 3 : 2)), op(op),
        kind(kind) {}

  LogicalResult configure(const Sizes &inputSizes, const Sizes &filterSizes);

  Tensor getOutput(const Tensor &x, const Tensor &weights);
  Tensor getInputGradient(const Tensor &weights, const Tensor &gradient);
  Tensor getFilterGradient(const Tensor &x, const Tensor &gradient);

  DataFormat layout;
  Role input, filter, output;

private:
  LogicalResult splitChannels(int64_t depth, int64_t features);
  Tensor convolve(const Tensor &lhs, const Role &left, const Tensor &rhs,
                  const Role &right, const Role &result,
                  ArrayRef<Slide> slides);

  OpImporter &op;
  Kind kind;
  /// Only the spatial ones.
  Windows windows;
};
} // namespace

LogicalResult Convolution::configure(const Sizes &inputSizes,
                                     const Sizes &filterSizes) {
  op.ignore({"use_cudnn_on_gpu"});
  std::optional<SmallVector<int64_t>> shape =
      getConstantIntValues(ArrayRef(filterSizes).take_back(2));
  // Operand 1 is the filter, or for its gradient the filter's sizes.
  if (!shape)
    return op.errorWithoutConstant(1)
           << "needs channel counts that are known at compile time";
  Sizes sizes(layout.getRank(), op.getIndexAttr(1));
  for (auto [dim, size] : llvm::zip(layout.getSpatialDims(), filterSizes))
    sizes[dim] = size;
  PDEV_TRY(all, readWindows(op, inputSizes, sizes, op.getInts("strides"),
                            op.getInts("dilations")));
  if (failed(requireTrivial(op, all[0], "batch")) ||
      failed(requireTrivial(op, all[layout.getChannelDim()], "channels")))
    return failure();
  for (int64_t dim : layout.getSpatialDims())
    windows.push_back(all[dim]);
  input.sizes = inputSizes;
  filter.sizes = filterSizes;
  output.sizes = getCounts(all);
  return splitChannels(shape->front(), shape->back());
}

/// Labels the groups `g`, and the input and output channels of one `c` and `f`.
LogicalResult Convolution::splitChannels(int64_t depth, int64_t features) {
  int64_t channelDim = layout.getChannelDim();

  int64_t channels =
      getConstantIntValue(input.sizes[channelDim]).value_or(depth);
  int64_t groups = 1;
  StringRef ofInput = "c", ofFilter = "cf", ofOutput = "f";
  if (kind == Kind::Depthwise) {
    channels = groups = depth;
    ofInput = "g";
    ofFilter = ofOutput = features == 1 ? "g" : "gf";
  } else if (channels != depth) {
    if (depth == 0 || channels == 0 || channels % depth != 0)
      return op.error() << "needs input channels that are a multiple of the "
                        << "filter's " << depth << ", but has " << channels;
    groups = channels / depth;
    if (features % groups != 0)
      return op.error() << "cannot split " << features
                        << " output channels into " << groups << " groups";
    features /= groups;
    ofInput = "gc";
    ofFilter = "cgf";
    ofOutput = "gf";
  }
  if (failed(op.requireEqual(input.sizes[channelDim], op.getIndexAttr(channels),
                             "channel counts")))
    return failure();
  output.sizes[channelDim] = (op.size(groups) * op.size(features)).asSize();

  auto addChannels = [&](Role &role, StringRef letters) {
    for (char letter : letters) {
      role.labels += letter;
      role.grouped.push_back(op.getIndexAttr(letter == 'g'   ? groups
                                             : letter == 'c' ? depth
                                                             : features));
    }
  };
  auto addDim = [](Role &role, int64_t dim, int64_t spatial) {
    role.labels += spatial < 0 ? "n" : std::to_string(spatial);
    role.grouped.push_back(role.sizes[dim]);
  };
  for (auto [role, letters] :
       {std::pair(&input, ofInput), std::pair(&output, ofOutput)}) {
    int64_t spatial = -1;
    for (int64_t dim : llvm::seq(layout.getRank())) {
      if (dim == channelDim)
        addChannels(*role, letters);
      else
        addDim(*role, dim, spatial++);
    }
  }
  for (int64_t dim : llvm::seq(layout.numSpatial))
    addDim(filter, dim, dim);
  addChannels(filter, ofFilter);
  return success();
}

Tensor Convolution::convolve(const Tensor &lhs, const Role &left,
                             const Tensor &rhs, const Role &right,
                             const Role &result, ArrayRef<Slide> slides) {
  // Sizes have been checked, so only a change of rank is a real reshape.
  auto arrange = [&](const Tensor &tensor, const Sizes &sizes) {
    if (tensor.getRank() != static_cast<int64_t>(sizes.size()))
      return op.reshape(tensor, sizes);
    SmallVector<int64_t> shape(tensor.getShape());
    for (auto [known, size] : llvm::zip_equal(shape, sizes))
      known = getConstantIntValue(size).value_or(known);
    return tensor.like(
        castValue(op, op.getLoc(), tensor.getType().clone(shape), tensor));
  };
  OpFoldResult zero = op.getIndexAttr(0);
  // The op's paddings are static. The others are applied before it.
  SmallVector<Padding> before(left.labels.size(), {zero, zero});
  SmallVector<int64_t> strides, lows, highs, dilations, inputDilations;
  for (auto [index, slide] : llvm::enumerate(slides)) {
    Padding padding = slide.padding;
    if (isa<Value>(padding.low) || isa<Value>(padding.high))
      std::swap(padding, before[left.labels.find(std::to_string(index))]);
    strides.push_back(slide.stride);
    lows.push_back(*getConstantIntValue(padding.low));
    highs.push_back(*getConstantIntValue(padding.high));
    dilations.push_back(slide.dilation);
    inputDilations.push_back(padding.dilation);
  }
  Value padded =
      applyPadding(op, arrange(lhs, left.grouped), before, op.constant(lhs, 0));
  Value kernel = arrange(rhs, right.grouped);
  auto convolution = ConvolutionOp::create(
      op, lhs.getType(), padded, kernel,
      left.labels + "," + right.labels + "->" + result.labels, strides, lows,
      highs, dilations, inputDilations);
  convolution.getResult().setType(
      convolution.inferType(convolution->getOperandTypes()));
  return arrange(lhs.like(convolution), result.sizes);
}

Tensor Convolution::getOutput(const Tensor &x, const Tensor &weights) {
  auto slides = llvm::map_to_vector(windows, [](const Window &window) {
    return Slide{window.stride, window.dilation, {window.low, window.high}};
  });
  return convolve(x, input, weights, filter, output, slides);
}

/// The gradient, spread out by the strides, meets the mirrored filter.
Tensor Convolution::getInputGradient(const Tensor &weights,
                                     const Tensor &gradient) {
  // The input channels go last, where the product runs along them.
  Role mirrored = filter;
  if (size_t at = filter.labels.find('c'); at != std::string::npos) {
    std::rotate(mirrored.labels.begin() + at, mirrored.labels.begin() + at + 1,
                mirrored.labels.end());
    std::rotate(mirrored.grouped.begin() + at,
                mirrored.grouped.begin() + at + 1, mirrored.grouped.end());
  }
  AffineAccess access{op.reshape(weights, filter.grouped), {}};
  for (char label : filter.labels)
    access.indices.push_back(op.getAffineDimExpr(mirrored.labels.find(label)));
  SmallVector<Slide> slides;
  for (auto [index, window] : llvm::zip(access.indices, windows)) {
    index = window.size - 1 - index;
    Scalar low = op.size(window.low);
    Scalar high = op.size(window.extent) + low -
                  op.size(getDilatedSize(op, window.count, window.stride));
    slides.push_back({1,
                      window.dilation,
                      {(op.size(window.span) - 1 - low).asSize(), high.asSize(),
                       window.stride}});
  }
  Tensor kernel =
      accumulate(op, mirrored.grouped, {}, access, op.constant(weights, 0),
                 [](ArrayRef<Scalar> x) { return x[0]; });
  return convolve(gradient, output, kernel, mirrored, input, slides);
}

/// The gradient is the kernel, and strides and dilations change places.
Tensor Convolution::getFilterGradient(const Tensor &x, const Tensor &gradient) {
  auto slides = llvm::map_to_vector(windows, [&](const Window &window) {
    Scalar used = op.size(getDilatedSize(op, window.count, window.stride)) +
                  op.size(window.span) - 1;
    Scalar high = used - op.size(window.extent) - op.size(window.low);
    return Slide{window.dilation, window.stride, {window.low, high.asSize()}};
  });
  return convolve(x, input, gradient, output, filter, slides);
}

static Lowering forward(Kind kind) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0], filter = op.operands[1];
    Convolution convolution(op, kind);
    if (failed(convolution.layout.require(op, 0)) ||
        failed(convolution.layout.require(op, 1)) ||
        failed(convolution.configure(op.getSizes(input), op.getSizes(filter))))
      return failure();
    return convolution.getOutput(input, filter);
  });
}

/// The first operand may list only the spatial sizes.
static FailureOr<Sizes> getInputSizes(OpImporter &op,
                                      const DataFormat &layout) {
  if (op.operands[0].getShape() != ArrayRef(layout.numSpatial))
    return getShapeOperand(op, 0, layout.getRank());
  PDEV_TRY(spatial, getShapeOperand(op, 0, layout.numSpatial));
  Sizes sizes = op.getSizes(op.operands[2]);
  sizes[layout.getChannelDim()] =
      op.getSizes(op.operands[1])[layout.numSpatial];
  for (auto [dim, size] : llvm::zip_equal(layout.getSpatialDims(), spatial))
    sizes[dim] = size;
  return sizes;
}

static Lowering inputGradient(Kind kind) {
  return computeGradientInF32([=](OpImporter &op) -> Lowered {
    Convolution convolution(op, kind);
    if (failed(convolution.layout.require(op, 1)) ||
        failed(convolution.layout.require(op, 2)))
      return failure();
    PDEV_TRY(sizes, getInputSizes(op, convolution.layout));
    if (failed(convolution.configure(sizes, op.getSizes(op.operands[1]))) ||
        failed(requireSizes(op, op.operands[2], convolution.output.sizes)))
      return failure();
    if (!op.operands[1].getType().hasStaticShape())
      return op.error() << "needs a filter shape that is known at compile time";
    return convolution.getInputGradient(op.operands[1], op.operands[2]);
  });
}

static Lowering filterGradient(Kind kind) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    Convolution convolution(op, kind);
    PDEV_TRY(sizes, getShapeOperand(op, 1, convolution.layout.getRank()));
    if (failed(convolution.layout.require(op, 0)) ||
        failed(convolution.configure(op.getSizes(op.operands[0]), sizes)) ||
        failed(requireSizes(op, op.operands[2], convolution.output.sizes)))
      return failure();
    return convolution.getFilterGradient(op.operands[0], op.operands[2]);
  });
}

OpFamily tf::getConvolutionOps() {
  using enum Kind;
  return {
      "Convolutions",
      {
          {"Conv2D", "TT->T", Numbers, forward(Planar)},
          {"Conv2DBackpropInput", "iTT->T", Numbers, inputGradient(Planar)},
          {"Conv2DBackpropFilter", "TiT->T", Floats, filterGradient(Planar)},
          {"Conv3D", "TT->T", Floats, forward(Volumetric)},
          {"Conv3DBackpropInputV2", "iTT->T", Floats,
           inputGradient(Volumetric)},
          {"Conv3DBackpropFilterV2", "TiT->T", Floats,
           filterGradient(Volumetric)},
          {"DepthwiseConv2dNative", "TT->T", Floats, forward(Depthwise)},
          {"DepthwiseConv2dNativeBackpropInput", "iTT->T", Floats,
           inputGradient(Depthwise)},
          {"DepthwiseConv2dNativeBackpropFilter", "TiT->T", Floats,
           filterGradient(Depthwise)},
      }};
}

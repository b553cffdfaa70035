//===- Convolution.cpp - A convolution as linalg --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Most products with a dilated input are with its zeros. Results a dilation
// apart meet the same taps of the kernel, so each such phase is computed as a
// smaller convolution of the input as it is.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "Tensors/Structured/Expansions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using Sizes = SmallVector<OpFoldResult>;

/// Each phase is a kernel to compile.
constexpr int64_t maxPhases = 64;

namespace {
struct Window {
  int64_t stride, low, high, dilation, inputDilation;
};

/// A convolution, or the part of one that gives a strided slice of its result.
struct Convolution {
  ConvolutionOp::Labels labels;
  Value input, kernel;
  SmallVector<Window> windows;
};

/// Every `step`th element of one dimension.
struct StridedSlice {
  StridedSlice(ImplicitLocOpBuilder &b, Value tensor, size_t dim, int64_t first,
               int64_t step)
      : sizes(tensor::getMixedSizes(b, b.getLoc(), tensor)),
        offsets(sizes.size(), b.getIndexAttr(0)),
        steps(sizes.size(), b.getIndexAttr(1)),
        count(llvm::divideCeilSigned(*getConstantIntValue(sizes[dim]) - first,
                                     step)) {
    sizes[dim] = b.getIndexAttr(count);
    offsets[dim] = b.getIndexAttr(first);
    steps[dim] = b.getIndexAttr(step);
  }

  Value extract(ImplicitLocOpBuilder &b, Value tensor) const {
    return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, steps);
  }

  Sizes sizes, offsets, steps;
  int64_t count;
};
} // namespace

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static Value createZero(ImplicitLocOpBuilder &b, Value tensor) {
  return arith::ConstantOp::create(
      b, b.getZeroAttr(cast<ShapedType>(tensor.getType()).getElementType()));
}

static Value padInput(ImplicitLocOpBuilder &b, const Convolution &convolution) {
  SmallVector<Padding> paddings;
  for (char label : convolution.labels.input) {
    Window window = llvm::isDigit(label) ? convolution.windows[label - '0']
                                         : Window{1, 0, 0, 1, 1};
    paddings.push_back({b.getIndexAttr(window.low), b.getIndexAttr(window.high),
                        window.inputDilation});
  }
  return applyPadding(b, convolution.input, paddings,
                      createZero(b, convolution.input));
}

/// The sums run in the input's order, so that neighbouring loops can merge.
static Value addProducts(ImplicitLocOpBuilder &b,
                         const Convolution &convolution, Value sums) {
  const ConvolutionOp::Labels &labels = convolution.labels;
  std::string summed;
  for (char label : labels.input)
    if (llvm::isDigit(label) || !labels.result.contains(label))
      summed += label;
  auto getParallel = [&](char label) {
    return b.getAffineDimExpr(labels.result.find(label));
  };
  auto getLoop = [&](char label) {
    size_t place = summed.find(label);
    return place == std::string::npos
               ? getParallel(label)
               : b.getAffineDimExpr(labels.result.size() + place);
  };
  auto getInputIndex = [&](char label) {
    if (!llvm::isDigit(label))
      return getLoop(label);
    const Window &window = convolution.windows[label - '0'];
    return getParallel(label) * window.stride +
           getLoop(label) * window.dilation;
  };
  SmallVector<utils::IteratorType> iterators(labels.result.size(),
                                             utils::IteratorType::parallel);
  iterators.append(summed.size(), utils::IteratorType::reduction);
  auto getMap = [&](StringRef own, function_ref<AffineExpr(char)> getIndex) {
    return AffineMap::get(iterators.size(), 0,
                          llvm::map_to_vector(own, getIndex), b.getContext());
  };
  AffineMap maps[] = {getMap(labels.input, getInputIndex),
                      getMap(labels.kernel, getLoop),
                      getMap(labels.result, getParallel)};
  auto body = [&](OpBuilder &, Location, ValueRange x) {
    Value sum;
    if (x[0].getType().isFloat())
      sum =
          arith::AddFOp::create(b, x[2], arith::MulFOp::create(b, x[0], x[1]));
    else
      sum =
          arith::AddIOp::create(b, x[2], arith::MulIOp::create(b, x[0], x[1]));
    linalg::YieldOp::create(b, sum);
  };
  Value operands[] = {padInput(b, convolution), convolution.kernel};
  return linalg::GenericOp::create(b, sums.getType(), operands, sums, maps,
                                   iterators, body)
      .getResult(0);
}

/// Adds the convolution to `sums`, in at most `budget` phases.
static Value accumulate(ImplicitLocOpBuilder &b, const Convolution &whole,
                        Value sums, int64_t budget);

static Value accumulatePhases(ImplicitLocOpBuilder &b, const Convolution &whole,
                              size_t index, Value sums, int64_t budget) {
  const Window &window = whole.windows[index];
  char digit = llvm::hexdigit(index);
  size_t kernelDim = whole.labels.kernel.find(digit);
  size_t resultDim = whole.labels.result.find(digit);
  int64_t size = getShape(whole.input)[whole.labels.input.find(digit)];
  int64_t period = window.inputDilation;
  int64_t common = std::gcd(period, window.dilation);
  int64_t tapStep = period / common, dilation = window.dilation / common;
  for (int64_t tap :
       llvm::seq(std::min(tapStep, getShape(whole.kernel)[kernelDim]))) {
    // The first window in which this tap meets an element of the input.
    int64_t start = window.low - tap * window.dilation;
    int64_t phase = llvm::mod(start, period);
    if (phase >= getShape(sums)[resultDim])
      continue;
    StridedSlice taps(b, whole.kernel, kernelDim, tap, tapStep);
    StridedSlice outputs(b, sums, resultDim, phase, period);
    int64_t low = (start - phase) / period;
    int64_t high = outputs.count + (taps.count - 1) * dilation - size - low;
    Convolution part = whole;
    part.kernel = taps.extract(b, whole.kernel);
    part.windows[index] = {1, low, high, dilation, 1};
    Value updated =
        accumulate(b, part, outputs.extract(b, sums), budget / period);
    sums = tensor::InsertSliceOp::create(b, updated, sums, outputs.offsets,
                                         outputs.sizes, outputs.steps);
  }
  return sums;
}

static Value accumulate(ImplicitLocOpBuilder &b, const Convolution &whole,
                        Value sums, int64_t budget) {
  // Linalg's verifier would take the last window to be out of bounds.
  if (llvm::is_contained(getShape(sums), 0) ||
      llvm::is_contained(getShape(whole.kernel), 0))
    return sums;
  for (auto [index, window] : llvm::enumerate(whole.windows)) {
    size_t dim = whole.labels.result.find(llvm::hexdigit(index));
    if (window.inputDilation > 1 && window.inputDilation <= budget &&
        window.stride == 1 && ShapedType::isStatic(getShape(sums)[dim]))
      return accumulatePhases(b, whole, index, sums, budget);
  }
  return addProducts(b, whole, sums);
}

static Value countWindows(ImplicitLocOpBuilder &b, const Window &window,
                          OpFoldResult input, OpFoldResult kernel) {
  auto getIndex = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  Value room = b.createOrFold<arith::SubIOp>(
      getDilatedSize(b, input, window.inputDilation),
      getDilatedSize(b, kernel, window.dilation));
  room = b.createOrFold<arith::AddIOp>(
      room, getIndex(window.low + window.high + window.stride));
  room = b.createOrFold<arith::MaxSIOp>(room, getIndex(0));
  return b.createOrFold<arith::DivSIOp>(room, getIndex(window.stride));
}

structured::Values structured::lower(ImplicitLocOpBuilder &b,
                                     ConvolutionOp op) {
  Convolution whole{op.getLabels(), op.getInput(), op.getKernel(), {}};
  for (auto [stride, low, high, dilation, inputDilation] :
       llvm::zip_equal(op.getStrides(), op.getLow(), op.getHigh(),
                       op.getDilations(), op.getInputDilations()))
    whole.windows.push_back({stride, low, high, dilation, inputDilation});

  const ConvolutionOp::Labels &labels = whole.labels;
  Sizes input = tensor::getMixedSizes(b, b.getLoc(), whole.input);
  Sizes kernel = tensor::getMixedSizes(b, b.getLoc(), whole.kernel), sizes;
  for (auto [label, size] :
       llvm::zip_equal(labels.result, op.getType().getShape())) {
    size_t ofInput = labels.input.find(label);
    size_t ofKernel = labels.kernel.find(label);
    if (ShapedType::isStatic(size))
      sizes.push_back(b.getIndexAttr(size));
    else if (llvm::isDigit(label))
      sizes.push_back(countWindows(b, whole.windows[label - '0'],
                                   input[ofInput], kernel[ofKernel]));
    else
      sizes.push_back(ofInput == StringRef::npos ? kernel[ofKernel]
                                                 : input[ofInput]);
  }
  Value empty =
      tensor::EmptyOp::create(b, sizes, op.getType().getElementType());
  Value zeros =
      linalg::FillOp::create(b, createZero(b, empty), empty).getResult(0);
  return {accumulate(b, whole, zeros, maxPhases)};
}

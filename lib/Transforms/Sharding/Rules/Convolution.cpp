//===- Convolution.cpp - The rule of convolutions -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each letter is a factor. A digit is two: the windows, and the taps of the
// kernel, which are summed over. If either is split, a device fetches the part
// of the padded input that its own cover.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
struct ConvolutionRule {
  static void declare(ConvolutionOp op, FactorRule &rule) {
    ConvolutionOp::Labels labels = op.getLabels();
    DimRules &input = rule[op.getInputMutable()].dims,
             &kernel = rule[op.getKernelMutable()].dims;
    DimRules &result = rule[op.getResult()].dims =
        rule.addFactors(labels.result.size());
    for (auto [label, dim] : llvm::zip_equal(labels.kernel, kernel)) {
      size_t shared =
          llvm::isDigit(label) ? StringRef::npos : labels.result.find(label);
      dim = shared == StringRef::npos ? rule.addFactor({.isReduced = true})
                                      : result[shared];
      rule[dim].isWhole |=
          rule[dim].isReduced && op.getType().getElementType().isInteger(1);
    }
    bool isStatic = llvm::all_of(rule.tensors, [](const TensorRule &tensor) {
      return ShapedType::isStaticShape(getShape(tensor.value.getType()));
    });
    for (auto [label, dim] : llvm::zip_equal(labels.input, input)) {
      size_t ofResult = labels.result.find(label),
             ofKernel = labels.kernel.find(label);
      dim = ofResult == StringRef::npos ? kernel[ofKernel] : result[ofResult];
      if (!llvm::isDigit(label))
        continue;
      rule[dim].isWhole |= !isStatic;
      rule[kernel[ofKernel]].isWhole |= !isStatic;
      // In the gradient of a kernel, it is the taps that span the input.
      bool followsTaps = op.getKernel().getType().getDimSize(ofKernel) >
                         op.getType().getDimSize(ofResult);
      dim = (followsTaps ? kernel[ofKernel] : dim).shifted();
    }
  }

  static Values build(ConvolutionOp op, PieceBuilder &b) {
    ConvolutionOp::Labels labels = op.getLabels();
    Piece input = b.get(op.getInput()), kernel = b.get(op.getKernel()),
          result = b.get(op.getResult());
    SmallVector<int64_t> lows(op.getLow()), highs(op.getHigh()),
        inputDilations(op.getInputDilations());
    // What is fetched, and the part of that, once dilated, which the windows
    // cover.
    Box box(labels.input.size()), covered = box;
    // The windows that are computed, and those of them that the device keeps.
    SmallVector<int64_t> computed(getShape(b.getLocalType(result)));
    Box kept(computed.size());
    SmallVector<Padding> dilations(box.size(),
                                   {b.getIndexAttr(0), b.getIndexAttr(0)});
    for (auto [dim, label] : llvm::enumerate(labels.input)) {
      auto ofResult = static_cast<int64_t>(labels.result.find(label)),
           ofKernel = static_cast<int64_t>(labels.kernel.find(label));
      if (!llvm::isDigit(label) ||
          !(input.isSplit(static_cast<int64_t>(dim)) ||
            kernel.isSplit(ofKernel) || result.isSplit(ofResult)))
        continue;
      size_t digit = label - '0';
      int64_t stride = op.getStrides()[digit],
              dilation = op.getDilations()[digit],
              period = std::exchange(inputDilations[digit], 1);
      Span windows = b.getSpan(result, ofResult),
           taps = b.getSpan(kernel, ofKernel);
      if (period > 1 && stride == 1 && windows.size > 0 &&
          !kernel.isSplit(ofKernel)) {
        // From a multiple of the period on, all devices see the same pattern of
        // zeros, which are then never stored or multiplied.
        const Split &split = result.layout.dims[ofResult];
        bool isAligned =
            split.isWhole() || split.block % period == 0 ||
            (b.grid.isEven(split, getShape(result.type)[ofResult]) &&
             windows.size % period == 0);
        if (!isAligned) {
          kept[ofResult] = {windows.start - windows.start / period * period,
                            windows.size};
          computed[ofResult] += period - 1;
        }
        int64_t skipped = llvm::divideFloorSigned(lows[digit], period),
                reach = computed[ofResult] + (taps.size - 1) * dilation;
        lows[digit] -= skipped * period;
        box[dim] = {
            windows.start / period - skipped,
            std::max<int64_t>(
                llvm::divideCeilSigned(reach - lows[digit], period), 1)};
        highs[digit] = reach - lows[digit] - (box[dim]->size - 1) * period - 1;
        inputDilations[digit] = period;
        continue;
      }
      Index start =
          windows.start * stride + taps.start * dilation - lows[digit];
      int64_t size =
          windows.size == 0 || taps.size == 0
              ? 0
              : (windows.size - 1) * stride + (taps.size - 1) * dilation + 1;
      lows[digit] = highs[digit] = 0;
      box[dim] = {
          start / period,
          size == 0 ? 0 : llvm::divideCeilSigned(size + period - 1, period)};
      if (period == 1)
        continue;
      dilations[dim] = {b.getIndexAttr(0), b.getIndexAttr(period - 1), period};
      covered[dim] = {start - box[dim]->start * period, size};
    }

    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(op.getType().getElementType()));
    if (hasSpan(box))
      input.local = b.fetch(input, box, b.createBox(input, box, zero));
    auto type = cast<RankedTensorType>(b.getLocalType(result));
    if (type.hasStaticShape() &&
        (isEmpty(type) || isEmpty(kernel.local.getType())))
      return linalg::FillOp::create(
                 b, zero,
                 tensor::EmptyOp::create(b, type, ValueRange()).getResult())
          .getResults();
    if (hasSpan(covered)) {
      Value dilated = applyPadding(b, input.local, dilations, zero);
      input.local =
          b.fetch({dilated, dilated.getType(), Layout(box.size())}, covered);
    }
    Value local = ConvolutionOp::create(
        b, type.clone(computed), input.local, kernel.local, op.getLayout(),
        op.getStrides(), lows, highs, op.getDilations(), inputDilations);
    return {hasSpan(kept)
                ? b.fetch({local, local.getType(), Layout(kept.size())}, kept)
                : local};
  }
};
} // namespace

void sharding::registerConvolutionRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PdevDialect *) {
    attachRule<ConvolutionRule, ConvolutionOp>(context);
  });
}

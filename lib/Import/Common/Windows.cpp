//===- Windows.cpp - Sliding windows --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Windows.h"

#include "ParallelDevice/Dialect/Utils/Padding.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Sizes frontend::getCounts(ArrayRef<Window> windows) {
  return llvm::map_to_vector(windows,
                             [](const Window &window) { return window.count; });
}

Tensor frontend::padWindows(TensorBuilder &b, const Tensor &input,
                            ArrayRef<Window> windows, const Scalar &filler) {
  auto paddings = llvm::map_to_vector(windows, [](const Window &window) {
    return Padding{window.low, window.high};
  });
  return input.like(applyPadding(b, input, paddings, filler));
}

Tensor frontend::accumulate(TensorBuilder &b, ArrayRef<OpFoldResult> sizes,
                            ArrayRef<int64_t> taps,
                            ArrayRef<AffineAccess> inputs,
                            const Scalar &initial,
                            TensorBuilder::Formula formula) {
  Tensor start = b.fill(sizes, initial);
  // Linalg's verifier would take the last window to be out of bounds.
  if (llvm::is_contained(start.getShape(), 0))
    return start;
  AffineMap loops = b.getMultiDimIdentityMap(sizes.size() + taps.size());
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (const AffineAccess &input : inputs) {
    operands.push_back(input.tensor);
    maps.push_back(
        AffineMap::get(loops.getNumDims(), 0, input.indices, b.getContext()));
  }
  // As in linalg's pooling ops, an unread operand gives the inner loops' sizes.
  if (!taps.empty()) {
    operands.push_back(tensor::EmptyOp::create(b, taps, initial.getType()));
    maps.push_back(loops.getMinorSubMap(taps.size()));
  }
  maps.push_back(loops.getSliceMap(0, sizes.size()));
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  iterators.append(taps.size(), utils::IteratorType::reduction);
  auto body = [&](OpBuilder &, Location, ValueRange arguments) {
    SmallVector<Scalar> elements;
    for (auto [input, argument] : llvm::zip(inputs, arguments))
      elements.push_back({&b, argument, input.tensor.isUnsigned});
    elements.push_back(initial.like(arguments.back()));
    linalg::YieldOp::create(b, formula(elements).value);
  };
  return start.like(linalg::GenericOp::create(b, start.getType(), operands,
                                              start.value, maps, iterators,
                                              body)
                        .getResult(0));
}

Tensor frontend::reduceWindows(TensorBuilder &b, const Tensor &padded,
                               ArrayRef<Window> windows,
                               ArrayRef<Tensor> perWindow,
                               const Scalar &initial,
                               TensorBuilder::Formula formula) {
  SmallVector<AffineExpr> outer, inner;
  SmallVector<int64_t> taps;
  for (auto [dim, window] : llvm::enumerate(windows)) {
    outer.push_back(b.getAffineDimExpr(dim));
    inner.push_back(outer.back() * window.stride);
    if (window.size == 1)
      continue;
    AffineExpr tap = b.getAffineDimExpr(windows.size() + taps.size());
    inner.back() = inner.back() + tap * window.dilation;
    taps.push_back(window.size);
  }
  SmallVector<AffineAccess> inputs = {{padded, inner}};
  for (const Tensor &tensor : perWindow)
    inputs.push_back({tensor, outer});
  return accumulate(b, getCounts(windows), taps, inputs, initial, formula);
}

Tensor frontend::sumWindows(TensorBuilder &b, const Tensor &input,
                            ArrayRef<Window> windows) {
  Scalar zero = b.constant(input, 0);
  return reduceWindows(b, padWindows(b, input, windows, zero), windows, {},
                       zero, [](ArrayRef<Scalar> x) { return x[1] + x[0]; });
}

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
  return accumulateAll(b, sizes, taps, inputs, initial,
                       [&](ArrayRef<Scalar> x) {
                         return SmallVector<Scalar>{formula(x)};
                       })
      .front();
}

SmallVector<Tensor> frontend::accumulateAll(
    TensorBuilder &b, ArrayRef<OpFoldResult> sizes, ArrayRef<int64_t> taps,
    ArrayRef<AffineAccess> inputs, ArrayRef<Scalar> initial,
    function_ref<SmallVector<Scalar>(ArrayRef<Scalar>)> formula) {
  SmallVector<Tensor> results;
  for (const Scalar &first : initial)
    results.push_back(b.fill(sizes, first));
  // Linalg's verifier would take the last window to be out of bounds.
  if (llvm::is_contained(results.front().getShape(), 0) ||
      llvm::is_contained(taps, 0))
    return results;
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
    operands.push_back(
        tensor::EmptyOp::create(b, taps, initial.front().getType()));
    maps.push_back(loops.getMinorSubMap(taps.size()));
  }
  maps.append(results.size(), loops.getSliceMap(0, sizes.size()));
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  iterators.append(taps.size(), utils::IteratorType::reduction);
  auto body = [&](OpBuilder &, Location, ValueRange arguments) {
    SmallVector<Scalar> elements;
    for (auto [input, argument] : llvm::zip(inputs, arguments))
      elements.push_back({&b, argument, input.tensor.isUnsigned});
    for (auto [first, argument] :
         llvm::zip_equal(initial, arguments.take_back(initial.size())))
      elements.push_back(first.like(argument));
    linalg::YieldOp::create(b, llvm::to_vector_of<Value>(formula(elements)));
  };
  auto starts = llvm::to_vector_of<Value>(results);
  auto op = linalg::GenericOp::create(b, ValueRange(starts).getTypes(),
                                      operands, starts, maps, iterators, body);
  for (auto [result, value] : llvm::zip_equal(results, op.getResults()))
    result.value = value;
  return results;
}

std::pair<SmallVector<AffineExpr>, SmallVector<int64_t>>
frontend::getWindowLoops(TensorBuilder &b, ArrayRef<Window> windows) {
  SmallVector<AffineExpr> indices;
  SmallVector<int64_t> taps;
  for (auto [dim, window] : llvm::enumerate(windows)) {
    indices.push_back(b.getAffineDimExpr(dim) * window.stride);
    if (window.size == 1)
      continue;
    AffineExpr tap = b.getAffineDimExpr(windows.size() + taps.size());
    indices.back() = indices.back() + tap * window.dilation;
    taps.push_back(window.size);
  }
  return {indices, taps};
}

Tensor frontend::reduceWindows(TensorBuilder &b, const Tensor &padded,
                               ArrayRef<Window> windows,
                               ArrayRef<Tensor> perWindow,
                               const Scalar &initial,
                               TensorBuilder::Formula formula) {
  auto [indices, taps] = getWindowLoops(b, windows);
  SmallVector<AffineAccess> inputs = {{padded, indices}};
  for (const Tensor &tensor : perWindow)
    inputs.push_back(
        {tensor, llvm::to_vector(
                     b.getMultiDimIdentityMap(windows.size()).getResults())});
  return accumulate(b, getCounts(windows), taps, inputs, initial, formula);
}

Tensor frontend::sumWindows(TensorBuilder &b, const Tensor &input,
                            ArrayRef<Window> windows) {
  Scalar zero = b.constant(input, 0);
  return reduceWindows(b, padWindows(b, input, windows, zero), windows, {},
                       zero, [](ArrayRef<Scalar> x) { return x[1] + x[0]; });
}

/// Element `q * stride + r` is at place `r + j * stride` of window `q - j`, so
/// with `q` and `r` as dimensions only windows that come near are visited.
Tensor frontend::spreadWindows(TensorBuilder &b, ArrayRef<Window> windows,
                               ArrayRef<Tensor> perWindow,
                               TensorBuilder::Formula formula) {
  struct Loops {
    std::optional<int64_t> remainder, tap;
  };
  OpFoldResult none = b.getIndexAttr(0);
  int64_t rank = windows.size() + llvm::count_if(windows, [](const Window &w) {
                   return w.stride > 1;
                 });
  Sizes sizes, merged;
  SmallVector<int64_t> taps;
  SmallVector<Loops> loops;
  SmallVector<AffineExpr> indices;
  SmallVector<Padding> paddings, crops;
  for (const Window &window : windows) {
    Loops &own = loops.emplace_back();
    indices.push_back(b.getAffineDimExpr(sizes.size()));
    if (window.isTrivial()) {
      sizes.push_back(window.extent);
      merged.push_back(window.extent);
      paddings.push_back({none, none});
      crops.push_back({none, none});
      continue;
    }
    Scalar stride = b.size(window.stride), low = b.size(window.low);
    Scalar end = b.size(window.extent) + low;
    Scalar quotients = (end + stride - 1) / stride;
    sizes.push_back(quotients.asSize());
    merged.push_back((quotients * stride).asSize());
    if (window.stride > 1) {
      own.remainder = sizes.size();
      sizes.push_back(stride.asSize());
    }
    int64_t reach = (window.size - 1) / window.stride;
    if (reach > 0) {
      own.tap = rank + taps.size();
      taps.push_back(reach + 1);
      indices.back() = indices.back() + reach - b.getAffineDimExpr(*own.tap);
    }
    paddings.push_back(
        {b.getIndexAttr(reach), (quotients - b.size(window.count)).asSize()});
    crops.push_back({(-low).asSize(), (end - quotients * stride).asSize()});
  }

  SmallVector<AffineAccess> inputs;
  for (const Tensor &tensor : perWindow)
    inputs.push_back(
        {tensor.like(applyPadding(b, tensor, paddings, b.constant(tensor, 0))),
         indices});
  Scalar zero = b.constant(perWindow.front(), 0);
  Tensor sums =
      accumulate(b, sizes, taps, inputs, zero, [&](ArrayRef<Scalar> x) {
        Scalar place = b.size(0), isInside = place == 0;
        for (auto [window, own] : llvm::zip_equal(windows, loops)) {
          Scalar at = own.remainder ? b.position(*own.remainder) : b.size(0);
          if (own.tap)
            at = at + b.position(*own.tap) * b.size(window.stride);
          if (window.size % window.stride != 0)
            isInside = isInside & (at < b.size(window.size));
          place = place * b.size(window.size) + at;
        }
        SmallVector<Scalar> arguments(x.drop_back());
        arguments.push_back(convert(place, b.getI32Type()));
        return x.back() + select(isInside, formula(arguments), 0);
      });
  return sums.like(applyPadding(b, b.reshape(sums, merged), crops, zero));
}

//===- Kernels.cpp - What the emitters of kernels share -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "ParallelDevice/Dialect/Ops.h"
#include <numeric>

using namespace mlir;
using namespace mlir::pdev;

LoopList pdev::sortByStride(LoopList loops, size_t operand) {
  auto getStride = [&](const LoopNest::Loop &loop) {
    return getConstantIntValue(loop.strides[operand]);
  };
  if (llvm::all_of(loops,
                   [&](auto &loop) { return getStride(loop).has_value(); }))
    for (auto *next = loops.begin(); next != loops.end(); ++next)
      std::rotate(std::upper_bound(loops.begin(), next, *next,
                                   [&](auto &x, auto &y) {
                                     return std::abs(*getStride(x)) >
                                            std::abs(*getStride(y));
                                   }),
                  next, next + 1);
  return loops;
}

SmallVector<Value> pdev::getSizes(ArrayRef<LoopNest::Loop> loops) {
  return llvm::map_to_vector(loops, [](auto &loop) { return loop.size; });
}

Position pdev::advance(KernelBuilder &b, const LoopNest &nest,
                       Position position, ArrayRef<LoopNest::Loop> loops,
                       ValueRange coordinates) {
  position.pointers = nest.advance(b, position.pointers, loops, coordinates);
  for (auto [loop, at] : llvm::zip_equal(loops, coordinates))
    if (loop.indexedDim)
      position.indices[*loop.indexedDim] = at;
  return position;
}

SmallVector<Value> pdev::loadOutputs(KernelBuilder &b, const LoopNest &nest,
                                     const Position &position, int64_t width) {
  if (nest.start)
    return {b.widen(nest.start, width)};
  SmallVector<Value> values;
  for (auto [output, pointer] :
       llvm::zip_equal(nest.getOutputs(),
                       ArrayRef(position.pointers).drop_front(nest.numInputs)))
    values.push_back(b.load(pointer, output.elementType, nest.one, width));
  return values;
}

void pdev::storeOutputs(KernelBuilder &b, const LoopNest &nest,
                        const Position &position, SmallVector<Value> values,
                        const LoopNest::Loop *lanes, int64_t width) {
  if (nest.epilogue)
    values[0] =
        emitFormula(b, nest, nest.epilogue, position, lanes, width, values[0]);
  for (auto [value, pointer] : llvm::zip_equal(
           values, ArrayRef(position.pointers).drop_front(nest.numInputs)))
    b.store(value, pointer, nest.one);
}

int64_t pdev::chooseWidth(const LoopNest &nest,
                          ArrayRef<LoopNest::Loop> loops) {
  if (loops.empty() || !canVectorize(nest) || !nest.tables.empty() ||
      !nest.body->getOps<CheckOp>().empty())
    return 1;
  // Only the lone loop of an elementwise op may have a remainder.
  int64_t width = loops.size() == 1 && !loops.back().isReduction
                      ? PDEV_GPU_ALIGNMENT
                      : getConstantIntValue(loops.back().size).value_or(1);
  for (auto [index, operand] : llvm::enumerate(nest.operands)) {
    Value stride = loops.back().strides[index];
    if (isZeroInteger(stride) &&
        (index < nest.numInputs || loops.back().isReduction))
      continue;
    if (!isOneInteger(stride))
      return 1;
    width = std::gcd(width, operand.offsetFactor);
    width =
        std::gcd(width, PDEV_GPU_ALIGNMENT / getByteWidth(operand.elementType));
    for (const LoopNest::Loop &outer : loops.drop_back())
      width = std::gcd(width,
                       getConstantIntValue(outer.strides[index]).value_or(1));
  }
  // More lanes of a long body would only cost registers.
  constexpr size_t longBody = 32;
  return nest.body->getOperations().size() > longBody ? std::gcd(width, 4)
                                                      : width;
}

//===- Matmul.cpp - Loop nests that multiply matrices ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

/// Removes the longest loop that `fits`.
static std::optional<Loop> takeLoop(SmallVectorImpl<Loop> &loops,
                                    function_ref<bool(const Loop &)> fits) {
  Loop *best = nullptr;
  for (Loop &loop : loops)
    if (fits(loop) && (!best || loop.getSizeOrMost() >= best->getSizeOrMost()))
      best = &loop;
  if (!best)
    return std::nullopt;
  Loop taken = *best;
  loops.erase(best);
  return taken;
}

std::optional<Matmul> Matmul::match(const LoopNest &original) {
  if (!original.addsProducts())
    return std::nullopt;
  LoopNest nest = original;
  auto isColumn = [](const Loop &loop) {
    return isOneInteger(loop.strides.back()) && isZeroInteger(loop.strides[a]);
  };
  if (llvm::none_of(nest.loops, isColumn)) {
    std::swap(nest.operands[a], nest.operands[b]);
    for (Loop &loop : nest.loops)
      std::swap(loop.strides[a], loop.strides[b]);
  }
  SmallVector<Loop> loops = nest.loops;
  auto isSum = [](const Loop &loop) { return loop.isReduction; };
  std::optional<Loop> n = takeLoop(loops, isColumn), k = takeLoop(loops, isSum),
                      taps = takeLoop(loops, isSum);
  if (!n || !k)
    return std::nullopt;
  // Without a second sum, the strides of this one are never used.
  Matmul matmul{nest, *n, taps.value_or(Loop{nest.one, k->strides, true, {}}),
                *k,   {}, {},
                {}};
  for (const Loop &loop : loops)
    (loop.isReduction                 ? matmul.sums
     : isZeroInteger(loop.strides[b]) ? matmul.rows
                                      : matmul.batches)
        .push_back(loop);
  // With one row, only a long B that is read along its rows gains over plain
  // vector loops.
  constexpr int64_t longSum = 64;
  if (matmul.rows.empty() &&
      (!isOneInteger(n->strides[b]) || k->getSizeOrMost() < longSum))
    return std::nullopt;
  return matmul;
}

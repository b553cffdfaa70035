//===- Launcher.cpp - Runs a device's kernels on its cores ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Launcher.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/SplitRule.h"
#include "Threading/Spin.h"

#include <algorithm>
#include <atomic>

using namespace pd;
using namespace pd::runtime;

/// The cycles that pay for handing a part to another core, and for moving its
/// data there.
static constexpr int64_t leastWorkPerThread = 20'000;

/// Up to this many tiles, the kernels in them are traced, and may use the
/// helpers.
static constexpr int64_t fewTiles = 64;

/// Cancellation skips whole tiles, so that no kernel reads what a skipped one
/// should have written.
static void runTiles(pdev_call_t &call, const pdev_kernel_t &kernel,
                     const void *operands, void *scratch, Interval range) {
  for (int64_t tile = range.offset;
       tile < range.offset + range.size &&
       !__atomic_load_n(call.cancelled, __ATOMIC_RELAXED);
       ++tile)
    kernel.run(&call, operands, scratch, tile, tile + 1);
}

/// Runs a range on this thread alone.
static void runRange(const pdev_call_t &call, const pdev_kernel_t &kernel,
                     const void *operands, void *scratch, Interval range) {
  static constexpr pdev_services_t services = {
      .launch = [](pdev_call_t *call, const pdev_kernel_t *kernel,
                   const void *operands, void *scratch, int64_t count,
                   int64_t) {
        kernel->run(call, operands, scratch, 0, count);
      }};
  pdev_call_t alone = call;
  alone.services = &services;
  if (kernel.launches)
    return runTiles(alone, kernel, operands, scratch, range);
  kernel.run(&alone, operands, scratch, range.offset,
             range.offset + range.size);
}

size_t Launcher::reserve(size_t partCount, size_t scratchBytes) {
  if (!catchOutOfMemory([&] { return team.reserve(partCount); }))
    return 1;
  if (size_t bytes = (partCount - 1) * scratchBytes;
      bytes > helperScratchBytes) {
    helperScratch.reset(
        static_cast<char *>(std::aligned_alloc(sharingDistance, bytes)));
    helperScratchBytes = helperScratch ? bytes : 0;
    return helperScratch ? partCount : 1;
  }
  return partCount;
}

void Launcher::launch(pdev_call_t &call, const pdev_kernel_t &kernel,
                      const void *operands, void *scratch, int64_t count,
                      int64_t work) {
  int64_t wanted = std::min<int64_t>(threadCount, work / leastWorkPerThread);
  if (kernel.launches && count <= fewTiles && (wanted < 2 || count < wanted))
    return runTiles(call, kernel, operands, scratch, {0, count});
  size_t stride = (kernel.scratch_bytes + sharingDistance - 1) /
                  sharingDistance * sharingDistance;
  size_t partCount = std::min(wanted, count) < 2
                         ? 1
                         : reserve(std::min(wanted, count), stride);
  // Tiles cost nothing to hand out in more pieces, which evens out a slow core.
  // A product would pack again for each.
  constexpr int64_t piecesPerThread = 16;
  int64_t pieceCount = std::min<int64_t>(
      partCount * (kernel.launches ? piecesPerThread : 1), count);
  std::atomic<int64_t> nextPiece = partCount;
  auto runPart = [&](size_t part) {
    void *own = part == 0 ? scratch : helperScratch.get() + (part - 1) * stride;
    for (int64_t piece = part; piece < pieceCount; piece = nextPiece++)
      runRange(call, kernel, operands, own,
               splitInterval({0, count}, pieceCount, piece));
  };
  if (partCount == 1)
    return runRange(call, kernel, operands, scratch, {0, count});
  team.share(
      partCount, cpus,
      [](void *self, size_t part, Cpus) {
        (*static_cast<decltype(runPart) *>(self))(part);
      },
      &runPart);
}

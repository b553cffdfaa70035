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
#include <bit>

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
  constexpr auto runAll = [](pdev_call_t *call, const pdev_kernel_t *kernel,
                             const void *operands, void *scratch, int64_t count,
                             int64_t) {
    kernel->run(call, operands, scratch, 0, count);
  };
  static constexpr pdev_services_t services = {.launch = runAll,
                                               .deal = runAll};
  pdev_call_t alone = call;
  alone.services = &services;
  if (kernel.launches)
    return runTiles(alone, kernel, operands, scratch, range);
  kernel.run(&alone, operands, scratch, range.offset,
             range.offset + range.size);
}

static Interval getPiece(Interval share, int64_t count, int64_t index) {
  int64_t left = share.size >> index, later = index + 1 < count ? left >> 1 : 0;
  return {share.offset + share.size - left, left - later};
}

/// Each thread starts on its own share, which keeps neighbouring data on one
/// core, and then helps with the others', which evens out a slow core.
struct Launcher::Deal {
  void run(size_t firstShare, void *scratch) const {
    for (size_t turn = 0; turn < shares.size(); ++turn) {
      size_t index = (firstShare + turn) % shares.size();
      Interval share = splitInterval({0, count}, std::ssize(shares), index);
      for (int64_t piece; (piece = shares[index].taken++) < pieces;)
        if (Interval range = getPiece(share, pieces, piece); range.size > 0)
          runRange(call, kernel, operands, scratch, range);
    }
  }

  const pdev_call_t &call;
  const pdev_kernel_t &kernel;
  const void *operands;
  int64_t count, pieces;
  std::span<Progress> shares;
};

static size_t getScratchStride(const pdev_kernel_t &kernel) {
  return (kernel.scratch_bytes / sharingDistance + 1) * sharingDistance;
}

char *Launcher::reserveScratch(size_t bytes) {
  if (bytes > helperScratchBytes) {
    helperScratch.reset(
        static_cast<char *>(std::aligned_alloc(sharingDistance, bytes)));
    helperScratchBytes = helperScratch ? bytes : 0;
  }
  return helperScratch.get();
}

bool Launcher::reserve(size_t partCount, size_t scratchBytes) {
  Status status = catchOutOfMemory([&] {
    if (progress.size() < partCount)
      progress = std::vector<Progress>(partCount);
    return team.reserve(partCount);
  });
  return status &&
         (partCount == 1 || reserveScratch((partCount - 1) * scratchBytes));
}

Launcher *Launcher::findBusyPeer() const {
  for (const std::unique_ptr<Launcher> &peer : peers)
    if (peer->openDeal.load(std::memory_order_relaxed))
      return peer.get();
  return nullptr;
}

void Launcher::help(Launcher &peer) {
  ++peer.visitorCount;
  if (Deal *deal = peer.openDeal) {
    if (char *scratch = reserveScratch(getScratchStride(deal->kernel)))
      deal->run(0, scratch);
    peer.openDeal = nullptr;
  }
  --peer.visitorCount;
}

void Launcher::launch(pdev_call_t &call, const pdev_kernel_t &kernel,
                      const void *operands, void *scratch, int64_t count,
                      int64_t work, bool inPieces) {
  int64_t wanted = std::min<int64_t>(threadCount, work / leastWorkPerThread);
  if (kernel.launches && count <= fewTiles && (wanted < 2 || count < wanted))
    return runTiles(call, kernel, operands, scratch, {0, count});
  int64_t threads = std::max<int64_t>(std::min(wanted, count), 1);
  // Each piece is half of what is left, down to one that is little work.
  int64_t pieces = inPieces || kernel.launches
                       ? std::bit_width<uint64_t>(std::min(
                             (count + threads - 1) / threads,
                             4 * (work / threads / leastWorkPerThread)))
                       : 1;
  bool isOpen = pieces > 1 && peers.size() > 1 && !cpus.empty();
  size_t stride = getScratchStride(kernel);
  if ((threads == 1 && !isOpen) || !reserve(threads, stride))
    return runRange(call, kernel, operands, scratch, {0, count});

  Deal deal{call,  kernel, operands,
            count, pieces, std::span(progress).first(threads)};
  for (Progress &each : deal.shares)
    each.taken.store(0, std::memory_order_relaxed);
  if (isOpen) {
    everShared.store(true, std::memory_order_relaxed);
    openDeal = &deal;
  }
  auto runPart = [&](size_t part) {
    void *own = part == 0 ? scratch : helperScratch.get() + (part - 1) * stride;
    if (pieces > 1)
      deal.run(part, own);
    else
      runRange(call, kernel, operands, own,
               splitInterval({0, count}, threads, part));
  };
  team.share(
      threads, cpus,
      [](void *self, size_t part, Cpus) {
        (*static_cast<decltype(runPart) *>(self))(part);
      },
      &runPart);
  if (!isOpen)
    return;
  openDeal = nullptr;
  while (!spinUntil([&] { return visitorCount == 0; }))
    std::this_thread::yield();
}

//===- Grid.cpp - Runs the threads of a kernel ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Grid.h"

#include "Devices/SimGPU/Memory.h"
#include "ParallelDevice/Support/Strings.h"

#include <boost/context/detail/fcontext.hpp>

#include "Devices/SimGPU/Controls.h"
#include <algorithm>
#include <cstring>
#include <span>
#include <sys/mman.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;

// The layer below boost::context::fiber. That class runs code of its own on the
// fiber, which sanitizers would instrument, and unwinds a kernel that is
// abandoned.
using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

static constexpr size_t warpSize = 32, stackBytes = 64 << 10;

namespace {
enum class Stop { Barrier, Shuffle, End };

/// What the threads share. Those on fibers use only plain fields.
struct Block {
  void (*run)(pdev_sim_thread_t *, const uint64_t *);
  const uint64_t *parameters;
  Region shared;
  fcontext_t scheduler = nullptr;
  /// The first bad access. It and the later ones go to `nowhere`.
  const char *fault = nullptr;
  alignas(64) char nowhere[256] = {};
};

struct Thread : pdev_sim_thread_t {
  Block *owner;
  fcontext_t fiber;
  Stop stop;
  int32_t value, mask;
};

/// Kept between kernels, since fresh pages are slow.
class Stacks {
public:
  ~Stacks() {
    if (memory != MAP_FAILED)
      munmap(memory, bytes);
  }

  char *get(int thread) {
    if (memory == MAP_FAILED)
      memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
      throw Fault{cuda::outOfMemory, "out of memory"};
    return static_cast<char *>(memory) + thread * pitch;
  }

private:
  /// The extra line keeps the tops of the stacks from sharing a set in the
  /// cache.
  static constexpr size_t pitch = stackBytes + 192, bytes = 1024 * pitch;
  void *memory = MAP_FAILED;
};
} // namespace

PDEV_ON_FIBER static void *translate(pdev_sim_thread_t *self, uint64_t address,
                                     int32_t bytes, int32_t alignment) {
  Block *block = static_cast<Thread *>(self)->owner;
  uint64_t number = (address >> offsetBits) % regionCount,
           offset = address % (uint64_t{1} << offsetBits);
  const Region *region = number == 0 ? &block->shared : &regions[number];
  const char *fault = nullptr;
  if (address >> 56 != addressTag >> 56)
    fault = "an access to the host's memory";
  else if (offset + bytes > region->bytes)
    fault = "an access outside an allocation";
  else if (region->device != block->shared.device &&
           region->device != Region::anyDevice)
    fault = "an access to another GPU's memory";
  else if (offset & (alignment - 1))
    fault = "a misaligned access";
  else
    return region->host + offset;
  block->fault = block->fault ? block->fault : fault;
  return block->nowhere;
}

PDEV_ON_FIBER static void suspend(pdev_sim_thread_t *self, Stop stop) {
  auto *thread = static_cast<Thread *>(self);
  thread->stop = stop;
  Block *block = thread->owner;
  block->scheduler = jump_fcontext(block->scheduler, nullptr).fctx;
}

PDEV_ON_FIBER static void barrier(pdev_sim_thread_t *self) {
  suspend(self, Stop::Barrier);
}

PDEV_ON_FIBER static int32_t shuffle(pdev_sim_thread_t *self, int32_t value,
                                     int32_t mask) {
  auto *thread = static_cast<Thread *>(self);
  thread->value = value;
  thread->mask = mask;
  suspend(self, Stop::Shuffle);
  return thread->value;
}

PDEV_ON_FIBER static void runFiber(transfer_t from) {
  auto *thread = static_cast<Thread *>(from.data);
  thread->owner->scheduler = from.fctx;
  thread->owner->run(thread, thread->owner->parameters);
  suspend(thread, Stop::End);
}

/// Runs a warp up to its next barrier or its end.
static Stop runWarp(std::span<Thread> warp) {
  while (true) {
    for (Thread &lane : warp)
      lane.fiber = jump_fcontext(lane.fiber, &lane).fctx;
    Stop stop = warp[0].stop;
    int32_t values[warpSize];
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].stop != stop ||
          (stop == Stop::Shuffle && warp.size() != warpSize))
        throw Fault{cuda::launchFailed,
                    "only part of a warp reaches a barrier or a shuffle"};
      values[lane] = warp[lane].value;
    }
    if (stop != Stop::Shuffle)
      return stop;
    for (size_t lane = 0; lane < warpSize; ++lane)
      warp[lane].value = values[(lane ^ warp[lane].mask) % warpSize];
  }
}

/// Each warp runs as far ahead as it may, and the order changes at each
/// barrier, so that a missing one gives wrong results.
static void runFibers(std::span<Thread> threads, bool isReversed) {
  static thread_local Stacks stacks;
  for (Thread &thread : threads)
    thread.fiber = make_fcontext(stacks.get(thread.thread) + stackBytes,
                                 stackBytes, runFiber);
  size_t warps = (threads.size() + warpSize - 1) / warpSize;
  for (size_t ended = 0; ended == 0; isReversed = !isReversed) {
    for (size_t turn = 0; turn < warps; ++turn) {
      std::span rest =
          threads.subspan((isReversed ? warps - 1 - turn : turn) * warpSize);
      ended +=
          runWarp(rest.first(std::min(warpSize, rest.size()))) == Stop::End;
    }
    if (ended != 0 && ended != warps)
      throw Fault{cuda::launchFailed, "only part of a block reaches a barrier"};
  }
}

void Grid::run(int device) const {
  // As aligned as any access.
  std::vector<std::max_align_t> shared(sharedBytes / sizeof(std::max_align_t) +
                                       1);
  Block block{kernel.run,
              parameters.data(),
              {reinterpret_cast<char *>(shared.data()),
               static_cast<uint64_t>(sharedBytes), device}};
  Thread first{{0, 0, addressTag, translate, barrier, shuffle, 0}, &block};
  uint64_t total = 0, longest = 0;
  auto count = [&](Thread &thread) {
    total += thread.steps;
    longest = std::max(longest, std::exchange(thread.steps, 0));
  };
  std::vector<Thread> fibers(kernel.synchronizes ? threads : 0, first);
  // A GPU promises no order, so this is not the one that a program might count
  // on.
  for (first.block = blocks; first.block-- > 0 && !block.fault;) {
    std::memset(block.shared.host, poison, sharedBytes);
    for (first.thread = threads; first.thread-- > 0;) {
      if (kernel.synchronizes)
        static_cast<pdev_sim_thread_t &>(fibers[first.thread]) =
            static_cast<pdev_sim_thread_t &>(first);
      else
        kernel.run(&first, block.parameters);
      count(first);
    }
    if (kernel.synchronizes)
      runFibers(fibers, first.block % 2);
    std::ranges::for_each(fibers, count);
  }
  counters.totalSteps += total;
  counters.longestThreadSteps += longest;
  ++counters.kernels;
  if (block.fault)
    throw Fault{cuda::launchFailed, strCat("a kernel made ", block.fault)};
}

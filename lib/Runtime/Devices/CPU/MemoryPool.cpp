//===- MemoryPool.cpp - A CPU device's memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/CPU/MemoryPool.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <bit>

using namespace pd;
using namespace pd::runtime;

namespace {
struct SizeClass {
  size_t index, bytes;
};
} // namespace

/// The least of 256, 320, 384, 448, 512, 640, ... that holds `bytes`.
static SizeClass getSizeClass(size_t bytes) {
  size_t last = std::max<size_t>(bytes, 256) - 1;
  size_t shift = std::bit_width(last) - 3;
  size_t steps = (last >> shift) + 1;
  return {4 * shift + steps, steps << shift};
}

void *MemoryPool::obtainWithinLimit(size_t bytes) {
  return limit && usedBytes + freeBytes + bytes > limit ? nullptr
                                                        : obtain(bytes);
}

void *MemoryPool::allocate(size_t bytes) noexcept {
  if (bytes > maxTensorBytes)
    return nullptr;
  SizeClass size = getSizeClass(bytes);
  std::lock_guard lock(mutex);
  Blocks &blocks = classes[size.index];
  blocks.bytes = size.bytes;
  void *data = nullptr;
  if (!blocks.free.empty()) {
    data = blocks.free.back();
    blocks.free.pop_back();
    freeBytes -= size.bytes;
  } else {
    if (!catchOutOfMemory([&] {
          blocks.free.reserve(std::bit_ceil(blocks.usedCount + 1));
          return Status();
        }))
      return nullptr;
    // Small pools are let be, since a few sizes in turn would keep emptying
    // them.
    if (freeBytes > std::max<size_t>(peakUsedBytes, 16 << 20))
      releaseFreeBlocks();
    data = obtainWithinLimit(size.bytes);
  }
  if (!data) {
    releaseFreeBlocks();
    data = obtainWithinLimit(size.bytes);
  }
  if (data) {
    ++blocks.usedCount;
    usedBytes += size.bytes;
    peakUsedBytes = std::max(peakUsedBytes, usedBytes);
  }
  return data;
}

void MemoryPool::deallocate(void *data, size_t bytes) noexcept {
  SizeClass size = getSizeClass(bytes);
  std::lock_guard lock(mutex);
  Blocks &blocks = classes[size.index];
  --blocks.usedCount;
  usedBytes -= size.bytes;
  if (blocks.bytes == 0)
    return release(data, size.bytes);
  blocks.free.push_back(data);
  freeBytes += size.bytes;
}

void MemoryPool::trim() noexcept {
  std::lock_guard lock(mutex);
  releaseFreeBlocks();
  for (Blocks &blocks : classes)
    blocks.bytes = 0;
  peakUsedBytes = usedBytes;
}

void MemoryPool::releaseFreeBlocks() {
  for (Blocks &blocks : classes) {
    for (void *data : blocks.free)
      release(data, blocks.bytes);
    blocks.free.clear();
  }
  freeBytes = 0;
}

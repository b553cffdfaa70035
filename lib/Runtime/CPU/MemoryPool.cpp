//===- MemoryPool.cpp - A CPU device's memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MemoryPool.h"

#include "ParallelDevice/Support/ProgramABI.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes)
#endif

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

static void *allocateBlock(size_t bytes) {
  // Huge pages spare large tensors most of their page faults and TLB misses.
  constexpr size_t hugePage = 2 << 20;
  bool isLarge = bytes >= 2 * hugePage;
  void *data = nullptr;
  if (posix_memalign(&data, isLarge ? hugePage : PDEV_BUFFER_ALIGNMENT, bytes))
    return nullptr;
  if (isLarge)
    madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void *MemoryPool::allocate(size_t bytes) {
  if (bytes > maxTensorBytes)
    return nullptr;
  SizeClass size = getSizeClass(bytes);
  std::lock_guard lock(mutex);
  void *data = freeLists[size.index];
  if (data) {
    freeLists[size.index] = freeLists[size.index]->next;
    freeBytes -= size.bytes;
  } else {
    // Small pools are let be, since a few sizes in turn would keep emptying
    // them.
    if (freeBytes > std::max<size_t>(peakUsedBytes, 16 << 20))
      releaseFreeBlocks();
    data = allocateBlock(size.bytes);
  }
  if (!data) {
    releaseFreeBlocks();
    data = allocateBlock(size.bytes);
  }
  if (data) {
    ASAN_UNPOISON_MEMORY_REGION(data, size.bytes);
    usedBytes += size.bytes;
    peakUsedBytes = std::max(peakUsedBytes, usedBytes);
  }
  return data;
}

void MemoryPool::deallocate(void *data, size_t bytes) {
  SizeClass size = getSizeClass(bytes);
  std::lock_guard lock(mutex);
  freeLists[size.index] = new (data) FreeBlock{freeLists[size.index]};
  ASAN_POISON_MEMORY_REGION(static_cast<FreeBlock *>(data) + 1,
                            size.bytes - sizeof(FreeBlock));
  freeBytes += size.bytes;
  usedBytes -= size.bytes;
}

void MemoryPool::releaseFreeBlocks() {
  for (FreeBlock *&list : freeLists)
    while (list)
      std::free(std::exchange(list, list->next));
  freeBytes = 0;
}

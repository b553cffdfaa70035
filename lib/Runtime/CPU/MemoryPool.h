//===- MemoryPool.h - A CPU device's memory -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CPU_MEMORYPOOL_H
#define PARALLELDEVICE_LIB_RUNTIME_CPU_MEMORYPOOL_H

#include <array>
#include <cstddef>
#include <mutex>

namespace pd::runtime {

/// Keeps freed blocks for reuse, in four sizes for each power of two. It lets
/// them go when they outweigh the most that was ever in use at once.
class MemoryPool {
public:
  MemoryPool() = default;
  MemoryPool(const MemoryPool &) = delete;
  MemoryPool &operator=(const MemoryPool &) = delete;
  ~MemoryPool() { releaseFreeBlocks(); }

  /// Returns null if there is no memory.
  void *allocate(size_t bytes);
  void deallocate(void *data, size_t bytes);

private:
  struct FreeBlock {
    FreeBlock *next;
  };

  void releaseFreeBlocks();

  std::mutex mutex;
  std::array<FreeBlock *, 192> freeLists = {};
  size_t freeBytes = 0, usedBytes = 0, peakUsedBytes = 0;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CPU_MEMORYPOOL_H

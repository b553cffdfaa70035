//===- MemoryPool.h - A CPU device's memory -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_MEMORYPOOL_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_MEMORYPOOL_H

#include <array>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

namespace pd::runtime {

/// Keeps freed blocks for reuse, in four sizes for each power of two. It lets
/// them go when they outweigh the most that was ever in use at once.
class MemoryPool {
public:
  /// `obtain` returns null if there is no memory. The pool never holds more
  /// than `limit` bytes, unless that is 0.
  MemoryPool(std::function<void *(size_t)> obtain,
             std::function<void(void *, size_t)> release, size_t limit = 0)
      : obtain(std::move(obtain)), release(std::move(release)), limit(limit) {}
  MemoryPool(const MemoryPool &) = delete;
  MemoryPool &operator=(const MemoryPool &) = delete;
  ~MemoryPool() { releaseFreeBlocks(); }

  /// Returns null if there is no memory.
  void *allocate(size_t bytes) noexcept;
  void deallocate(void *data, size_t bytes) noexcept;
  /// Releases the free blocks, and those that are freed later, until their size
  /// is asked for again.
  void trim() noexcept;

private:
  struct Blocks {
    /// It has room for all, so that freeing one needs no memory.
    std::vector<void *> free;
    size_t usedCount = 0;
    /// Of each block, or 0 if none was asked for since the last trim.
    size_t bytes = 0;
  };

  void *obtainWithinLimit(size_t bytes);
  void releaseFreeBlocks();

  std::function<void *(size_t)> obtain;
  std::function<void(void *, size_t)> release;
  size_t limit;
  std::mutex mutex;
  std::array<Blocks, 192> classes;
  size_t freeBytes = 0, usedBytes = 0, peakUsedBytes = 0;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_MEMORYPOOL_H

//===- CpuDevice.cpp - The CPU device -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/CPU/CpuDevice.h"

#include "Devices/CPU/MemoryPool.h"
#include "Devices/CPU/SharedMemory.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes)
#endif

using namespace pd;
using namespace pd::runtime;

static void *allocateBlock(size_t bytes) {
  // Huge pages spare large tensors most of their page faults and TLB misses.
  constexpr size_t hugePage = 2 << 20;
  bool isLarge = bytes >= hugePage;
  void *data = nullptr;
  if (posix_memalign(&data, isLarge ? hugePage : PDEV_BUFFER_ALIGNMENT, bytes))
    return nullptr;
  if (isLarge)
    madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

static void releaseBlock(void *data, size_t bytes) {
  // malloc would keep most blocks of up to 32 MB resident.
  constexpr size_t largeBytes = 128 << 10;
  static const size_t page = sysconf(_SC_PAGESIZE);
  void *first = data;
  if (bytes >= largeBytes && std::align(page, page, first, bytes))
    madvise(first, bytes / page * page, MADV_DONTNEED);
  std::free(data);
}

// The device's state is its memory pool.

static void destroy(void *device) { delete static_cast<MemoryPool *>(device); }

static void *allocate(void *device, size_t bytes) {
  void *data = static_cast<MemoryPool *>(device)->allocate(bytes);
  ASAN_UNPOISON_MEMORY_REGION(data, data ? bytes : 0);
  return data;
}

static void deallocate(void *device, void *data, size_t bytes) {
  ASAN_POISON_MEMORY_REGION(data, bytes);
  static_cast<MemoryPool *>(device)->deallocate(data, bytes);
}

static pdev_device_error_t copy(void *, void *to, const void *from,
                                size_t bytes) {
  std::memcpy(to, from, bytes);
  return nullptr;
}

static int32_t execute(void *, pdev_entry_point_t entry, pdev_call_t *call,
                       const pdev_buffer_t *arguments, pdev_buffer_t *results) {
  return entry(call, arguments, results);
}

static pdev_device_error_t collective(void *,
                                      const pdev_collective_t *collective) {
  runInSharedMemory(*collective);
  return nullptr;
}

/// The memory is the host's, so any device can copy out straight into it.
static int32_t pack(void *, void *to, const pdev_device_table_t *sourceTable,
                    void *source, const void *from, size_t bytes) {
  return !sourceTable->copy_out(source, to, from, bytes);
}

Result<DeviceRef> runtime::createCpuDevice(DeviceName name) {
  // Nothing is queued and programs poll, so the defaults serve for events and
  // for cancellation.
  static constexpr pdev_device_table_t table = {
      .size = sizeof(pdev_device_table_t),
      .code_kind = PDEV_CODE_HOST,
      .destroy = destroy,
      .allocate = allocate,
      .deallocate = deallocate,
      .copy_in = copy,
      .copy_out = copy,
      .execute = execute,
      .collective = collective,
      .pack = pack,
      .uses_host_memory = 1,
      .trim = [](void *device) { static_cast<MemoryPool *>(device)->trim(); },
  };
  return Device::create(std::move(name), table,
                        new MemoryPool(allocateBlock, releaseBlock));
}

//===- CpuDevice.cpp - The CPU device -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CpuDevice.h"

#include "MemoryPool.h"
#include "SharedMemory.h"

#include <cstring>

using namespace pd;
using namespace pd::runtime;

// The device's state is its memory pool.

static void destroy(void *device) { delete static_cast<MemoryPool *>(device); }

static void *allocate(void *device, size_t bytes) {
  return static_cast<MemoryPool *>(device)->allocate(bytes);
}

static void deallocate(void *device, void *data, size_t bytes) {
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
  };
  return Device::create(std::move(name), table, new MemoryPool);
}

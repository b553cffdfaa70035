//===- device.c - EXAMPLE:0 and EXAMPLE:1 ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Stand-ins for a small accelerator: each has 64 MiB of memory of its own. They
// give only the required entries, so packing and collectives take the defaults.
//
//===----------------------------------------------------------------------===//

#include <ParallelDevice/Runtime/PluginABI.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const size_t capacity = (size_t)64 << 20;

/// Any thread may call a device.
struct Device {
  atomic_size_t usedBytes;
};

static void *allocate(void *state, size_t bytes) {
  struct Device *device = state;
  if (bytes > capacity)
    return NULL;
  size_t blocks = bytes / PDEV_BUFFER_ALIGNMENT + 1;
  void *data = NULL;
  if (atomic_fetch_add(&device->usedBytes, bytes) <= capacity - bytes)
    data = aligned_alloc(PDEV_BUFFER_ALIGNMENT, blocks * PDEV_BUFFER_ALIGNMENT);
  if (!data)
    atomic_fetch_sub(&device->usedBytes, bytes);
  return data;
}

static void deallocate(void *state, void *data, size_t bytes) {
  struct Device *device = state;
  atomic_fetch_sub(&device->usedBytes, bytes);
  free(data);
}

static pdev_device_error_t copy(void *state, void *to, const void *from,
                                size_t bytes) {
  memcpy(to, from, bytes);
  return NULL;
}

static int32_t execute(void *state, pdev_entry_point_t entry, pdev_call_t *call,
                       const pdev_buffer_t *arguments, pdev_buffer_t *results) {
  return entry(call, arguments, results);
}

static pdev_device_error_t initialize(pdev_plugin_host_t *host) {
  static const pdev_device_table_t table = {
      .size = sizeof(table),
      .code_kind = PDEV_CODE_HOST,
      .destroy = free,
      .allocate = allocate,
      .deallocate = deallocate,
      .copy_in = copy,
      .copy_out = copy,
      .execute = execute,
  };
  const char *names[] = {"EXAMPLE:0", "EXAMPLE:1"};
  pdev_device_error_t error = NULL;
  for (int i = 0; i < 2 && !error; ++i) {
    struct Device *device = calloc(1, sizeof(*device));
    error = device ? host->add_device(host, names[i], &table, device)
                   : "out of memory";
  }
  return error;
}

const pdev_plugin_t pdev_plugin = {PDEV_PLUGIN_ABI_VERSION, initialize};

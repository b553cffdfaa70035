//===- RemoteDevice.cpp - Stands for a device of another task -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/RemoteDevice.h"

using namespace pd;
using namespace pd::runtime;

Result<DeviceRef> runtime::createRemoteDevice(DeviceName name) {
  alignas(PDEV_BUFFER_ALIGNMENT) static char nothing;
  pdev_device_table_t table = {
      .size = sizeof(table),
      .code_kind = name.type == "CPU" ? PDEV_CODE_HOST : PDEV_CODE_CUDA,
      .destroy = [](void *) {},
      .allocate = [](void *, size_t) -> void * { return &nothing; },
      .deallocate = [](void *, void *, size_t) {},
      .copy_in = [](void *, void *, const void *,
                    size_t) -> pdev_device_error_t { return nullptr; },
      .copy_out = [](void *, void *, const void *, size_t)
          -> pdev_device_error_t { return "it is in another task"; },
      .execute = [](void *, pdev_entry_point_t, pdev_call_t *,
                    const pdev_buffer_t *, pdev_buffer_t *) { return 1; },
  };
  return Device::create(std::move(name), table, nullptr);
}

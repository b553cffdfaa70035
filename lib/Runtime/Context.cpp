//===- Context.cpp - Devices and their threads ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Context.h"

#include "CPU/CpuDevice.h"
#include "ContextState.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::runtime;

Context::Context(const ContextOptions &options)
    : shared(std::make_shared<ContextState>(options.threadCount)) {}

Result<DeviceRef> Context::getDevice(const DeviceName &name) const {
  DeviceName complete = name.completed();
  std::lock_guard lock(shared->devicesMutex);
  if (auto known = shared->devices.find(complete);
      known != shared->devices.end())
    return known->second;
  if (Status status = checkDeviceExists(complete); !status)
    return status.error();
  Result<DeviceRef> device = createCpuDevice(complete);
  if (device)
    shared->devices.emplace(complete, *device);
  return device;
}

Result<DeviceRef> Context::addDevice(const DeviceName &name,
                                     const pdev_device_table_t &table,
                                     void *state) const {
  DeviceName complete = name.completed();
  Result<DeviceRef> device = Device::create(complete, table, state);
  if (!device)
    return device;
  std::lock_guard lock(shared->devicesMutex);
  if (checkDeviceExists(complete) ||
      !shared->devices.emplace(complete, *device).second)
    return invalidArgument(
        strCat("device ", quote(complete.shortStr()), " already exists"));
  return device;
}

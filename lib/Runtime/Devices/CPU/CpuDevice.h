//===- CpuDevice.h - The CPU device ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_CPUDEVICE_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_CPUDEVICE_H

#include "ParallelDevice/Runtime/Core/Device.h"

namespace pd::runtime {

/// A device that runs host code on the calling thread, in host memory.
Result<DeviceRef> createCpuDevice(DeviceName name);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_CPUDEVICE_H

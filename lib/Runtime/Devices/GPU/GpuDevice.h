//===- GpuDevice.h - GPU:n and SIMGPU:n -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPUDEVICE_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPUDEVICE_H

#include "ParallelDevice/Runtime/Core/Device.h"

namespace pd::runtime {

class Communicators;

/// DLPack's names for the memory of each.
inline constexpr int32_t dlpackCuda = 2, dlpackSimulator = 12;

/// Makes the GPUs of one context. One thread uses it at a time.
class GpuFactory {
public:
  Result<DeviceRef> create(const DeviceName &name, size_t memoryLimit);

  /// The real ones; 0 without a driver.
  static int count();

private:
  /// For real GPUs, and for simulated ones.
  std::shared_ptr<Communicators> communicators[2];
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_GPUDEVICE_H

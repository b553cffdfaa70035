//===- RemoteDevice.h - Stands for a device of another task ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_REMOTEDEVICE_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_REMOTEDEVICE_H

#include "ParallelDevice/Runtime/Core/Device.h"

namespace pd::runtime {

/// Its tensors have types, and no elements. What is copied to it is dropped,
/// since its own task does the same copy.
Result<DeviceRef> createRemoteDevice(DeviceName name);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_REMOTEDEVICE_H

//===- SharedMemory.h - Collectives between CPU devices -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_SHAREDMEMORY_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_SHAREDMEMORY_H

#include "ParallelDevice/Runtime/DeviceABI.h"

namespace pd::runtime {

/// Does one rank's share, with every buffer in host memory.
void runInSharedMemory(const pdev_collective_t &collective);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_SHAREDMEMORY_H

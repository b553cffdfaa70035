//===- Memory.h - The address space of simulated GPUs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_MEMORY_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_MEMORY_H

#include "Devices/GPU/CudaApi.h"

#include <cstdint>

namespace pd::runtime::sim {

/// What the simulator refuses, with the driver's code for it.
struct Fault {
  int code;
  std::string message;
};

// A device's address is a tag, the number of its region and an offset. The tag
// makes it invalid on the host, so that the host cannot use it by mistake.
inline constexpr uint64_t addressTag = uint64_t{0xD5} << 56;
inline constexpr int offsetBits = 40;
inline constexpr uint64_t regionCount = 1 << 16;

/// Reads as NaN, and as -1.
inline constexpr int poison = 0xFF;

struct Region {
  /// The `device` of pinned memory.
  static constexpr int anyDevice = -1;

  char *host;
  uint64_t bytes;
  int device;
};

/// A free one is empty. Number 0 stands for the running block's shared memory.
extern Region regions[regionCount];

/// Returns the device's address.
void *allocate(int device, size_t bytes);
void release(const void *address, int device);

void *allocatePinned(size_t bytes);
/// The device's address of the start of pinned memory.
void *getMapping(const void *host);

/// The host's address of memory that work on `device` uses.
char *resolve(const void *address, size_t bytes, int device);
/// `Region::anyDevice` for memory of the host.
int getOwner(const void *address);
/// The host's address of either end of a copy: any device's memory, or pinned
/// memory.
char *resolveForCopy(const void *address, size_t bytes);

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_MEMORY_H

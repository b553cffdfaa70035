//===- Protos.h - The few of XLA's protocol buffers that we need ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_PROTOS_H
#define PARALLELDEVICE_LIB_PJRT_PROTOS_H

#include "ParallelDevice/Support/Pdx.h"

namespace pd::pjrt {

/// The id of each partition's device, from a `CompileOptionsProto`.
Result<std::vector<int>> readDeviceIds(std::string_view options);

/// A `DeviceAssignmentProto`.
std::string writeAssignment(std::span<const int> ids);

/// Whether the pieces have one size, and so form a grid.
bool isEven(const pdx::Parameter &parameter);

/// An `OpSharding` that leaves each device's piece to the caller. JAX then
/// keeps the sharding that it asked for.
std::string writeManualSharding();

/// An `OpSharding` for even pieces. `partitions` go with the components.
std::string writeSharding(const pdx::Parameter &parameter,
                          std::span<const size_t> partitions);

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_PROTOS_H

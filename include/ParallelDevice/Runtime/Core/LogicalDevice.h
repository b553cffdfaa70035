//===- LogicalDevice.h - A device as users name it ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_LOGICALDEVICE_H
#define PARALLELDEVICE_RUNTIME_CORE_LOGICALDEVICE_H

#include "ParallelDevice/Runtime/Core/Device.h"

#include <vector>

namespace pd::runtime {

struct ContextState;

/// One device that runs programs, or a tree of them. It never changes, and
/// lives as long as its context.
struct LogicalDevice {
  bool isParallel() const { return !components.empty(); }

  ContextState *context;
  DeviceName name;
  /// Registered by the user, and not supplied by the runtime.
  bool isCustom = false;
  std::vector<const LogicalDevice *> components = {};
  /// The devices that run programs, from left to right.
  std::vector<DeviceRef> leaves = {};
  /// The device that this one wraps, or null.
  const LogicalDevice *wrapped = nullptr;
  /// How many parallel or wrapping devices lie above its deepest leaf.
  int depth = 0;
  /// For C, which wants a lasting string.
  std::string fullName = name.str();
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_LOGICALDEVICE_H

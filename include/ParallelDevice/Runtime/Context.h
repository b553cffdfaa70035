//===- Context.h - Devices and their threads ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CONTEXT_H
#define PARALLELDEVICE_RUNTIME_CONTEXT_H

#include "ParallelDevice/Runtime/Device.h"

#include <memory>

namespace pd::runtime {

struct ContextState;

struct ContextOptions {
  /// The threads that the devices of a call divide among them; each has at
  /// least one. 0 means one for each core that the process may use.
  size_t threadCount = 0;
};

/// A handle on a set of devices and the threads that run them. Copies share
/// them, and tensors and executables keep alive what they need. Any thread may
/// use a context; its calls run one at a time.
class Context {
public:
  Context() : Context(ContextOptions()) {}
  explicit Context(const ContextOptions &options);

  /// Completes `name`. A CPU device comes into being when first asked for.
  Result<DeviceRef> getDevice(const DeviceName &name) const;

  /// Adds a device under a name that is not in use. Owns `state`, and destroys
  /// it on failure too.
  Result<DeviceRef> addDevice(const DeviceName &name,
                              const pdev_device_table_t &table,
                              void *state) const;

private:
  friend class Executable;

  std::shared_ptr<ContextState> shared;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CONTEXT_H

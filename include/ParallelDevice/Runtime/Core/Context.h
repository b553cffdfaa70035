//===- Context.h - Devices and their threads ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_CONTEXT_H
#define PARALLELDEVICE_RUNTIME_CORE_CONTEXT_H

#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Runtime/Core/LogicalDevice.h"

#include <functional>
#include <memory>
#include <span>

namespace pd::runtime {

/// What `pdev.host_call` runs, on the thread of a device. It gets the addresses
/// of the inputs and then of the outputs, in the host's memory. It must not
/// wait for another call of its context.
using HostFunction =
    std::function<Status(int64_t id, std::span<void *const> tensors)>;

struct ContextOptions {
  /// The threads that the devices of a call divide among them; each has at
  /// least one. 0 means one for each core that the process may use.
  size_t threadCount = 0;
  /// With 0, a CPU device comes into being when first asked for.
  size_t cpuDeviceCount = 0;
  /// For each GPU. With 0, its memory grows on demand.
  size_t gpuMemoryLimit = 0;
  /// How many asynchronous calls may be unfinished before the next one blocks.
  size_t inFlightLimit = 64;
  /// Empty to search for pd-compile.
  std::string compilerPath = {};
  /// For a cluster that is joined because one of its devices is named.
  ClusterOptions cluster = {};
  HostFunction hostFunction = {};
};

/// Any thread may call it.
using LogSink = std::function<void(const std::string &line)>;

/// A handle on a set of devices and the threads that run them. Copies share
/// them, and tensors and executables keep alive what they need. Any thread may
/// use a context; its calls run one at a time.
///
/// Names are completed. One that is added must be new, and of no built-in type.
class Context {
public:
  Context() : Context(ContextOptions()) {}
  explicit Context(const ContextOptions &options);
  explicit Context(const LogicalDevice &device);

  /// Also loads the plugins of `PDEV_PLUGIN_PATH`.
  static Result<Context> create(const ContextOptions &options);

  Result<const LogicalDevice *> findDevice(const DeviceName &name) const;

  /// Fails for a parallel device.
  Result<DeviceRef> getDevice(const DeviceName &name) const;

  /// The built-in devices, and then the custom ones in the order of their
  /// names.
  Result<std::vector<const LogicalDevice *>> listDevices() const;

  /// Owns `state`, and destroys it on failure too.
  Result<DeviceRef> addDevice(const DeviceName &name,
                              const pdev_device_table_t &table,
                              void *state) const;
  Result<DeviceRef> addDevice(const char *name,
                              const pdev_device_table_t &table,
                              void *state) const;

  /// Without a name, it is the next free `CUSTOM:n`.
  Result<const LogicalDevice *>
  addParallelDevice(const std::optional<DeviceName> &name,
                    std::span<const LogicalDevice *const> components) const;

  /// Without a name, it is the next free `LOG:n`. Around a parallel device, it
  /// is a parallel device of such wrappers.
  Result<const LogicalDevice *>
  addLoggingDevice(const std::optional<DeviceName> &name,
                   const LogicalDevice &wrapped, const LogSink &sink) const;

  /// The one `COMPOSITE` device with these components.
  Result<const LogicalDevice *>
  getCompositeDevice(std::span<const LogicalDevice *const> components) const;

  /// Returns once all tasks have come. Naming a task's device does it too.
  Result<Cluster *> joinCluster(const ClusterOptions &options) const;
  /// Null until then.
  Cluster *getCluster() const;

  /// Loading one again does nothing.
  Status loadPlugin(const std::string &path) const;

  ContextState &getState() const { return *shared; }

private:
  std::shared_ptr<ContextState> shared;
};

/// Fails for null, and without a type or an index.
Result<DeviceName> parseNewDeviceName(const char *text);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_CONTEXT_H

//===- DeviceRegistry.h - The devices of a context, by name ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_DEVICEREGISTRY_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_DEVICEREGISTRY_H

#include "Devices/GPU/GpuDevice.h"
#include "ParallelDevice/Runtime/Core/Context.h"

#include <map>
#include <mutex>
#include <set>

namespace pd::runtime {

/// Context.h says what these do. Names are complete.
class DeviceRegistry {
public:
  using Found = Result<const LogicalDevice *>;
  using Components = std::span<const LogicalDevice *const>;

  explicit DeviceRegistry(ContextState &context) : context(context) {}

  Found find(const DeviceName &name);
  Result<std::vector<const LogicalDevice *>> list();

  Found add(DeviceRef device);
  Found addParallel(const std::optional<DeviceName> &name,
                    Components components);
  Found addLogging(const std::optional<DeviceName> &name,
                   const LogicalDevice &wrapped, const LogSink &sink);
  Found getComposite(Components components);

  Result<Cluster *> joinCluster(const ClusterOptions &options);
  Cluster *getCluster();

  /// Those of the custom devices that run programs.
  std::set<std::string> getCustomTypes();

private:
  // These need the mutex.
  Found findLocked(const DeviceName &name);
  Status joinLocked(const ClusterOptions &options);
  Result<DeviceRef> createBuiltIn(const DeviceName &name);
  Result<DeviceRef> createInCluster(const DeviceName &name);
  /// Checks a name, or chooses one of `type` that is not `reserved`.
  Result<DeviceName> claim(const std::optional<DeviceName> &name,
                           const std::string &type,
                           const DeviceName &reserved = {});
  Result<LogicalDevice> makeParallel(const DeviceName &name,
                                     Components components) const;
  Found wrap(const DeviceName &name, const LogicalDevice &wrapped,
             const LogSink &sink, const DeviceName &outermost);
  const LogicalDevice *insert(LogicalDevice device);

  ContextState &context;
  std::mutex mutex;
  GpuFactory gpus;
  std::shared_ptr<Cluster> cluster;
  std::map<DeviceName, LogicalDevice> devices;
  std::map<std::vector<const LogicalDevice *>, const LogicalDevice *>
      composites;
  /// By type: no lower index is free.
  std::map<std::string, int> nextIndices;
  std::set<std::string> customTypes;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_DEVICEREGISTRY_H

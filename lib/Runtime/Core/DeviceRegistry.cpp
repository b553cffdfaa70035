//===- DeviceRegistry.cpp - The devices of a context, by name -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/DeviceRegistry.h"

#include "Cluster/RemoteDevice.h"
#include "Core/ContextState.h"
#include "Devices/CPU/CpuDevice.h"
#include "Devices/Logging/LoggingDevice.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>

using namespace pd;
using namespace pd::runtime;

using Found = DeviceRegistry::Found;

static constexpr int maxNestingDepth = 64;
static constexpr std::array<std::string_view, 4> builtInTypes = {
    "CPU", "GPU", "SIMGPU", "COMPOSITE"};

static DeviceName getLocalName(const std::string &type, int index) {
  return DeviceName{.type = type, .index = index}.completed();
}

const LogicalDevice *DeviceRegistry::insert(LogicalDevice device) {
  DeviceName name = device.name;
  if (device.isCustom && !device.isParallel())
    customTypes.insert(*name.type);
  return &devices.emplace(std::move(name), std::move(device)).first->second;
}

Status DeviceRegistry::joinLocked(const ClusterOptions &options) {
  Result<std::shared_ptr<Cluster>> joined =
      Cluster::join(options, context.options.cpuDeviceCount);
  if (!joined)
    return joined.error();
  cluster = *joined;
  auto [place, count] = cluster->getShareOfCores();
  context.threads.shareCores(place, count);
  return {};
}

Result<Cluster *> DeviceRegistry::joinCluster(const ClusterOptions &options) {
  std::lock_guard lock(mutex);
  if (cluster)
    return invalidArgument("the context is in a cluster already");
  if (Status status = joinLocked(options); !status)
    return status.error();
  return cluster.get();
}

Cluster *DeviceRegistry::getCluster() {
  std::lock_guard lock(mutex);
  return cluster.get();
}

Result<DeviceRef> DeviceRegistry::createBuiltIn(const DeviceName &name) {
  return name.type == "CPU" ? createCpuDevice(name)
                            : gpus.create(name, context.options.gpuMemoryLimit);
}

Result<DeviceRef> DeviceRegistry::createInCluster(const DeviceName &name) {
  if (Status status = cluster ? Status() : joinLocked(context.options.cluster);
      !status)
    return Error{status.error().code, strCat("cannot use ", name.shortStr(),
                                             ": ", status.error().message)};
  Result<int> rank = cluster->findRank(name);
  if (!rank)
    return rank.error();
  Result<DeviceRef> device = *rank == cluster->getRank()
                                 ? createBuiltIn(name)
                                 : createRemoteDevice(name);
  if (device)
    (*device)->assignToTask(cluster, *rank);
  return device;
}

Found DeviceRegistry::findLocked(const DeviceName &name) {
  if (auto known = devices.find(name); known != devices.end())
    return &known->second;
  int count = context.options.cpuDeviceCount ? context.options.cpuDeviceCount
                                             : maxDeviceCount;
  bool isCpu = name.type == "CPU";
  if (!checkDeviceExists(name) ||
      (isCpu && name.isLocal() && *name.index >= count)) {
    std::string known =
        strCat("CPU:0", count > 1 ? strCat(" to CPU:", count - 1) : "",
               ", GPU:n and SIMGPU:n, of this process or of a cluster's task");
    int room = 8;
    for (const auto &[other, device] : devices)
      if (device.isCustom && room-- >= 0)
        known += room < 0 ? ", ..." : ", " + other.shortStr();
    return Error{ErrorCode::NotFound,
                 strCat("unknown device ", quote(name.shortStr()),
                        "; the devices are ", known)};
  }
  Result<DeviceRef> device =
      name.isLocal() ? createBuiltIn(name) : createInCluster(name);
  if (!device)
    return device.error();
  return insert({.context = &context, .name = name, .leaves = {*device}});
}

Found DeviceRegistry::find(const DeviceName &name) {
  std::lock_guard lock(mutex);
  return findLocked(name);
}

Result<std::vector<const LogicalDevice *>> DeviceRegistry::list() {
  std::lock_guard lock(mutex);
  int count = context.options.cpuDeviceCount ? context.options.cpuDeviceCount
                                             : getUsableCoreCount();
  for (auto [type, end] :
       {std::pair("CPU", count), {"GPU", GpuFactory::count()}})
    for (int index = 0; index < end; ++index)
      if (Found device = findLocked(getLocalName(type, index)); !device)
        return device.error();
  for (const Cluster::Task &task :
       cluster ? cluster->getTasks() : std::span<const Cluster::Task>())
    for (auto [type, end] :
         {std::pair("CPU", task.listedCpuCount), {"GPU", task.gpuCount}})
      for (int index = 0; index < end; ++index)
        if (Found device =
                findLocked({task.name.job, 0, task.name.task, type, index});
            !device)
          return device.error();

  std::vector<const LogicalDevice *> all;
  for (bool isCustom : {false, true})
    for (const auto &[name, device] : devices)
      if (device.isCustom == isCustom && name.type != "COMPOSITE")
        all.push_back(&device);
  return all;
}

std::set<std::string> DeviceRegistry::getCustomTypes() {
  std::lock_guard lock(mutex);
  return customTypes;
}

Result<DeviceName> DeviceRegistry::claim(const std::optional<DeviceName> &name,
                                         const std::string &type,
                                         const DeviceName &reserved) {
  if (!name) {
    for (int &index = nextIndices[type];; ++index)
      if (DeviceName free = getLocalName(type, index);
          !devices.contains(free) && free != reserved)
        return free;
  }
  if (devices.contains(*name) ||
      (name->type == "CPU" && name->isLocal() && checkDeviceExists(*name)))
    return invalidArgument(
        strCat("device ", quote(name->shortStr()), " already exists"));
  if (std::ranges::count(builtInTypes, *name->type))
    return invalidArgument(strCat("a custom device cannot be named ",
                                  quote(name->shortStr()), ": the type ",
                                  *name->type, " is built in"));
  return *name;
}

Found DeviceRegistry::add(DeviceRef device) {
  std::lock_guard lock(mutex);
  Result<DeviceName> name = claim(device->getName(), "");
  if (!name)
    return name.error();
  return insert({&context, *name, /*isCustom=*/true, {}, {device}});
}

static Status checkPart(const LogicalDevice &part,
                        const ContextState &context) {
  if (part.context != &context)
    return invalidArgument(
        strCat(part.name.shortStr(), " belongs to another context"));
  if (part.depth >= maxNestingDepth)
    return invalidArgument(
        strCat("devices nest at most ", maxNestingDepth, " deep"));
  return {};
}

Result<LogicalDevice>
DeviceRegistry::makeParallel(const DeviceName &name,
                             Components components) const {
  if (components.empty())
    return invalidArgument("a parallel device needs at least one component");
  LogicalDevice device{&context, name, name.type != "COMPOSITE"};
  for (const LogicalDevice *component : components) {
    if (Status status = checkPart(*component, context); !status)
      return status.error();
    device.components.push_back(component);
    device.depth = std::max(device.depth, component->depth + 1);
    device.leaves.insert(device.leaves.end(), component->leaves.begin(),
                         component->leaves.end());
    if (device.leaves.size() > maxDeviceCount)
      return invalidArgument(strCat("a parallel device has at most ",
                                    maxDeviceCount, " devices in it"));
  }
  return device;
}

Found DeviceRegistry::addParallel(const std::optional<DeviceName> &name,
                                  Components components) {
  std::lock_guard lock(mutex);
  Result<DeviceName> claimed = claim(name, "CUSTOM");
  if (!claimed)
    return claimed.error();
  Result<LogicalDevice> device = makeParallel(*claimed, components);
  if (!device)
    return device.error();
  return insert(std::move(*device));
}

Found DeviceRegistry::getComposite(Components components) {
  std::vector key(components.begin(), components.end());
  std::lock_guard lock(mutex);
  if (auto known = composites.find(key); known != composites.end())
    return known->second;
  Result<LogicalDevice> device =
      makeParallel(*claim(std::nullopt, "COMPOSITE"), components);
  if (!device)
    return device.error();
  return composites[key] = insert(std::move(*device));
}

Found DeviceRegistry::wrap(const DeviceName &name, const LogicalDevice &wrapped,
                           const LogSink &sink, const DeviceName &outermost) {
  LogicalDevice wrapper{&context, name, /*isCustom=*/true};
  wrapper.wrapped = &wrapped;
  wrapper.depth = wrapped.depth + 1;
  if (!wrapped.isParallel()) {
    Result<DeviceRef> device =
        createLoggingDevice(name, wrapped.leaves[0], sink);
    if (!device)
      return device.error();
    wrapper.leaves = {*device};
  }
  for (const LogicalDevice *component : wrapped.components) {
    DeviceName own = *claim(std::nullopt, "LOG", outermost);
    // Its own components are registered before it is.
    ++nextIndices["LOG"];
    Found part = wrap(own, *component, sink, outermost);
    if (!part)
      return part;
    wrapper.components.push_back(*part);
    wrapper.leaves.insert(wrapper.leaves.end(), (*part)->leaves.begin(),
                          (*part)->leaves.end());
  }
  return insert(std::move(wrapper));
}

Found DeviceRegistry::addLogging(const std::optional<DeviceName> &name,
                                 const LogicalDevice &wrapped,
                                 const LogSink &sink) {
  if (Status status = checkPart(wrapped, context); !status)
    return status.error();
  std::lock_guard lock(mutex);
  Result<DeviceName> claimed = claim(name, "LOG");
  if (!claimed)
    return claimed.error();
  return wrap(*claimed, wrapped, sink, *claimed);
}

//===- Context.cpp - Devices and their threads ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Core/Context.h"

#include "Core/ContextState.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::runtime;

Context::Context(const ContextOptions &options)
    : shared(std::make_shared<ContextState>(options)) {}

Context::Context(const LogicalDevice &device)
    : shared(device.context->shared_from_this()) {}

Result<Context> Context::create(const ContextOptions &options) {
  if (std::max(options.cpuDeviceCount, options.threadCount) > maxDeviceCount)
    return invalidArgument(strCat("a context has at most ", maxDeviceCount,
                                  " CPU devices, and as many threads"));
  Context context(options);
  if (Status status = context.shared->plugins.loadFromEnvironment(context);
      !status)
    return status.error();
  return context;
}

Result<const LogicalDevice *>
Context::findDevice(const DeviceName &name) const {
  return shared->devices.find(name.completed());
}

Result<DeviceRef> Context::getDevice(const DeviceName &name) const {
  Result<const LogicalDevice *> device = findDevice(name);
  if (!device)
    return device.error();
  if ((*device)->isParallel())
    return invalidArgument(strCat((*device)->name.shortStr(),
                                  " is a parallel device, and a program needs "
                                  "one of its components here"));
  return (*device)->leaves[0];
}

Result<std::vector<const LogicalDevice *>> Context::listDevices() const {
  return shared->devices.list();
}

Result<DeviceRef> Context::addDevice(const DeviceName &name,
                                     const pdev_device_table_t &table,
                                     void *state) const {
  Result<DeviceRef> device = Device::create(name.completed(), table, state);
  if (!device)
    return device;
  if (DeviceRegistry::Found added = shared->devices.add(*device); !added)
    return added.error();
  return device;
}

static std::optional<DeviceName>
complete(const std::optional<DeviceName> &name) {
  return name ? name->completed() : name;
}

Result<const LogicalDevice *> Context::addParallelDevice(
    const std::optional<DeviceName> &name,
    std::span<const LogicalDevice *const> components) const {
  return shared->devices.addParallel(complete(name), components);
}

Result<const LogicalDevice *>
Context::addLoggingDevice(const std::optional<DeviceName> &name,
                          const LogicalDevice &wrapped,
                          const LogSink &sink) const {
  return shared->devices.addLogging(complete(name), wrapped, sink);
}

Result<const LogicalDevice *> Context::getCompositeDevice(
    std::span<const LogicalDevice *const> components) const {
  return shared->devices.getComposite(components);
}

Result<Cluster *> Context::joinCluster(const ClusterOptions &options) const {
  return shared->devices.joinCluster(options);
}

Cluster *Context::getCluster() const { return shared->devices.getCluster(); }

Status Context::loadPlugin(const std::string &path) const {
  return shared->plugins.load(*this, path);
}

Result<DeviceName> runtime::parseNewDeviceName(const char *text) {
  Result<DeviceName> name = DeviceName::parse(text ? text : "");
  if (name && (!name->type || !name->index))
    return invalidArgument(strCat("malformed device name ",
                                  quote(text ? text : ""),
                                  ": a new device needs a type and an index"));
  return name;
}

Result<DeviceRef> Context::addDevice(const char *name,
                                     const pdev_device_table_t &table,
                                     void *state) const {
  Result<DeviceName> parsed = parseNewDeviceName(name);
  if (parsed)
    return addDevice(*parsed, table, state);
  Device::discard(table, state);
  return parsed.error();
}

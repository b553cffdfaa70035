//===- Device.cpp - A named device ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Core/Device.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstring>

using namespace pd;
using namespace pd::runtime;

static_assert(PDEV_CODE_HOST == static_cast<int>(pdx::CodeKind::HostLibrary) &&
              PDEV_CODE_CUDA == static_cast<int>(pdx::CodeKind::Cuda));

Device::Device(DeviceName name, const pdev_device_table_t &table, void *state)
    : name(std::move(name)), state(state) {
  std::memcpy(&this->table, &table, std::min(table.size, sizeof(table)));
}

Device::~Device() {
  if (table.destroy)
    table.destroy(state);
}

Result<DeviceRef> Device::create(DeviceName name,
                                 const pdev_device_table_t &table, void *state,
                                 DeviceRef wrapped) {
  DeviceRef device(new Device(std::move(name), table, state));
  device->wrapped = std::move(wrapped);
  const pdev_device_table_t &known = device->table;
  if (!known.destroy || !known.allocate || !known.deallocate ||
      !known.copy_in || !known.copy_out || !known.execute ||
      !known.record_event != !known.wait_event ||
      !known.load != !known.unload || !known.send != !known.receive)
    return invalidArgument(strCat("the table of device ",
                                  quote(device->name.shortStr()),
                                  " lacks a required entry"));
  return device;
}

void Device::assignToTask(std::shared_ptr<Cluster> owner, int rank) {
  remote = rank != owner->getRank();
  taskRank = rank;
  cluster = std::move(owner);
}

Status Device::toStatus(pdev_device_error_t error) const {
  if (!error)
    return {};
  return Error{ErrorCode::System, strCat(name.shortStr(), " failed: ", error)};
}

Result<void *> Device::allocate(size_t bytes) {
  if (void *data = table.allocate(state, bytes))
    return data;
  // A device that has failed cannot allocate either.
  if (Status status = synchronize(); !status)
    return status.error();
  return Error{ErrorCode::OutOfMemory,
               strCat("out of memory: cannot allocate ", bytes, " bytes",
                      usesHostMemory() ? "" : " of " + name.shortStr())};
}

Status Device::copyIn(void *to, const void *from, size_t bytes) {
  return toStatus(bytes ? table.copy_in(state, to, from, bytes) : nullptr);
}

Status Device::copyOut(void *to, const void *from, size_t bytes) {
  if (bytes && isRemote())
    return invalidArgument(strCat(
        "the value is on ", name.shortStr(),
        ", in another task; have all tasks gather it, by a copy to CPU:0"));
  return toStatus(bytes ? table.copy_out(state, to, from, bytes) : nullptr);
}

Status Device::pack(void *to, Device &source, const void *from, size_t bytes) {
  if (bytes == 0)
    return {};
  if (table.pack &&
      table.pack(state, to, &source.table, source.state, from, bytes))
    return {};
  return catchOutOfMemory([&]() -> Status {
    auto staging = std::make_unique_for_overwrite<char[]>(bytes);
    if (Status status = source.copyOut(staging.get(), from, bytes); !status)
      return status;
    return copyIn(to, staging.get(), bytes);
  });
}

Result<void *> Device::send(Device &receiver, void *to, const void *from,
                            size_t bytes) {
  void *mark = nullptr;
  if (Status status =
          toStatus(table.send(state, receiver.state, to, from, bytes, &mark));
      !status)
    return status.error();
  return mark;
}

Status Device::receive(void *mark, void *to, const void *from, size_t bytes) {
  return toStatus(table.receive(state, mark, to, from, bytes));
}

Result<void *> Device::load(const pdx::Code &code) {
  pdev_module_t module = {code.ptx.c_str(), code.simulatorLibrary.data(),
                          code.simulatorLibrary.size(), code.constants.data(),
                          code.constants.size()};
  void *program = nullptr;
  if (Status status =
          toStatus(table.load ? table.load(state, &module, &program) : nullptr);
      !status)
    return status.error();
  return program;
}

Status Device::beginCollective() {
  return table.begin_collective ? toStatus(table.begin_collective(state))
                                : synchronize();
}

Status Device::runCollective(const pdev_collective_t &collective) {
  Status status = toStatus(table.collective(state, &collective));
  return status && !table.begin_collective ? synchronize() : status;
}

Result<bool> Device::connect(const pdev_collective_t &collective,
                             const pdev_meeting_t &meeting) const {
  int32_t isDirect = 0;
  if (Status status = toStatus(table.connect(&collective, &meeting, &isDirect));
      !status)
    return status.error();
  return isDirect != 0;
}

void Device::cancel(const pdev_call_t &call) {
  if (table.cancel)
    table.cancel(state, &call);
}

Status Device::synchronize() {
  if (!table.record_event)
    return {};
  return toStatus(table.wait_event(state, table.record_event(state)));
}

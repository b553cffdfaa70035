//===- LoggingDevice.cpp - A device that tells what another does ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/Logging/LoggingDevice.h"

#include "Collectives/Exchange.h"
#include "Core/OutOfMemory.h"
#include "Execution/CallCoordinator.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::runtime;

namespace {
struct Logger {
  static Logger &of(void *state) { return *static_cast<Logger *>(state); }

  /// Without the memory for it, the line is lost and the work goes on.
  template <typename Describe>
  void log(const Describe &describe) const {
    std::ignore = catchOutOfMemory([&] {
      sink(strCat(name, ": ", describe()));
      return Status();
    });
  }
  void logBytes(std::string_view request, size_t bytes) const {
    log([&] { return strCat(request, ' ', countOf(bytes, "byte")); });
  }

  std::string name;
  LogSink sink;
  const pdev_device_table_t &table;
  void *state;
};
} // namespace

static void destroy(void *device) { delete &Logger::of(device); }

static void *allocate(void *device, size_t bytes) {
  Logger &self = Logger::of(device);
  self.logBytes("allocate", bytes);
  return self.table.allocate(self.state, bytes);
}

static void deallocate(void *device, void *data, size_t bytes) {
  Logger &self = Logger::of(device);
  self.logBytes("deallocate", bytes);
  self.table.deallocate(self.state, data, bytes);
}

static pdev_device_error_t copyIn(void *device, void *to, const void *from,
                                  size_t bytes) {
  Logger &self = Logger::of(device);
  self.logBytes("copy in", bytes);
  return self.table.copy_in(self.state, to, from, bytes);
}

static pdev_device_error_t copyOut(void *device, void *to, const void *from,
                                   size_t bytes) {
  Logger &self = Logger::of(device);
  self.logBytes("copy out", bytes);
  return self.table.copy_out(self.state, to, from, bytes);
}

static int32_t execute(void *device, pdev_entry_point_t entry,
                       pdev_call_t *call, const pdev_buffer_t *arguments,
                       pdev_buffer_t *results) {
  Logger &self = Logger::of(device);
  self.log([&] { return strCat("execute as device ", call->device_index); });
  int32_t status =
      self.table.execute(self.state, entry, call, arguments, results);
  self.log([&] { return status ? "failed" : "returned"; });
  return status;
}

static uint64_t recordEvent(void *device) {
  Logger &self = Logger::of(device);
  return self.table.record_event(self.state);
}

static pdev_device_error_t waitEvent(void *device, uint64_t event) {
  Logger &self = Logger::of(device);
  return self.table.wait_event(self.state, event);
}

/// It must not block, and a sink may.
static void cancel(void *device, const pdev_call_t *call) {
  Logger &self = Logger::of(device);
  self.table.cancel(self.state, call);
}

static pdev_device_error_t collective(void *device,
                                      const pdev_collective_t *share) {
  Logger &self = Logger::of(device);
  self.log([&] {
    return strCat(getKindName(*share->exchange), " to ",
                  BufferType(*share->output).str(), " as rank ", share->rank,
                  " of ", share->size, at(share->exchange->location));
  });
  return self.table.collective(self.state, share);
}

static pdev_device_error_t load(void *device, const pdev_module_t *module,
                                void **program) {
  Logger &self = Logger::of(device);
  return self.table.load(self.state, module, program);
}

static void unload(void *device, void *program) {
  Logger &self = Logger::of(device);
  self.table.unload(self.state, program);
}

Result<DeviceRef> runtime::createLoggingDevice(const DeviceName &name,
                                               const DeviceRef &wrapped,
                                               LogSink sink) {
  const pdev_device_table_t &inner = wrapped->getTable();
  pdev_device_table_t table = {
      .size = sizeof(table),
      .code_kind = inner.code_kind,
      .destroy = destroy,
      .allocate = allocate,
      .deallocate = deallocate,
      .copy_in = copyIn,
      .copy_out = copyOut,
      .execute = execute,
      .record_event = inner.record_event ? recordEvent : nullptr,
      .wait_event = inner.wait_event ? waitEvent : nullptr,
      .cancel = inner.cancel ? cancel : nullptr,
      .collective = inner.collective ? collective : nullptr,
      .load = inner.load ? load : nullptr,
      .unload = inner.unload ? unload : nullptr,
  };
  return Device::create(
      name, table,
      new Logger{name.shortStr(), std::move(sink), inner, wrapped->getState()},
      wrapped);
}

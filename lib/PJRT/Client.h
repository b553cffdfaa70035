//===- Client.h - The devices of the platform -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_CLIENT_H
#define PARALLELDEVICE_LIB_PJRT_CLIENT_H

#include "Event.h"
#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Runtime/Core/Context.h"

#include <deque>
#include <map>

namespace pd::pjrt {

/// It is also its own description, and its one memory.
struct Device {
  Device(Client &client, int id, runtime::DeviceRef own);

  /// As a memory, it must start with this.
  const abi::Memory_FunctionTable *table;
  Client &client;
  int id;
  runtime::DeviceRef own;
  std::string name, description;
  /// For the lists that hold it alone.
  Device *self = this;
  std::mutex mutex;
  std::map<const void *, std::shared_ptr<void>> userData;
};

/// All work runs in the order in which it came, so a job never waits for an
/// input.
struct Client {
  using Job = std::function<Status(const runtime::Limits &)>;

  explicit Client(runtime::Context context) : context(std::move(context)) {}
  ~Client() { cancel(); }

  /// Leaves the job to another thread, which then finishes `completion`.
  Status submit(const CompletionRef &completion, Job job);
  /// Whether a job would start at once.
  bool isIdle() const { return unfinished == 0; }
  /// Ends the unfinished jobs, and waits for them.
  void cancel();

  runtime::Context context;
  std::deque<Device> storage;
  std::vector<Device *> devices;
  std::string version;

private:
  std::atomic<size_t> unfinished = 0;
  std::mutex mutex;
  std::shared_ptr<runtime::Cancellation> cancellation =
      std::make_shared<runtime::Cancellation>();
};

inline constexpr std::string_view memoryKind = "device";

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_CLIENT_H

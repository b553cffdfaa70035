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

/// The first is the default. A device that computes in the host's memory has
/// the others too, as further names for that.
inline constexpr std::string_view memoryKinds[] = {"device", "pinned_host",
                                                   "unpinned_host"};

struct Memory {
  Memory(Device &device, int kind);
  std::string_view getKind() const { return memoryKinds[kind]; }

  /// PJRT needs it first.
  const abi::Memory_FunctionTable *table;
  Device &device;
  int kind;
  std::mutex mutex;
  std::map<const void *, std::shared_ptr<void>> userData;
};

/// It is also its own description.
struct Device {
  Device(Client &client, int id, runtime::DeviceRef own);
  /// The default one, if it has none of that kind.
  Memory &getMemory(std::string_view kind = {}) const;

  Client &client;
  int id;
  runtime::DeviceRef own;
  std::string name, description;
  std::vector<Memory *> memories;
  /// For the lists that hold it alone.
  Device *self = this;

private:
  std::deque<Memory> storage;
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
  std::vector<Memory *> memories;
  std::string version;

private:
  std::atomic<size_t> unfinished = 0;
  std::mutex mutex;
  std::shared_ptr<runtime::Cancellation> cancellation =
      std::make_shared<runtime::Cancellation>();
};

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_CLIENT_H

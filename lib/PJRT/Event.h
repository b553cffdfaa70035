//===- Event.h - Work that may not have finished --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_EVENT_H
#define PARALLELDEVICE_LIB_PJRT_EVENT_H

#include "Table.h"

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace pd::pjrt {

/// The outcome of a piece of work, which is set once.
class Completion {
public:
  void finish(Status outcome);
  bool isReady() const { return ready; }
  /// Calls it now, or from the thread that finishes.
  void onReady(std::function<void(const Status &)> callback);
  const Status &wait() const {
    ready.wait(false);
    return status;
  }

private:
  std::mutex mutex;
  std::atomic<bool> ready = false;
  Status status;
  std::vector<std::function<void(const Status &)>> callbacks;
};

using CompletionRef = std::shared_ptr<Completion>;

/// One that has already succeeded.
const CompletionRef &getSuccess();
/// A failed one, if waiting for it on this thread would never end.
CompletionRef getAwaitable(const CompletionRef &completion);

struct Event {
  CompletionRef completion;
};

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_EVENT_H

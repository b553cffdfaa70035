//===- Cancellation.h - What ends a call or a wait early ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_CANCELLATION_H
#define PARALLELDEVICE_RUNTIME_CORE_CANCELLATION_H

#include "ParallelDevice/Support/Result.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace pd::runtime {

/// Ends the calls and waits that were given it, and all later ones.
class Cancellation {
public:
  void cancel();
  bool isCancelled() const { return cancelled; }
  static Error getError() { return {ErrorCode::Cancelled, "cancelled"}; }

  /// Runs a callback once if `source`, which may be null, is cancelled during
  /// the scope or before it. The callback holds the source's lock, so a scope
  /// must not begin or end under a lock that its callback takes.
  class Scope {
  public:
    Scope(Cancellation *source, std::function<void()> callback);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    friend class Cancellation;
    Cancellation *source;
    std::function<void()> callback;
  };

private:
  std::atomic<bool> cancelled = false;
  std::mutex mutex;
  std::vector<Scope *> scopes;
};

struct Deadline {
  using Clock = std::chrono::steady_clock;

  /// Counts from now.
  explicit Deadline(std::chrono::nanoseconds timeout);
  Error getError() const;

  std::chrono::nanoseconds timeout;
  Clock::time_point time;
};

/// By default there are none.
struct Limits {
  /// Fails if either has been reached.
  Status check() const;

  std::optional<Deadline> deadline;
  std::shared_ptr<Cancellation> cancellation;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_CANCELLATION_H

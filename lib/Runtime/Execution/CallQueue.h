//===- CallQueue.h - The order of a context's calls -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLQUEUE_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLQUEUE_H

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Core/Cancellation.h"

#include <pthread.h>

namespace pd::runtime {

class AsyncCall;
struct QueueState;

/// Runs jobs one at a time, in the order in which they came.
class CallQueue {
public:
  using Job = std::function<Status(const Limits &)>;

  explicit CallQueue(size_t inFlightLimit);
  ~CallQueue();

  /// Runs `job()` on this thread when its turn comes.
  template <typename Body>
  Status run(const Limits &limits, const Body &job) {
    if (Status status = takeTurn(limits); !status)
      return status;
    struct Turn {
      ~Turn() { queue.endTurn(); }
      CallQueue &queue;
    } turn{*this};
    return catchOutOfMemory([&]() -> Status { return job(); });
  }

  /// Leaves `job` to the queue's thread, as soon as fewer than the limit are
  /// unfinished. The job must keep the queue alive. With `mustRun`, it gets its
  /// turn whatever the limits say.
  Result<std::shared_ptr<AsyncCall>> submit(const Limits &limits, Job job,
                                            bool mustRun = false);

  /// Cancels what has been submitted, and waits for it.
  void cancelAll();

private:
  Status takeTurn(const Limits &limits);
  void endTurn();

  std::shared_ptr<QueueState> state;
  std::optional<pthread_t> thread;
};

/// A job that was submitted. One that is cancelled or runs out of time before
/// its turn ends at once.
class AsyncCall {
public:
  AsyncCall(std::shared_ptr<QueueState> queue, const Limits &given,
            CallQueue::Job job);

  void cancel() { limits.cancellation->cancel(); }
  bool isDone();

  /// Gives the job's status, unless `patience` ends the wait first. That does
  /// not affect the job.
  Status wait(const Limits &patience);

private:
  friend class CallQueue;
  friend struct QueueState;

  // These need the queue's mutex.
  bool poll();
  void finish(Status outcome);

  std::shared_ptr<QueueState> queue;
  CallQueue::Job job;
  /// With a cancellation of its own, which follows the caller's.
  Limits limits;
  std::shared_ptr<Cancellation> callersCancellation;
  Cancellation::Scope followsCaller, wakesWaiters;
  bool hasStarted = false, mustRun = false;
  std::optional<Status> status;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLQUEUE_H

//===- CallQueue.cpp - The order of a context's calls ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/CallQueue.h"

#include "Threading/ThreadTeam.h"

#include <algorithm>
#include <condition_variable>
#include <list>

using namespace pd;
using namespace pd::runtime;

using CallList = std::list<std::shared_ptr<AsyncCall>>;

/// Apart from the queue, because the queue's thread may drop the last reference
/// to its context, and so outlive the queue.
struct runtime::QueueState {
  void wakeAll() {
    std::lock_guard lock(mutex);
    changed.notify_all();
  }

  /// Moves the calls that ended before their turn to `ended`.
  void sweep(CallList &ended) {
    for (auto next = waiting.begin(); next != waiting.end();)
      if (auto entry = next++; *entry && (*entry)->poll())
        ended.splice(ended.end(), waiting, entry);
  }

  /// Dropping a job may run a deleter of the user's, so the mutex must be free.
  static void dropJobs(const CallList &calls) {
    for (const auto &call : calls)
      call->job = nullptr;
  }

  /// Returns false when the queue is gone.
  bool runNext();

  std::mutex mutex;
  std::condition_variable changed;
  /// A null entry stands for a blocking caller.
  CallList waiting;
  std::shared_ptr<AsyncCall> running;
  size_t inFlight = 0, inFlightLimit = 0;
  bool isBusy = false, isStopping = false;
};

namespace {
/// Holds the queue's mutex, and can wait within limits.
class Waiter {
public:
  Waiter(QueueState &queue, const Limits &limits)
      : queue(queue), limits(limits),
        scope(limits.cancellation.get(), [&queue] { queue.wakeAll(); }),
        lock(queue.mutex) {}

  /// `isOver` may also come true at `alarm`, when nothing notifies.
  template <typename IsOver>
  Status wait(const IsOver &isOver, const std::optional<Deadline> &alarm = {}) {
    while (true) {
      auto now = Deadline::Clock::now();
      if (isOver())
        return {};
      if (Status status = catchOutOfMemory([&] { return limits.check(); });
          !status)
        return status;
      auto until =
          limits.deadline ? limits.deadline->time : now + std::chrono::days(1);
      if (alarm && alarm->time > now)
        until = std::min(until, alarm->time);
      queue.changed.wait_until(lock, until);
    }
  }

private:
  QueueState &queue;
  const Limits &limits;
  Cancellation::Scope scope;
  std::unique_lock<std::mutex> lock;
};
} // namespace

AsyncCall::AsyncCall(std::shared_ptr<QueueState> queue, const Limits &given,
                     CallQueue::Job job)
    : queue(std::move(queue)), job(std::move(job)),
      limits{given.deadline, std::make_shared<Cancellation>()},
      callersCancellation(given.cancellation),
      followsCaller(callersCancellation.get(), [this] { cancel(); }),
      wakesWaiters(limits.cancellation.get(),
                   [this] { this->queue->wakeAll(); }) {}

void AsyncCall::finish(Status outcome) {
  status = std::move(outcome);
  --queue->inFlight;
  queue->changed.notify_all();
}

bool AsyncCall::poll() {
  if (!status && !hasStarted && !mustRun)
    if (Status outcome = catchOutOfMemory([&] { return limits.check(); });
        !outcome)
      finish(std::move(outcome));
  return status.has_value();
}

bool AsyncCall::isDone() {
  std::lock_guard lock(queue->mutex);
  return poll();
}

Status AsyncCall::wait(const Limits &patience) {
  Waiter waiter(*queue, patience);
  Status waited = waiter.wait([&] { return poll(); }, limits.deadline);
  return waited ? *status : waited;
}

bool QueueState::runNext() {
  std::shared_ptr<AsyncCall> call;
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] {
    return isStopping || (!isBusy && !waiting.empty() && waiting.front());
  });
  if (isStopping)
    return false;
  running = call = std::move(waiting.front());
  waiting.pop_front();
  isBusy = true;
  call->hasStarted = !call->poll();

  lock.unlock();
  Status status;
  if (call->hasStarted)
    status = catchOutOfMemory([&] { return call->job(call->limits); });
  call->job = nullptr;
  lock.lock();

  if (call->hasStarted)
    call->finish(std::move(status));
  running = nullptr;
  isBusy = false;
  changed.notify_all();
  return true;
}

static void *serve(void *argument) {
  std::unique_ptr<std::shared_ptr<QueueState>> state(
      static_cast<std::shared_ptr<QueueState> *>(argument));
  while ((*state)->runNext()) {
  }
  return nullptr;
}

CallQueue::CallQueue(size_t inFlightLimit)
    : state(std::make_shared<QueueState>()) {
  state->inFlightLimit = inFlightLimit;
}

CallQueue::~CallQueue() {
  if (!thread)
    return;
  {
    std::lock_guard lock(state->mutex);
    state->isStopping = true;
  }
  state->changed.notify_all();
  if (pthread_equal(*thread, pthread_self()))
    pthread_detach(*thread);
  else
    pthread_join(*thread, nullptr);
}

Status CallQueue::takeTurn(const Limits &limits) {
  if (limits.cancellation && limits.cancellation->isCancelled())
    return Cancellation::getError();
  if (std::lock_guard lock(state->mutex);
      !state->isBusy && state->waiting.empty()) {
    state->isBusy = true;
    return {};
  }
  Waiter waiter(*state, limits);
  auto place = state->waiting.emplace(state->waiting.end());
  Status status = waiter.wait(
      [&] { return !state->isBusy && state->waiting.begin() == place; });
  state->waiting.erase(place);
  if (status)
    state->isBusy = true;
  else
    state->changed.notify_all();
  return status;
}

void CallQueue::endTurn() {
  std::lock_guard lock(state->mutex);
  state->isBusy = false;
  if (!state->waiting.empty())
    state->changed.notify_all();
}

Result<std::shared_ptr<AsyncCall>> CallQueue::submit(const Limits &limits,
                                                     Job job, bool mustRun) {
  auto call = std::make_shared<AsyncCall>(state, limits, std::move(job));
  call->mustRun = mustRun;
  Limits patience = mustRun ? Limits() : limits;
  CallList entry = {call}, ended;
  auto enqueue = [&]() -> Status {
    Waiter waiter(*state, patience);
    if (!thread) {
      auto argument = std::make_unique<std::shared_ptr<QueueState>>(state);
      Result<pthread_t> started = startThread("pdev-async", serve, &*argument);
      if (!started)
        return started.error();
      thread = *started;
      std::ignore = argument.release();
    }
    Status status = waiter.wait([&] {
      if (state->inFlight + 1 > state->inFlightLimit ||
          state->waiting.size() > 2 * state->inFlight)
        state->sweep(ended);
      return state->inFlight < state->inFlightLimit;
    });
    if (status) {
      ++state->inFlight;
      state->waiting.splice(state->waiting.end(), entry);
    }
    state->changed.notify_all();
    return status;
  };
  Status status = catchOutOfMemory(enqueue);
  QueueState::dropJobs(ended);
  if (!status)
    return status.error();
  return call;
}

void CallQueue::cancelAll() {
  CallList calls, ended;
  {
    std::lock_guard lock(state->mutex);
    calls = state->waiting;
    // Last, or the next call would start in its place.
    calls.push_back(state->running);
  }
  calls.remove(nullptr);
  for (const auto &call : calls)
    call->cancel();
  {
    std::unique_lock lock(state->mutex);
    state->sweep(ended);
    state->changed.notify_all();
    state->changed.wait(lock, [&] {
      return std::ranges::find(calls, state->running) == calls.end();
    });
  }
  QueueState::dropJobs(ended);
}

//===- Mailbox.h - Messages between tasks, and signs of life --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MAILBOX_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MAILBOX_H

#include "Cluster/Mpi.h"
#include "Cluster/Wire.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace pd::runtime {

struct Message {
  enum class Kind : uint64_t {
    Participants,
    Claim,
    Value,
    Idle,
    Abort,
    End,
    Host,
    Resynchronize,
    Farewell
  };

  struct Header {
    Kind kind;
    /// The number of the call among the cluster's, and its program.
    uint64_t call = 0, program = 0;
  };

  Header getHeader() const { return WireReader(bytes).get<Header>(); }
  WireReader read() const {
    return WireReader(std::string_view(bytes).substr(sizeof(Header)));
  }

  std::string bytes;
};

/// Messages from one task arrive in the order in which it posted them. Whoever
/// waits for one polls, and so does a thread of the mailbox's own.
class Mailbox {
public:
  struct Peer {
    /// What a task gets that waits for this one, while that resynchronizes.
    Error hasGoneOn() const {
      return invalidArgument("the tasks are out of step: " + name +
                             " has left this part of the program");
    }

    std::deque<Message> forCalls, forHost;
    /// Why it has left. It comes after all its messages.
    std::optional<Error> farewell;
    /// How many of `forHost` are requests to resynchronize.
    int waitingCount = 0;
    std::string name;
  };

  /// A task that is silent for `patience` ends the job.
  static std::shared_ptr<Mailbox> open(Mpi &mpi, Mpi::Communicator all,
                                       std::chrono::nanoseconds patience);
  /// Leaves every open one, and waits for the other tasks to do so.
  static void closeAll();

  /// Prints why, and ends all tasks.
  [[noreturn]] void abortJob(const std::string &reason) const;

  /// Made once for each `key`. All of `ranks` must come.
  Mpi::Communicator getGroup(uint64_t key, std::span<const int> ranks);

  // The rest needs the mutex.

  void post(int to, const std::shared_ptr<const std::string> &message);
  /// Returns whether a message has come.
  bool poll();
  bool isSending() const { return !sending.empty(); }
  /// Only the first reason counts.
  void leave(const Status &reason);

  Mpi &mpi;
  const int rank, size;
  std::mutex mutex;
  std::vector<Peer> peers;
  bool hasLeft = false;
  /// The mailbox's thread runs it about once a millisecond.
  std::function<void()> onTick;
  uint64_t callCount = 0, failureCount = 0;

private:
  struct Incoming {
    Mpi::Request request;
    int source;
    Message message;
  };

  Mailbox(Mpi &mpi, Mpi::Communicator all, std::chrono::nanoseconds patience);
  void serve();
  void exchangeBeats(std::chrono::nanoseconds elapsed);
  void deliver(int source, Message message);
  void releaseGroups();

  const Mpi::Communicator all;
  const std::chrono::nanoseconds patience;
  std::chrono::nanoseconds sinceBeat{}, silence{};
  std::vector<std::pair<Mpi::Request, std::shared_ptr<const std::string>>>
      sending;
  std::deque<Incoming> incoming;
  std::map<uint64_t, Mpi::Communicator> groups;
  std::thread thread;
  std::atomic<bool> isClosed = false;
};

/// Polls `isOver` for about as long as tasks that work in step may be apart.
template <typename IsOver>
bool pollBriefly(const IsOver &isOver) {
  using Clock = std::chrono::steady_clock;
  for (int i = 0; i < 16; ++i)
    if (isOver())
      return true;
  for (auto end = Clock::now() + std::chrono::milliseconds(20);
       Clock::now() < end;) {
    if (isOver())
      return true;
    std::this_thread::yield();
  }
  return false;
}

template <typename IsOver>
void pollUntil(const IsOver &isOver) {
  if (!pollBriefly(isOver))
    while (!isOver())
      std::this_thread::sleep_for(std::chrono::microseconds(200));
}

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MAILBOX_H

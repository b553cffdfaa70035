//===- CallLink.h - One task's side of a call that spans tasks ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every task takes part in every such call, and ends it with a message to all
// others. They all choose the outcome from those messages alone, so they agree
// on it.
//
// A task that fails says so at once, and joins no more collectives. Since
// messages keep their order, either all members of a group get all participants
// of a collective, or none does. So the collective itself can block in MPI.
//
// A task whose devices all wait or have returned reports how many messages it
// has sent and received. If every task has, and the counts match, no message is
// on its way and none will be sent. That proves a deadlock.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CALLLINK_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CALLLINK_H

#include "Cluster/Mailbox.h"
#include "Execution/CallCoordinator.h"
#include "ParallelDevice/Runtime/Cluster/Cluster.h"

namespace pd::runtime {

class CallLink {
public:
  /// The participants of one task for one set of devices.
  struct Inbox {
    std::deque<Message> messages;
    std::atomic<size_t> count = 0;
  };

  /// `manifest` identifies the program.
  CallLink(Cluster &cluster, CallCoordinator &coordinator,
           const Manifest &manifest);

  void begin();
  /// After the local devices have left. Gives what each task has passed as
  /// `results`, by rank, or the failure of the lowest rank that had one.
  Result<std::vector<std::string>> finish(std::string_view results);

  /// A message that has only its header so far.
  WireWriter startMessage(Message::Kind kind) const;
  /// Posts it to all of `ranks` but this task's. Once the call is cancelled, it
  /// posts to none, and returns false.
  bool post(std::span<const int> ranks, WireWriter message);
  bool postToAll(WireWriter message) {
    return post(allRanks, std::move(message));
  }

  /// It stays valid.
  Inbox &getInbox(uint64_t set, int rank);
  Message take(Inbox &inbox);
  /// Whether the call is cancelled, and no more participants will come from
  /// `rank`.
  bool isClosed(int rank) const {
    return peers[rank].hasAborted ||
           (peers[rank].hasEnded && coordinator.isCancelled());
  }

  /// As `CallCoordinator::wait`, for what a message brings.
  template <typename IsOver, typename Describe>
  void wait(int device, const CallCoordinator::Meeting &meeting,
            const IsOver &isOver, const Describe &describe) {
    coordinator.wait(device, meeting, isOver, describe, [&] {
      return pollBriefly([&] { return isOver() || (poll() && isOver()); });
    });
  }

  Cluster &cluster;
  Mailbox &mailbox;
  /// They run under the mailbox's mutex.
  std::function<Status(WireReader)> onClaim, onValue;

private:
  /// Messages that can end a wait, by the rank of the other side. A task that
  /// is known to have ended has -1 in `received`.
  struct Counts {
    bool operator==(const Counts &) const = default;

    std::vector<int64_t> sent, received;
  };

  struct Peer {
    std::atomic<bool> hasAborted = false, hasEnded = false;
    Status outcome;
    uint64_t program = 0;
    std::string manifest, results;
    /// From its last report that all its devices wait or have returned.
    Counts counts;
    Status waits;
  };

  /// Returns whether it has looked.
  bool poll();

  // These need the mailbox's mutex.
  void postLocked(std::span<const int> ranks, WireWriter message);
  void dispatch();
  Status dispatch(int rank, Message &message);
  void announceFailure();
  Status reportIfIdle();
  Status findDeadlock() const;
  Status getOutcome() const;

  CallCoordinator &coordinator;
  const std::string manifest;
  const uint64_t program;
  std::vector<int> allRanks;
  std::vector<Peer> peers;
  std::map<std::pair<uint64_t, int>, Inbox> inboxes;
  Counts counts;
  int idleTicks = 0;
  bool hasRun = false;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CALLLINK_H

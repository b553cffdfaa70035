//===- CrossTaskGroup.h - A set of devices in several tasks ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CROSSTASKGROUP_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CROSSTASKGROUP_H

#include "Cluster/CallLink.h"
#include "Collectives/Groups.h"

namespace pd::runtime {

/// In each task, one member leads. It brings the other tasks' participants
/// here, and then the parts of their inputs that the local members read. Those
/// go on as in one process. Only the leader uses this object, and only while
/// the others wait.
class CrossTaskGroup {
public:
  /// `set` is sorted, and indexes `devices`.
  CrossTaskGroup(CallLink &link, std::span<const int32_t> set,
                 std::span<const DeviceRef> devices);

  /// For a device in another task.
  Participant &getParticipant(int32_t device) {
    return remote[device].participant;
  }

  /// After it returns true, the other tasks count on this one for the rest.
  bool exchangeParticipants(const Group &group,
                            const std::function<std::string()> &describe);
  /// Asks the devices whether they can reach each other without the host.
  Result<bool> connect(const Group &group, pdev_collective_t collective);
  /// The local participants are in the host's memory. It does all of an
  /// all-reduce.
  void moveData(const Group &group, int32_t sender);

  /// The local devices, and so first the leader.
  std::vector<int32_t> locals;
  /// For the current collective: whether the devices move the data themselves.
  bool isNative = false;

private:
  /// What a participant points to.
  struct RemoteParticipant {
    Participant participant = {};
    pdev_exchange_t exchange;
    std::string location;
    std::vector<int32_t> order, sources;
    std::vector<int64_t> inputDims, outputDims;
    /// As large as the input. Only the pages that arrive take memory.
    std::unique_ptr<char[]> data;
    size_t capacity = 0;
  };

  void readParticipants(WireReader reader);
  Mpi::Communicator getCommunicator();
  /// Its task's rank in that communicator.
  int getPlace(int32_t device) const;
  void makeRoom(int32_t device);
  void allReduce(const Group &group);
  void sendSlices(const Group &group);

  CallLink &link;
  std::span<const DeviceRef> devices;
  /// Sorted, and the inboxes of all but this task's.
  std::vector<int> ranks;
  std::vector<std::pair<int, CallLink::Inbox *>> inboxes;
  uint64_t key;
  bool haveOneType = true;
  /// Whether the current participants have brought the inputs.
  bool hasAllInputs = false;
  std::optional<Mpi::Communicator> communicator;
  std::map<int32_t, RemoteParticipant> remote;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CROSSTASKGROUP_H

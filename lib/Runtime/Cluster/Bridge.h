//===- Bridge.h - A set of devices in several tasks -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_BRIDGE_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_BRIDGE_H

#include "Cluster/CallLink.h"
#include "Groups.h"

namespace pd::runtime {

/// In each task, one member leads. It brings the other tasks' offers here, and
/// then the parts of their inputs that the local members read. Those go on as
/// in one process. Only the leader uses the bridge, and only while the others
/// wait.
class Bridge {
public:
  /// `set` is sorted, and indexes `devices`.
  Bridge(CallLink &link, std::span<const int32_t> set,
         std::span<const DeviceRef> devices);

  /// For a device in another task.
  Offer &getOffer(int32_t device) { return remote[device].offer; }

  /// After it returns true, the other tasks count on this one for the rest.
  bool exchangeOffers(const Group &group,
                      const std::function<std::string()> &describe);
  /// Asks the devices whether they can reach each other without the host.
  Result<bool> connect(const Group &group, pdev_collective_t collective);
  /// The local offers are in the host's memory. It does all of an all-reduce.
  void moveData(const Group &group, int32_t sender);

  /// The local devices, and so first the leader.
  std::vector<int32_t> locals;
  /// For the current collective: whether the devices move the data themselves.
  bool isNative = false;

private:
  /// What an offer points to.
  struct RemoteOffer {
    Offer offer = {};
    pdev_exchange_t exchange;
    std::string location;
    std::vector<int32_t> order, sources;
    std::vector<int64_t> inputDims, outputDims;
    /// As large as the input. Only the pages that arrive take memory.
    std::unique_ptr<char[]> data;
    size_t capacity = 0;
  };

  void readOffers(WireReader reader);
  Mpi::Communicator getCommunicator();
  /// Its task's rank in that communicator.
  int getPlace(int32_t device) const;
  void makeRoom(int32_t device);
  void allReduce(const Group &group);
  void sendBoxes(const Group &group);

  CallLink &link;
  std::span<const DeviceRef> devices;
  /// Sorted, and the inboxes of all but this task's.
  std::vector<int> ranks;
  std::vector<std::pair<int, CallLink::Inbox *>> inboxes;
  uint64_t key;
  bool haveOneType = true;
  /// Whether the current offers have brought the inputs.
  bool hasAllInputs = false;
  std::optional<Mpi::Communicator> communicator;
  std::map<int32_t, RemoteOffer> remote;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_BRIDGE_H

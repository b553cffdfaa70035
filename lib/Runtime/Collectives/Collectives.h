//===- Collectives.h - The protocol of a collective -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each member of the group
//
//   1. fills in its Participant, and waits for all to have done so;
//   2. checks that the participants agree, and has its device move its share of
//   the
//      data, straight from the peers' buffers;
//   3. waits for all to have done so.
//
// Cancellation can end the first wait, and then no member reaches step 2. It
// cannot end the second, which every member that passed the first reaches
// whatever goes wrong. So no peer touches a buffer after its owner has
// returned.
//
// Devices of different kinds cannot read each other's buffers. In such a group,
// those whose memory is not the host's work on copies there.
//
// If the group spans tasks, only the local members meet, and between steps 1
// and 2 one of them deals with the other tasks (Cluster/CrossTaskGroup.h).
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_COLLECTIVES_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_COLLECTIVES_H

#include "Collectives/Groups.h"

namespace pd::runtime {

class Collectives {
public:
  Collectives(CallCoordinator &coordinator, std::span<const DeviceRef> devices,
              CallLink *link)
      : coordinator(coordinator), link(link),
        groups(coordinator, devices, link), stages(devices.size()) {}

  /// The arguments have passed `checkExchange`.
  Status run(const Endpoint &self, const pdev_exchange_t &exchange,
             const pdev_keys_t *keys, const pdev_buffer_t *input,
             pdev_buffer_t &output);

  /// After all devices have left.
  void finishCall(bool failed) { groups.finishCall(failed); }
  void dropStages() {
    for (Stage &stage : stages)
      stage = Stage();
  }

private:
  /// The host's copies of a device's input and output.
  struct Stage {
    std::vector<char> input, output;
  };

  /// Null if the device's own buffers serve in this group.
  Stage *getStage(const Endpoint &self, const Group &group);
  Status makeParticipant(const Endpoint &self, Membership membership,
                         const pdev_exchange_t &exchange,
                         const pdev_keys_t *keys, const pdev_buffer_t *input,
                         pdev_buffer_t &output);
  /// Moves a participant's buffers to the host, if they must be there.
  Status stageParticipant(const Group &group, Participant &participant);
  /// Returns the rank that sends a broadcast, or -1. A failure is the whole
  /// group's.
  Result<int32_t> checkParticipants(const Group &group);
  /// The leader's work in a group that spans tasks.
  Status crossBridge(Membership membership);
  Status transfer(const Endpoint &self, Membership membership,
                  pdev_buffer_t &output);

  CallCoordinator &coordinator;
  CallLink *link;
  Groups groups;
  std::vector<Stage> stages;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_COLLECTIVES_H

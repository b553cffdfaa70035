//===- Channels.h - Send and recv -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_CHANNELS_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_CHANNELS_H

#include "Collectives/Exchange.h"
#include "Execution/CallCoordinator.h"

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace pd::runtime {

class CallLink;

/// A queue for each sender, receiver and tag. A message waits in the receiver's
/// memory if the sender can write there, and otherwise in the host's, so any
/// two kinds of device can talk. Queues are kept between calls; only the
/// first use of one takes a lock.
class Channels {
public:
  /// `link` is null in one process.
  Channels(CallCoordinator &coordinator, std::span<const DeviceRef> devices,
           CallLink *link);
  ~Channels();

  Status send(const Endpoint &self, const pdev_exchange_t &exchange,
              const pdev_buffer_t &input);
  Status receive(const Endpoint &self, const pdev_exchange_t &exchange,
                 pdev_buffer_t &output);

  /// After all devices have left: drops what was sent and not received.
  void finishCall();
  void dropQueues();

private:
  class Queue;
  using Key = std::tuple<int32_t, int32_t, int32_t>;

  Queue &getQueue(int device, Key key);

  Status sendToTask(const Endpoint &self, const pdev_exchange_t &exchange,
                    const pdev_buffer_t &input);

  CallCoordinator &coordinator;
  std::vector<DeviceRef> devices;
  CallLink *link;
  /// By device: the queues that it has used. Only its own thread looks here,
  /// or for a remote device, whoever holds the mailbox's mutex.
  std::vector<std::map<Key, Queue *>> known;

  std::mutex mutex;
  std::map<Key, std::unique_ptr<Queue>> queues;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_CHANNELS_H

//===- Channels.h - Send and recv -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CHANNELS_H
#define PARALLELDEVICE_LIB_RUNTIME_CHANNELS_H

#include "Exchange.h"
#include "Monitor.h"

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace pd::runtime {

/// A queue for each sender, receiver and tag. Messages wait in host memory, so
/// any two kinds of device can talk. Queues and their buffers are kept between
/// calls; only the first use of one takes a lock.
class Channels {
public:
  explicit Channels(Monitor &monitor);
  ~Channels();

  Status send(const Endpoint &self, const pdev_exchange_t &exchange,
              const pdev_buffer_t &input);
  Status receive(const Endpoint &self, const pdev_exchange_t &exchange,
                 pdev_buffer_t &output);

  /// After all devices have left: drops what was sent and not received.
  void finishCall();

private:
  class Queue;
  using Key = std::tuple<int32_t, int32_t, int32_t>;

  Queue &getQueue(int device, Key key);

  Monitor &monitor;
  /// By device: the queues that it has used. Only its own thread looks here.
  std::vector<std::map<Key, Queue *>> known;

  std::mutex mutex;
  std::map<Key, std::unique_ptr<Queue>> queues;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CHANNELS_H

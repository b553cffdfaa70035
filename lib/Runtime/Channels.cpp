//===- Channels.cpp - Send and recv ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Channels.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <deque>

using namespace pd;
using namespace pd::runtime;

namespace {
struct alignas(sharingDistance) Message {
  std::atomic<Message *> next = nullptr;
  const char *location = nullptr;
  std::vector<char> bytes;
  BufferType type;
};
} // namespace

/// An unbounded queue with one producer and one consumer. Its messages form one
/// list, `oldest` ... `consumed` ... `newest`: those before `consumed` are free
/// for the producer to use again, and those after it are waiting.
class Channels::Queue {
public:
  /// For the producer: a message to fill in, and then to push.
  Message &getFreeMessage() {
    if (oldest == consumed)
      return storage.emplace_back();
    return *std::exchange(oldest, oldest->next);
  }
  void push(Message &message) {
    message.next.store(nullptr, std::memory_order_relaxed);
    std::exchange(newest, &message)->next = &message;
  }

  /// For the consumer: the oldest waiting message, or null.
  const Message *peek() const { return consumed.load()->next; }
  void pop() { consumed = consumed.load()->next.load(); }

private:
  std::deque<Message> storage{1};
  Message *oldest = &storage.front();
  Message *newest = oldest;
  alignas(sharingDistance) std::atomic<Message *> consumed = oldest;
};

Channels::Channels(Monitor &monitor)
    : monitor(monitor), known(monitor.getDeviceCount()) {}

Channels::~Channels() = default;

Channels::Queue &Channels::getQueue(int device, Key key) {
  if (auto found = known[device].find(key); found != known[device].end())
    return *found->second;
  std::lock_guard lock(mutex);
  auto found = queues.find(key);
  if (found == queues.end())
    found = queues.emplace(key, std::make_unique<Queue>()).first;
  return *known[device].emplace(key, found->second.get()).first->second;
}

Status Channels::send(const Endpoint &self, const pdev_exchange_t &exchange,
                      const pdev_buffer_t &input) {
  Queue &queue =
      getQueue(self.index, {self.index, exchange.peer, exchange.tag});
  Message &message = queue.getFreeMessage();
  message.location = exchange.location;
  message.type.assign(input);
  message.bytes.resize(message.type.getByteSize());
  if (Status status = self.device.copyOut(message.bytes.data(), input.data,
                                          message.bytes.size());
      !status)
    return status;
  queue.push(message);
  monitor.wake({&exchange.peer, 1});
  return {};
}

Status Channels::receive(const Endpoint &self, const pdev_exchange_t &exchange,
                         pdev_buffer_t &output) {
  Queue &queue =
      getQueue(self.index, {exchange.peer, self.index, exchange.tag});
  const std::string &sender = monitor.getLabel(exchange.peer);
  monitor.wait(
      self.index, {exchange.location, &queue, {&exchange.peer, 1}},
      [&] { return queue.peek() || monitor.isCancelled(); },
      [&] {
        return strCat("in a recv from ", sender, " on channel ", exchange.tag);
      });
  const Message *message = queue.peek();
  if (!message)
    return Cancellation::getError();

  if (!accepts(output, message->type))
    return failedCheck(exchange.location,
                       strCat("recv expects ", BufferType(output).str(),
                              ", but ", sender, " sent ", message->type.str(),
                              at(message->location)));
  if (Status status = completeOutput(output, message->type, self.allocations);
      !status)
    return status;
  Status status = self.device.copyIn(output.data, message->bytes.data(),
                                     message->bytes.size());
  queue.pop();
  return status;
}

void Channels::finishCall() {
  if (std::ranges::none_of(queues,
                           [](auto &entry) { return entry.second->peek(); }))
    return;
  for (auto &ofDevice : known)
    ofDevice.clear();
  queues.clear();
}

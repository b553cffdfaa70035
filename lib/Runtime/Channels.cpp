//===- Channels.cpp - Send and recv ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Channels.h"

#include "Cluster/CallLink.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <deque>

using namespace pd;
using namespace pd::runtime;

namespace {
struct alignas(sharingDistance) Message {
  std::atomic<Message *> next = nullptr;
  const char *location = nullptr;
  /// What `location` points to, if the sender is in another task.
  std::string remoteLocation;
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

Channels::Channels(Monitor &monitor, std::span<const DeviceRef> devices,
                   CallLink *link)
    : monitor(monitor), devices(devices.begin(), devices.end()), link(link),
      known(monitor.getDeviceCount()) {
  if (!link)
    return;
  link->onValue = [this](WireReader letter) {
    Key key{letter.get<int32_t>(), letter.get<int32_t>(),
            letter.get<int32_t>()};
    Queue &queue = getQueue(std::get<0>(key), key);
    Message &message = queue.getFreeMessage();
    message.remoteLocation = letter.getText();
    message.location = message.remoteLocation.c_str();
    message.type = letter.get<BufferType>();
    message.bytes.assign(letter.rest.begin(), letter.rest.end());
    queue.push(message);
    return Status();
  };
}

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

Status Channels::sendToTask(const Endpoint &self,
                            const pdev_exchange_t &exchange,
                            const pdev_buffer_t &input) {
  BufferType type{};
  type.dims = {};
  type.assign(input);
  WireWriter letter = link->startLetter(Letter::Kind::Value);
  letter.put<int32_t>(self.index)
      .put(exchange.peer)
      .put(exchange.tag)
      .putText(exchange.location ? exchange.location : "")
      .put(type);
  size_t start = letter.bytes.size(), bytes = type.getByteSize();
  letter.bytes.resize(start + bytes);
  if (Status status =
          self.device.copyOut(&letter.bytes[start], input.data, bytes);
      !status)
    return status;
  int rank = *devices[exchange.peer]->getRank();
  return link->post({&rank, 1}, std::move(letter)) ? Status()
                                                   : Cancellation::getError();
}

Status Channels::send(const Endpoint &self, const pdev_exchange_t &exchange,
                      const pdev_buffer_t &input) {
  if (devices[exchange.peer]->isRemote())
    return sendToTask(self, exchange, input);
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
  Monitor::Meeting meeting{exchange.location, &queue, {&exchange.peer, 1}};
  auto isOver = [&] { return queue.peek() || monitor.isCancelled(); };
  auto describe = [&] {
    return strCat("in a recv from ", sender, " on channel ", exchange.tag);
  };
  if (devices[exchange.peer]->isRemote())
    link->wait(self.index, meeting, isOver, describe);
  else
    monitor.wait(self.index, meeting, isOver, describe);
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
  if (std::ranges::any_of(queues,
                          [](auto &entry) { return entry.second->peek(); }))
    dropQueues();
}

void Channels::dropQueues() {
  for (auto &ofDevice : known)
    ofDevice.clear();
  queues.clear();
}

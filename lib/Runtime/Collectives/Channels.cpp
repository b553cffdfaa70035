//===- Channels.cpp - Send and recv ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Channels.h"

#include "Cluster/CallLink.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/Thresholds.h"

#include <algorithm>
#include <deque>
#include <utility>

using namespace pd;
using namespace pd::runtime;

/// A sender that is further ahead leaves its values on the host, since a device
/// may have little memory.
static constexpr int maxDirectMessages = 8;

namespace {
struct alignas(sharingDistance) Entry {
  struct Release {
    void operator()(void *data) const {
      if (mark)
        std::ignore = device->receive(mark, nullptr, nullptr, 0);
      device->deallocate(data, bytes);
    }
    Device *device;
    size_t bytes;
    /// Of a direct send that the device has not yet received, or null.
    void *mark;
  };

  Result<void *> allocate(Device &receiver) {
    size_t size = type.getByteSize();
    Result<void *> data = receiver.allocate(size);
    if (data)
      delivered = {*data, {&receiver, size, nullptr}};
    return data;
  }

  /// Gives host memory for a value of `type`.
  Result<void *> reserve(Device &receiver) {
    if (type.getByteSize() > smallSendBytes && receiver.usesHostMemory())
      return allocate(receiver);
    bytes.resize(type.getByteSize());
    return bytes.data();
  }

  /// Copies a value of `type` from the sender's memory.
  Status fill(Device &sender, Device &receiver, const void *value,
              bool isDirect) {
    size_t size = type.getByteSize();
    Result<void *> data = isDirect ? allocate(receiver) : reserve(receiver);
    if (!data && isDirect && data.error().code == ErrorCode::OutOfMemory)
      return fill(sender, receiver, value, /*isDirect=*/false);
    if (!data)
      return data.error();
    if (!isDirect)
      return sender.copyOut(*data, value, size);
    Result<void *> mark = sender.send(receiver, *data, value, size);
    if (!mark)
      return mark.error();
    delivered.get_deleter().mark = *mark;
    return {};
  }

  std::atomic<Entry *> next = nullptr;
  const char *location = nullptr;
  /// What `location` points to, if the sender is in another task.
  std::string remoteLocation;
  /// The value is in memory of the receiver, which takes that over, or else in
  /// `bytes`.
  std::unique_ptr<void, Release> delivered;
  std::vector<char> bytes;
  BufferType type;
};
} // namespace

/// An unbounded queue with one producer and one consumer. Its entries form one
/// list, `oldest` ... `consumed` ... `newest`: those before `consumed` are free
/// for the producer to use again, and those after it are waiting.
class Channels::Queue {
public:
  /// For the producer: an entry to fill in, and then to push.
  Entry &getFreeEntry() {
    if (oldest == consumed)
      return storage.emplace_back();
    return *std::exchange(oldest, oldest->next);
  }
  void push(Entry &entry) {
    entry.next.store(nullptr, std::memory_order_relaxed);
    std::exchange(newest, &entry)->next = &entry;
  }
  bool holdsAtLeast(int count) const {
    const Entry *entry = consumed;
    for (; entry && count > 0; --count)
      entry = entry->next;
    return entry != nullptr;
  }

  /// For the consumer: the oldest waiting entry, or null.
  Entry *peek() const { return consumed.load()->next; }
  void pop() { consumed = consumed.load()->next.load(); }

private:
  std::deque<Entry> storage{1};
  Entry *oldest = &storage.front();
  Entry *newest = oldest;
  alignas(sharingDistance) std::atomic<Entry *> consumed = oldest;
};

Channels::Channels(CallCoordinator &coordinator,
                   std::span<const DeviceRef> devices, CallLink *link)
    : coordinator(coordinator), devices(devices.begin(), devices.end()),
      link(link), known(coordinator.getDeviceCount()) {
  if (!link)
    return;
  link->onValue = [this](WireReader reader) {
    Key key{reader.get<int32_t>(), reader.get<int32_t>(),
            reader.get<int32_t>()};
    Queue &queue = getQueue(std::get<0>(key), key);
    Entry &entry = queue.getFreeEntry();
    entry.remoteLocation = reader.getText();
    entry.location = entry.remoteLocation.c_str();
    entry.type = reader.get<BufferType>();
    Result<void *> data = entry.reserve(*this->devices[std::get<1>(key)]);
    if (!data)
      return Status(data.error());
    std::ranges::copy(reader.rest, static_cast<char *>(*data));
    queue.push(entry);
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
  WireWriter message = link->startMessage(Message::Kind::Value);
  message.put<int32_t>(self.index)
      .put(exchange.peer)
      .put(exchange.tag)
      .putText(exchange.location ? exchange.location : "")
      .put(type);
  size_t start = message.bytes.size(), bytes = type.getByteSize();
  message.bytes.resize(start + bytes);
  if (Status status =
          self.device.copyOut(&message.bytes[start], input.data, bytes);
      !status)
    return status;
  int rank = *devices[exchange.peer]->getRank();
  return link->post({&rank, 1}, std::move(message)) ? Status()
                                                    : Cancellation::getError();
}

Status Channels::send(const Endpoint &self, const pdev_exchange_t &exchange,
                      const pdev_buffer_t &input) {
  if (devices[exchange.peer]->isRemote())
    return sendToTask(self, exchange, input);
  Queue &queue =
      getQueue(self.index, {self.index, exchange.peer, exchange.tag});
  Entry &entry = queue.getFreeEntry();
  entry.location = exchange.location;
  entry.type.assign(input);
  Device &receiver = *devices[exchange.peer];
  bool isDirect = self.device.sendsDirectlyTo(receiver) &&
                  !queue.holdsAtLeast(maxDirectMessages);
  if (Status status = entry.fill(self.device, receiver, input.data, isDirect);
      !status) {
    entry.delivered.reset();
    return status;
  }
  queue.push(entry);
  coordinator.wake({&exchange.peer, 1});
  return {};
}

static Status take(Entry &entry, const Endpoint &self, pdev_buffer_t &output) {
  size_t size = entry.type.getByteSize();
  auto delivered = std::move(entry.delivered);
  const void *value = delivered ? delivered.get() : entry.bytes.data();
  std::span dims(output.dims, output.rank);
  bool hasMemory = output.data && std::ranges::count(dims, dynamicSize) == 0;
  if (!hasMemory)
    std::ranges::copy(entry.type.getShape(), dims.begin());

  if (void *mark = std::exchange(delivered.get_deleter().mark, nullptr);
      delivered && mark) {
    if (Status status =
            self.device.receive(mark, output.data, value, hasMemory ? size : 0);
        !status || hasMemory)
      return status;
  }
  if (hasMemory)
    return self.device.copyIn(output.data, value, size);
  if (delivered) {
    Status status = self.allocations.adopt(delivered.get(), size);
    output.data = status ? delivered.release() : nullptr;
    return status;
  }
  Result<void *> data = self.allocations.allocate(entry.type.getByteSize());
  if (!data)
    return data.error();
  output.data = *data;
  return self.device.copyIn(output.data, value, size);
}

Status Channels::receive(const Endpoint &self, const pdev_exchange_t &exchange,
                         pdev_buffer_t &output) {
  Queue &queue =
      getQueue(self.index, {exchange.peer, self.index, exchange.tag});
  const std::string &sender = coordinator.getLabel(exchange.peer);
  CallCoordinator::Meeting meeting{
      exchange.location, &queue, {&exchange.peer, 1}};
  auto isOver = [&] { return queue.peek() || coordinator.isCancelled(); };
  auto describe = [&] {
    return strCat("in a recv from ", sender, " on channel ", exchange.tag);
  };
  if (devices[exchange.peer]->isRemote())
    link->wait(self.index, meeting, isOver, describe);
  else
    coordinator.wait(self.index, meeting, isOver, describe);
  Entry *entry = queue.peek();
  if (!entry)
    return Cancellation::getError();

  if (!accepts(output, entry->type))
    return failedCheck(exchange.location,
                       strCat("recv expects ", BufferType(output).str(),
                              ", but ", sender, " sent ", entry->type.str(),
                              at(entry->location)));
  Status status = take(*entry, self, output);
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

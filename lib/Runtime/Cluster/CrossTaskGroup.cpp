//===- CrossTaskGroup.cpp - A set of devices in several tasks -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/CrossTaskGroup.h"

#include "Collectives/SliceCopies.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/SplitRule.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

/// Inputs travel with their participants if a task then sends no more than this
/// in all. That saves a round trip, until MPI needs one for the message itself.
static constexpr int64_t maxEagerBytes = 2 << 10;

CrossTaskGroup::CrossTaskGroup(CallLink &link, std::span<const int32_t> set,
                               std::span<const DeviceRef> devices)
    : link(link), devices(devices) {
  WireWriter identity;
  for (int32_t index : set) {
    const Device &device = devices[index]->getBacking();
    identity.put(index).put(ranks.emplace_back(*device.getRank()));
    haveOneType &=
        device.getName().type == devices[set[0]]->getBacking().getName().type;
    if (!device.isRemote())
      locals.push_back(index);
  }
  key = checksum(identity.bytes);
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  for (int rank : ranks)
    if (rank != link.mailbox.rank)
      inboxes.emplace_back(rank, &link.getInbox(key, rank));
}

static void writeParticipant(WireWriter &message, int32_t device,
                             const Participant &participant, bool isEager) {
  const pdev_exchange_t &exchange = *participant.exchange;
  bool fetches = exchange.kind == PDEV_EXCHANGE_FETCH;
  size_t dims =
      participant.hasInput ? participant.input.rank * (fetches ? 2 : 1) : 0;
  message.put(device)
      .put(exchange)
      .put(participant.keys)
      .put(participant.isKeyed)
      .put(participant.hasInput)
      .put(participant.input)
      .putText(exchange.location ? exchange.location : "")
      .putList(participant.order)
      .putList(
          std::span(exchange.sources, exchange.kind == PDEV_EXCHANGE_PERMUTE
                                          ? participant.order.size()
                                          : 0))
      .putList(std::span(participant.input.dims, dims))
      .putList(std::span(participant.output.dims, fetches ? dims : 0))
      .put(isEager)
      .putText({getAddress(participant.input, 0),
                isEager && participant.hasInput
                    ? size_t(getBytes(participant.input))
                    : 0});
}

void CrossTaskGroup::readParticipants(WireReader reader) {
  reader.get<uint64_t>();
  while (!reader.rest.empty()) {
    auto device = reader.get<int32_t>();
    RemoteParticipant &own = remote.at(device);
    Participant &participant = own.participant;
    own.exchange = reader.get<pdev_exchange_t>();
    participant.keys = reader.get<pdev_keys_t>();
    participant.isKeyed = reader.get<bool>();
    participant.hasInput = reader.get<bool>();
    participant.input = participant.output = reader.get<pdev_buffer_t>();
    own.location = reader.getText();
    reader.getList(own.order);
    reader.getList(own.sources);
    reader.getList(own.inputDims);
    reader.getList(own.outputDims);

    // Every pointer so far is the other task's.
    own.exchange.groups = nullptr;
    own.exchange.sources = own.sources.data();
    own.exchange.location = own.location.c_str();
    participant.exchange = &own.exchange;
    participant.order = own.order;
    participant.input.data = participant.output.data = nullptr;
    participant.input.dims = own.inputDims.data();
    participant.output.dims = own.outputDims.data();
    if (participant.hasInput)
      participant.inputType.assign(participant.input);

    hasAllInputs &= reader.get<bool>();
    if (std::string_view data = reader.getText();
        participant.hasInput && hasAllInputs) {
      makeRoom(device);
      data.copy(own.data.get(), data.size());
    }
  }
}

bool CrossTaskGroup::exchangeParticipants(
    const Group &group, const std::function<std::string()> &describe) {
  WireWriter message = link.startMessage(Message::Kind::Participants);
  message.put(key);
  const char *location = nullptr;
  int64_t bytes = 0;
  hasAllInputs = true;
  for (const Participant *participant : group.participants) {
    if (!participant->endpoint)
      continue;
    bytes += participant->hasInput ? getBytes(participant->input) : 0;
    hasAllInputs &= participant->endpoint->device.usesHostMemory();
  }
  hasAllInputs &= bytes <= maxEagerBytes / std::ssize(inboxes);
  for (size_t rank = 0; rank < group.devices.size(); ++rank) {
    if (devices[group.devices[rank]]->isRemote())
      continue;
    writeParticipant(message, group.devices[rank], *group.participants[rank],
                     hasAllInputs);
    location = group.participants[rank]->exchange->location;
  }
  if (!link.post(ranks, std::move(message)))
    return false;

  auto hasParticipanted = [](const auto &entry) {
    return entry.second->count > 0;
  };
  // In this order, since a task may join just before it fails.
  auto neverWill = [&](const auto &entry) {
    return link.isClosed(entry.first) && !hasParticipanted(entry);
  };
  link.wait(
      locals.front(), {location, this},
      [&] {
        return std::ranges::all_of(inboxes, hasParticipanted) ||
               std::ranges::any_of(inboxes, neverWill);
      },
      describe);
  if (!std::ranges::all_of(inboxes, hasParticipanted))
    return false;
  for (auto [rank, inbox] : inboxes)
    readParticipants(link.take(*inbox).read());
  return true;
}

Mpi::Communicator CrossTaskGroup::getCommunicator() {
  if (!communicator)
    communicator = link.mailbox.getGroup(key, ranks);
  return *communicator;
}

int CrossTaskGroup::getPlace(int32_t device) const {
  return std::ranges::lower_bound(ranks, *devices[device]->getRank()) -
         ranks.begin();
}

Result<bool> CrossTaskGroup::connect(const Group &group,
                                     pdev_collective_t collective) {
  const Device &leader = devices[locals.front()]->getBacking();
  if (!haveOneType || !leader.getTable().connect)
    return false;
  auto share = [](void *self, void *data, size_t bytes) {
    auto &crossTask = *static_cast<CrossTaskGroup *>(self);
    crossTask.link.mailbox.mpi.allReduce(
        crossTask.getCommunicator(), data, data, bytes, 1, false,
        getCombiner(ElementType::U8, PDEV_REDUCTION_UMAX));
  };
  pdev_meeting_t meeting = {link.mailbox.failureCount, share, this};
  collective.spanning_group = group.identity;
  return leader.connect(collective, meeting);
}

void CrossTaskGroup::makeRoom(int32_t device) {
  RemoteParticipant &own = remote.at(device);
  if (size_t bytes = getBytes(own.participant.input);
      bytes > own.capacity || !own.data) {
    own.data = std::make_unique_for_overwrite<char[]>(bytes);
    own.capacity = bytes;
  }
  own.participant.input.data = own.data.get();
}

void CrossTaskGroup::allReduce(const Group &group) {
  auto isLocal = [&](size_t rank) {
    return !devices[group.devices[rank]]->isRemote();
  };
  size_t first = 0, size = group.devices.size();
  while (!isLocal(first))
    ++first;
  const Participant &participant = *group.participants[first];
  auto type = static_cast<ElementType>(participant.input.element_type);
  auto reduction =
      static_cast<pdev_reduction_t>(participant.exchange->reduction);
  size_t bytes = getBytes(participant.input), width = getByteWidth(type);
  Combiner combine = getCombiner(type, reduction);
  if (bytes == 0)
    return;

  // An output may be its rank's input, so the sum starts in the first one's
  // memory.
  size_t start = hasAllInputs ? 0 : first;
  const void *partial = group.inputs[start]->data;
  void *total =
      isLocal(start) ? participant.output.data : group.inputs[start]->data;
  for (size_t rank = start + 1; rank < size; ++rank)
    if (hasAllInputs || isLocal(rank))
      combine(total, std::exchange(partial, total), group.inputs[rank]->data,
              bytes / width);
  if (!hasAllInputs)
    link.mailbox.mpi.allReduce(
        getCommunicator(), partial, total, bytes / width, width,
        reduction == PDEV_REDUCTION_SUM &&
            (type == ElementType::F32 || type == ElementType::F64),
        combine);
  for (size_t rank = first; rank < size; ++rank)
    if (isLocal(rank) && rank != start)
      std::memcpy(group.outputs[rank]->data, total, bytes);
}

namespace {
/// The smallest slice around some parts of an input.
struct Bounds {
  void add(std::span<const int64_t> start, std::span<const int64_t> size) {
    if (std::ranges::count(size, 0) > 0)
      return;
    if (std::exchange(isEmpty, false)) {
      offsets.assign(start.begin(), start.end());
      shape.assign(size.begin(), size.end());
    }
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      int64_t end = std::max(offsets[dim] + shape[dim], start[dim] + size[dim]);
      offsets[dim] = std::min(offsets[dim], start[dim]);
      shape[dim] = end - offsets[dim];
    }
  }

  bool isEmpty = true;
  std::vector<int64_t> offsets, shape;
};

/// A slice on its way. It is packed unless it is one run of its tensor.
struct Parcel {
  Parcel(const pdev_buffer_t &tensor, Bounds given)
      : tensor(tensor), slice(std::move(given)) {
    size_t width = getWidth(tensor);
    bytes = std::accumulate(slice.shape.begin(), slice.shape.end(), width,
                            std::multiplies());
    std::optional<size_t> start =
        findRun({getShape(tensor), slice.offsets}, slice.shape, width);
    if (!start)
      packed = std::make_unique_for_overwrite<char[]>(bytes);
    data = start ? getAddress(tensor, *start) : packed.get();
  }
  void pack() const {
    if (packed)
      copyBox(data, {slice.shape}, tensor.data,
              {getShape(tensor), slice.offsets}, slice.shape, getWidth(tensor));
  }
  void unpack() const {
    if (packed)
      copyBox(tensor.data, {getShape(tensor), slice.offsets}, data,
              {slice.shape}, slice.shape, getWidth(tensor));
  }

  const pdev_buffer_t &tensor;
  Bounds slice;
  std::unique_ptr<char[]> packed;
  char *data;
  size_t bytes;
};
} // namespace

/// Adds what the rank `reader` reads of the input of the rank `source`.
static void addReads(const Group &group, int32_t source, int32_t reader,
                     Bounds &bounds) {
  const pdev_exchange_t &exchange = *group.participants[reader]->exchange;
  const pdev_buffer_t &input = *group.inputs[source];
  if (exchange.kind == PDEV_EXCHANGE_FETCH)
    return forEachSliceCopy(
        {&exchange, 0, 1, -1, &group.inputs[source], group.outputs[reader]},
        [&](const SliceCopy &slice) {
          bounds.add(slice.from.offsets, slice.shape);
        });
  std::vector<int64_t> offsets(input.rank),
      shape(input.dims, input.dims + input.rank);
  if (exchange.kind == PDEV_EXCHANGE_REDUCE_SCATTER ||
      exchange.kind == PDEV_EXCHANGE_ALL_TO_ALL) {
    Interval piece = splitInterval({0, shape[exchange.split_dim]},
                                   group.devices.size(), reader);
    offsets[exchange.split_dim] = piece.offset;
    shape[exchange.split_dim] = piece.size;
  }
  if (exchange.kind != PDEV_EXCHANGE_PERMUTE ||
      exchange.sources[reader] == source)
    bounds.add(offsets, shape);
}

void CrossTaskGroup::sendSlices(const Group &group) {
  Mpi &mpi = link.mailbox.mpi;
  Mpi::Communicator tasks = getCommunicator();
  int32_t size = group.devices.size();
  int here = getPlace(locals.front());
  std::vector<Parcel> outgoing, incoming;
  std::vector<Mpi::Request> requests;
  for (int32_t source = 0; source < size; ++source) {
    int owner = getPlace(group.devices[source]);
    // By the task that reads it.
    std::map<int, Bounds> reads;
    for (int32_t reader = 0; reader < size; ++reader)
      if (int place = getPlace(group.devices[reader]);
          (place == here) != (owner == here))
        addReads(group, source, reader, reads[place]);
    if (owner != here)
      makeRoom(group.devices[source]);
    for (auto &[place, bounds] : reads) {
      if (bounds.isEmpty)
        continue;
      Parcel &parcel =
          (owner == here ? outgoing : incoming)
              .emplace_back(*group.inputs[source], std::move(bounds));
      if (owner == here)
        parcel.pack();
      requests.push_back(
          owner == here
              ? mpi.send(tasks, place, 0, parcel.data, parcel.bytes)
              : mpi.receive(tasks, owner, 0, parcel.data, parcel.bytes));
    }
  }
  for (Mpi::Request request : requests)
    mpi.wait(request);
  for (const Parcel &parcel : incoming)
    parcel.unpack();
}

void CrossTaskGroup::moveData(const Group &group, int32_t sender) {
  int32_t kind = group.participants[0]->exchange->kind;
  if (kind == PDEV_EXCHANGE_ALL_REDUCE)
    return allReduce(group);
  if (hasAllInputs)
    return;
  if (kind != PDEV_EXCHANGE_BROADCAST)
    return sendSlices(group);
  int32_t device = group.devices[sender];
  if (devices[device]->isRemote())
    makeRoom(device);
  const pdev_buffer_t &input = *group.inputs[sender];
  link.mailbox.mpi.broadcast(getCommunicator(), getPlace(device), input.data,
                             getBytes(input));
}

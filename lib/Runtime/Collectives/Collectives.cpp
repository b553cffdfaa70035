//===- Collectives.cpp - The protocol of a collective ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Collectives.h"

#include "Cluster/CrossTaskGroup.h"
#include "Collectives/Agreement.h"
#include "Core/OutOfMemory.h"
#include "Devices/CPU/SharedMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

static Status prepareOutput(const Endpoint &self, Membership membership,
                            int32_t source, pdev_buffer_t &output,
                            const CallCoordinator &coordinator) {
  auto [group, rank] = membership;
  BufferType type = getResultType(*group, rank, source);
  if (accepts(output, type))
    return completeOutput(output, type, self.allocations);
  const pdev_exchange_t &exchange = *group->participants[rank]->exchange;
  return failedCheck(
      exchange.location,
      strCat(
          getKindName(exchange), " expects ", BufferType(output).str(),
          ", but gets ", type.str(),
          source < 0
              ? ""
              : strCat(" from ", coordinator.getLabel(group->devices[source]),
                       at(group->participants[source]->exchange->location))));
}

static bool isNative(const Group &group) {
  return group.crossTask ? group.crossTask->isNative : group.isNative;
}

Collectives::Stage *Collectives::getStage(const Endpoint &self,
                                          const Group &group) {
  return isNative(group) || self.device.usesHostMemory() ? nullptr
                                                         : &stages[self.index];
}

/// Gives the copy the size of `buffer`, and returns its address.
static void *resize(std::vector<char> &copy, const pdev_buffer_t &buffer) {
  copy.resize(BufferType(buffer).getByteSize());
  return copy.data();
}

static Status copyToHost(Device &device, std::vector<char> &copy,
                         pdev_buffer_t &buffer) {
  void *own = std::exchange(buffer.data, resize(copy, buffer));
  return device.copyOut(copy.data(), own, copy.size());
}

Status Collectives::stageParticipant(const Group &group,
                                     Participant &participant) {
  Stage *stage = getStage(*participant.endpoint, group);
  if (!stage || !participant.hasInput)
    return {};
  if (participant.exchange->kind == PDEV_EXCHANGE_ALL_REDUCE)
    participant.output.data = resize(stage->output, participant.output);
  return copyToHost(participant.endpoint->device, stage->input,
                    participant.input);
}

Result<int32_t> Collectives::checkParticipants(const Group &group) {
  Status agreement = checkAgreement(group, groups, coordinator);
  Result<int32_t> sender =
      !agreement ? agreement.error()
      : group.participants[0]->exchange->kind == PDEV_EXCHANGE_BROADCAST
          ? findSender(group, coordinator)
          : -1;
  if (!sender)
    coordinator.fail(sender.error());
  return sender;
}

static std::string describeWait(const Groups &groups, const Group &group,
                                const pdev_exchange_t &exchange) {
  return strCat("in ", getKindName(exchange), " over ",
                groups.describe(group.devices));
}

Status Collectives::crossBridge(Membership membership) {
  const Group &group = *membership.group;
  const Participant &own = *group.participants[membership.rank];
  CrossTaskGroup &crossTask = *group.crossTask;
  auto describe = [&] { return describeWait(groups, group, *own.exchange); };
  if (!crossTask.exchangeParticipants(group, std::cref(describe)))
    return Cancellation::getError();
  Result<int32_t> sender = checkParticipants(group);
  if (!sender)
    return sender.error();

  // From here on the other tasks block until this one has done its part.
  pdev_collective_t collective = {own.exchange,
                                  membership.rank,
                                  static_cast<int32_t>(group.devices.size()),
                                  *sender,
                                  group.inputs.data(),
                                  group.inputs[std::max(*sender, 0)],
                                  nullptr,
                                  group.states.data(),
                                  groups.repeatsDevices()};
  Result<bool> isDirect = crossTask.connect(group, collective);
  crossTask.isNative = !isDirect || *isDirect;
  if (crossTask.isNative)
    return isDirect ? Status() : isDirect.error();
  Status first;
  for (Participant *participant : group.participants)
    if (Status status = participant->endpoint
                            ? stageParticipant(group, *participant)
                            : Status();
        first)
      first = std::move(status);
  crossTask.moveData(group, *sender);
  return first;
}

Status Collectives::transfer(const Endpoint &self, Membership membership,
                             pdev_buffer_t &output) {
  auto [group, rank] = membership;
  const pdev_exchange_t &exchange = *group->participants[rank]->exchange;
  if (group->crossTask &&
      (coordinator.isCancelled() ||
       (exchange.kind == PDEV_EXCHANGE_ALL_REDUCE && !isNative(*group))))
    return {};
  Result<int32_t> sender = checkParticipants(*group);
  if (!sender)
    return sender.error();
  int32_t source =
      exchange.kind == PDEV_EXCHANGE_PERMUTE ? exchange.sources[rank] : *sender;

  bool isAllReduce = exchange.kind == PDEV_EXCHANGE_ALL_REDUCE;
  if (!isAllReduce && exchange.kind != PDEV_EXCHANGE_FETCH)
    if (Status status =
            prepareOutput(self, membership, source, output, coordinator);
        !status)
      return status;
  pdev_buffer_t target = output;
  pdev_collective_t collective = {&exchange,
                                  rank,
                                  static_cast<int32_t>(group->devices.size()),
                                  source,
                                  group->inputs.data(),
                                  &target,
                                  isAllReduce ? group->outputs.data() : nullptr,
                                  group->states.data(),
                                  groups.repeatsDevices(),
                                  group->identity};
  if (isNative(*group))
    return self.device.runCollective(collective);
  if (Stage *stage = getStage(self, *group)) {
    // A fetch keeps the elements that no input has.
    if (exchange.kind != PDEV_EXCHANGE_FETCH)
      target.data = resize(stage->output, output);
    else if (Status status = copyToHost(self.device, stage->output, target);
             !status)
      return status;
  }
  runInSharedMemory(collective);
  return {};
}

Status Collectives::makeParticipant(const Endpoint &self, Membership membership,
                                    const pdev_exchange_t &exchange,
                                    const pdev_keys_t *keys,
                                    const pdev_buffer_t *input,
                                    pdev_buffer_t &output) {
  const Group &group = *membership.group;
  Participant &participant = *group.participants[membership.rank];
  participant.exchange = &exchange;
  participant.order = group.devices;
  participant.endpoint = &self;
  participant.keys = keys ? *keys : pdev_keys_t{};
  participant.isKeyed = keys != nullptr;
  participant.hasInput = input != nullptr;
  if (input) {
    participant.inputType.assign(*input);
    participant.input = *input;
    // The origin of a fetch stays with the caller, which outlives the
    // collective.
    if (exchange.kind != PDEV_EXCHANGE_FETCH)
      participant.input.dims = participant.inputType.dims.data();
  }
  if (exchange.kind == PDEV_EXCHANGE_FETCH)
    participant.output = output;
  // Peers write to the output of an all-reduce, so it must exist beforehand.
  if (exchange.kind == PDEV_EXCHANGE_ALL_REDUCE) {
    if (Status status =
            prepareOutput(self, membership, -1, output, coordinator);
        !status)
      return status;
    participant.output = participant.input;
    participant.output.data = output.data;
  }
  // Across tasks, it is not known yet whether the host is needed.
  if (Status status =
          group.crossTask ? Status() : stageParticipant(group, participant);
      !status)
    return status;
  return self.device.beginCollective();
}

Status Collectives::run(const Endpoint &self, const pdev_exchange_t &exchange,
                        const pdev_keys_t *keys, const pdev_buffer_t *input,
                        pdev_buffer_t &output) {
  Result<Membership> membership = groups.find(self.index, exchange, keys);
  if (!membership)
    return membership.error();
  const Group &group = *membership->group;

  if (Status status =
          makeParticipant(self, *membership, exchange, keys, input, output);
      !status)
    return status;

  Barrier &barrier = *group.barrier;
  std::span<const int32_t> locals =
      group.crossTask ? group.crossTask->locals : group.devices;
  auto meet = [&](bool cancellable) {
    Barrier::Arrival arrival = barrier.arrive(locals.size());
    if (arrival.isLast) {
      coordinator.wake(locals);
      return arrival.round;
    }
    coordinator.wait(
        self.index, {exchange.location, &barrier, locals},
        [&] {
          return barrier.isComplete(arrival.round) ||
                 (cancellable && coordinator.isCancelled());
        },
        [&] { return describeWait(groups, group, exchange); });
    return arrival.round;
  };

  if (!barrier.passOrBreak(meet(/*cancellable=*/true)))
    return Cancellation::getError();
  if (group.crossTask) {
    try {
      if (Status status = self.index == locals.front()
                              ? crossBridge(*membership)
                              : Status();
          !status)
        coordinator.failAt(exchange.location, std::move(status), self.index);
    } catch (const std::bad_alloc &) {
      link->mailbox.abortJob("out of memory in a collective between tasks");
    }
    meet(/*cancellable=*/false);
  }
  Status status =
      catchOutOfMemory([&] { return transfer(self, *membership, output); });
  // Failing first keeps the peers from going on with an incomplete result.
  if (!status)
    coordinator.failAt(exchange.location, std::move(status), self.index);
  meet(/*cancellable=*/false);
  if (coordinator.isCancelled())
    return Cancellation::getError();
  Stage *stage = getStage(self, group);
  return stage ? self.device.copyIn(output.data, stage->output.data(),
                                    stage->output.size())
               : Status();
}

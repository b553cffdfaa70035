//===- Groups.cpp - Finding the devices of a collective -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Groups.h"

#include "Cluster/CrossTaskGroup.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <numeric>

using namespace pd;
using namespace pd::runtime;

Groups::Groups(CallCoordinator &coordinator, std::span<const DeviceRef> devices,
               CallLink *link)
    : coordinator(coordinator), link(link),
      allDevices(devices.begin(), devices.end()), nameOrder(devices.size()),
      states(devices.size()), participants(devices.size()) {
  std::vector<int32_t> sorted(devices.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, [&](const int32_t &device) {
    return std::tie(devices[device]->getBacking().getName(), device);
  });
  for (size_t place = 0; place < sorted.size(); ++place)
    nameOrder[sorted[place]] = place;
  repeats = std::ranges::adjacent_find(sorted, {}, [&](int32_t device) {
              return &devices[device]->getBacking();
            }) != sorted.end();
  if (link)
    link->onClaim = [this](WireReader message) {
      Claim claim{nullptr, message.get<int32_t>(), message.get<int32_t>()};
      auto key = message.get<int32_t>();
      return addRemoteClaim(claim, message.getText(), key);
    };
}

Groups::~Groups() = default;

std::string Groups::describe(std::span<const int32_t> devices) const {
  constexpr size_t most = 8;
  std::string labels =
      strJoin(devices.first(std::min(devices.size(), most)), ", ",
              [&](int32_t device) { return coordinator.getLabel(device); });
  return strCat('[', labels, devices.size() > most ? ", ...]" : "]");
}

Result<Membership> Groups::find(int device, const pdev_exchange_t &exchange,
                                const pdev_keys_t *keys) {
  if (keys)
    return findKeyed(device, exchange, *keys);
  size_t size = exchange.group_size;
  std::span all(exchange.groups, std::max(exchange.group_count, 0) * size);
  size_t place = std::ranges::find(all, device) - all.begin();
  if (place == all.size())
    return invalidArgument(strCat("invalid ", getKindName(exchange),
                                  ": the device is in none of its groups"));
  return findListed(device, all.subspan(place - place % size, size));
}

Result<Membership> Groups::findListed(int device,
                                      std::span<const int32_t> members) {
  std::vector<Membership> &known = states[device].memberships;
  for (Membership membership : known)
    if (std::ranges::equal(membership.group->devices, members))
      return membership;
  Result<const Group *> group = getOrCreate(members);
  if (!group)
    return group.error();
  int32_t rank = std::ranges::find(members, device) - members.begin();
  known.push_back({*group, rank});
  return known.back();
}

Result<const Group *> Groups::getOrCreate(std::span<const int32_t> members) {
  Group group;
  group.devices.assign(members.begin(), members.end());
  std::lock_guard lock(mutex);
  if (auto found = groups.find(group.devices); found != groups.end())
    return &found->second;

  std::vector<int32_t> set = group.devices;
  std::ranges::sort(set);
  if (set.front() < 0 || set.back() >= std::ssize(states) ||
      std::ranges::adjacent_find(set) != set.end())
    return invalidArgument(strCat("invalid group [", strJoin(members, ", "),
                                  "]: it must list distinct devices"));
  group.barrier = &barriers[set];
  group.isNative = std::ranges::all_of(members, [&](int32_t member) {
    return allDevices[member]->sharesCollectivesWith(*allDevices[members[0]]);
  });
  auto isRemote = [&](int32_t member) {
    return allDevices[member]->isRemote();
  };
  if (std::ranges::any_of(members, isRemote)) {
    std::unique_ptr<CrossTaskGroup> &crossTask = crossTaskGroups[set];
    if (!crossTask)
      crossTask = std::make_unique<CrossTaskGroup>(*link, set, allDevices);
    group.crossTask = crossTask.get();
    group.identity = 1 | checksum(strJoin(members, ",", [&](int32_t member) {
                       return allDevices[member]->getBacking().getName().str();
                     }));
  }
  for (int32_t member : members) {
    Participant &participant = isRemote(member)
                                   ? group.crossTask->getParticipant(member)
                                   : participants[member];
    group.states.push_back(allDevices[member]->getBacking().getState());
    group.participants.push_back(&participant);
    group.inputs.push_back(&participant.input);
    group.outputs.push_back(&participant.output);
  }
  return &groups.emplace(group.devices, group).first->second;
}

void Groups::getClaimants(const Claim *newest,
                          std::vector<int32_t> &members) const {
  members.clear();
  for (const Claim *claim = newest; claim; claim = claim->previous)
    members.push_back(claim->device);
  std::ranges::sort(members, {}, [&](int32_t i) { return nameOrder[i]; });
}

Status Groups::checkSameSize(const Claim &earlier, const Claim &later,
                             int32_t key) const {
  if (earlier.groupSize == later.groupSize)
    return {};
  // In a fixed order, so that the message does not depend on who came first.
  bool inOrder = earlier.device <= later.device;
  const Claim &a = inOrder ? earlier : later, &b = inOrder ? later : earlier;
  auto side = [&](const Claim &claim) {
    return strCat(coordinator.getLabel(claim.device), " has ", claim.groupSize,
                  at(claim.location));
  };
  Error error =
      failedCheck(a.location, strCat("collectives with group key ", key,
                                     " differ in group size: ", side(a),
                                     ", and ", side(b)));
  coordinator.fail(error);
  return error;
}

Status Groups::addClaim(ClaimList &list, Claim &claim, int32_t key) {
  claim.previous = list.newest;
  do {
    claim.count = claim.previous ? claim.previous->count + 1 : 1;
    if (!claim.previous)
      continue;
    if (Status status = checkSameSize(*claim.previous, claim, key); !status)
      return status;
    // With a size of 1, each device is a group by itself.
    if (claim.count > claim.groupSize && claim.groupSize > 1) {
      std::vector<int32_t> members;
      getClaimants(claim.previous, members);
      return failedCheck(claim.location,
                         strCat("the group with key ", key, " has size ",
                                claim.groupSize, ", and is full with ",
                                describe(members)));
    }
  } while (!list.newest.compare_exchange_weak(claim.previous, &claim));
  return {};
}

Status Groups::addRemoteClaim(Claim claim, std::string_view location,
                              int32_t key) {
  auto &[own, text] = remoteClaims.emplace_back(claim, location);
  own.location = text.c_str();
  std::unique_lock lock(claimsMutex);
  ClaimList &list = claims[key];
  lock.unlock();
  return addClaim(list, own, key);
}

Result<Membership> Groups::findKeyed(int device,
                                     const pdev_exchange_t &exchange,
                                     const pdev_keys_t &keys) {
  DeviceState &state = states[device];
  KeyUse &use = state.keys[keys.group_key];
  Claim claim{nullptr, device, keys.group_size, 0, exchange.location};
  uint64_t callNumber = coordinator.getCallNumber(device);
  if (use.callNumber == callNumber) {
    if (Status status = checkSameSize(use.claim, claim, keys.group_key);
        !status)
      return status.error();
    return use.membership;
  }

  if (!use.list) {
    std::lock_guard lock(claimsMutex);
    use.list = &claims[keys.group_key];
  }
  use.claim = claim;
  if (Status status = addClaim(*use.list, use.claim, keys.group_key); !status)
    return status.error();

  std::vector<int32_t> &members = state.scratch;
  if (keys.group_size == 1) {
    members.assign(1, device);
  } else {
    std::atomic<const Claim *> &newest = use.list->newest;
    auto isFull = [&] { return newest.load()->count == keys.group_size; };
    CallCoordinator::Meeting meeting{exchange.location, use.list};
    auto isOver = [&] { return isFull() || coordinator.isCancelled(); };
    auto describeWait = [&] {
      return strCat("for ", keys.group_size, " devices to use group key ",
                    keys.group_key, " in ", getKindName(exchange));
    };
    if (link) {
      WireWriter message = link->startMessage(Message::Kind::Claim);
      message.put(claim.device)
          .put(keys.group_size)
          .put(keys.group_key)
          .putText(exchange.location ? exchange.location : "");
      link->postToAll(std::move(message));
      link->wait(device, meeting, isOver, describeWait);
    } else {
      coordinator.wait(device, meeting, isOver, describeWait);
    }
    if (!isFull())
      return Cancellation::getError();
    getClaimants(newest, members);
    if (newest == &use.claim)
      coordinator.wake(members);
  }

  Result<Membership> membership = findListed(device, members);
  if (membership) {
    use.callNumber = callNumber;
    use.membership = *membership;
  }
  return membership;
}

void Groups::finishCall(bool failed) {
  for (auto &[key, list] : claims)
    list.newest.store(nullptr, std::memory_order_relaxed);
  remoteClaims.clear();
  if (failed)
    for (auto &[set, barrier] : barriers)
      barrier.reset();

  // Keys are run-time values, so calls may go on bringing new ones.
  if (claims.size() + groups.size() > 256 + 16 * states.size()) {
    for (DeviceState &state : states) {
      state.memberships.clear();
      state.keys.clear();
    }
    claims.clear();
    groups.clear();
    barriers.clear();
    crossTaskGroups.clear();
  }
}

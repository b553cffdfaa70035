//===- CallCoordinator.cpp - Waiting, failure and deadlock in a call ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/CallCoordinator.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <limits>
#include <map>

using namespace pd;
using namespace pd::runtime;

static constexpr uint64_t neverRuns = std::numeric_limits<uint64_t>::max();

std::string runtime::at(const char *location) {
  return location && *location ? strCat(" at ", location) : "";
}

Error runtime::failedCheck(const char *location, std::string message) {
  return {ErrorCode::FailedCheck, std::move(message), location ? location : ""};
}

CallCoordinator::CallCoordinator(std::span<const pdx::Device> devices,
                                 std::function<void()> onCancel)
    : onCancel(std::move(onCancel)), slots(devices.size()) {
  std::map<DeviceName, int> uses;
  for (const pdx::Device &device : devices)
    ++uses[device.name];
  for (size_t i = 0; i < devices.size(); ++i) {
    labels.push_back(devices[i].name.shortStr());
    if (uses[devices[i].name] > 1)
      labels.back() += strCat('#', i);
    if (!devices[i].program)
      slots[i].callCount = neverRuns;
  }
}

void CallCoordinator::leave(int device) {
  uint64_t callNumber = slots[device].callCount++;
  if (sleeperCount == 0)
    return;
  std::lock_guard lock(mutex);
  detectDeadlock(callNumber, nullptr);
}

void CallCoordinator::sleep(int device, const Wait &wait) {
  Slot &slot = slots[device];
  std::unique_lock lock(mutex);
  slot.wait = &wait;
  ++sleeperCount;
  detectDeadlock(slot.callCount, &slot);
  while (!wait.isOver())
    slot.woken.wait(lock);
  --sleeperCount;
  slot.wait = nullptr;
}

void CallCoordinator::wakeSleepers(std::span<const int32_t> devices) {
  // A sleeper holds the mutex from its test until it sleeps. Notifying after
  // the release spares it from waking only to wait for the mutex.
  {
    std::lock_guard lock(mutex);
  }
  for (int32_t device : devices)
    slots[device].woken.notify_one();
}

void CallCoordinator::failAt(const char *location, Status failure,
                             std::optional<int> device) {
  std::lock_guard lock(mutex);
  failLocked(location, std::move(failure), device);
}

void CallCoordinator::interrupt(Status reason) {
  std::lock_guard lock(mutex);
  if (phase != Phase::Committed)
    failLocked(nullptr, std::move(reason), {});
}

void CallCoordinator::beginVote() {
  std::lock_guard lock(mutex);
  phase = Phase::Voting;
}

void CallCoordinator::commit() {
  std::lock_guard lock(mutex);
  phase = Phase::Committed;
  outcome = {};
  __atomic_store_n(&cancelled, 0, __ATOMIC_RELEASE);
}

/// It allocates nothing, so it works when memory has run out.
void CallCoordinator::failLocked(const char *location, Status failure,
                                 std::optional<int> device) {
  if (!outcome)
    return;
  outcome = std::move(failure);
  failedLocation = location;
  failedDevice = device;
  __atomic_store_n(&cancelled, 1, __ATOMIC_RELEASE);
  for (Slot &slot : slots)
    slot.woken.notify_one();
  if (phase != Phase::Voting)
    onCancel();
}

bool CallCoordinator::isStuck(Slot &slot) {
  if (!slot.wait || slot.wait->isOver())
    return false;
  if (slot.search == searchCount)
    return slot.isStuck;
  const Meeting &meeting = slot.wait->meeting;
  auto waitsHere = [&](const Slot &peer) {
    return peer.wait && peer.wait->meeting.place == meeting.place;
  };
  auto setVerdict = [&](bool verdict) {
    std::tie(slot.search, slot.isStuck) = std::pair(searchCount, verdict);
    for (int32_t device : meeting.peers)
      if (Slot &peer = slots[device]; waitsHere(peer))
        std::tie(peer.search, peer.isStuck) = std::pair(searchCount, verdict);
  };
  auto neverComes = [&](int32_t device) {
    Slot &peer = slots[device];
    return peer.callCount > slot.callCount ||
           (!waitsHere(peer) && isStuck(peer));
  };
  setVerdict(true);
  // In this order, since a device may end a wait just before it returns.
  setVerdict(std::ranges::any_of(meeting.peers, neverComes) &&
             !slot.wait->isOver());
  return slot.isStuck;
}

void CallCoordinator::detectDeadlock(uint64_t callNumber, Slot *sleeper) {
  if (!outcome || sleeperCount == 0)
    return;
  auto isRunning = [&](const Slot &slot) {
    return !slot.wait && slot.callCount <= callNumber;
  };
  auto canProceed = [](const Slot &slot) {
    return slot.wait && slot.wait->isOver();
  };
  Status status = catchOutOfMemory([&]() -> Status {
    ++searchCount;
    auto isLost = [&](Slot &slot) { return isStuck(slot); };
    // As above, the order matters.
    if ((std::ranges::none_of(slots, isRunning) &&
         std::ranges::none_of(slots, canProceed)) ||
        (sleeper ? isLost(*sleeper) : std::ranges::any_of(slots, isLost))) {
      Error error = describeWaits(callNumber);
      error.message.insert(0, "deadlock: ");
      return error;
    }
    return {};
  });
  if (!status)
    failLocked(nullptr, std::move(status), {});
}

std::string runtime::abridge(std::vector<std::string> items,
                             std::string_view separator) {
  constexpr size_t most = 8;
  if (size_t count = items.size(); count > most) {
    items.resize(most);
    items.push_back(strCat("and ", count - most, " more"));
  }
  return strJoin(items, separator);
}

Error CallCoordinator::describeWaits(uint64_t callNumber) const {
  std::vector<std::string> waiting, returned;
  const char *location = nullptr;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (const Wait *wait = slots[i].wait) {
      location = waiting.empty() ? wait->meeting.location : location;
      waiting.push_back(strCat(labels[i], " waits ", wait->describe(),
                               at(wait->meeting.location)));
    } else if (slots[i].callCount > callNumber && !slots[i].isRemote) {
      returned.push_back(labels[i]);
    }
  }
  std::string message = abridge(waiting, "; ");
  if (!returned.empty())
    message += strCat("; ", abridge(returned, ", "),
                      returned.size() == 1 ? " has" : " have", " returned");
  return failedCheck(location, std::move(message));
}

void CallCoordinator::helpOthers(int device) {
  Launcher *spinner = slots[device].spinner;
  // A short call must not wait to learn that there was nothing to do.
  if (!spinner || !spinner->hasShared())
    return;
  spinner->helpUntil([&] {
    return std::ranges::all_of(slots, [&](const Slot &other) {
      return other.isRemote || other.callCount >= slots[device].callCount;
    });
  });
}

void CallCoordinator::wakeAll() {
  if (sleeperCount == 0)
    return;
  std::lock_guard lock(mutex);
  for (Slot &slot : slots)
    if (slot.wait)
      slot.woken.notify_one();
}

Status CallCoordinator::describeIfIdle() {
  std::lock_guard lock(mutex);
  auto waiter = std::ranges::find_if(slots, &Slot::wait);
  if (!outcome || waiter == slots.end())
    return {};
  uint64_t callNumber = waiter->callCount;
  // In this order, since a device may end a wait just before it returns.
  if (std::ranges::any_of(slots,
                          [&](const Slot &slot) {
                            return !slot.isRemote && !slot.wait &&
                                   slot.callCount <= callNumber;
                          }) ||
      std::ranges::any_of(slots, [](const Slot &slot) {
        return slot.wait && slot.wait->isOver();
      }))
    return {};
  return describeWaits(callNumber);
}

Error CallCoordinator::getFailure() const {
  Error error = outcome.error();
  if (error.location.empty() && failedLocation)
    error.location = failedLocation;
  if (failedDevice && slots.size() > 1)
    error.message += strCat(" (on ", labels[*failedDevice], ')');
  return error;
}

Status CallCoordinator::getOutcome() {
  if (!isCancelled())
    return {};
  std::lock_guard lock(mutex);
  return getFailure();
}

Status CallCoordinator::finishCall() {
  // A store of the same value would still evict it from the workers' caches.
  if (phase != Phase::Running)
    phase = Phase::Running;
  if (outcome)
    return {};
  Status failure = catchOutOfMemory([&]() -> Status { return getFailure(); });
  cancelled = 0;
  outcome = {};
  return failure;
}

//===- CallCoordinator.h - Waiting, failure and deadlock in a call --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Devices wait for each other only through the coordinator. A waiter spins, and
// then registers its condition under the mutex and sleeps.
//
// No wake-up is lost: a sleeper raises `sleeperCount` before it tests its
// condition, a signaller makes the condition true before it reads
// `sleeperCount`, and all four accesses are sequentially consistent.
//
// Whoever is last to sleep or to return looks for a deadlock. If every device
// has returned or is registered, none can change anything while the mutex is
// held; so if all conditions are false too, they stay false. No timeout is
// involved, and a slow device is never mistaken for a stuck one. The same holds
// for part of the devices while others still run, if a chain of waits among
// them ends at one that has returned, or closes.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLCOORDINATOR_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLCOORDINATOR_H

#include "Execution/ScopedSpan.h"
#include "ParallelDevice/Support/Pdx.h"
#include "Threading/Spin.h"

#include "Execution/Launcher.h"
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace pd::runtime {

/// Devices are indices into `pdx::File::devices`. Each passes its own index,
/// from its own thread.
class CallCoordinator {
public:
  /// `onCancel` runs once in each call that fails, on the thread that fails it.
  CallCoordinator(std::span<const pdx::Device> devices,
                  std::function<void()> onCancel);

  size_t getDeviceCount() const { return slots.size(); }

  /// The device's name, and its index too if the name repeats.
  const std::string &getLabel(int device) const { return labels[device]; }

  /// It counts as running; CallLink.h finds the deadlocks that it is in.
  void markRemote(int device) { slots[device].isRemote = true; }

  /// Every local device with a program brackets every call with these.
  /// A device spins as it waits only if it has a `spinner`.
  void enter(int device, Launcher *spinner, Trace::Track *track) {
    slots[device].spinner = spinner;
    slots[device].track = track;
  }
  void leave(int device);

  /// How many calls came before the one that `device` is in.
  uint64_t getCallNumber(int device) const { return slots[device].callCount; }

  /// Cancels the call. Only its first failure is kept.
  void fail(Status failure) { failAt(nullptr, std::move(failure), {}); }

  /// As `fail`. The error will name `device` if there are several, and have
  /// `location` if it has none.
  void failAt(const char *location, Status failure, std::optional<int> device);

  /// As `fail`, for a cancellation or a deadline. After `commit`, it is too
  /// late for those, and it does nothing.
  void interrupt(Status reason);

  /// All local devices are at the commit point. A failure from now on may come
  /// too late for the other tasks, so it does not run `onCancel`.
  void beginVote();
  /// Forgets any failure since `beginVote`.
  void commit();

  const int32_t *getCancelledFlag() const { return &cancelled; }
  bool isCancelled() const {
    return __atomic_load_n(&cancelled, __ATOMIC_ACQUIRE);
  }

  /// Where a device waits.
  struct Meeting {
    const char *location;
    /// The same for all that wait for one event.
    const void *place;
    /// The devices that must all come, as far as they are known.
    std::span<const int32_t> peers = {};
  };

  /// Returns once `isOver()`, which any thread may evaluate, and which must
  /// itself test for cancellation if that should end the wait. `describe()`
  /// continues "CPU:0 waits " in the report of a deadlock.
  template <typename IsOver, typename Describe>
  void wait(int device, const Meeting &meeting, const IsOver &isOver,
            const Describe &describe) {
    wait(device, meeting, isOver, describe, [&] {
      return isOver() || (slots[device].spinner &&
                          slots[device].spinner->helpUntil(isOver));
    });
  }
  /// The same, where `spin()` tells whether the wait ended before sleep is due.
  template <typename IsOver, typename Describe, typename Spin>
  void wait(int device, const Meeting &meeting, const IsOver &isOver,
            const Describe &describe, const Spin &spin) {
    ScopedSpan span(slots[device].track, "wait", "wait", meeting.location);
    if (!spin())
      sleep(device, {std::cref(isOver), std::cref(describe), meeting});
  }

  /// After `leave`: helps the local devices that are still in the call.
  void helpOthers(int device);

  /// Must follow any change that may end the wait of one of `devices`.
  void wake(std::span<const int32_t> devices) {
    if (sleeperCount != 0)
      wakeSleepers(devices);
  }

  void wakeAll();

  /// Fails, and says where, if a local device waits and none can go on by
  /// itself.
  Status describeIfIdle();
  /// The call's failure so far.
  Status getOutcome();

  /// After all devices have left: gives the call's outcome, and forgets it.
  Status finishCall();

private:
  struct Wait {
    std::function<bool()> isOver;
    std::function<std::string()> describe;
    Meeting meeting;
  };

  struct alignas(sharingDistance) Slot {
    /// The calls that the device has left; the maximum if it has no program.
    std::atomic<uint64_t> callCount = 0;
    bool isRemote = false;
    Launcher *spinner = nullptr;
    Trace::Track *track = nullptr;
    const Wait *wait = nullptr;
    /// The last search for a deadlock that came here, and its verdict.
    uint64_t search = 0;
    bool isStuck = false;
    std::condition_variable woken;
  };

  void sleep(int device, const Wait &wait);
  void wakeSleepers(std::span<const int32_t> devices);

  // These need the mutex.
  void failLocked(const char *location, Status failure,
                  std::optional<int> device);
  /// The waiters at a place count as stuck while it is examined.
  bool isStuck(Slot &slot);
  /// `sleeper` has just come, or is null if a device has left.
  void detectDeadlock(uint64_t callNumber, Slot *sleeper);
  Error describeWaits(uint64_t callNumber) const;
  Error getFailure() const;

  std::vector<std::string> labels;
  std::function<void()> onCancel;
  std::vector<Slot> slots;
  int32_t cancelled = 0;

  alignas(sharingDistance) std::atomic<int> sleeperCount = 0;
  std::mutex mutex;
  uint64_t searchCount = 0;
  Status outcome;
  enum class Phase { Running, Voting, Committed } phase = Phase::Running;
  const char *failedLocation = nullptr;
  std::optional<int> failedDevice;
};

/// ` at LOCATION`, or nothing for a location that is null or empty.
std::string at(const char *location);

/// Joins the first few, so that a large mesh still gives a readable line.
std::string abridge(std::vector<std::string> items, std::string_view separator);

/// An error at a location that may be null.
Error failedCheck(const char *location, std::string message);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_CALLCOORDINATOR_H

//===- Groups.h - Finding the devices of a collective ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_GROUPS_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_GROUPS_H

#include "Collectives/Exchange.h"
#include "Execution/CallCoordinator.h"
#include "Threading/Barrier.h"

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

namespace pd::runtime {

class CrossTaskGroup;
class CallLink;

/// What a device shows its peers during a collective. It holds copies, so that
/// a peer follows no pointers into the device's stack.
struct alignas(sharingDistance) Participant {
  const pdev_exchange_t *exchange;
  /// The devices of its group.
  std::span<const int32_t> order;
  const Endpoint *endpoint;
  pdev_keys_t keys;
  bool isKeyed;
  bool hasInput;
  pdev_buffer_t input;
  pdev_buffer_t output;
  BufferType inputType;
};

/// Devices in the order of their ranks.
struct Group {
  std::vector<int32_t> devices;
  /// Shared by all groups of the same set of devices.
  Barrier *barrier;
  /// The same, and null unless they are in several tasks.
  CrossTaskGroup *crossTask = nullptr;
  /// Across tasks, a name that all of them share.
  uint64_t identity = 0;
  /// Whether the devices move the data themselves, and not through the host.
  bool isNative;
  // By rank.
  std::vector<Participant *> participants;
  std::vector<const pdev_buffer_t *> inputs, outputs;
  std::vector<void *> states;
};

struct Membership {
  const Group *group;
  int32_t rank;
};

/// Groups are kept between calls; only a device's first use of one takes a lock
/// or allocates.
class Groups {
public:
  /// `link` is null in one process.
  Groups(CallCoordinator &coordinator, std::span<const DeviceRef> devices,
         CallLink *link);
  ~Groups();

  /// For a keyed collective, waits until its group has formed.
  Result<Membership> find(int device, const pdev_exchange_t &exchange,
                          const pdev_keys_t *keys);

  /// After all devices have left.
  void finishCall(bool failed);

  bool repeatsDevices() const { return repeats; }

  /// `[CPU:0, CPU:1]`.
  std::string describe(std::span<const int32_t> devices) const;

private:
  /// A device's use of a group key. The claims to one key in one call form a
  /// list, newest first, and do not change once they are on it.
  struct Claim {
    const Claim *previous;
    int32_t device;
    int32_t groupSize;
    /// The length of the list from here.
    int32_t count;
    const char *location;
  };
  struct alignas(sharingDistance) ClaimList {
    std::atomic<const Claim *> newest = nullptr;
  };

  struct alignas(sharingDistance) KeyUse {
    ClaimList *list = nullptr;
    /// The call in which the fields below were set.
    std::optional<uint64_t> callNumber;
    Claim claim = {};
    Membership membership = {};
  };

  /// Only the device's own thread looks here.
  struct alignas(sharingDistance) DeviceState {
    std::vector<Membership> memberships;
    std::unordered_map<int32_t, KeyUse> keys;
    std::vector<int32_t> scratch;
  };

  Result<Membership> findListed(int device, std::span<const int32_t> members);
  Result<Membership> findKeyed(int device, const pdev_exchange_t &exchange,
                               const pdev_keys_t &keys);
  Result<const Group *> getOrCreate(std::span<const int32_t> members);
  Status addClaim(ClaimList &list, Claim &claim, int32_t key);
  Status addRemoteClaim(Claim claim, std::string_view location, int32_t key);
  Status checkSameSize(const Claim &earlier, const Claim &later,
                       int32_t key) const;
  /// Sets `members` to the devices from `newest` on, in the order of ranks.
  void getClaimants(const Claim *newest, std::vector<int32_t> &members) const;

  CallCoordinator &coordinator;
  CallLink *link;
  std::vector<DeviceRef> allDevices;
  /// By device: its place when sorted by name and then by index.
  std::vector<int32_t> nameOrder;
  bool repeats = false;
  std::vector<DeviceState> states;
  std::vector<Participant> participants;

  /// The mailbox's mutex may be taken under the first, and the second under
  /// that.
  std::mutex mutex, claimsMutex;
  std::map<std::vector<int32_t>, Group> groups;
  /// By sorted devices.
  std::map<std::vector<int32_t>, Barrier> barriers;
  std::map<std::vector<int32_t>, std::unique_ptr<CrossTaskGroup>>
      crossTaskGroups;
  /// With their locations. The mailbox's mutex guards them.
  std::deque<std::pair<Claim, std::string>> remoteClaims;
  /// By group key.
  std::map<int32_t, ClaimList> claims;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_GROUPS_H

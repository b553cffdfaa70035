//===- Barrier.h - Where the devices of a group meet ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_THREADING_BARRIER_H
#define PARALLELDEVICE_LIB_RUNTIME_THREADING_BARRIER_H

#include "Threading/Spin.h"

#include <atomic>
#include <cstdint>

namespace pd::runtime {

/// A count of arrivals; each multiple of the size completes a round. A waiter
/// can give up only by breaking the barrier for all, and only while its round
/// is incomplete. So either every member passes a round, or none does.
class alignas(sharingDistance) Barrier {
public:
  /// The count that completes a round.
  using Round = uint64_t;

  struct Arrival {
    Round round;
    bool isLast;
  };

  Arrival arrive(uint64_t size) {
    uint64_t before = state.fetch_add(1) & ~broken;
    Round round = before - before % size + size;
    return {round, before + 1 == round};
  }

  bool isComplete(Round round) const { return (state & ~broken) >= round; }

  /// Returns whether all pass `round`, and breaks the barrier if it is too
  /// early to tell. No member may be past the round after it.
  bool passOrBreak(Round round) {
    uint64_t seen = state;
    while (seen < round)
      if (state.compare_exchange_weak(seen, seen | broken))
        return false;
    return !(seen & broken);
  }

  void reset() { state = 0; }

private:
  static constexpr uint64_t broken = uint64_t{1} << 63;
  std::atomic<uint64_t> state = 0;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_THREADING_BARRIER_H

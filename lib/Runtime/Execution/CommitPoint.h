//===- CommitPoint.h - Where a call's devices agree -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_COMMITPOINT_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_COMMITPOINT_H

#include "Threading/Spin.h"

#include <atomic>

namespace pd::runtime {

/// Each local device arrives once in a call: when it commits, returns or fails.
/// The last one decides whether the call takes effect.
class alignas(sharingDistance) CommitPoint {
public:
  /// Before a call.
  void expect(size_t deviceCount) {
    missing.store(deviceCount, std::memory_order_relaxed);
    verdict.store(Verdict::Open, std::memory_order_relaxed);
  }

  template <typename Decide>
  void arrive(const Decide &decide) {
    if (--missing != 0)
      return;
    verdict = decide() ? Verdict::Commit : Verdict::Abort;
    verdict.notify_all();
  }

  /// Returns the decision. It needs no cancellation, since that makes every
  /// device arrive.
  bool wait(bool maySpin) const {
    if (!maySpin || !spinUntil([&] { return verdict != Verdict::Open; }))
      verdict.wait(Verdict::Open);
    return hasCommitted();
  }

  bool hasCommitted() const { return verdict == Verdict::Commit; }

private:
  enum class Verdict { Open, Commit, Abort };

  std::atomic<size_t> missing = 0;
  std::atomic<Verdict> verdict = Verdict::Open;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_COMMITPOINT_H

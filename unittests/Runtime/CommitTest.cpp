//===- CommitTest.cpp - A call changes all variables or none --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"

#include <thread>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;
using namespace std::chrono_literals;

namespace {
/// Each device has one variable that is written before the commit, and one
/// that is written after it.
class Steps {
public:
  explicit Steps(int count) : harness(makeVariables(count)) {
    HostTensor zero = host("i32", {0});
    for (size_t index : {0, 1})
      variables.push_back(
          take(distribute(harness.executable, index, {&zero, 1})));
  }

  /// `before` and `after` run on either side of the commit.
  Status run(const Harness::Body &before, const Harness::Body &after,
             const Limits &limits = {}) const {
    Harness::setBody([&](const Self &self) {
      ++*static_cast<int32_t *>(self.arguments[0].data);
      if (before(self) || self.call->services->commit(self.call) || after(self))
        return 1;
      ++*static_cast<int32_t *>(self.arguments[1].data);
      return 0;
    });
    return take(harness.executable.prepare(variables)).runInTurn(limits);
  }

  void expectCount(int32_t count) const {
    for (const ParallelTensor &variable : variables)
      for (const Tensor &piece : variable.unpack())
        EXPECT_EQ(elementsOf(take(piece.toHost())), Ints{count});
  }

  Harness harness;

private:
  static pdx::File makeVariables(int count) {
    pdx::File file = makeFile(count);
    file.arguments.assign(2, perDevice(count, "i32", /*isVariable=*/true));
    file.arguments[1].update = pdx::Update::AfterCommit;
    return file;
  }

  std::vector<ParallelTensor> variables;
};
} // namespace

static int32_t goOn(const Self &) { return 0; }

TEST(Commit, AFailureOnAnyDeviceUndoesAll) {
  for (int count : deviceCounts) {
    Steps steps(count);
    for (int round = 0; round < raceRepeats; ++round) {
      auto fail = [&](const Self &self) {
        return self.index == round % count ? self.fail("boom") : 0;
      };
      EXPECT_FAILS(steps.run(fail, goOn), "boom");
      steps.expectCount(round);
      EXPECT_OK(steps.run(goOn, goOn));
    }
  }
}

TEST(Commit, ACancellationCountsOnlyBeforeIt) {
  for (int count : deviceCounts) {
    Steps steps(count);
    Limits limits;
    auto cancel = [&](const Self &self) {
      limits.cancellation->cancel();
      return static_cast<int32_t>(self.isCancelled());
    };
    limits.cancellation = std::make_shared<Cancellation>();
    EXPECT_FAILS(steps.run(cancel, goOn, limits), "cancelled");
    steps.expectCount(0);
    limits.cancellation = std::make_shared<Cancellation>();
    EXPECT_OK(steps.run(goOn, cancel, limits));
    steps.expectCount(1);
  }
}

TEST(Commit, ADeadlineAtAnyMomentLeavesAWholeStep) {
  Steps steps(3);
  auto pause = [](const Self &self) {
    std::this_thread::sleep_for(100us * self.index);
    return static_cast<int32_t>(self.isCancelled());
  };
  int32_t done = 0;
  for (int round = 0; round < raceRepeats; ++round) {
    done += steps.run(pause, pause, {Deadline(20us * round)}) ? 1 : 0;
    steps.expectCount(done);
  }
}

TEST(Commit, ADeviceThatWaitsThereCanStillBeInADeadlock) {
  Steps steps(2);
  auto reduceAlone = [&](const Self &self) {
    HostTensor value = host("i32", {0});
    return self.index == 0
               ? 0
               : self.exchange(steps.harness.over(PDEV_EXCHANGE_ALL_REDUCE),
                               &value, &value);
  };
  EXPECT_FAILS(steps.run(reduceAlone, goOn), "deadlock: CPU:1 waits");
  steps.expectCount(0);
}

//===- AsyncTest.cpp - The queue of a context -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace pd;
using namespace pd::test;

namespace {
struct Async : TwoDevices {
  Executable::Pending submit(int count, const Limits &limits = {}) const {
    return loop.executeAsync({x, scalar(first, count), total}, limits);
  }
  float getTotal() const { return readLeaves(total)[0][0]; }

  Executable loop = replicate(context, both, loopProgram);
  Tensor x = floats(both, {1, 1}),
         total = floats(both, {0, 0}).createVariable();
};
} // namespace

TEST_F(Async, ResultsFeedLaterCallsAndSoDoErrors) {
  Executable divide = replicate(context, both, divideProgram);
  auto chain = [&](int start) {
    Tensor value = scalar(first, start);
    for (int call = 0; call < 11; ++call)
      value = divide.executeAsync({value}).results[0];
    return value;
  };
  Tensor failed = chain(101), good = chain(4);
  EXPECT_EQ(failed.getDevice(), both);
  EXPECT_ERROR(PDEV_FAILED_CHECK, "<stdin>:4:8", failed.describe());
  EXPECT_ERROR(PDEV_FAILED_CHECK, "<stdin>:4:8", divide.execute({failed}));
  EXPECT_EQ(good.unpack()[1].toVector<int32_t>(), Ints{25});
}

TEST_F(Async, TheLimitBlocksTheCaller) {
  Future endless = submit(-1).future;
  submit(0);
  submit(0);
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", submit(0, 5ms));
  std::atomic<bool> isCancelled = false;
  std::jthread canceller([&] {
    std::this_thread::sleep_for(20ms);
    isCancelled = true;
    endless.cancel();
  });
  Future last = submit(0).future;
  EXPECT_TRUE(isCancelled);
  last.wait();
  EXPECT_ERROR(PDEV_CANCELLED, "", endless.wait());
}

TEST_F(Async, NothingWithLimitsWaitsForAnEndlessCall) {
  Tensor other = total.createVariable();
  auto [endless, results] = loop.executeAsync({x, scalar(first, -1), other});
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", endless.wait(1ms));
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", results[0].read(1ms));
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", total.read(1ms));
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", total.assign(x, 1ms));
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "",
               loop.execute({x, scalar(first, 1), total}, 1ms));
  for (int round = 0; round < 5; ++round) {
    EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "", submit(1, 1ms).future.wait());
    Cancellation cancellation;
    Future queued = submit(1, cancellation).future;
    EXPECT_FALSE(queued.isDone());
    cancellation.cancel();
    EXPECT_TRUE(queued.isDone());
    EXPECT_ERROR(PDEV_CANCELLED, "", queued.wait());
  }
  EXPECT_FALSE(endless.isDone());
  endless.cancel();
  // None of them had its turn.
  EXPECT_EQ(getTotal(), 0);
}

TEST_F(Async, ReleasingTheContextCancelsItsCalls) {
  Future endless = submit(-1).future, queued = submit(1).future;
  context = Context();
  EXPECT_TRUE(endless.isDone() && queued.isDone());
  EXPECT_ERROR(PDEV_CANCELLED, "", queued.wait());
  total.assign(x);
  submit(1);
  EXPECT_EQ(getTotal(), 3);
}

TEST_F(Async, ManyThreadsShareEverything) {
  constexpr int threadCount = 4, rounds = 100;
  Op add(context, "AssignAddVariableOp");
  {
    std::vector<std::jthread> threads(threadCount);
    for (std::jthread &thread : threads)
      thread = std::jthread([&] {
        for (int round = 0; round < rounds; ++round) {
          submit(1);
          loop.execute({x, scalar(second, 1), total});
          add.execute({}, {total, x});
          std::vector<Floats> values = readLeaves(total.read());
          EXPECT_EQ(values[0], values[1]);
          context.addParallelDevice("", {first, both});
        }
      });
  }
  EXPECT_EQ(getTotal(), 5 * threadCount * rounds);
}

TEST_F(Async, AForkedChildGetsErrorsAndCanStartAfresh) {
  Future endless = submit(-1).future;
  pid_t child = fork();
  if (child == 0) {
    bool passes =
        throws([&] { submit(1); }, PDEV_UNSUPPORTED, "before a fork") &&
        throws([&] { endless.wait(); }, PDEV_UNSUPPORTED, "before a fork") &&
        throws([&] { total.read(); }, PDEV_UNSUPPORTED, "before a fork");
    context = Context();
    passes &= floats(context.findDevice("CPU:0"), {1})
                  .createVariable()
                  .toVector<float>() == Floats{1};
    _exit(!passes);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

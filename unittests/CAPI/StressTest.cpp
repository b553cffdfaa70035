//===- StressTest.cpp - Leaks, and failures at random points --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <filesystem>
#include <fstream>
#include <malloc.h>
#include <random>
#include <thread>

using namespace pd;
using namespace pd::test;

namespace {
/// Sanitizers replace the heap, which then reads as constant here, and look for
/// leaks themselves.
struct Usage {
  static ptrdiff_t countEntries(const char *folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }
  static ptrdiff_t countPrograms() {
    std::ifstream maps("/proc/self/maps");
    ptrdiff_t count = 0;
    for (std::string line; std::getline(maps, line);)
      count += line.find("pdev-program") != std::string::npos;
    return count;
  }

  void expectUnchanged() const {
    // The system lists a thread for a moment after it has been joined.
    for (int tries = 0; tries < 500 && Usage().threads > threads; ++tries)
      std::this_thread::sleep_for(10ms);
    Usage now;
    EXPECT_LE(now.threads, threads);
    EXPECT_EQ(now.files, files);
    EXPECT_EQ(now.programs, programs);
    // The allocator's own caches vary by less than this.
    EXPECT_LT(now.heapBytes, heapBytes + (16 << 10));
  }

  ptrdiff_t threads = countEntries("/proc/self/task"),
            files = countEntries("/proc/self/fd"), programs = countPrograms();
  size_t heapBytes = mallinfo2().uordblks + mallinfo2().hblkhd;
};

using Stress = TwoDevices;
} // namespace

TEST_F(Stress, AHundredThousandCallsLeakNothing) {
  Executable loop = replicate(context, both, loopProgram);
  Tensor total = floats(both, {0, 0}).createVariable();
  auto call = [&](int count) {
    for (int i = 0; i < count; ++i) {
      std::vector<Tensor> arguments = {floats(first, {1, 0}), scalar(both, 1),
                                       total};
      if (i % 16 == 0)
        loop.executeAsync(arguments, 1h).future.wait();
      else
        loop.execute(arguments, Cancellation());
    }
  };
  call(1000);
  Usage before;
  call(100'000);
  before.expectUnchanged();
  EXPECT_EQ(readLeaves(total)[1][0], 2 * 101'000);
}

TEST_F(Stress, AThousandContextsLeakNothing) {
  auto cycle = [](int count) {
    for (int i = 0; i < count; ++i) {
      Context own;
      Device device = own.addParallelDevice(
          "", {own.findDevice("CPU:0"), own.findDevice("CPU:1")});
      Executable divide = replicate(own, device, divideProgram);
      Tensor x = scalar(device, 5);
      ASSERT_EQ(readLeaves<int32_t>(divide.execute({x}, 1h)[0])[1][0], 20);
      divide.executeAsync({divide.executeAsync({x}).results[0]});
    }
  };
  // The blocks that a thread has freed count as used until it ends.
  std::jthread(cycle, 50).join();
  Usage before;
  std::jthread(cycle, 1000).join();
  before.expectUnchanged();
}

TEST(Faults, AThousandAtRandomPointsNeverHang) {
  TestDevice faulty;
  Context context;
  Device cpu = context.findDevice("CPU:0");
  Device device = context.addParallelDevice(
      "",
      {cpu, context.addDevice("TEST:0", TestDevice::getTable(), &faulty), cpu});
  Executable loop = replicate(context, device, loopProgram);
  Tensor x = floats(cpu, {1, 2}),
         total = floats(device, {0, 0}).createVariable();
  int64_t liveBlocks = faulty.liveBlocks;

  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  for (int round = 0; round < 1000; ++round) {
    // Each way alone ends the endless loop, and they race in every combination.
    unsigned ways = 1 + random() % 7;
    std::chrono::microseconds delay(random() % 500),
        timeout(1 + random() % 500);
    Cancellation cancellation;
    faulty.fuse = ways & 1 ? 1 + random() % 40 : 0;
    std::jthread canceller([&] {
      std::this_thread::sleep_for(delay);
      if (ways & 2)
        cancellation.cancel();
    });
    Limits limits(ways & 4 ? timeout : 0us, &cancellation);
    std::vector<Tensor> arguments = {x, scalar(cpu, -1), total};
    if (random() % 2) {
      EXPECT_THROW(loop.execute(arguments, limits), Error);
    } else {
      EXPECT_THROW(loop.executeAsync(arguments, limits).future.wait(), Error);
    }

    faulty.fuse = 0;
    total.assign(x);
    ASSERT_EQ(readLeaves(loop.execute({x, scalar(cpu, 2), total})[0]),
              std::vector(3, Floats{7, 14}));
    ASSERT_EQ(faulty.liveBlocks, liveBlocks);
  }
}

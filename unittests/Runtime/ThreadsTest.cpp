//===- ThreadsTest.cpp - Kernels on a device's spare threads --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "ParallelDevice/Runtime/Core/Host.h"
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

using namespace pd;
using namespace pd::test;

static constexpr int64_t muchWork = int64_t(1) << 40, scratchBytes = 192;

using Range = std::function<void(pdev_call_t *call, void *scratch,
                                 int64_t begin, int64_t end)>;

static void launch(pdev_call_t *call, int64_t count, int64_t work,
                   bool launches, const Range &range) {
  pdev_kernel_t kernel = {[](pdev_call_t *call, const void *operands,
                             void *scratch, int64_t begin, int64_t end) {
                            (*static_cast<const Range *>(operands))(
                                call, scratch, begin, end);
                          },
                          "kernel", "", scratchBytes, launches};
  alignas(PDEV_BUFFER_ALIGNMENT) char scratch[scratchBytes];
  call->services->launch(call, &kernel, &range, scratch, count, work);
}

static Harness makeHarness(int devices, size_t threads) {
  return Harness(makeFile(devices), runtime::Context({.threadCount = threads}));
}

TEST(Threads, EveryUnitOfNestedKernelsRunsOnce) {
  constexpr int64_t inner = 5;
  for (int devices : deviceCounts)
    for (size_t threads : {0, 1, 3, 16}) {
      Harness harness = makeHarness(devices, threads);
      for (int64_t count : {0, 1, 2, 7, 65, 1000}) {
        std::vector<std::atomic<int>> runs(devices * count * inner);
        Status status = harness.run([&](const Self &self) {
          launch(self.call, count, muchWork, /*launches=*/true,
                 [&](pdev_call_t *call, void *, int64_t begin, int64_t end) {
                   for (int64_t tile = begin; tile < end; ++tile)
                     launch(call, inner, muchWork, /*launches=*/false,
                            [&](pdev_call_t *, void *, int64_t i, int64_t e) {
                              for (; i < e; ++i)
                                ++runs[(self.index * count + tile) * inner + i];
                            });
                 });
          return 0;
        });
        ASSERT_TRUE(status) << messageOf(status);
        for (const std::atomic<int> &unit : runs)
          ASSERT_EQ(unit, 1);
      }
    }
}

TEST(Threads, DevicesDivideTheThreadsAndEachHasItsScratch) {
  constexpr size_t threads = 6;
  std::mutex mutex;
  std::set<std::thread::id> ids;
  std::set<uintptr_t> scratches;
  std::atomic<size_t> started = 0;
  Status status =
      makeHarness(2, threads)
          .run(
              [&](const Self &self) {
                launch(self.call, 100, muchWork, /*launches=*/false,
                       [&](pdev_call_t *, void *scratch, int64_t, int64_t) {
                         // Waiting keeps a thread from taking over the parts of
                         // others.
                         for (++started;
                              started < threads && !self.isCancelled();)
                           std::this_thread::yield();
                         std::lock_guard lock(mutex);
                         ids.insert(std::this_thread::get_id());
                         scratches.insert(reinterpret_cast<uintptr_t>(scratch));
                       });
                return 0;
              },
              {.timeout = std::chrono::seconds(60)});
  ASSERT_TRUE(status) << messageOf(status);
  EXPECT_EQ(ids.size(), threads);
  EXPECT_EQ(scratches.size(), threads);
  uintptr_t free = 0;
  for (uintptr_t scratch : scratches) {
    EXPECT_EQ(scratch % PDEV_BUFFER_ALIGNMENT, 0u);
    EXPECT_GE(scratch, free);
    free = scratch + scratchBytes;
  }
}

TEST(Threads, AWaitingDeviceRunsUnitsOfAnother) {
  if (runtime::getUsableCoreCount() < 2)
    GTEST_SKIP() << "a device helps only from a core of its own";
  Harness harness = makeHarness(2, 2);
  bool wasHelped = false;
  // A device that has waited long sleeps, so one call may not show it.
  for (int call = 0; call < raceRepeats || (!wasHelped && call < 1000);
       ++call) {
    std::vector<std::thread::id> runners(100);
    ASSERT_OK(harness.run([&](const Self &self) {
      if (self.index == 0)
        launch(self.call, 100, muchWork, /*launches=*/true,
               [&](pdev_call_t *, void *, int64_t unit, int64_t) {
                 EXPECT_EQ(
                     std::exchange(runners[unit], std::this_thread::get_id()),
                     std::thread::id());
                 std::this_thread::sleep_for(std::chrono::microseconds(1));
               });
      HostTensor value = host("i32", {1});
      return self.exchange(harness.over(PDEV_EXCHANGE_ALL_REDUCE), &value,
                           &value);
    }));
    ASSERT_EQ(std::ranges::count(runners, std::thread::id()), 0);
    wasHelped |= std::ranges::count(runners, std::this_thread::get_id()) < 100;
  }
  EXPECT_TRUE(wasHelped);
}

TEST(Threads, LittleWorkStaysOnTheCaller) {
  std::atomic<int> ranges = 0;
  Status status = makeHarness(1, 4).run([&](const Self &self) {
    std::thread::id caller = std::this_thread::get_id();
    launch(self.call, 1000, /*work=*/1000, /*launches=*/false,
           [&](pdev_call_t *, void *, int64_t, int64_t) {
             EXPECT_EQ(std::this_thread::get_id(), caller);
             ++ranges;
           });
    return 0;
  });
  ASSERT_TRUE(status) << messageOf(status);
  EXPECT_EQ(ranges, 1);
}

TEST(Threads, AFailureSkipsTheKernelsOfLaterTiles) {
  for (int64_t count : {8, 1000}) {
    std::atomic<int> runs = 0;
    Status status = makeHarness(1, 1).run([&](const Self &self) {
      launch(self.call, count, muchWork, /*launches=*/true,
             [&](pdev_call_t *call, void *, int64_t begin, int64_t end) {
               for (; begin < end; ++begin)
                 launch(call, 1, 1, /*launches=*/false,
                        [&](pdev_call_t *, void *, int64_t, int64_t) {
                          if (++runs == 3)
                            self.fail("stop");
                        });
             });
      return 1;
    });
    EXPECT_EQ(messageOf(status), "stop");
    EXPECT_EQ(runs, 3);
  }
}

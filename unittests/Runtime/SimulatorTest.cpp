//===- SimulatorTest.cpp - The simulator refuses what a GPU would ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Simulator.h"
#include "Devices/SimGPU/Grid.h"
#include "Devices/SimGPU/Memory.h"
#include "TestSupport.h"

#include <cmath>

using namespace pd::runtime::cuda;

namespace {
struct Simulator : testing::Test {
  void SetUp() override {
    enter(0);
    ASSERT_EQ(driver.streamCreate(&stream, 0), 0);
    ASSERT_EQ(driver.memAlloc(&data, bytes), 0);
    ASSERT_EQ(driver.memHostAlloc(reinterpret_cast<void **>(&pinned), bytes, 0),
              0);
  }
  void TearDown() override {
    driver.memFree(data);
    driver.memFreeHost(pinned);
    driver.streamDestroy(stream);
    leave();
  }
  void enter(int device) {
    Pointer context = nullptr;
    ASSERT_EQ(driver.primaryCtxRetain(&context, device), 0);
    ASSERT_EQ(driver.ctxPush(context), 0);
  }
  void leave() {
    Pointer context = nullptr;
    ASSERT_EQ(driver.ctxPop(&context), 0);
  }
  void fetch() {
    ASSERT_EQ(driver.memcpyAsync(pinned, data, bytes, stream), 0);
    ASSERT_EQ(driver.streamSynchronize(stream), 0);
  }

  static constexpr size_t bytes = 256;
  /// Not the module's, since `getFault` needs the memory of the copy in here.
  const Api &api = *pd::runtime::sim::pdevGetSimulator(
      PDEV_VERSION, &pd::runtime::sim::runtimeServices);
  const Driver &driver = api.driver;
  Pointer stream = nullptr, data = nullptr;
  float *pinned = nullptr;
};
} // namespace

TEST_F(Simulator, TheModuleServesOnlyItsOwnRelease) {
  using namespace pd::runtime;
  EXPECT_TRUE(pd::test::take(sim::loadApi())->isSimulated);
  EXPECT_EQ(sim::pdevGetSimulator("0.0.0", &sim::runtimeServices), nullptr);
}

TEST_F(Simulator, FreshMemoryIsPoisoned) {
  pinned[0] = 0;
  fetch();
  EXPECT_TRUE(std::isnan(pinned[0]));
}

TEST_F(Simulator, TheHostCannotTouchDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(*static_cast<volatile char *>(data) = 0, "");
}

TEST_F(Simulator, WorkWaitsUntilSomethingNeedsIt) {
  pinned[0] = 1;
  ASSERT_EQ(driver.memsetAsync(data, 0, bytes, stream), 0);
  ASSERT_EQ(driver.memcpyAsync(pinned, data, bytes, stream), 0);
  EXPECT_EQ(pinned[0], 1);
  ASSERT_EQ(driver.streamSynchronize(stream), 0);
  EXPECT_EQ(pinned[0], 0);
}

TEST_F(Simulator, OnlyAnEventOrdersTwoStreams) {
  Pointer other = nullptr, event = nullptr;
  ASSERT_EQ(driver.streamCreate(&other, 0), 0);
  ASSERT_EQ(driver.eventCreate(&event, 0), 0);
  ASSERT_EQ(driver.memsetAsync(data, 0, bytes, other), 0);
  ASSERT_EQ(driver.eventRecord(event, other), 0);
  fetch();
  EXPECT_TRUE(std::isnan(pinned[0]));
  ASSERT_EQ(driver.streamWaitEvent(stream, event, 0), 0);
  fetch();
  EXPECT_EQ(pinned[0], 0);
  driver.eventDestroy(event);
  driver.streamDestroy(other);
}

TEST_F(Simulator, CopiesAreChecked) {
  char pageable[bytes];
  EXPECT_EQ(driver.memcpyAsync(pageable, data, bytes, stream), invalidValue);
  EXPECT_EQ(
      driver.memcpyAsync(pinned, static_cast<char *>(data) + 1, bytes, stream),
      invalidValue);
}

TEST_F(Simulator, AnEarlyFreeIsNoticed) {
  Pointer brief = nullptr;
  ASSERT_EQ(driver.memAlloc(&brief, bytes), 0);
  ASSERT_EQ(driver.memsetAsync(brief, 0, bytes, stream), 0);
  ASSERT_EQ(driver.memFree(brief), 0);
  EXPECT_EQ(driver.streamSynchronize(stream), invalidValue);
}

TEST_F(Simulator, ContextsAreChecked) {
  Pointer unused = nullptr;
  leave();
  EXPECT_EQ(driver.memAlloc(&unused, bytes), invalidContext);
  enter(1);
  EXPECT_EQ(driver.streamSynchronize(stream), invalidContext);
  EXPECT_EQ(driver.memFree(data), invalidValue);
  leave();
  enter(0);
}

TEST_F(Simulator, ACaptureForbidsWaitingAndAllocating) {
  Pointer graph = nullptr, unused = nullptr;
  ASSERT_EQ(driver.streamBeginCapture(stream, captureThreadLocal), 0);
  EXPECT_EQ(driver.streamSynchronize(stream), captureUnsupported);
  EXPECT_EQ(driver.memAlloc(&unused, bytes), captureUnsupported);
  ASSERT_EQ(driver.streamEndCapture(stream, &graph), 0);
  driver.graphDestroy(graph);
}

TEST_F(Simulator, BlasIsColumnMajor) {
  const Blas &blas = *api.findBlas(0)->table;
  Pointer handle = nullptr;
  ASSERT_EQ(blas.create(&handle), 0);
  ASSERT_EQ(blas.setStream(handle, stream), 0);
  // A is 3 x 2, and B is 2 x 1.
  std::ranges::copy(std::array<float, 8>{1, 2, 3, 4, 5, 6, 10, 100}, pinned);
  ASSERT_EQ(driver.memcpyAsync(data, pinned, bytes, stream), 0);
  auto multiply = [&, one = 1.0F, zero = 0.0F](int leading) {
    auto *a = static_cast<float *>(data);
    return blas.gemm(handle, blasAsIs, blasAsIs, 3, 1, 2, &one, a, realF32,
                     leading, 0, a + 6, realF32, 2, 0, &zero, a + 8, realF32, 3,
                     0, 1, computeF32, blasDefaultAlgorithm);
  };
  EXPECT_EQ(multiply(2), blasInvalidValue);
  ASSERT_EQ(multiply(3), 0);
  fetch();
  EXPECT_EQ(std::vector(pinned + 8, pinned + 11),
            (std::vector<float>{410, 520, 630}));
  blas.destroy(handle);
}

// Kernels by hand, since the compiler's break no rule.

static std::string getFault(void (*run)(pdev_sim_thread_t *, const uint64_t *),
                            Pointer data) {
  using namespace pd::runtime::sim;
  try {
    Grid{{run, 1, /*synchronizes=*/1},
         {std::bit_cast<uint64_t>(data)},
         1,
         64,
         16}
        .run(0);
  } catch (const Fault &fault) {
    return fault.message;
  }
  return "";
}

template <int Offset>
PDEV_ON_FIBER static void touch(pdev_sim_thread_t *self,
                                const uint64_t *parameters) {
  self->translate(self, parameters[0] + Offset, 16, 16);
}

template <int Count>
PDEV_ON_FIBER static void meet(pdev_sim_thread_t *self, const uint64_t *) {
  if (self->thread < Count)
    self->barrier(self);
}

TEST_F(Simulator, KernelsAreChecked) {
  EXPECT_EQ(getFault(touch<240>, data), "");
  EXPECT_EQ(getFault(touch<256>, data),
            "a kernel made an access outside an allocation");
  EXPECT_EQ(getFault(touch<4>, data), "a kernel made a misaligned access");
  EXPECT_EQ(getFault(touch<0>, pinned),
            "a kernel made an access to the host's memory");
  EXPECT_EQ(getFault(meet<64>, data), "");
  EXPECT_EQ(getFault(meet<32>, data), "only part of a block reaches a barrier");
  EXPECT_EQ(getFault(meet<5>, data),
            "only part of a warp reaches a barrier or a shuffle");
}

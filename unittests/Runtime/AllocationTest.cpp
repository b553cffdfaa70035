//===- AllocationTest.cpp - Memory in a call ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <atomic>
#include <cstdlib>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

// Sanitizers bring an `operator new` of their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static std::atomic<size_t> newCount;

void *operator new(size_t size) {
  ++newCount;
  if (void *data = std::malloc(size ? size : 1))
    return data;
  throw std::bad_alloc();
}
void operator delete(void *data) noexcept { std::free(data); }
void operator delete(void *data, size_t) noexcept { std::free(data); }

TEST(Allocation, ASteadyCallLeavesTheHeapAlone) {
  for (int count : deviceCounts) {
    Harness harness(count);
    Harness::setBody([&](const Self &self) {
      auto *arena = static_cast<int32_t *>(self.call->arena);
      auto type = static_cast<int32_t>(ElementType::I32);
      pdev_buffer_t in{arena, nullptr, 0, type},
          out{arena + 1, nullptr, 0, type};
      pdev_keys_t keys{count, 1, 1};
      auto exchange = [&](pdev_exchange_t description,
                          const pdev_keys_t *keys = nullptr) {
        return self.call->services->exchange(self.call, &description, keys, &in,
                                             &out);
      };
      self.call->services->deallocate(
          self.call, self.call->services->allocate(self.call, 100, ""));
      int32_t failed = exchange(harness.over(PDEV_EXCHANGE_ALL_REDUCE)) ||
                       exchange({PDEV_EXCHANGE_ALL_REDUCE}, &keys) ||
                       exchange({.kind = PDEV_EXCHANGE_SEND, .peer = 0});
      for (int peer = 0; self.index == 0 && peer < count; ++peer)
        failed |= exchange({.kind = PDEV_EXCHANGE_RECV, .peer = peer});
      return failed;
    });
    Call call = take(harness.executable.prepare({}));
    CallOptions options{std::chrono::hours(1)};
    for (int i = 0; i < 3; ++i)
      ASSERT_OK(call.run(options));
    size_t before = newCount;
    for (int i = 0; i < 20; ++i)
      ASSERT_TRUE(call.run(options));
    EXPECT_EQ(newCount, before);
  }
}
#endif

TEST(Allocation, IsAlignedAndPooled) {
  EXPECT_OK(Harness(2).run([](const Self &self) {
    const pdev_services_t &services = *self.call->services;
    for (int64_t bytes : {0, 1, 256, 257, 5000, 5 << 20}) {
      void *data = services.allocate(self.call, bytes, "");
      if (!data)
        return 1;
      EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % PDEV_BUFFER_ALIGNMENT, 0U);
      services.deallocate(self.call, std::memset(data, 1, bytes));
      EXPECT_EQ(services.allocate(self.call, bytes, ""), data);
    }
    return 0;
  }));
}

TEST(Allocation, AnImpossibleSizeFailsAtItsLocation) {
  for (int64_t bytes : {int64_t{-1}, INT64_MAX}) {
    Status status = Harness(1).run([&](const Self &self) {
      return !self.call->services->allocate(self.call, bytes, "f:1:2");
    });
    ASSERT_TRUE(failsWith(status, "cannot allocate"));
    EXPECT_EQ(status.error().location, "f:1:2");
  }
}

TEST(Allocation, FreeingForeignMemoryFailsTheCall) {
  EXPECT_FAILS(Harness(1).run([](const Self &self) {
    self.call->services->deallocate(self.call, self.call->arena);
    return 0;
  }),
               "freed memory that it does not own");
}

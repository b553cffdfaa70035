//===- DeviceTest.cpp - The device table ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <atomic>
#include <cstdlib>
#include <thread>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

namespace {
/// A device with every entry. Its collective, a copy of its own input, takes
/// effect only when someone waits for an event.
struct FakeDevice {
  static FakeDevice &of(void *state) {
    return *static_cast<FakeDevice *>(state);
  }

  int destroyed = 0, packs = 0, copiesIn = 0;
  size_t liveBytes = 0;
  bool canPack = true;
  const char *error = nullptr;
  std::atomic<bool> interrupted = false;
  std::function<void()> queued;
  uint64_t recorded = 0;
};

struct Devices : testing::Test {
  Devices();

  DeviceRef add() { return take(context.addDevice(fakeName, table, &fake)); }

  /// The fake device, and then `cpuCount` CPUs.
  Harness link(int cpuCount = 0) {
    pdx::File file = makeFile(1 + cpuCount);
    file.devices[0].name = add()->getName();
    return Harness(file, context);
  }

  FakeDevice fake;
  DeviceName fakeName = name("FAKE:0");
  pdev_device_table_t table = {sizeof(table)};
  Context context;
};
} // namespace

Devices::Devices() {
  table.destroy = [](void *state) { ++FakeDevice::of(state).destroyed; };
  table.allocate = [](void *state, size_t bytes) -> void * {
    if (bytes > 1000)
      return nullptr;
    FakeDevice::of(state).liveBytes += bytes;
    return std::aligned_alloc(PDEV_BUFFER_ALIGNMENT, 1024);
  };
  table.deallocate = [](void *state, void *data, size_t bytes) {
    FakeDevice::of(state).liveBytes -= bytes;
    std::free(data);
  };
  table.copy_in = [](void *state, void *to, const void *from, size_t bytes) {
    std::memcpy(to, from, bytes);
    ++FakeDevice::of(state).copiesIn;
    return FakeDevice::of(state).error;
  };
  table.copy_out = [](void *state, void *to, const void *from, size_t bytes) {
    std::memcpy(to, from, bytes);
    return FakeDevice::of(state).error;
  };
  table.execute = [](void *, pdev_entry_point_t entry, pdev_call_t *call,
                     const pdev_buffer_t *arguments, pdev_buffer_t *results) {
    return entry(call, arguments, results);
  };
  table.record_event = [](void *state) {
    return ++FakeDevice::of(state).recorded;
  };
  table.wait_event = [](void *state, uint64_t event) {
    FakeDevice &fake = FakeDevice::of(state);
    EXPECT_EQ(event, fake.recorded);
    if (fake.queued)
      std::exchange(fake.queued, {})();
    return fake.error;
  };
  table.cancel = [](void *state, const pdev_call_t *) {
    FakeDevice::of(state).interrupted = true;
  };
  table.collective = [](void *state, const pdev_collective_t *collective) {
    FakeDevice::of(state).queued = [c = *collective] {
      std::memcpy(c.output->data, c.inputs[c.rank]->data, sizeof(int32_t));
    };
    return FakeDevice::of(state).error;
  };
  table.pack = [](void *state, void *to, const pdev_device_table_t *, void *,
                  const void *from, size_t bytes) -> int32_t {
    FakeDevice &fake = FakeDevice::of(state);
    if (fake.canPack)
      std::memcpy(to, from, bytes);
    fake.packs += fake.canPack;
    return fake.canPack;
  };
}

TEST_F(Devices, AreDestroyedOnceAfterTheirLastTensor) {
  std::optional tensor = take(Tensor::allocate(add(), spec("4xi8")));
  context = {};
  EXPECT_EQ(fake.destroyed, 0);
  tensor.reset();
  EXPECT_EQ(fake.destroyed, 1);
  EXPECT_EQ(fake.liveBytes, 0U);
}

TEST_F(Devices, AreDestroyedWhenRefused) {
  add();
  EXPECT_FAILS(context.addDevice(fakeName, table, &fake), "already exists");
  EXPECT_FAILS(context.addDevice(name("CPU:9"), table, &fake), "already");
  table.execute = nullptr;
  EXPECT_FAILS(context.addDevice(name("FAKE:1"), table, &fake), "lacks");
  EXPECT_EQ(fake.destroyed, 3);
}

TEST_F(Devices, PackDirectlyOrThroughTheHost) {
  std::array devices{add()};
  DeviceRef cpu = take(context.getDevice({}));
  HostTensor value = host("i32", {4});
  Tensor tensor = take(Tensor::fromHost(cpu, value));
  for (bool canPack : {true, false}) {
    fake.canPack = canPack;
    Tensor packed =
        take(ParallelTensor::pack(devices, {&tensor, 1})).unpack()[0];
    EXPECT_EQ(take(take(packed.copyTo(cpu)).toHost()), value);
    EXPECT_EQ(fake.packs, 1);
    EXPECT_EQ(fake.copiesIn, canPack ? 0 : 1);
  }
}

TEST_F(Devices, QueuedWorkIsAwaited) {
  Harness harness = link();
  bool done = false;
  EXPECT_OK(harness.run([&](const Self &self) {
    HostTensor input = host("i32", {4}), output{input.type};
    int32_t status =
        self.exchange(harness.over(PDEV_EXCHANGE_ALL_REDUCE), &input, &output);
    EXPECT_EQ(output, input);
    fake.queued = [&] { done = true; };
    return status;
  }));
  EXPECT_TRUE(done);
}

TEST_F(Devices, AreInterruptedAndCleanedUpWhenAPeerFails) {
  Harness harness = link(1);
  size_t before = fake.liveBytes;
  EXPECT_FAILS(harness.run([&](const Self &self) {
    if (self.index == 1)
      return self.fail("boom");
    self.call->services->allocate(self.call, 100, "");
    while (!fake.interrupted)
      std::this_thread::yield();
    return 1;
  }),
               "boom");
  EXPECT_EQ(fake.liveBytes, before);
}

TEST_F(Devices, TheirErrorsReachTheCaller) {
  Harness harness = link();
  EXPECT_FAILS(harness.run([](const Self &self) {
    return !self.call->services->allocate(self.call, 2000, "");
  }),
               "out of memory: cannot allocate 2000 bytes");
  fake.error = "on fire";
  EXPECT_FAILS(harness.run([](const Self &) { return 0; }),
               "FAKE:0 failed: on fire");
  EXPECT_FAILS(
      Tensor::fromHost(take(context.getDevice(fakeName)), host("i32", {1})),
      "on fire");
}

TEST_F(Devices, AnOlderTableGetsTheDefaults) {
  table.size = offsetof(pdev_device_table_t, record_event);
  Harness harness = link();
  harness.expectHealthy();
  EXPECT_GT(fake.copiesIn, 0);
  EXPECT_EQ(fake.recorded, 0U);
  EXPECT_FALSE(fake.interrupted);
}

TEST_F(Devices, MustRunTheKindOfCodeTheyAreBoundTo) {
  table.code_kind = 77;
  add();
  EXPECT_FAILS(
      Executable::load(context, makeModuleFile(1, "never_end"), {&fakeName, 1}),
      "FAKE:0 cannot run the kind of code that was compiled for CPU:0");
}

//===- ExecutableTest.cpp - Arguments, results and threads ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"

#include <algorithm>
#include <set>
#include <thread>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

static int32_t *intsOf(const pdev_buffer_t &buffer) {
  return static_cast<int32_t *>(buffer.data);
}

static ParallelTensor place(const Harness &harness, size_t argument,
                            const HostTensor &value) {
  return take(distribute(harness.executable, argument, {&value, 1}));
}

/// (variable, x) -> the variable after adding x and the device's index to it.
static Harness makeAccumulator(int count) {
  pdx::File file = makeFile(count);
  file.arguments = {perDevice(count, "i32", true), perDevice(count, "i32")};
  file.results = {perDevice(count, "i32")};
  Harness::setBody([](const Self &self) {
    *intsOf(self.results[0]) = *intsOf(self.arguments[0]) +=
        *intsOf(self.arguments[1]) + self.index;
    return 0;
  });
  return Harness(file);
}

TEST(Executable, VariablesStayOnTheirDevicesAndResultsAreReused) {
  for (int count : deviceCounts) {
    Harness harness = makeAccumulator(count);
    std::array arguments{place(harness, 0, host("i32", {100})),
                         place(harness, 1, host("i32", {1}))};
    Call call =
        take(harness.executable.prepare({arguments.begin(), arguments.end()}));
    ASSERT_OK(call.run());
    ParallelTensor first = call.getResults()[0];
    ASSERT_OK(call.run());
    for (int i = 0; i < count; ++i) {
      HostTensor expected = host("i32", {102 + 2 * i});
      EXPECT_EQ(take(arguments[0].unpack()[i].toHost()), expected);
      EXPECT_EQ(take(first.unpack()[i].toHost()), expected);
    }
  }
}

TEST(Executable, ChecksArguments) {
  Harness harness = makeAccumulator(2);
  const Executable &executable = harness.executable;
  ParallelTensor good = place(harness, 0, host("i32", {0}));
  auto prepare = [&](const ParallelTensor &second) {
    return executable.prepare({good, second});
  };
  auto broadcast = [](std::span<const DeviceRef> devices, const char *type) {
    return take(ParallelTensor::broadcast(
        devices, take(Tensor::allocate(devices[0], spec(type)))));
  };
  std::vector devices =
      executable.getDevices(executable.getFile().arguments[1]);

  EXPECT_FAILS(executable.prepare({}), "'f' takes 2 arguments, but got 0");
  EXPECT_FAILS(prepare(good.unpack()[0]), "must have 2 components, but has 1");
  Result<Call> wrongType = prepare(broadcast(devices, "2xi32"));
  ASSERT_TRUE(failsWith(wrongType, "argument 1, component 0, must be "
                                   "tensor<i32>, but is tensor<2xi32>"));
  EXPECT_EQ(wrongType.error().location, "f.mlir:1:2");
  devices[1] = devices[0];
  EXPECT_FAILS(prepare(broadcast(devices, "i32")),
               "must be on CPU:1, but is on CPU:0");
  EXPECT_FAILS(prepare(good), "argument 0 is a variable, and shares its "
                              "storage with argument 1");
}

TEST(Executable, ARepeatedDeviceGetsItsOwnThreadArenaAndVariable) {
  pdx::File file = makeFile(3);
  file.devices[1] = file.devices[2] = file.devices[0];
  Harness harness(file);
  harness.expectHealthy();

  std::array<std::thread::id, 3> threads;
  std::array<void *, 3> arenas = {};
  ASSERT_OK(harness.run([&](const Self &self) {
    threads[self.index] = std::this_thread::get_id();
    arenas[self.index] = std::memset(self.call->arena, 0, 256);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(self.call->arena) % 64, 0U);
    return 0;
  }));
  EXPECT_EQ(threads[0], std::this_thread::get_id());
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 3U);
  EXPECT_EQ(std::set(arenas.begin(), arenas.end()).size(), 3U);

  file.arguments = {perDevice(3, "i32", true)};
  Executable executable = Harness(file).executable;
  std::vector devices = executable.getDevices(file.arguments[0]);
  Tensor tensor = take(Tensor::allocate(devices[0], spec("i32")));
  EXPECT_FAILS(executable.prepare({take(ParallelTensor::pack(
                   devices, std::array{tensor, tensor, tensor}))}),
               "between two components");
}

TEST(Executable, SkipsDevicesWithoutAProgram) {
  pdx::File file = makeFile(3);
  file.devices[0].program.reset();
  std::array<bool, 3> ran = {};
  EXPECT_OK(Harness(file).run([&](const Self &self) {
    ran[self.index] = true;
    return 0;
  }));
  EXPECT_EQ(ran, (std::array{false, true, true}));
}

TEST(Executable, DeviceThreadsHaveLargeStacks) {
  EXPECT_OK(Harness(2).run([](const Self &self) {
    pthread_attr_t attributes;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return self.index == 1 && size < size_t{8} << 20;
  }));
}

TEST(Executable, AdoptsDynamicResults) {
  pdx::File file = makeFile(3);
  file.results = {perDevice(3, "i32"), perDevice(3, "?xi32")};
  Harness harness(file);
  int64_t excess = 0;
  Harness::setBody([&](const Self &self) {
    pdev_buffer_t &result = self.results[1];
    result.data =
        self.call->services->allocate(self.call, int64_t{4} * self.index, "");
    result.dims[0] = self.index + excess;
    std::fill_n(intsOf(result), self.index, 7);
    return 0;
  });
  std::vector results = take(harness.executable.call({}));
  EXPECT_EQ(take(collect(file.results[1], results[1])),
            (std::vector{host("0xi32", {}), host("1xi32", {7}),
                         host("2xi32", {7, 7})}));
  excess = 1;
  EXPECT_FAILS(harness.executable.call({}), "no allocation that fits result 1");
}

TEST(Executable, CutsAndAssemblesGlobalValues) {
  pdx::File file = makeFile(3);
  file.arguments = {{pdx::Distribution::Global,
                     false,
                     spec("?x3xi32"),
                     {{0, spec("?x2xi32"), {0, 0}},
                      {1, spec("?x1xi32"), {0, 2}},
                      {2, spec("?x0xi32"), {0, 3}}}}};
  Harness harness(file);
  HostTensor whole = host("2x3xi32", {1, 2, 3, 4, 5, 6});
  ParallelTensor pieces = place(harness, 0, whole);
  EXPECT_EQ(take(pieces.unpack()[1].toHost()), host("2x1xi32", {3, 6}));
  EXPECT_EQ(take(collect(file.arguments[0], pieces)), std::vector{whole});

  EXPECT_FAILS(distribute(harness.executable, 0, std::array{whole, whole}),
               "takes one value, but got 2");
  std::vector tensors = pieces.unpack();
  tensors[1] = take(Tensor::allocate(tensors[1].getDevice(), spec("3x1xi32")));
  EXPECT_FAILS(
      collect(file.arguments[0],
              take(ParallelTensor::pack(
                  harness.executable.getDevices(file.arguments[0]), tensors))),
      "do not fit together");
}

TEST(Executable, CallsFromSeveralThreadsTakeTurns) {
  Harness harness = makeAccumulator(2);
  std::array arguments{place(harness, 0, host("i32", {0})),
                       place(harness, 1, host("i32", {1}))};
  std::array<std::thread, 4> threads;
  for (std::thread &thread : threads)
    thread = std::thread([&] {
      for (int i = 0; i < 100; ++i)
        EXPECT_OK(harness.executable.call(arguments));
    });
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(take(arguments[0].unpack()[1].toHost()), host("i32", {800}));
}

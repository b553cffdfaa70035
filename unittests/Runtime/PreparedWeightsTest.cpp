//===- PreparedWeightsTest.cpp - When preparations run --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <atomic>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

static std::atomic<int> preparationCount, lastPrepared;

/// Doubles its weight, and fails for a negative one.
static int32_t doubleWeight(pdev_call_t *call, const pdev_buffer_t *arguments,
                            pdev_buffer_t *results) {
  ++preparationCount;
  int32_t weight = *static_cast<int32_t *>(arguments[0].data);
  *static_cast<int32_t *>(call->arena) =
      *static_cast<int32_t *>(results[0].data) = 2 * weight;
  return weight < 0 ? Self{call}.fail("negative") : 0;
}

static int32_t readPrepared(pdev_call_t *, const pdev_buffer_t *arguments,
                            pdev_buffer_t *) {
  lastPrepared = *static_cast<int32_t *>(arguments[1].data);
  return 0;
}

static pdx::File makePreparedFile(int count) {
  pdx::File file = makeFile(count);
  file.arguments = {perDevice(count, "i32")};
  file.programs[0].preparations = {
      {"prepare", 4, {0}, {spec("i32")}, "double"}};
  return file;
}

static Executable linkPrepared(const Context &context, int count) {
  return take(Executable::link(context, makePreparedFile(count),
                               std::array{&readPrepared, &doubleWeight}));
}

/// Calls with `weight` on all devices, and gives the preparations that ran.
static int countPreparations(const Executable &executable, const Tensor &weight,
                             int expected) {
  std::vector<Tensor> pieces;
  for (const DeviceRef &device :
       executable.getDevices(executable.getFile().arguments[0]))
    pieces.push_back(take(weight.shareOrCopy(device)));
  preparationCount = 0;
  EXPECT_OK(executable.call(std::array{ParallelTensor(pieces)}));
  EXPECT_EQ(lastPrepared, expected);
  return preparationCount;
}

TEST(PreparedWeights, AllDevicesAndProgramsShareThemUntilTheWeightChanges) {
  for (int count : deviceCounts) {
    Context context;
    Executable first = linkPrepared(context, count),
               second = linkPrepared(context, 1);
    DeviceRef cpu = take(context.getDevice(name("CPU:0")));
    Tensor weight = take(Tensor::allocate(cpu, spec("i32")));
    for (int value = 0; value < raceRepeats; ++value) {
      ASSERT_OK(
          weight.overwrite(take(Tensor::fromHost(cpu, host("i32", {value})))));
      EXPECT_EQ(countPreparations(first, weight, 2 * value), 1);
      EXPECT_EQ(countPreparations(first, weight, 2 * value), 0);
      EXPECT_EQ(countPreparations(second, weight, 2 * value), 0);
    }
  }
}

TEST(PreparedWeights, BorrowedMemoryCountsAsChangedUntilItIsFrozen) {
  Context context;
  Executable executable = linkPrepared(context, 1);
  auto memory = std::make_shared<int32_t>(1);
  Tensor weight = Tensor::borrow(take(context.getDevice(name("CPU:0"))),
                                 spec("i32"), memory.get(), memory);
  EXPECT_EQ(countPreparations(executable, weight, 2), 1);
  *memory = 2;
  EXPECT_EQ(countPreparations(executable, weight, 4), 1);
  Tensor::freeze({&weight, 1});
  EXPECT_EQ(countPreparations(executable, weight, 4), 1);
  EXPECT_EQ(countPreparations(executable, weight, 4), 0);
}

TEST(PreparedWeights, AFailureIsNotKept) {
  Context context;
  Executable executable = linkPrepared(context, 1);
  ParallelTensor weight = take(Tensor::fromHost(
      take(context.getDevice(name("CPU:0"))), host("i32", {-1})));
  for (int call = 0; call < 2; ++call)
    EXPECT_FAILS(executable.call({&weight, 1}), "negative");
}

TEST(PreparedWeights, AFileKeepsThemAndMustNameItsOwnArguments) {
  pdx::File file = makePreparedFile(2);
  EXPECT_EQ(take(pdx::read(pdx::write(file))).programs[0].preparations[0].key,
            "double");
  file.programs[0].preparations[0].results = {spec("?xi32")};
  EXPECT_FAILS(pdx::verify(file), "no static type");
  file.programs[0].preparations[0].arguments = {1};
  EXPECT_FAILS(pdx::verify(file), "has no argument 1");
}

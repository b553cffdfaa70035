//===- TensorTest.cpp - Tensors and parallel tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

namespace {
struct Tensors : testing::Test {
  Context context;
  DeviceRef cpu0 = take(context.getDevice(name("CPU:0")));
  DeviceRef cpu1 = take(context.getDevice(name("/cpu:1")));
  Tensor pair = take(Tensor::fromHost(cpu0, host("2xi32", {1, 2})));
  Tensor scalar = take(Tensor::fromHost(cpu0, host("i32", {3})));
};
} // namespace

TEST_F(Tensors, ANameAlwaysGivesTheSameDevice) {
  EXPECT_EQ(take(context.getDevice(name("/job:localhost"))), cpu0);
  EXPECT_FAILS(context.getDevice(name("TPU:0")), "unknown device 'TPU:0'");
}

TEST_F(Tensors, RoundTripAndOutliveTheirContext) {
  HostTensor empty = host("0x3xi32", {});
  Tensor tensor = take(Tensor::fromHost(take(Context().getDevice({})), empty));
  EXPECT_EQ(take(tensor.toHost()), empty);
  EXPECT_EQ(elementsOf(take(pair.toHost())), (Ints{1, 2}));
  EXPECT_FAILS(Tensor::fromHost(cpu0, host("3xi32", {1})), "needs 12 bytes");
  EXPECT_FAILS(Tensor::allocate(cpu0, spec("?xi32")), "no static size");
}

TEST_F(Tensors, PackSharesWhatIsInPlaceAndMovesTheRest) {
  ParallelTensor packed = take(ParallelTensor::pack(
      std::array{cpu0, cpu1, cpu0}, std::array{pair, scalar, scalar}));
  const std::vector<Tensor> &parts = packed.unpack();
  ASSERT_EQ(parts.size(), 3U);
  EXPECT_EQ(parts[0].getData(), pair.getData());
  EXPECT_EQ(parts[1].getDevice(), cpu1);
  EXPECT_EQ(take(parts[1].toHost()), host("i32", {3}));
}

TEST_F(Tensors, PackRejectsAWrongCountAndMixedTypes) {
  std::array devices{cpu0, cpu1};
  Tensor other = take(Tensor::allocate(cpu1, spec("2xf32")));
  EXPECT_FAILS(ParallelTensor::pack(devices, std::array{pair}),
               "cannot pack 1 tensor onto 2 devices");
  EXPECT_FAILS(ParallelTensor::pack(devices, std::array{pair, other}),
               "tensor 0 has i32, and tensor 1 has f32");
  EXPECT_FAILS(ParallelTensor::pack({}, {}), "at least one device");
}

TEST_F(Tensors, BroadcastGivesEachComponentItsOwnStorage) {
  ParallelTensor copies =
      take(ParallelTensor::broadcast(std::array{cpu0, cpu0}, pair));
  EXPECT_NE(copies.unpack()[0].getData(), pair.getData());
  EXPECT_NE(copies.unpack()[0].getData(), copies.unpack()[1].getData());
  EXPECT_EQ(take(copies.unpack()[1].toHost()), take(pair.toHost()));
}

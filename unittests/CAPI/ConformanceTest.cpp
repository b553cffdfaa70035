//===- ConformanceTest.cpp - What every kind of device must do ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// No test here knows the kind of its device. To run them on another, set
// PDEV_PLUGIN_PATH, and PDEV_TEST_DEVICE to `NAME:0` or `[ NAME:0 NAME:1 ]`.
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <cstdlib>
#include <sstream>
#include <thread>

using namespace pd;
using namespace pd::test;

namespace {
struct Conformance : testing::TestWithParam<std::string> {
  void SetUp() override {
    context.loadPlugin(PDEV_EXAMPLE_PLUGIN);
    context.addDevice("TEST:0", TestDevice::getTable(), &custom);
    std::istringstream words(GetParam());
    device = parse(words);
    count = getLeaves(device).size();
  }

  /// A name, `log DEVICE`, or `[ DEVICE ... ]`; none at a closing bracket.
  Device parse(std::istream &words) {
    std::string word;
    if (!(words >> word) || word == "]")
      return {};
    if (word == "log")
      return context.addLoggingDevice("", parse(words),
                                      [](void *, const char *) {});
    if (word != "[")
      return context.findDevice(word);
    std::vector<Device> components;
    for (Device next = parse(words); next.get(); next = parse(words))
      components.push_back(next);
    return context.addParallelDevice("", components);
  }

  /// {1, 10}, {2, 20} and so on.
  Tensor getLopsided() const {
    return packLeaves(device, [](Device leaf, float i) {
      return floats(leaf, {i + 1, 10 * (i + 1)});
    });
  }
  float getSum() const { return float(count * (count + 1)) / 2; }

  template <typename T = float, typename Expected>
  void expectLeaves(const Tensor &tensor, const Expected &expected) const {
    EXPECT_EQ(tensor.getDevice(), device);
    std::vector<std::vector<T>> values = readLeaves<T>(tensor);
    ASSERT_EQ(std::ssize(values), count);
    for (int i = 0; i < count; ++i)
      EXPECT_EQ(values[i], expected(T(i))) << "on leaf " << i;
  }

  void expectWorking(const Executable &loop) const {
    Tensor total = floats(device, {0, 1}).createVariable();
    expectLeaves(
        loop.execute({getLopsided(), scalar(device, 2), total})[0],
        [&](float) { return Floats{2 * getSum(), 20 * getSum() + 1}; });
  }

  TestDevice custom;
  Context context;
  Device device;
  int count = 0;
};
} // namespace

TEST_P(Conformance, HoldsEveryElementTypeAndEmptyTensors) {
  constexpr size_t widths[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  for (int type = PDEV_BOOL; type <= PDEV_F64; ++type) {
    for (int64_t rows : {0, 3}) {
      std::vector<uint8_t> bytes(rows * 2 * widths[type]), back(bytes.size());
      for (size_t i = 0; i < bytes.size(); ++i)
        bytes[i] = type == PDEV_BOOL ? i % 2 : i + 1;
      Tensor tensor =
          Tensor::create(device, pdev_element_type_t(type), {rows, 2}, bytes);
      EXPECT_EQ(tensor.getElementType(), type);
      EXPECT_EQ(tensor.getShape().dims[0], rows);
      while (!tensor.getDevice().getComponents().empty())
        tensor = tensor.unpack().back();
      check(pdev_tensor_copy_to_host(tensor.get(), back.data(), back.size()));
      EXPECT_EQ(back, bytes);
    }
  }
}

TEST_P(Conformance, CopiesToAndFromOtherDevices) {
  Device cpu = context.findDevice("CPU:5");
  Tensor there = floats(cpu, {1, 2}).copyTo(device).copyTo(device);
  expectLeaves(there, [](float) { return Floats{1, 2}; });
  while (!there.getDevice().getComponents().empty())
    there = there.unpack().back();
  EXPECT_EQ(there.copyTo(cpu).toVector<float>(), (Floats{1, 2}));
  Tensor imported = Tensor::fromDLPack(device, there.toDLPackVersioned());
  expectLeaves(imported, [](float) { return Floats{1, 2}; });
  EXPECT_NE(imported.describe().find("[1, 2]"), std::string::npos);
}

TEST_P(Conformance, RunsOps) {
  Tensor x = getLopsided(), half = floats(context.findDevice("CPU:0"), {0.5});
  expectLeaves(Op(context, "Mul").execute(device, {x, half})[0],
               [](float i) { return Floats{(i + 1) / 2, 5 * (i + 1)}; });
}

TEST_P(Conformance, GivesResultsWhoseSizesDependOnTheData) {
  Tensor limit = packLeaves(device, scalar);
  Tensor range =
      Op(context, "Range")
          .execute({}, {scalar(device, 0), limit, scalar(device, 1)})[0];
  EXPECT_EQ(range.getShape().dims[0], count == 1 ? 0 : -1);
  expectLeaves<int32_t>(range, [](int size) {
    Ints values;
    while (std::ssize(values) < size)
      values.push_back(values.size());
    return values;
  });
}

TEST_P(Conformance, KeepsVariablesBetweenCalls) {
  Executable loop = replicate(context, device, loopProgram);
  Tensor start = floats(device, {0, 1}), total = start.createVariable();
  Tensor before = total.read();
  for (int call = 0; call < 3; ++call)
    loop.executeAsync({getLopsided(), scalar(device, 1), total});
  expectLeaves(total,
               [&](float) { return Floats{3 * getSum(), 30 * getSum() + 1}; });
  for (const Tensor &unchanged : {start, before})
    expectLeaves(unchanged, [](float) { return Floats{0, 1}; });
  total.assign(getLopsided());
  expectLeaves(total, [](float i) { return Floats{i + 1, 10 * (i + 1)}; });
}

TEST_P(Conformance, RunsCollectives) {
  std::string ring = std::to_string(count - 1);
  for (int i = 0; i + 1 < count; ++i)
    ring += ", " + std::to_string(i);
  std::vector<Tensor> results = replicate(context, device, R"(!t = tensor<2xf32>
    !d = tensor<?xf32>
    func.func @main(%x: !t) -> (!d, !d, !d, !t, !t) {
      %a = pdev.all_gather %x dim 0 : !t -> !d
      %b = pdev.reduce_scatter sum %a dim 0 : !d -> !d
      %c = pdev.all_to_all %a split 0 concat 0 : !d -> !d
      %d = pdev.broadcast_from %x root 0 : !t
      %e = pdev.permute %x from [)" + ring + R"(] : !t
      return %a, %b, %c, %d, %e : !d, !d, !d, !t, !t
    })")
                                    .execute({getLopsided()});
  auto join = [&](const auto &first) {
    Floats all;
    for (int i = 0; i < count; ++i)
      all.insert(all.end(), {first(i), 10 * first(i)});
    return all;
  };
  auto pair = [](float first) { return Floats{first, 10 * first}; };
  expectLeaves(results[0],
               [&](float) { return join([](float i) { return i + 1; }); });
  expectLeaves(results[1], [&](float i) { return pair(count * (i + 1)); });
  expectLeaves(results[2],
               [&](float i) { return join([&](float) { return i + 1; }); });
  expectLeaves(results[3], [&](float) { return pair(1); });
  expectLeaves(results[4], [&](float i) { return pair(i == 0 ? count : i); });
}

TEST_P(Conformance, RunsAShardedProgram) {
  Executable shift = Executable::compile(
      context, {.text = R"(func.func @main(%x: tensor<7xf32>) -> tensor<5xf32> {
         %y = tensor.extract_slice %x[2] [5] [1] : tensor<7xf32> to tensor<5xf32>
         return %y : tensor<5xf32>
       })",
                .device = device,
                .flags = {"--mesh=x=" + std::to_string(count), "--shard=0=x"}});
  Tensor y = shift.execute(
      {floats(context.findDevice("CPU:0"), {1, 2, 3, 4, 5, 6, 7})})[0];
  EXPECT_EQ(y.toVector<float>(), (Floats{3, 4, 5, 6, 7}));
}

TEST_P(Conformance, WorksAfterAFailedCheck) {
  Executable divide = replicate(context, device, divideProgram);
  Tensor lastIsZero = packLeaves(
      device, [&](Device leaf, int i) { return scalar(leaf, count - 1 - i); });
  EXPECT_ERROR(PDEV_FAILED_CHECK,
               "<stdin>:4:8: ", divide.execute({lastIsZero}));
  expectLeaves<int32_t>(divide.execute({scalar(device, 4)})[0],
                        [](int) { return Ints{25}; });
}

TEST_P(Conformance, WorksAfterADeadlineAndACancellation) {
  Executable loop = replicate(context, device, loopProgram);
  std::vector<Tensor> endless = {getLopsided(), scalar(device, -1),
                                 floats(device, {0, 0}).createVariable()};
  EXPECT_ERROR(PDEV_DEADLINE_EXCEEDED, "0.01 s", loop.execute(endless, 10ms));
  expectWorking(loop);
  Cancellation cancellation;
  std::jthread canceller([&] {
    std::this_thread::sleep_for(10ms);
    cancellation.cancel();
  });
  EXPECT_ERROR(PDEV_CANCELLED, "", loop.execute(endless, cancellation));
  expectWorking(loop);
}

TEST_P(Conformance, WorksAfterAFailedCollective) {
  Executable loop = replicate(context, device, loopProgram);
  Tensor counts = packLeaves(
      device, [](Device leaf, int i) { return scalar(leaf, i > 0); });
  Tensor total = floats(device, {0, 0}).createVariable();
  if (count > 1) {
    EXPECT_ERROR(PDEV_FAILED_CHECK, "deadlock",
                 loop.execute({getLopsided(), counts, total}));
  }
  expectWorking(loop);
}

static std::vector<std::string> getDevices() {
  if (const char *own = std::getenv("PDEV_TEST_DEVICE"))
    return {own};
  return {"CPU:1",
          "TEST:0",
          "EXAMPLE:0",
          "log CPU:0",
          "log log EXAMPLE:0",
          "[ CPU:0 ]",
          "[ CPU:1 CPU:0 ]",
          "[ CPU:0 CPU:0 ]",
          "[ CPU:0 [ CPU:1 CPU:2 ] ]",
          "[ log CPU:1 CPU:0 ]",
          "log [ CPU:0 [ CPU:1 CPU:2 ] ]",
          "[ EXAMPLE:0 EXAMPLE:1 ]",
          "SIMGPU:0",
          "log SIMGPU:1",
          "[ SIMGPU:0 SIMGPU:0 ]",
          "[ SIMGPU:2 SIMGPU:0 log SIMGPU:1 ]",
          "[ SIMGPU:0 CPU:0 ]",
          "[ TEST:0 CPU:0 log EXAMPLE:1 ]"};
}

INSTANTIATE_TEST_SUITE_P(Devices, Conformance, testing::ValuesIn(getDevices()));

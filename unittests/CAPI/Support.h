//===- Support.h - What the tests of the C API share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_UNITTESTS_CAPI_SUPPORT_H
#define PARALLELDEVICE_UNITTESTS_CAPI_SUPPORT_H

#include "ParallelDevice/pdev.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <functional>

namespace pd::test {

using namespace api;
using namespace std::chrono_literals;

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

/// Adds `x`, summed over all devices, to a variable `count` times, and gives
/// the variable's new value. A negative count never ends.
extern const char *const loopProgram;

/// Gives 100 / `x`, so it fails for 0.
extern const char *const divideProgram;

Executable replicate(const Context &context, Device device, std::string text);

inline Tensor floats(Device device, const Floats &values) {
  return Tensor::create(device, PDEV_F32, {int64_t(values.size())}, values);
}
inline Tensor scalar(Device device, int32_t value) {
  return Tensor::create(device, PDEV_I32, {}, Ints{value});
}

/// The devices that run programs, from left to right.
std::vector<Device> getLeaves(Device device);

/// Packs `make(leaf, position)` for each leaf.
Tensor packLeaves(Device device,
                  const std::function<Tensor(Device, int)> &make);

template <typename T = float>
std::vector<std::vector<T>> readLeaves(const Tensor &tensor) {
  if (tensor.getDevice().getComponents().empty())
    return {tensor.toVector<T>()};
  std::vector<std::vector<T>> values;
  for (const Tensor &component : tensor.unpack())
    for (std::vector<T> &value : readLeaves<T>(component))
      values.push_back(std::move(value));
  return values;
}

testing::AssertionResult throws(const std::function<void()> &body,
                                pdev_code_t code, std::string_view part);

struct TwoDevices : testing::Test {
  Context context{{.in_flight_limit = 3}};
  Device first = context.findDevice("CPU:0"),
         second = context.findDevice("CPU:1"),
         both = context.addParallelDevice("CUSTOM:0", {first, second});
};

/// A device with the required entries alone, whose requests can be made to
/// fail.
struct TestDevice {
  static pdev_device_table_t getTable();

  /// Counts down with each request, and the one that reaches 0 fails.
  std::atomic<int> fuse = 0;
  std::atomic<int> destroyed = 0;
  std::atomic<int64_t> liveBlocks = 0;
};

} // namespace pd::test

#define EXPECT_ERROR(code, part, ...)                                          \
  EXPECT_TRUE(pd::test::throws([&] { __VA_ARGS__; }, code, part))
#define EXPECT_INVALID(part, ...)                                              \
  EXPECT_ERROR(PDEV_INVALID_ARGUMENT, part, __VA_ARGS__)

#endif // PARALLELDEVICE_UNITTESTS_CAPI_SUPPORT_H

//===- TestSupport.h - Helpers for all unit tests -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_UNITTESTS_TESTSUPPORT_H
#define PARALLELDEVICE_UNITTESTS_TESTSUPPORT_H

#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/HostTensor.h"

#include <gtest/gtest.h>

#include <cstring>
#include <stdexcept>

namespace pd::test {

/// The message of a `Status` or a `Result`, or `ok`.
template <typename Outcome>
std::string messageOf(const Outcome &outcome) {
  return outcome ? "ok" : outcome.error().message;
}

template <typename Outcome>
testing::AssertionResult failsWith(const Outcome &outcome,
                                   std::string_view part) {
  if (!outcome && outcome.error().message.find(part) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got: " << messageOf(outcome);
}

/// Ends the test unless `result` has a value.
template <typename T>
T take(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error().message);
  return std::move(*result);
}

inline TensorSpec spec(std::string_view text) {
  return take(TensorSpec::parse(text));
}

inline DeviceName name(std::string_view text) {
  return take(DeviceName::parse(text));
}

template <typename T = int32_t>
HostTensor host(std::string_view type, const std::vector<T> &elements) {
  HostTensor tensor{spec(type)};
  for (T element : elements)
    tensor.bytes.append(reinterpret_cast<const char *>(&element), sizeof(T));
  return tensor;
}

template <typename T = int32_t>
std::vector<T> elementsOf(const HostTensor &tensor) {
  std::vector<T> elements(tensor.bytes.size() / sizeof(T));
  if (!elements.empty())
    std::memcpy(elements.data(), tensor.bytes.data(), tensor.bytes.size());
  return elements;
}

using Ints = std::vector<int32_t>;

} // namespace pd::test

#define EXPECT_OK(...) EXPECT_EQ(pd::test::messageOf(__VA_ARGS__), "ok")
#define ASSERT_OK(...) ASSERT_EQ(pd::test::messageOf(__VA_ARGS__), "ok")
#define EXPECT_FAILS(...) EXPECT_TRUE(pd::test::failsWith(__VA_ARGS__))

#endif // PARALLELDEVICE_UNITTESTS_TESTSUPPORT_H

//===- Harness.h - Device programs written in C++ -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_UNITTESTS_RUNTIME_HARNESS_H
#define PARALLELDEVICE_UNITTESTS_RUNTIME_HARNESS_H

#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "TestSupport.h"

#include <functional>

namespace pd::test {

inline constexpr int deviceCounts[] = {1, 2, 3, 8};

/// How often a test repeats a case whose timing varies.
inline constexpr int raceRepeats = 50;

/// What a device's program is given.
struct Self {
  /// Exchanges host values, which CPU devices can address. `input` may be null.
  /// `output` holds the type to ask for, and then the result; it too may be
  /// null.
  int32_t exchange(const pdev_exchange_t &description, const HostTensor *input,
                   HostTensor *output, const pdev_keys_t *keys = nullptr) const;

  int32_t fail(const char *message, const char *location = "") const;
  bool isCancelled() const;

  pdev_call_t *call;
  int index;
  const pdev_buffer_t *arguments;
  pdev_buffer_t *results;
};

/// `count` CPUs that share one program, with no arguments or results.
pdx::File makeFile(int count);

/// A component of `type` on each of the first `count` devices.
pdx::Parameter perDevice(int count, std::string_view type,
                         bool isVariable = false);

/// A file whose code is TestModule.cpp, and whose program is `symbol`.
pdx::File makeModuleFile(int count, std::string symbol);

/// An executable whose program is any C++ function. All harnesses share the
/// function that was set last.
class Harness {
public:
  using Body = std::function<int32_t(const Self &)>;

  explicit Harness(int count) : Harness(makeFile(count)) {}
  explicit Harness(pdx::File file, const runtime::Context &context = {});

  static void setBody(Body body);

  /// For an executable without arguments.
  Status run(Body body, const runtime::CallOptions &options = {}) const;

  /// A collective among all devices, in their order.
  pdev_exchange_t over(pdev_exchange_kind_t kind) const;

  /// Checks that a collective and a round of messages still give right values.
  void expectHealthy() const;

  runtime::Executable executable;
  int count;

private:
  std::vector<int32_t> everyone;
};

} // namespace pd::test

#endif // PARALLELDEVICE_UNITTESTS_RUNTIME_HARNESS_H

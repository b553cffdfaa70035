//===- Executable.h - Loaded programs, and calls --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_EXECUTION_EXECUTABLE_H
#define PARALLELDEVICE_RUNTIME_EXECUTION_EXECUTABLE_H

#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Runtime/Core/Context.h"
#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "ParallelDevice/Support/Pdx.h"

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace pd::runtime {

struct ExecutableState;
struct Frame;
struct Trace;

struct CallOptions {
  /// Includes the wait for the context's earlier calls.
  std::optional<std::chrono::nanoseconds> timeout;
  /// Gets the timeline of the call, in place of what it held.
  Trace *trace = nullptr;
};

/// An executable with checked arguments and with memory for its results. With
/// static shapes, running it several times in a row allocates only once.
class Call {
public:
  Call(Call &&) noexcept;
  Call &operator=(Call &&) noexcept;
  ~Call();

  /// Returns when every device has. After a failure, the variables are as they
  /// were, the results may be partly written, and everything can be used again.
  Status run(const CallOptions &options = {});

  /// The same, for a caller that already has the context's turn.
  Status runInTurn(const Limits &limits, Trace *trace = nullptr);

  /// Valid after a successful run. The next run overwrites those with static
  /// shapes in place, and replaces the others.
  const std::vector<ParallelTensor> &getResults() const { return results; }
  std::vector<ParallelTensor> takeResults() && { return std::move(results); }

private:
  friend class Executable;
  Call(std::shared_ptr<ExecutableState> executable,
       std::vector<ParallelTensor> arguments);

  Status allocateResults();
  Status adoptDynamicResults();

  std::shared_ptr<ExecutableState> executable;
  std::vector<ParallelTensor> arguments, results;
  /// By device.
  std::vector<Frame> frames;
  bool hasDynamicResults = false;
};

/// A handle on a `.pdx` file whose code is loaded and whose devices are bound.
class Executable {
public:
  /// `devices` replace the file's own by position, unless there are none.
  static Result<Executable> load(const Context &context, pdx::File file,
                                 std::span<const DeviceName> devices = {});
  static Result<Executable> loadFile(const Context &context,
                                     const std::string &path,
                                     std::span<const DeviceName> devices = {});

  /// As `load`, for programs that are part of this process: `entryPoints` go
  /// with `file.programs` and then with their preparations, and the bytes of
  /// `file.code` are not used.
  static Result<Executable>
  link(const Context &context, pdx::File file,
       std::span<const pdev_entry_point_t> entryPoints,
       std::span<const DeviceName> devices = {});

  /// With the bound device names, and without the bytes of the code.
  const pdx::File &getFile() const;

  /// If so, every task must make each call, even one whose limits have passed.
  bool spansTasks() const;
  /// In place of a call that cannot be prepared: fails it in the other tasks.
  Error skipCallInTurn(Error reason) const;

  /// How many arguments come before those that have an initial value.
  size_t getInputCount() const;

  /// The device of each of `parameter`'s components.
  std::vector<DeviceRef> getDevices(const pdx::Parameter &parameter) const;

  Status checkArgument(size_t index, std::span<const Tensor> tensors) const;

  /// Checks `arguments` against the signature. A variable is updated in place,
  /// and must share its storage with no other argument.
  Result<Call> prepare(std::vector<ParallelTensor> arguments) const;

  /// Prepares a call and runs it once.
  Result<std::vector<ParallelTensor>>
  call(std::span<const ParallelTensor> arguments,
       const CallOptions &options = {}) const;

private:
  explicit Executable(std::shared_ptr<ExecutableState> shared);

  std::shared_ptr<ExecutableState> shared;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_EXECUTION_EXECUTABLE_H

//===- Function.h - An executable that takes handles ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_EAGER_FUNCTION_H
#define PARALLELDEVICE_RUNTIME_EAGER_FUNCTION_H

#include "ParallelDevice/Runtime/Eager/Handle.h"
#include "ParallelDevice/Runtime/Execution/Executable.h"

namespace pd::runtime {

/// Moves each argument to where the program wants it. Those that have an
/// initial value may be left out together, and the function then uses its own.
class Function : public std::enable_shared_from_this<Function> {
public:
  /// `device` is the placement of the arguments and results that lie on all of
  /// its leaves. It may be null.
  static Result<std::shared_ptr<const Function>>
  create(const Context &context, Executable executable,
         const LogicalDevice *device);

  const Context &getContext() const { return context; }
  const Executable &getExecutable() const { return executable; }

  /// The function's own arguments, which follow its inputs.
  std::span<const Handle> getHeld() const { return held; }

  /// Moves `value` once, and not in each call. For a variable it gives a new
  /// one, unless `value` is a variable that the call can take as it is.
  Result<Handle> place(size_t argument, const Handle &value) const;
  /// The same, but it gives no variable, and shares storage where it can.
  Result<Handle> placeTensor(size_t argument, const Handle &value) const;
  /// Arguments whose texts are equal can take the same tensor without moving
  /// it.
  Result<std::string> describeLayout(size_t argument) const;

  Result<std::vector<Handle>> call(std::span<const Handle> arguments,
                                   const Limits &limits,
                                   Trace *trace = nullptr) const;

  struct Pending {
    std::shared_ptr<AsyncCall> call;
    std::vector<Handle> results;
  };
  Result<Pending> submit(std::span<const Handle> arguments,
                         const Limits &limits) const;

private:
  /// Where the handles of a parameter are.
  struct Placement {
    const LogicalDevice *device;
    Handle::LayoutRef layout;
  };

  Function(Context context, Executable executable)
      : context(std::move(context)), executable(std::move(executable)) {}

  Result<Placement> findPlacement(const pdx::Parameter &parameter,
                                  const LogicalDevice *device) const;
  Status checkIndex(size_t argument) const;
  bool isInPlace(size_t argument, const Handle &value) const;
  Result<std::vector<Tensor>> moveArgument(size_t argument,
                                           const Handle &value) const;
  /// Checks what it can without waiting, and gives handles without pieces.
  Result<std::vector<Handle>>
  announceResults(std::span<const Handle> arguments) const;
  Result<Call> prepare(std::span<const Handle> arguments) const;
  Status runInTurn(std::span<const Handle> arguments,
                   std::span<const Handle> results, const Limits &limits,
                   Trace *trace = nullptr) const;

  Context context;
  Executable executable;
  std::vector<Placement> argumentPlacements, resultPlacements;
  std::vector<Handle> held;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_EAGER_FUNCTION_H

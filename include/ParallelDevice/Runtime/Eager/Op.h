//===- Op.h - One TensorFlow op at a time ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_EAGER_OP_H
#define PARALLELDEVICE_RUNTIME_EAGER_OP_H

#include "ParallelDevice/Runtime/Eager/Function.h"
#include "ParallelDevice/Support/SingleOp.h"

#include <map>
#include <mutex>
#include <set>

namespace pd::runtime {

class Op {
public:
  /// `name` is as in `tf.raw_ops`.
  static Result<Op> create(std::string_view name);

  Status setAttribute(std::string_view name, SingleOp::Attribute value);

private:
  friend class OpRunner;
  Op() = default;

  /// Without its inputs.
  SingleOp description;
};

/// Compiles each op for its inputs' types, and keeps the functions that were
/// used last. Any thread may use it.
class OpRunner {
public:
  explicit OpRunner(Context context, size_t maxFunctions = 1024)
      : context(std::move(context)), maxFunctions(maxFunctions) {}

  const Context &getContext() const { return context; }

  /// Without a `device`, the op follows its inputs.
  Result<std::vector<Handle>> execute(const Op &op, const LogicalDevice *device,
                                      std::span<const Handle> inputs,
                                      const Limits &limits);

private:
  struct Program {
    std::shared_ptr<const Function> function;
    /// The arguments that follow the inputs.
    std::vector<Handle> counters;
  };
  struct Key {
    auto operator<=>(const Key &) const = default;

    SingleOp op;
    std::string device;
    std::vector<std::vector<TensorSpec>> inputTypes;
  };

  /// If it fails for want of the values of some inputs, it adds those to
  /// `wanted`.
  Result<Program> getProgram(SingleOp op, const LogicalDevice &device,
                             std::span<const Handle> inputs,
                             const Limits &limits, std::set<size_t> &wanted);
  Result<std::vector<Handle>> executeOnEach(const Op &op,
                                            const LogicalDevice &device,
                                            std::span<const Handle> inputs,
                                            const Limits &limits);

  struct Entry {
    Program program;
    uint64_t lastUse;
  };

  Context context;
  size_t maxFunctions;
  std::mutex mutex;
  std::map<Key, Entry> functions;
  /// Those of seeded random ops. They outlive their functions, or an op would
  /// start its numbers again.
  std::map<Key, std::vector<Handle>> counters;
  uint64_t useCount = 0;
  /// By op and number of inputs: those whose values the compiler asked for.
  std::map<std::pair<std::string, size_t>, std::set<size_t>> constantInputs;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_EAGER_OP_H

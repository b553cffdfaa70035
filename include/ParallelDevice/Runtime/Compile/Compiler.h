//===- Compiler.h - Compiling through pd-compile --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_COMPILER_H
#define PARALLELDEVICE_RUNTIME_COMPILE_COMPILER_H

#include "ParallelDevice/Runtime/Cancellation.h"
#include "ParallelDevice/Runtime/Compile/CompileCache.h"
#include "ParallelDevice/Runtime/Context.h"
#include "ParallelDevice/Support/Plan.h"

namespace pd::runtime {

struct CompileRequest {
  /// As the user gave it, since locations embed it. `-` is standard input.
  std::string path;
  /// What was read from `path`.
  std::string_view source;
  Plan plan;
  /// For each argument, the type of each of its files.
  std::vector<std::vector<TensorSpec>> inputTypes;
  /// Flags that make the compiler write further files, which the cache does not
  /// hold.
  std::vector<std::string> extraArguments = {};
  Limits limits = {};
  /// On the terminal.
  bool showsProgress = false;
  /// Flags beyond the plan that change the code.
  std::vector<std::string> codeArguments = {};
};

struct Compilation {
  /// The compiler's first error, with its location and the lines after it.
  Error getError() const;

  /// Absent if the compiler refused the program.
  std::optional<pdx::File> file;
  int exitStatus = exitSuccess;
  /// What the compiler printed.
  std::string messages = {};
};

/// Runs `compiler` unless `cache` has the answer.
Result<Compilation> compile(const std::filesystem::path &compiler,
                            const CompileRequest &request,
                            const CompileCache &cache);

/// The same with the context's compiler, custom devices and plugins, and the
/// default cache. A device that wraps another gets the code of that one.
Result<Compilation> compile(const Context &context, CompileRequest request);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_COMPILE_COMPILER_H

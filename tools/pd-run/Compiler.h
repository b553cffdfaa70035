//===- Compiler.h - Compiling through pd-compile --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_COMPILER_H
#define PARALLELDEVICE_TOOLS_PD_RUN_COMPILER_H

#include "CompileCache.h"
#include "ParallelDevice/Support/Plan.h"

namespace pd::run {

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
};

struct Compilation {
  /// Absent if the compiler refused the program, and has already said why.
  std::optional<pdx::File> file;
  int exitStatus = exitSuccess;
};

/// Looks beside this executable, and then on `PATH`.
Result<std::filesystem::path> findCompiler();

/// Runs `compiler` unless `cache` has the answer, and passes on what it prints.
Result<Compilation> compile(const std::filesystem::path &compiler,
                            const CompileRequest &request,
                            const CompileCache &cache);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_COMPILER_H

//===- Compiler.h - Compiling through pd-compile --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_COMPILER_H
#define PARALLELDEVICE_RUNTIME_COMPILE_COMPILER_H

#include "ParallelDevice/Runtime/Compile/CompileCache.h"
#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Runtime/Core/Context.h"
#include "ParallelDevice/Support/CompileReply.h"
#include "ParallelDevice/Support/Pdx.h"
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
  /// `source` is an encoded SingleOp.
  bool isSingleOp = false;
  Instrumentation instrumentation = {};
  Limits limits = {};
  /// On the terminal.
  bool showsProgress = false;
  /// If not empty, the compiler stops after this phase, and gives its IR.
  std::string lastPhase = {};
  std::optional<PjrtRequest> pjrt = {};
};

struct Compilation {
  /// The warnings and the error, as pd-compile would print them.
  std::string getMessages() const;
  /// The error, with its location and its notes.
  Error getError() const;
  /// As `--report` asks. A report for `-` joins the messages.
  Status writeReports(std::span<const std::string> paths);

  /// Absent if the compiler refused the program.
  std::optional<pdx::File> file;
  CompileReply reply = {};
  int exitStatus = exitSuccess;
  /// What a plugin or a crash has printed.
  std::string printed = {};
  /// In place of `file`, for a request with a last phase.
  std::optional<std::string> ir = {};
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

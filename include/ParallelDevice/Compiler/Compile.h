//===- Compile.h - From a module to an executable -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_COMPILE_H
#define PARALLELDEVICE_COMPILER_COMPILE_H

#include "ParallelDevice/Support/Plan.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

enum class OutputFormat {
  Pdx,
  /// The per-device programs, still on tensors.
  Mlir,
  /// The host's optimised LLVM IR.
  Llvm,
  /// The kernels of the GPUs.
  Ptx,
};

struct CompileOptions {
  pd::Plan plan;
  /// For each argument, one type or one per device. Empty for the declared
  /// types.
  std::vector<std::vector<pd::TensorSpec>> inputs;
  OutputFormat format = OutputFormat::Pdx;
  bool report = false;
  /// Also return the result of every op, for `pd-run --verify` to compare.
  bool probe = false;
  /// Unseeded random ops draw the same numbers under any plan.
  bool fixedSeeds = false;
  /// Round in another way for each value of a last, added variable.
  bool roundingNoise = false;
  /// Gets a few words as each stage starts.
  std::function<void(StringRef)> onStage = [](StringRef) {};
};

struct Compilation {
  std::string output;
  std::string textReport, jsonReport, htmlReport;
  /// A line for each added result: the name of its op, a space and its
  /// location.
  std::string probes;
};

/// Consumes the contents of `module`, and reports errors as diagnostics. Its
/// context needs `registerDialectsWithUpstream`.
FailureOr<Compilation> compile(ModuleOp module, const CompileOptions &options);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_COMPILE_H

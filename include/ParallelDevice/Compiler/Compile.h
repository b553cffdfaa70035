//===- Compile.h - From a module to an executable -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_COMPILE_H
#define PARALLELDEVICE_COMPILER_COMPILE_H

#include "ParallelDevice/Support/CompileReply.h"
#include "ParallelDevice/Support/Plan.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace mlir::pdev {

enum class OutputFormat {
  Pdx,
  /// The host's optimised LLVM IR.
  Llvm,
  /// The kernels of the GPUs.
  Ptx,
};

/// In their order. Pipelines.h says what each leaves.
enum class Phase { Import, Partition, Distribute, Outline, Bufferize, Lower };

struct CompileOptions {
  pd::Plan plan;
  /// For each argument, one type or one per device. Empty for the declared
  /// types.
  std::vector<std::vector<pd::TensorSpec>> inputs;
  OutputFormat format = OutputFormat::Pdx;
  /// If set, the output is the IR that this phase leaves.
  std::optional<Phase> lastPhase;
  /// Without it, compiling ends at `lastPhase`. The report needs all phases.
  bool report = false;
  std::optional<pd::PjrtRequest> pjrt;
  pd::Instrumentation instrumentation;
  /// Verify the IR after every pass, and not only where it shows a user's
  /// mistakes.
  bool verifiesEachPass = false;
  /// Obey the flags of `registerPassManagerCLOptions`.
  bool usesMlirFlags = false;
  /// Print how many ops each pass finds and leaves.
  bool printsStatistics = false;
  /// Gets a few words as each phase starts.
  std::function<void(StringRef)> onStage = [](StringRef) {};
};

struct CompileOutput {
  std::string bytes;
  pd::Reports reports;
  std::vector<pd::Probe> probes;
  pd::PjrtReply pjrt;
};

/// Consumes the contents of `module`, and reports errors as diagnostics. Its
/// context needs `registerDialectsWithUpstream`.
FailureOr<CompileOutput> compile(ModuleOp module, const CompileOptions &options,
                                 TimingScope &timing);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_COMPILE_H

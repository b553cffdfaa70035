//===- PassRunner.h - Runs pipelines as the options ask -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_PASSRUNNER_H
#define PARALLELDEVICE_LIB_COMPILER_PASSRUNNER_H

#include "ParallelDevice/Compiler/Compile.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::pdev {

/// All of a compilation's passes run through this, so that MLIR's flags for
/// timing and printing see them.
class PassRunner {
public:
  enum class Verify { Never, AtEnd, EachPass };

  PassRunner(const CompileOptions &options, TimingScope &timing)
      : options(options), timing(timing) {}

  /// `name` is that of its timer.
  LogicalResult run(StringRef name, Operation *op, Verify verify,
                    function_ref<void(OpPassManager &)> build) const;

  const CompileOptions &options;
  TimingScope &timing;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_PASSRUNNER_H

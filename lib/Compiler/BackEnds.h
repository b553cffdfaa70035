//===- BackEnds.h - Each program to the code of its device ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_BACKENDS_H
#define PARALLELDEVICE_LIB_COMPILER_BACKENDS_H

#include "ParallelDevice/Codegen/CPU/Target.h"
#include "ParallelDevice/Support/Pdx.h"
#include "PassRunner.h"

namespace mlir::pdev {

/// The programs of a module, in one module for each kind of code.
class BackEnds {
public:
  BackEnds(const PassRunner &runner, const CpuTarget &target)
      : runner(runner), plan(runner.options.plan), target(target) {}

  /// Takes an outlined module's contents, and puts them on planned buffers.
  /// Returns the file without its code.
  FailureOr<pd::pdx::File> bufferize(ModuleOp module);
  /// Takes them on to the LLVM dialect, and says in `file` what memory they
  /// use.
  LogicalResult lower(pd::pdx::File &file);
  void print(raw_ostream &stream) const;
  FailureOr<std::string> emit(pd::pdx::File file, OutputFormat format);

private:
  struct Unit {
    pd::pdx::CodeKind kind;
    OwningOpRef<ModuleOp> host = {};
    SmallVector<std::string> entryPoints = {};
    /// For GPUs: the gpu.module, and who will load it.
    OwningOpRef<Operation *> kernels = {};
    bool hasRealGpu = false, hasSimulator = false;
  };

  void assignUnits(pd::pdx::File &file);
  LogicalResult bufferize(Unit &unit);
  FailureOr<std::string> emitPtxOf(const Unit &unit) const;
  LogicalResult emitKernels(const Unit &unit, pd::pdx::Code &code) const;

  const PassRunner &runner;
  const pd::Plan &plan;
  const CpuTarget &target;
  MLIRContext *context = nullptr;
  std::vector<Unit> units;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_BACKENDS_H

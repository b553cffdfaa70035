//===- Probes.h - Makes a function return what each op computes -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_PROBES_H
#define PARALLELDEVICE_LIB_COMPILER_PROBES_H

#include "ParallelDevice/Support/CompileReply.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Appends the tensors of the function's outermost ops to its results.
std::vector<pd::Probe> addProbes(func::FuncOp function);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_PROBES_H

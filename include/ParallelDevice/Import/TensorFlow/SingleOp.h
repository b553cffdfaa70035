//===- SingleOp.h - The program that runs one op --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TENSORFLOW_SINGLEOP_H
#define PARALLELDEVICE_IMPORT_TENSORFLOW_SINGLEOP_H

#include "ParallelDevice/Support/SingleOp.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

/// A function that gives the op its arguments. `pdev-infer-tensorflow-results`
/// completes it.
OwningOpRef<ModuleOp> buildSingleOpProgram(const pd::SingleOp &op,
                                           MLIRContext *context);

/// The operands of an op whose values would have avoided `error`, had they been
/// constants.
SmallVector<int64_t> getWantedConstants(Diagnostic &error);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_TENSORFLOW_SINGLEOP_H

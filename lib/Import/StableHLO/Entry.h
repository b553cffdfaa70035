//===- Entry.h - The signature of a public function -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_ENTRY_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_ENTRY_H

#include "Meshes.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::hlo {

/// Rebuilds a function for the types of its inputs, with its calls inlined.
LogicalResult importEntry(func::FuncOp function, SymbolTable &symbols,
                          Meshes &meshes,
                          const ImportStablehloPassOptions &options);

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_ENTRY_H

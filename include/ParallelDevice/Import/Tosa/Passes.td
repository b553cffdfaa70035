//===- Passes.td - The TOSA front end -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TOSA_PASSES_TD
#define PARALLELDEVICE_IMPORT_TOSA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ImportTosaPass : Pass<"pdev-import-tosa", "::mlir::ModuleOp"> {
  let summary = "Lower TOSA to linalg by upstream's conversions";
  let description = "A module without TOSA ops is left alone.";
}

#endif // PARALLELDEVICE_IMPORT_TOSA_PASSES_TD

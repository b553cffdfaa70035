//===- BFloat.h - Arithmetic on bf16 --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_BFLOAT_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_BFLOAT_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev {

/// Makes the arithmetic on vectors of bf16 compute in f32, and round after each
/// op as before. LLVM would call a function to round each lane.
void emulateBFloat(Operation *root);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_BFLOAT_H

//===- RoundingNoise.h - Makes a function round in other ways -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_ROUNDINGNOISE_H
#define PARALLELDEVICE_LIB_COMPILER_ROUNDINGNOISE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Perturbs each float that another plan or device may round differently, by a
/// few times what that would change. A last, added variable seeds the noise.
void addRoundingNoise(func::FuncOp function, bool allowTf32);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_ROUNDINGNOISE_H

//===- Libdevice.h - The maths library of a GPU ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_GPU_LIBDEVICE_H
#define PARALLELDEVICE_LIB_CODEGEN_GPU_LIBDEVICE_H

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace mlir::pdev {

inline constexpr llvm::StringLiteral libdevicePrefix = "__nv_";

/// Replaces the calls that are only an instruction or two, so that many
/// programs need no CUDA Toolkit.
void inlineSimpleMath(llvm::Module &module);

/// Defines the rest, or fails with their names.
llvm::Error linkLibdevice(llvm::Module &module);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_GPU_LIBDEVICE_H

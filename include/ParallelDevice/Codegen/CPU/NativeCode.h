//===- NativeCode.h - From LLVM dialect to a library ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H
#define PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H

#include "ParallelDevice/Codegen/CPU/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

enum class NativeFormat { LLVMAssembly, SharedLibrary };

/// Optimises and compiles a module in the LLVM dialect. Only `entryPoints` are
/// exported.
FailureOr<std::string> emitNativeCode(ModuleOp module,
                                      ArrayRef<std::string> entryPoints,
                                      const CpuTarget &target,
                                      NativeFormat format);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H

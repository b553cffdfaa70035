//===- NativeCode.h - From LLVM dialect to a library ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H
#define PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H

#include "ParallelDevice/Codegen/CPU/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::pdev {

enum class NativeFormat { LLVMAssembly, SharedLibrary };

/// Translates a module in the LLVM dialect, and reports the errors of `emit`.
FailureOr<std::string> translateAndEmit(
    Operation *module,
    function_ref<llvm::Expected<std::string>(llvm::Module &)> emit);

/// Optimises and compiles for the host. Of the functions, only `entryPoints`
/// are exported.
llvm::Expected<std::string> emitNativeCode(llvm::Module &code,
                                           ArrayRef<std::string> entryPoints,
                                           const CpuTarget &target,
                                           NativeFormat format);

/// As in pd::pdx::Code: the target's level, and the features that `code` uses.
std::string getNeededLevel(const llvm::Module &code, const CpuTarget &target);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_CPU_NATIVECODE_H

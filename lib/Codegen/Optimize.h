//===- Optimize.h - LLVM's optimiser and back ends ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_OPTIMIZE_H
#define PARALLELDEVICE_LIB_CODEGEN_OPTIMIZE_H

#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::pdev {

/// `pipeline` is as for `opt --passes`.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              llvm::StringRef pipeline);

llvm::Expected<std::string> emitFile(llvm::Module &module,
                                     llvm::TargetMachine &machine,
                                     llvm::CodeGenFileType type);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_OPTIMIZE_H

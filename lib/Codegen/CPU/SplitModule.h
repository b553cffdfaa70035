//===- SplitModule.h - Parts of a module, to compile in parallel ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_SPLITMODULE_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_SPLITMODULE_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Module.h"

namespace mlir::pdev {

/// Moves internal functions out of a large module, into parts of about the size
/// of what stays. Each part is bitcode, since a thread needs a context of its
/// own. The parts depend only on the module, so any number of cores gives the
/// same file.
std::vector<llvm::SmallVector<char, 0>> splitModule(llvm::Module &module);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_SPLITMODULE_H

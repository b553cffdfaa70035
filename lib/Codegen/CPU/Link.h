//===- Link.h - From an object file to a shared library -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_LINK_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_LINK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::pdev {

/// The library names no dependencies: the runtime provides libc and libm.
llvm::Expected<std::string>
linkSharedLibrary(llvm::ArrayRef<std::string> objects);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_LINK_H

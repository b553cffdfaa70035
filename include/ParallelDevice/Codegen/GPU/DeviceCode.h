//===- DeviceCode.h - From kernels to what a device loads -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_GPU_DEVICECODE_H
#define PARALLELDEVICE_CODEGEN_GPU_DEVICECODE_H

#include "ParallelDevice/Codegen/CPU/NativeCode.h"

namespace mlir::pdev {

// These take the translation of a gpu.module, whose kernels are `kernels`.

/// Links libdevice if the code needs it, and fails if that leaves a call
/// unresolved.
llvm::Expected<std::string> emitPtx(llvm::Module &code,
                                    ArrayRef<std::string> kernels,
                                    StringRef architecture);

/// The same kernels as a library for the host, with a `pdev_sim_kernel_t` for
/// each.
llvm::Expected<std::string> emitSimulatorLibrary(llvm::Module &code,
                                                 ArrayRef<std::string> kernels,
                                                 const CpuTarget &target);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_GPU_DEVICECODE_H

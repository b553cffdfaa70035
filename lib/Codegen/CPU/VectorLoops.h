//===- VectorLoops.h - Vectorised loops for any linalg op -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_VECTORLOOPS_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_VECTORLOOPS_H

#include "CPU/WorkShare.h"
#include "ParallelDevice/Codegen/CPU/Target.h"

namespace mlir::pdev {

/// Returns false if the loops had to be scalar.
bool emitVectorLoops(KernelBuilder &builder, const LoopNest &nest,
                     WorkShare &share, const CpuTarget &target);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_VECTORLOOPS_H

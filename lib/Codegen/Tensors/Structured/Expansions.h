//===- Expansions.h - The structured ops as loops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H

#include "Kernels/KernelBuilder.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "Tensors/Structured/Loops.h"

namespace mlir::pdev::structured {

// Each gives the values that replace the op. They run after the checks have
// been inserted, so they must keep their own accesses in bounds.
Values lower(ImplicitLocOpBuilder &b, ConvolutionOp op);
Values lower(ImplicitLocOpBuilder &b, GatherOp op);
Values lower(ImplicitLocOpBuilder &b, NonzeroOp op);
Values lower(ImplicitLocOpBuilder &b, ScanOp op);
Values lower(ImplicitLocOpBuilder &b, ScatterOp op);
Values lower(ImplicitLocOpBuilder &b, UniqueOp op);

// These spend memory and work on making their loops independent.
Values lowerForGpu(KernelBuilder &b, NonzeroOp op);
Values lowerForGpu(KernelBuilder &b, ScanOp op);
Values lowerForGpu(KernelBuilder &b, ScatterOp op);
Values lowerForGpu(KernelBuilder &b, SortOp op);
Values lowerForGpu(KernelBuilder &b, TopKOp op);
Values lowerForGpu(KernelBuilder &b, UniqueOp op);

} // namespace mlir::pdev::structured

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H

//===- Expansions.h - The structured ops as loops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H

#include "ParallelDevice/Dialect/Ops.h"
#include "Tensors/Structured/Loops.h"

namespace mlir::pdev::structured {

// Each gives the values that replace the op. They run after the checks have
// been inserted, so they must keep their own accesses in bounds. `inParallel`
// spends memory or work on making loops independent.
Values lower(ImplicitLocOpBuilder &b, ConvolutionOp op);
Values lower(ImplicitLocOpBuilder &b, GatherOp op);
Values lower(ImplicitLocOpBuilder &b, NonzeroOp op);
Values lower(ImplicitLocOpBuilder &b, ScanOp op);
Values lower(ImplicitLocOpBuilder &b, ScatterOp op, bool inParallel = false);
Values lower(ImplicitLocOpBuilder &b, SortOp op);
Values lower(ImplicitLocOpBuilder &b, TopKOp op);
Values lower(ImplicitLocOpBuilder &b, UniqueOp op);

} // namespace mlir::pdev::structured

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_STRUCTURED_EXPANSIONS_H

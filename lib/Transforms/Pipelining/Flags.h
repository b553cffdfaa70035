//===- Flags.h - What a user asks of a pipeline ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_FLAGS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_FLAGS_H

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// As in `pd::Plan`.
struct PipelineFlags {
  StringRef axis;
  ArrayRef<std::string> stages;
  int64_t microbatches;
  ArrayRef<unsigned> batch;
};

/// Records the flags as attributes. A device of `mesh` that an op or an
/// argument asks for counts as a request for its stage.
LogicalResult readPipeline(func::FuncOp function, MeshOp mesh,
                           const PipelineFlags &flags);

/// Makes a mesh for each stage. The function is then partitioned over the
/// first, where `axis` has one device and so splits nothing.
void divideMesh(func::FuncOp function, MeshOp mesh, StringRef axis);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_FLAGS_H

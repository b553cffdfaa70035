//===- Ops.td - All ops of pdev -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_OPS_TD
#define PARALLELDEVICE_DIALECT_OPS_TD

include "ParallelDevice/Dialect/CommunicationOps.td"
include "ParallelDevice/Dialect/ConvolutionOps.td"
include "ParallelDevice/Dialect/LayoutOps.td"
include "ParallelDevice/Dialect/MeshOps.td"
include "ParallelDevice/Dialect/PipelineOps.td"
include "ParallelDevice/Dialect/RegionOps.td"
include "ParallelDevice/Dialect/StructuredOps.td"
include "ParallelDevice/Dialect/VariableOps.td"

#endif // PARALLELDEVICE_DIALECT_OPS_TD

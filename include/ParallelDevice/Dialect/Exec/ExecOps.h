//===- ExecOps.h - A program's view of the runtime ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_EXEC_EXECOPS_H
#define PARALLELDEVICE_DIALECT_EXEC_EXECOPS_H

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"

#include "ParallelDevice/Dialect/Exec/ExecDialect.h.inc"
#include "ParallelDevice/Dialect/Exec/FusedOpInterface.h.inc"

#define GET_OP_CLASSES
#include "ParallelDevice/Dialect/Exec/ExecOps.h.inc"

#endif // PARALLELDEVICE_DIALECT_EXEC_EXECOPS_H

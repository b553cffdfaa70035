//===- ExecOps.h - A program's view of the runtime ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_EXECOPS_H
#define PARALLELDEVICE_CODEGEN_EXECOPS_H

#include "ParallelDevice/Dialect/Ops.h"

#include "ParallelDevice/Codegen/ExecDialect.h.inc"

#define GET_OP_CLASSES
#include "ParallelDevice/Codegen/ExecOps.h.inc"

#endif // PARALLELDEVICE_CODEGEN_EXECOPS_H

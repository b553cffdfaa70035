//===- ExecOps.cpp - A program's view of the runtime ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Exec/ExecOps.h"

#include "mlir/IR/Builders.h"

#include "ParallelDevice/Dialect/Exec/ExecDialect.cpp.inc"

#define GET_OP_CLASSES
#include "ParallelDevice/Dialect/Exec/ExecOps.cpp.inc"

void mlir::pdev::exec::ExecDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ParallelDevice/Dialect/Exec/ExecOps.cpp.inc"
      >();
}

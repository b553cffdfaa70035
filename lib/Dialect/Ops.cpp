//===- Ops.cpp - Generated op definitions ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"

#include "Syntax.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

#include "ParallelDevice/Dialect/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "ParallelDevice/Dialect/Ops.cpp.inc"

//===- PassDetail.h - What the generated pass bases need ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_UTILS_PASSDETAIL_H
#define PARALLELDEVICE_LIB_TRANSFORMS_UTILS_PASSDETAIL_H

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

#endif // PARALLELDEVICE_LIB_TRANSFORMS_UTILS_PASSDETAIL_H

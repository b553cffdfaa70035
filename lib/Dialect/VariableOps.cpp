//===- VariableOps.cpp - Reading and assigning variables ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult ReadVariableOp::canonicalize(ReadVariableOp op,
                                           PatternRewriter &rewriter) {
  auto cast = op.getVariable().getDefiningOp<CastOp>();
  if (!cast)
    return failure();
  Value value = ReadVariableOp::create(rewriter, op.getLoc(), cast.getInput());
  rewriter.replaceOp(op, castValue(rewriter, op.getLoc(), op.getType(), value));
  return success();
}

LogicalResult AssignVariableOp::canonicalize(AssignVariableOp op,
                                             PatternRewriter &rewriter) {
  auto cast = op.getVariable().getDefiningOp<CastOp>();
  if (!cast)
    return failure();
  Type type = getValueType(cast.getInput().getType());
  rewriter.replaceOpWithNewOp<AssignVariableOp>(
      op, cast.getInput(),
      castValue(rewriter, op.getLoc(), type, op.getValue()));
  return success();
}

//===- StructuredOps.cpp - Gather, compaction and checks ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult GatherOp::verify() {
  ArrayRef<int64_t> source = getSource().getType().getShape();
  ArrayRef<int64_t> indices = getIndices().getType().getShape();
  // C1
  if (getAxis() >= source.size() || getBatch() > getAxis() ||
      getBatch() > indices.size())
    return emitOpError("needs batch <= axis < ")
           << source.size() << " and batch <= " << indices.size();
  if (failed(verifyCompatibleShape(source.take_front(getBatch()),
                                   indices.take_front(getBatch()))))
    return emitOpError("operands differ in their batch dimensions");
  // C2
  Type expected =
      getType().clone(arrangeDims(source, indices, getAxis(), getBatch()));
  if (getType() != expected)
    return emitOpError("result must be ") << expected;
  return success();
}

LogicalResult NonzeroOp::verify() {
  // C1
  Type expected =
      getType().clone({ShapedType::kDynamic, getMask().getType().getRank()});
  if (getType() != expected)
    return emitOpError("result must be ") << expected;
  return success();
}

LogicalResult UniqueOp::verify() {
  // C1
  if (!getValues().getType().isDynamicDim(0))
    return emitOpError("the number of distinct values must be dynamic");
  return success();
}

LogicalResult CheckOp::verify() {
  // C1
  size_t count = getMessage().count("{}");
  if (count != getValues().size())
    return emitOpError("message has ")
           << count << " placeholders for " << getValues().size() << " values";
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

//===- StructuredOps.cpp - What linalg lacks ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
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

static LogicalResult verifyAxis(Operation *op, uint64_t axis) {
  uint64_t rank = cast<ShapedType>(op->getOperand(0).getType()).getRank();
  if (axis >= rank)
    return op->emitOpError("needs axis < ") << rank;
  return success();
}

static LogicalResult verifySignedness(Operation *op, bool isUnsigned) {
  if (isUnsigned && getElementTypeOrSelf(op->getOperand(0)).isFloat())
    return op->emitOpError("cannot compare floats as unsigned");
  return success();
}

static bool isUnsigned(std::optional<Reduction> reduction) {
  return reduction == Reduction::UMin || reduction == Reduction::UMax;
}

LogicalResult ScatterOp::verify() {
  // C4
  if (ArrayRef<int64_t> listed = getIndices().getType().getShape();
      getBatched() &&
      (listed.size() < 2 || listed.back() < 1 || getType().getRank() == 0 ||
       failed(verifyCompatibleDims({listed[0], getType().getDimSize(0)}))))
    return emitOpError("is batched, so its indices must start with the first "
                       "dimension of the destination");
  ArrayRef<int64_t> dest = getDest().getType().getShape();
  ArrayRef<int64_t> indices = getIndices().getType().getShape();
  // C1
  if (indices.empty() || ShapedType::isDynamic(indices.back()) ||
      indices.back() > std::ssize(dest))
    return emitOpError("needs a static number of coordinates, at most ")
           << dest.size();
  // C2
  SmallVector<int64_t> expected = arrangeDims(dest, indices, indices.back());
  if (failed(
          verifyCompatibleShape(getUpdates().getType().getShape(), expected)))
    return emitOpError("updates must be ") << getType().clone(expected);
  // C3
  return verifySignedness(*this, isUnsigned(getReduction()));
}

LogicalResult ScanOp::verify() {
  // C1
  if (failed(verifyAxis(*this, getAxis())))
    return failure();
  // C2
  return verifySignedness(*this, isUnsigned(getReduction()));
}

LogicalResult SortOp::verify() {
  // C1
  if (failed(verifyAxis(*this, getAxis())))
    return failure();
  // C2
  return verifySignedness(*this, getIsUnsigned());
}

LogicalResult TopKOp::verify() {
  // C1
  ArrayRef<int64_t> all = getInput().getType().getShape(),
                    top = getValues().getType().getShape();
  if (all.empty() || top.empty() || all.drop_back() != top.drop_back() ||
      ShapedType::isDynamicShape({all.back(), top.back()}) ||
      top.back() > all.back())
    return emitOpError() << "cannot take " << getValues().getType() << " from "
                         << getInput().getType();
  // C2
  return verifySignedness(*this, getIsUnsigned());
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

LogicalResult StorageCastOp::verify() {
  // C1
  Type from = getInput().getType().getElementType(),
       to = getType().getElementType();
  if (getStorageType(from) != to && getStorageType(to) != from)
    return emitOpError() << "cannot store " << from << " as " << to;
  return success();
}

OpFoldResult StorageCastOp::fold(FoldAdaptor) {
  Value source = getInput();
  if (auto inverse = source.getDefiningOp<StorageCastOp>())
    source = inverse.getInput();
  return source.getType() == getType() ? source : nullptr;
}

LogicalResult PrintOp::verify() {
  // C1
  if (getText().size() != getValues().size() + 1)
    return emitOpError("has ") << getText().size() << " pieces of text for "
                               << getValues().size() << " tensors";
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
  if (matchPattern(op.getCondition(), m_One())) {
    rewriter.eraseOp(op);
    return success();
  }
  // Past this one, the condition holds.
  SmallVector<Operation *> repeats;
  if (!matchPattern(op.getCondition(), m_Zero()))
    for (OpOperand &use : op.getCondition().getUses())
      if (Operation *other = use.getOwner();
          isa<CheckOp>(other) && use.getOperandNumber() == 0 &&
          other->getBlock() == op->getBlock() && op->isBeforeInBlock(other) &&
          other->getDiscardableAttrDictionary() ==
              op->getDiscardableAttrDictionary())
        repeats.push_back(other);
  for (Operation *other : repeats)
    rewriter.eraseOp(other);
  return success(!repeats.empty());
}

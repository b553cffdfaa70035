//===- Sort.cpp - Expand sort ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

namespace {
/// A bottom-up merge sort of one line's positions. Each pass reads one row of
/// a 2xN workspace and writes the other; swapping two tensors would copy them.
class MergeSort {
public:
  MergeSort(ImplicitLocOpBuilder &b, SortOp op, const Line &line, Value length)
      : b(b), op(op), line(line), length(length), zero(getIndex(b, 0)),
        one(getIndex(b, 1)) {}

  /// From the workspace, the values and the positions, their next states.
  Values run(ValueRange state);

private:
  Value add(Value x, Value y) { return arith::AddIOp::create(b, x, y); }
  Value min(Value x, Value y) { return arith::MinUIOp::create(b, x, y); }
  Value getKey(Value position) {
    return tensor::ExtractOp::create(b, op.getInput(), line.at(position));
  }
  Values inWork(Value row, Value position) {
    Values at(line.others);
    at.append({row, position});
    return at;
  }
  Value precedes(Value x, Value y);
  /// Merges the two sorted runs of `width` positions that begin at `start`.
  Value merge(Value work, Value row, Value start, Value width);

  ImplicitLocOpBuilder &b;
  SortOp op;
  const Line &line;
  Value length, zero, one;
};
} // namespace

Value MergeSort::precedes(Value x, Value y) {
  if (op.getDescending())
    std::swap(x, y);
  if (!x.getType().isFloat())
    return arith::CmpIOp::create(
        b, op.getIsUnsigned() ? Predicate::ult : Predicate::slt, x, y);
  Value isNumber = arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, x, x);
  return arith::AndIOp::create(
      b, isNumber, arith::CmpFOp::create(b, arith::CmpFPredicate::ULT, x, y));
}

Value MergeSort::merge(Value work, Value row, Value start, Value width) {
  Value middle = min(add(start, width), length);
  Value end = min(add(middle, width), length);
  Value last = arith::SubIOp::create(b, end, one);
  Value otherRow = arith::XOrIOp::create(b, row, one);
  auto takeOne = [&](ValueRange step, ValueRange state) -> Values {
    Value i = state[1], j = state[2];
    // A run that is used up is still read, in bounds, which saves a branch.
    Value left =
        tensor::ExtractOp::create(b, state[0], inWork(row, min(i, last)));
    Value right =
        tensor::ExtractOp::create(b, state[0], inWork(row, min(j, last)));
    Value leftKey = getKey(left), rightKey = getKey(right);
    Value hasRight = arith::CmpIOp::create(b, Predicate::ult, j, end);
    Value isRight =
        arith::AndIOp::create(b, hasRight, precedes(rightKey, leftKey));
    isRight = arith::OrIOp::create(
        b, isRight, arith::CmpIOp::create(b, Predicate::uge, i, middle));
    Value taken = arith::SelectOp::create(b, isRight, right, left);
    return {tensor::InsertOp::create(b, taken, state[0],
                                     inWork(otherRow, add(start, step[0]))),
            arith::SelectOp::create(b, isRight, i, add(i, one)),
            arith::SelectOp::create(b, isRight, add(j, one), j)};
  };
  Value count = arith::SubIOp::create(b, end, start);
  return forEachIndex(b, {count}, {work, start, middle}, takeOne).front();
}

Values MergeSort::run(ValueRange state) {
  auto number = [&](ValueRange at, ValueRange work) -> Values {
    return {tensor::InsertOp::create(b, at[0], work[0], inWork(zero, at[0]))};
  };
  Values sorted = forEachIndex(b, {length}, state[0], number);

  Value last = b.createOrFold<arith::SubIOp>(
      b.createOrFold<arith::MaxUIOp>(length, one), one);
  Value numPasses = b.createOrFold<arith::SubIOp>(
      getIndex(b, IndexType::kInternalStorageBitWidth),
      b.createOrFold<math::CountLeadingZerosOp>(last));
  auto runPass = [&](ValueRange pass, ValueRange work) -> Values {
    Value row = arith::AndIOp::create(b, pass[0], one);
    Value width = arith::ShLIOp::create(b, one, pass[0]);
    return scf::ForOp::create(
               b, zero, length, add(width, width), work,
               [&](OpBuilder &, Location, Value start, ValueRange carried) {
                 scf::YieldOp::create(b, merge(carried[0], row, start, width));
               })
        .getResults();
  };
  Value work = forEachIndex(b, {numPasses}, sorted, runPass).front();

  Value row = b.createOrFold<arith::AndIOp>(numPasses, one);
  auto write = [&](ValueRange at, ValueRange results) -> Values {
    Value position = tensor::ExtractOp::create(b, work, inWork(row, at[0]));
    Value narrow = arith::IndexCastOp::create(
        b, op.getPositions().getType().getElementType(), position);
    return {tensor::InsertOp::create(b, getKey(position), results[0],
                                     line.at(at[0])),
            tensor::InsertOp::create(b, narrow, results[1], line.at(at[0]))};
  };
  Values results = forEachIndex(b, {length}, state.drop_front(), write);
  return {work, results[0], results[1]};
}

Values structured::lower(ImplicitLocOpBuilder &b, SortOp op) {
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getInput());
  SmallVector<OpFoldResult> workSizes = sizes;
  workSizes.erase(workSizes.begin() + op.getAxis());
  workSizes.append({b.getIndexAttr(2), sizes[op.getAxis()]});
  Value length = b.createOrFold<tensor::DimOp>(op.getInput(), op.getAxis());
  Values state = {tensor::EmptyOp::create(b, workSizes, b.getIndexType())};
  for (Type type : op->getResultTypes())
    state.push_back(tensor::EmptyOp::create(
        b, sizes, cast<ShapedType>(type).getElementType()));
  state = forEachLine(b, op.getInput(), op.getAxis(), state,
                      [&](const Line &line, ValueRange carried) {
                        markIndependent(line.others);
                        return MergeSort(b, op, line, length).run(carried);
                      });
  return {state[1], state[2]};
}

Values structured::lower(ImplicitLocOpBuilder &b, TopKOp op) {
  RankedTensorType type = op.getInput().getType();
  auto sort = SortOp::create(
      b, type, type.clone(op.getPositions().getType().getElementType()),
      op.getInput(), type.getRank() - 1, /*descending=*/true,
      op.getIsUnsigned());
  Values results = lower(b, sort);
  sort.erase();
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getInput());
  sizes.back() = b.getIndexAttr(op.getValues().getType().getShape().back());
  SmallVector<OpFoldResult> zeros(sizes.size(), b.getIndexAttr(0)),
      ones(sizes.size(), b.getIndexAttr(1));
  for (Value &result : results)
    result =
        llvm::any_of(sizes, isZeroInteger)
            ? tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(result))
                  .getResult()
            : b.createOrFold<tensor::ExtractSliceOp>(result, zeros, sizes,
                                                     ones);
  return results;
}

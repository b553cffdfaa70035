//===- Indexing.cpp - Slices, gathers and searches ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

namespace {
/// Python's `x[1:, ..., None, 2]`, an entry at a time.
class StridedSlice {
public:
  explicit StridedSlice(OpImporter &op)
      : op(op), input(op.operands[0]), limits(op.getSizes(input)) {}

  size_t getNumLeft() const { return limits.size() - starts.size(); }

  void addUnitDim() { resultSizes.push_back(op.getIndexAttr(1)); }
  void addIndex(OpFoldResult index);
  /// A null bound is left out, as in `x[:3]`.
  void addRange(OpFoldResult begin, OpFoldResult end, int64_t stride);
  Tensor finish();

private:
  Scalar getLimit() { return op.size(limits[starts.size()]); }
  Scalar wrap(OpFoldResult index) {
    Scalar at = op.size(index);
    return select(at < 0, at + getLimit(), at);
  }
  void add(const Scalar &start, const Scalar &size, int64_t stride) {
    starts.push_back(getAsOpFoldResult(start.value));
    sizes.push_back(getAsOpFoldResult(size.value));
    strides.push_back(stride);
  }

  OpImporter &op;
  Tensor input;
  Sizes limits, starts, sizes, resultSizes;
  SmallVector<int64_t> strides;
};
} // namespace

void StridedSlice::addIndex(OpFoldResult index) {
  Scalar at = wrap(index), limit = getLimit();
  op.check((at >= 0) & (at < limit), "index {} is out of range for size {}",
           ValueRange{op.size(index), limit});
  add(max(min(at, limit - 1), 0), op.size(1), 1);
}

void StridedSlice::addRange(OpFoldResult begin, OpFoldResult end,
                            int64_t stride) {
  // Going backwards, the bounds lie between -1 and the last element.
  Scalar low = op.size(stride > 0 ? 0 : -1), high = getLimit() + low;
  auto getBound = [&](OpFoldResult bound, const Scalar &otherwise) {
    return bound ? min(max(wrap(bound), low), high) : otherwise;
  };
  Scalar first = getBound(begin, stride > 0 ? low : high);
  Scalar last = getBound(end, stride > 0 ? high : low);
  Scalar size = stride > 0 ? last - first : first - last;
  if (begin || end)
    size = max(size, 0);
  Scalar step = op.size(std::abs(stride));
  size = (size + (step - 1)) / step;
  add(select(size == 0, op.size(0), first), size, stride);
  resultSizes.push_back(sizes.back());
}

Tensor StridedSlice::finish() {
  while (getNumLeft() > 0)
    addRange(nullptr, nullptr, 1);
  Tensor slice;
  if (llvm::any_of(sizes, isZeroInteger) ||
      llvm::any_of(strides, [](int64_t stride) { return stride < 0; }) ||
      llvm::is_contained(input.getShape(), 0)) {
    slice = op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
      SmallVector<Value> at;
      for (auto [dim, start, stride] : llvm::enumerate(starts, strides))
        at.push_back(op.size(start) + op.position(dim) * op.size(stride));
      return Scalar{&op, tensor::ExtractOp::create(op, input, at),
                    input.isUnsigned};
    });
  } else {
    slice = input.like(op.createOrFold<tensor::ExtractSliceOp>(
        input.value, starts, sizes,
        getAsIndexOpFoldResult(op.getContext(), strides)));
  }
  return op.reshape(slice, resultSizes);
}

static Lowered lowerStridedSlice(OpImporter &op) {
  PDEV_TRY(begins, op.getSizesOperand(1));
  PDEV_TRY(ends, op.getSizesOperand(2));
  PDEV_TRY(strides, op.getConstantOperand(3));
  size_t count = strides.size();
  if (begins.size() != count || ends.size() != count)
    return op.error() << "needs as many beginnings and ends as strides";
  auto getMask = [&](StringRef name) {
    return op.getInt(name, 0) & llvm::maskTrailingOnes<uint64_t>(count);
  };
  uint64_t noBegin = getMask("begin_mask"), noEnd = getMask("end_mask");
  uint64_t ellipsis = getMask("ellipsis_mask"),
           shrink = getMask("shrink_axis_mask");
  uint64_t newAxis = getMask("new_axis_mask") & ~ellipsis;
  int64_t numSkipped =
      op.operands[0].getRank() -
      (std::ssize(strides) - llvm::popcount(newAxis | ellipsis));
  if (llvm::popcount(ellipsis) > 1 || numSkipped < 0)
    return op.error() << "has too many indices for "
                      << op.operands[0].getType();

  StridedSlice slice(op);
  for (auto [i, stride] : llvm::enumerate(strides)) {
    uint64_t bit = uint64_t{1} << i;
    if (stride == 0 || !llvm::isInt<32>(stride))
      return op.error() << "cannot have the stride " << stride;
    if (ellipsis & bit)
      for ([[maybe_unused]] int64_t skipped : llvm::seq(numSkipped))
        slice.addRange(nullptr, nullptr, 1);
    else if (newAxis & bit)
      slice.addUnitDim();
    else if (shrink & bit)
      slice.addIndex(begins[i]);
    else
      slice.addRange(noBegin & bit ? nullptr : begins[i],
                     noEnd & bit ? nullptr : ends[i], stride);
  }
  return slice.finish();
}

static Lowered lowerGather(OpImporter &op) {
  Tensor source = op.operands[0], indices = op.operands[1];
  PDEV_TRY(axis, op.getAxisOperand(2, source.getRank()));
  int64_t batch = op.getInt("batch_dims", 0);
  if (batch < 0)
    batch += indices.getRank();
  if (batch < 0 || batch > axis || batch > indices.getRank())
    return op.error()
           << "needs batch_dims within the axis and the rank of the indices";
  Sizes sizes = op.getSizes(source), indexSizes = op.getSizes(indices);
  for (int64_t dim : llvm::seq(batch))
    if (failed(op.requireEqual(sizes[dim], indexSizes[dim], "batch sizes")))
      return failure();
  Type type = source.getType().clone(GatherOp::arrangeDims(
      source.getShape(), indices.getShape(), axis, batch));
  return source.like(GatherOp::create(
      op, type, source, op.checkIndices(indices, sizes[axis], "index"), axis,
      batch));
}

static Lowered lowerWhere(OpImporter &op) {
  Tensor mask = op.convert(op.operands[0], op.getI1Type());
  auto type = RankedTensorType::get({ShapedType::kDynamic, mask.getRank()},
                                    op.getI64Type());
  return Tensor{NonzeroOp::create(op, type, mask)};
}

static Lowered lowerUnique(OpImporter &op) {
  if (failed(op.requireRank(0, 1, 1)))
    return failure();
  Tensor input = op.operands[0];
  auto unique = UniqueOp::create(
      op, input.getType().clone(ShapedType::kDynamic),
      input.getType().clone(op.getResultType(1).getElementType()), input);
  return SmallVector<Tensor>{input.like(unique.getValues()),
                             {unique.getPositions()}};
}

OpFamily mlir::pdev::tf::getIndexingOps() {
  return {"Indexing",
          {
              {"StridedSlice", "Tiii->T", AllTypes, lowerStridedSlice},
              {"GatherV2", "Tii->T", AllTypes, lowerGather},
              {"Where", "T->i", AllTypes, lowerWhere},
              {"Unique", "T->Ti", AllTypes, lowerUnique},
          }};
}

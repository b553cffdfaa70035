//===- Slices.cpp - Slices and splits -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev::tf;

namespace {
/// Python's `x[1:, ..., None, 2]`, an entry at a time.
class StridedSlice {
public:
  StridedSlice(OpImporter &op, const Tensor &input)
      : op(op), limits(op.getSizes(input)) {}

  /// Reads the op's masks, and its operands 1 to 3.
  LogicalResult parse();

  Box box;
  /// The box's sizes, after axes have been added and dropped.
  Sizes resultSizes;

private:
  void addUnitDim() { resultSizes.push_back(op.getIndexAttr(1)); }
  void addIndex(OpFoldResult index);
  /// A null bound is left out, as in `x[:3]`.
  void addRange(OpFoldResult begin, OpFoldResult end, int64_t stride);

  Scalar getLimit() { return op.size(limits[box.starts.size()]); }
  Scalar wrap(OpFoldResult index) {
    Scalar at = op.size(index);
    return select(at < 0, at + getLimit(), at);
  }
  void add(const Scalar &start, const Scalar &size, int64_t stride) {
    box.starts.push_back(start.asSize());
    box.sizes.push_back(size.asSize());
    box.strides.push_back(stride);
  }

  OpImporter &op;
  Sizes limits;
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
  resultSizes.push_back(box.sizes.back());
}

LogicalResult StridedSlice::parse() {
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
      std::ssize(limits) -
      (std::ssize(strides) - llvm::popcount(newAxis | ellipsis));
  if (llvm::popcount(ellipsis) > 1 || numSkipped < 0)
    return op.error() << "has too many indices for " << limits.size()
                      << " dimensions";

  for (auto [i, stride] : llvm::enumerate(strides)) {
    uint64_t bit = uint64_t{1} << i;
    if (stride == 0 || !llvm::isInt<32>(stride))
      return op.error() << "cannot have the stride " << stride;
    if (ellipsis & bit)
      for ([[maybe_unused]] int64_t skipped : llvm::seq(numSkipped))
        addRange(nullptr, nullptr, 1);
    else if (newAxis & bit)
      addUnitDim();
    else if (shrink & bit)
      addIndex(begins[i]);
    else
      addRange(noBegin & bit ? nullptr : begins[i],
               noEnd & bit ? nullptr : ends[i], stride);
  }
  while (box.starts.size() < limits.size())
    addRange(nullptr, nullptr, 1);
  return success();
}

static Lowered lowerStridedSlice(OpImporter &op) {
  StridedSlice slice(op, op.operands[0]);
  if (failed(slice.parse()))
    return failure();
  return op.reshape(op.slice(op.operands[0], slice.box), slice.resultSizes);
}

static Lowered lowerStridedSliceGrad(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 0));
  Tensor grad = op.operands[4], zeros = op.fill(sizes, op.constant(grad, 0));
  StridedSlice slice(op, zeros);
  if (failed(slice.parse()) ||
      failed(requireSizes(op, grad, slice.resultSizes)))
    return failure();
  return op.insert(op.reshape(grad, slice.box.sizes), zeros, slice.box);
}

static Lowered lowerStridedSliceUpdate(OpImporter &op) {
  StridedSlice slice(op, op.operands[0]);
  if (failed(slice.parse()))
    return failure();
  PDEV_TRY(value, broadcastTo(op, op.operands[4], slice.resultSizes));
  return op.insert(op.reshape(value, slice.box.sizes), op.operands[0],
                   slice.box);
}

static Lowered lowerStridedSliceAssign(OpImporter &op) {
  PDEV_TRY(value, readVariable(op, 0, op.getOperandElementType(4)));
  std::swap(op.operands[0], value);
  PDEV_TRY(updated, lowerStridedSliceUpdate(op));
  op.operands[0] = value;
  writeVariable(op, 0, updated.front());
  return SmallVector<Tensor>();
}

/// XLA moves a box that would not fit until it does.
static FailureOr<Box> getClampedBox(OpImporter &op, unsigned startOperand,
                                    ArrayRef<OpFoldResult> sizes) {
  Box box = op.getBox(op.operands[0]);
  PDEV_TRY(starts,
           getPerAxisOperand(op, startOperand, op.operands[0].getRank()));
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Scalar room = op.size(box.sizes[axis]) - op.size(size);
    if (failed(require(op, room >= 0,
                       "has a slice of {} elements that does not fit",
                       op.size(size))))
      return failure();
    box.starts[axis] = min(max(op.size(starts[axis]), 0), room).asSize();
    box.sizes[axis] = size;
  }
  return box;
}

static Lowered lowerClampedSlice(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 2, op.operands[0].getRank()));
  PDEV_TRY(box, getClampedBox(op, 1, sizes));
  return op.slice(op.operands[0], box);
}

static Lowered lowerClampedUpdate(OpImporter &op) {
  int64_t rank = op.operands[0].getRank();
  if (failed(op.requireRank(1, rank, rank)))
    return failure();
  PDEV_TRY(box, getClampedBox(op, 2, op.getSizes(op.operands[1])));
  return op.insert(op.operands[1], op.operands[0], box);
}

static Lowered lowerSlice(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(starts, getPerAxisOperand(op, 1, input.getRank()));
  PDEV_TRY(sizes, getPerAxisOperand(op, 2, input.getRank()));
  Box box = op.getBox(input);
  box.starts = starts;
  for (auto [axis, wanted] : llvm::enumerate(sizes)) {
    Scalar start = op.size(starts[axis]), limit = op.size(box.sizes[axis]);
    Scalar size = select(op.size(wanted) == -1, limit - start, op.size(wanted));
    if (failed(
            require(op, (start >= 0) & (size >= 0) & (size <= limit - start),
                    "cannot take {} elements at {} from a dimension of size {}",
                    {size, start, limit})))
      return failure();
    box.sizes[axis] = size.asSize();
  }
  return op.slice(input, box);
}

/// Cuts `input` into consecutive pieces, which must use it up.
static Lowered split(OpImporter &op, const Tensor &input, int64_t axis,
                     ArrayRef<Scalar> sizes) {
  Scalar limit = op.size(op.getSizes(input)[axis]), start = op.size(0);
  SmallVector<Tensor> pieces;
  for (const Scalar &size : sizes) {
    if (failed(
            require(op, (size >= 0) & (size <= limit - start),
                    "cannot take {} elements at {} from a dimension of size {}",
                    {size, start, limit})))
      return failure();
    pieces.push_back(op.slice(input, axis, start.asSize(), size.asSize()));
    start = start + size;
  }
  if (failed(require(
          op, start == limit,
          "has pieces of {} elements in all, for a dimension of size {}",
          {start, limit})))
    return failure();
  return pieces;
}

static Lowered lowerSplit(OpImporter &op) {
  Tensor input = op.operands[1];
  PDEV_TRY(axis, op.getAxisOperand(0, input.getRank()));
  Scalar size = op.size(op.getSizes(input)[axis]) / op.getNumResults();
  return split(op, input, axis, SmallVector<Scalar>(op.getNumResults(), size));
}

static Lowered lowerSplitV(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(axis, op.getAxisOperand(2, input.getRank()));
  if (failed(requireSizes(op, op.operands[1],
                          {op.getIndexAttr(op.getNumResults())})))
    return failure();
  // One size may be -1, for the rest.
  Scalar rest = op.size(op.getSizes(input)[axis]);
  SmallVector<Scalar> sizes;
  for (int64_t piece : llvm::seq(op.getNumResults())) {
    sizes.push_back(
        convert(op.getElement(op.operands[1], piece), op.getIndexType()));
    rest = rest - max(sizes.back(), 0);
  }
  for (Scalar &size : sizes)
    size = select(size == -1, rest, size);
  return split(op, input, axis, sizes);
}

static Lowered lowerUnpack(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(axis, op.normalizeAxis(op.getInt("axis", 0), input.getRank()));
  PDEV_TRY(pieces, split(op, input, axis,
                         SmallVector<Scalar>(op.getNumResults(), op.size(1))));
  Sizes sizes = op.getSizes(input);
  sizes.erase(sizes.begin() + axis);
  for (Tensor &piece : pieces)
    piece = op.reshape(piece, sizes);
  return pieces;
}

OpFamily mlir::pdev::tf::getSliceOps() {
  return {"Slices",
          {
              {"Slice", "Tii->T", AllTypes, lowerSlice},
              {"StridedSlice", "Tiii->T", AllTypes, lowerStridedSlice},
              {"StridedSliceGrad", "iiiiT->T", AllTypes, lowerStridedSliceGrad},
              {"TensorStridedSliceUpdate", "TiiiT->T", AllTypes,
               lowerStridedSliceUpdate},
              {"ResourceStridedSliceAssign", "viiiT->", AllTypes,
               lowerStridedSliceAssign},
              {"XlaDynamicSlice", "Tii->T", AllTypes, lowerClampedSlice},
              {"XlaDynamicUpdateSlice", "TTi->T", AllTypes, lowerClampedUpdate},
              {"Split", "iT->TT*", AllTypes, lowerSplit},
              {"SplitV", "Tii->TT*", AllTypes, lowerSplitV},
              {"Unpack", "T->T*", AllTypes, lowerUnpack},
          }};
}

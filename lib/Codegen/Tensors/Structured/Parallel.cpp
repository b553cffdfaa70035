//===- Parallel.cpp - Scans for many threads ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

Values structured::forEachThread(KernelBuilder &b, ArrayRef<OpFoldResult> sizes,
                                 ValueRange state, LoopBody body) {
  return forEachIndex(b, sizes, state, [&](ValueRange at, ValueRange carried) {
    markIndependent(at);
    return body(at, carried);
  });
}

Value structured::countElements(KernelBuilder &b,
                                ArrayRef<OpFoldResult> sizes) {
  Value count = b.index(1);
  for (Value size : getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes))
    count = b.mul(count, size);
  return count;
}

Values structured::getCoordinates(KernelBuilder &b, Value number,
                                  ArrayRef<OpFoldResult> sizes) {
  Values at = getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes);
  for (Value &size : llvm::reverse(llvm::drop_begin(at, !at.empty()))) {
    // Code for a tensor without elements never runs, but may be hoisted.
    Value divisor = b.max(size, b.index(1));
    size = b.createOrFold<arith::RemUIOp>(number, divisor);
    number = b.div(number, divisor);
  }
  if (!at.empty())
    at.front() = number;
  return at;
}

Value structured::resizeInteger(KernelBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (type.isIndex() || value.getType().isIndex())
    return b.createOrFold<arith::IndexCastUIOp>(type, value);
  return convertScalarToDtype(b, b.getLoc(), value, type,
                              /*isUnsignedCast=*/true);
}

Type structured::getCountType(KernelBuilder &b, Value most) {
  return b.getIntegerType(
      getConstantIntValue(most).value_or(INT64_MAX) <= INT32_MAX ? 32 : 64);
}

Value Lines::getLength(KernelBuilder &b) const {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[axis]);
}

SmallVector<OpFoldResult> Lines::withLength(Value length) const {
  SmallVector<OpFoldResult> other = sizes;
  other[axis] = getAsOpFoldResult(length);
  return other;
}

Values Lines::withPosition(ValueRange at, Value position) const {
  Values other = at;
  other[axis] = position;
  return other;
}

/// Each thread sums a chunk. A scan of those sums, by this same function, tells
/// it what to start from as it goes through the chunk again.
static Value scanChunks(KernelBuilder &b, const Lines &lines,
                        arith::AtomicRMWKind kind, Value dest, WriteTotal write,
                        function_ref<Value(Value)> getSegment, int level) {
  constexpr int64_t chunkLength = 16, enoughLines = 1 << 18;
  // A dynamic length cannot end the recursion. These leave a millionth of it.
  constexpr int mostLevels = 5;
  Value length = lines.getLength(b), zero = b.index(0), one = b.index(1);
  bool isWhole =
      level == mostLevels ||
      getConstantIntValue(length).value_or(INT64_MAX) <= chunkLength ||
      getConstantIntValue(countElements(b, lines.withLength(one))) >=
          enoughLines;
  Value step = isWhole ? length : b.index(chunkLength);
  SmallVector<OpFoldResult> grid =
      lines.withLength(isWhole ? one : b.divideUp(length, step));
  Value neutral = arith::getIdentityValue(kind, lines.element, b, b.getLoc());
  auto getPrevious = [&](Value position) {
    return b.sub(b.max(position, one), one);
  };
  auto getEnd = [&](Value chunk) {
    return b.min(b.mul(b.add(chunk, one), step), length);
  };
  auto ifEqual = [&](Value x, Value y, Value then, Value otherwise) -> Value {
    return arith::SelectOp::create(
        b, arith::CmpIOp::create(b, Predicate::eq, x, y), then, otherwise);
  };
  // The state is the total, and then the destination if there is one to write.
  auto walk = [&](ValueRange chunk, ValueRange start) {
    Value first = b.mul(chunk[lines.axis], step);
    return forEachIndex(
        b, {b.sub(getEnd(chunk[lines.axis]), first)}, start,
        [&](ValueRange offset, ValueRange state) {
          Value position = b.add(first, offset[0]), before = state[0];
          Values at = lines.withPosition(chunk, position), next = state;
          if (getSegment) {
            Value previous = getSegment(getPrevious(position));
            before = ifEqual(getSegment(position), previous, before, neutral);
          }
          next[0] = arith::getReductionOp(kind, b, b.getLoc(), before,
                                          lines.read(at));
          if (next.size() > 1)
            next[1] = write(state[1], at, before, next[0]);
          return next;
        });
  };

  Value totals;
  if (!isWhole) {
    Value empty = tensor::EmptyOp::create(b, grid, lines.element);
    Value sums = forEachThread(
        b, grid, empty, [&](ValueRange at, ValueRange state) -> Values {
          return {
              tensor::InsertOp::create(b, walk(at, neutral)[0], state[0], at)};
        })[0];
    auto read = [&](ValueRange at) -> Value {
      return tensor::ExtractOp::create(b, sums, at);
    };
    auto keep = [&](Value into, ValueRange at, Value, Value after) -> Value {
      return tensor::InsertOp::create(b, after, into, at);
    };
    auto getLastSegment = [&](Value chunk) {
      return getSegment(b.sub(getEnd(chunk), one));
    };
    totals = scanChunks(b, {grid, lines.axis, lines.element, read}, kind,
                        tensor::EmptyOp::create(b, grid, lines.element), keep,
                        getSegment ? function_ref<Value(Value)>(getLastSegment)
                                   : nullptr,
                        level + 1);
  }
  return forEachThread(
      b, grid, dest, [&](ValueRange at, ValueRange state) -> Values {
        Value start = neutral, chunk = at[lines.axis];
        if (totals)
          start = ifEqual(
              chunk, zero, neutral,
              tensor::ExtractOp::create(
                  b, totals, lines.withPosition(at, getPrevious(chunk))));
        return {walk(at, {start, state[0]})[1]};
      })[0];
}

Value structured::scanInParallel(KernelBuilder &b, const Lines &lines,
                                 arith::AtomicRMWKind kind, Value dest,
                                 WriteTotal write,
                                 function_ref<Value(Value)> getSegment) {
  return scanChunks(b, lines, kind, dest, write, getSegment, /*level=*/0);
}

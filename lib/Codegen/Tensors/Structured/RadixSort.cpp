//===- RadixSort.cpp - Sorting for many threads ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A radix sort, from the least significant digit up. Unlike a merge sort or a
// sorting network, it takes a fixed amount of work for each key.
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

/// A chunk has so few keys that the counts of all its digits fit one word.
constexpr int64_t digitBits = 4, digitCount = 1 << digitBits,
                  chunkKeys = digitCount - 1;

Value structured::getSortKey(KernelBuilder &b, Value element, bool isUnsigned,
                             bool isDescending) {
  if (element.getType().isIndex())
    element = resizeInteger(b, element, b.getI64Type());
  unsigned width = element.getType().getIntOrFloatBitWidth();
  Type type = b.getIntegerType(width);
  auto constant = [&](const APInt &value) -> Value {
    return arith::ConstantIntOp::create(b, type, value);
  };
  Value key = b.createOrFold<arith::BitcastOp>(type, element),
        sign = constant(APInt::getSignMask(width)),
        ones = constant(APInt::getAllOnes(width));
  if (element.getType().isFloat()) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element.getType()));
    auto is = [&](arith::CmpFPredicate predicate) {
      return arith::CmpFOp::create(b, predicate, element, zero);
    };
    // The two zeros are equal, and so are all NaNs.
    key = arith::SelectOp::create(b, is(arith::CmpFPredicate::OLT),
                                  arith::XOrIOp::create(b, key, ones),
                                  arith::OrIOp::create(b, key, sign));
    key = arith::SelectOp::create(b, is(arith::CmpFPredicate::UNO), ones, key);
  } else if (!isUnsigned) {
    key = arith::XOrIOp::create(b, key, sign);
  }
  return isDescending ? arith::XOrIOp::create(b, key, ones) : key;
}

Value SortedKeys::read(Value tensor, Value copy, ValueRange at) const {
  Values all = {copy};
  llvm::append_range(all, at);
  return tensor::ExtractOp::create(b, tensor, all);
}

Values SortedKeys::write(ValueRange tensors, Value copy, ValueRange at,
                         Value key, Value position) const {
  Values all = {copy};
  llvm::append_range(all, at);
  position = resizeInteger(b, position, getElementTypeOrSelf(tensors[1]));
  return {tensor::InsertOp::create(b, key, tensors[0], all),
          tensor::InsertOp::create(b, position, tensors[1], all)};
}

/// Each thread counts the keys that come before its own.
void SortedKeys::sortByCounting(const Lines &lines) {
  state = forEachThread(
      b, lines.sizes, state, [&](ValueRange at, ValueRange tensors) {
        Value key = lines.read(at), position = at[lines.axis];
        auto count = [&](ValueRange other, ValueRange rank) -> Values {
          Value rival = lines.read(lines.withPosition(at, other[0]));
          Value isEarlier =
              arith::CmpIOp::create(b, Predicate::ult, other[0], position);
          Value precedes = arith::SelectOp::create(
              b, isEarlier,
              arith::CmpIOp::create(b, Predicate::ule, rival, key),
              arith::CmpIOp::create(b, Predicate::ult, rival, key));
          return {b.add(rank[0], resizeInteger(b, precedes, b.getIndexType()))};
        };
        Value rank =
            forEachIndex(b, lines.sizes[lines.axis], b.index(0), count)[0];
        return write(tensors, b.index(0), lines.withPosition(at, rank), key,
                     position);
      });
}

/// Each thread counts the digits of a chunk. A scan of all counts, by digit and
/// then by chunk, tells it where its keys go.
Values SortedKeys::sortByDigit(const Lines &lines, ValueRange tensors,
                               Value from, Value shift) const {
  Value length = lines.getLength(b), one = b.index(1),
        chunks = b.divideUp(length, b.index(chunkKeys));
  SmallVector<OpFoldResult> grid = lines.withLength(chunks),
                            table = lines.withLength(
                                b.mul(chunks, b.index(digitCount)));
  Type countType = getElementTypeOrSelf(tensors[1]);
  auto takeDigit = [&](Value word, Value low) -> Value {
    return arith::AndIOp::create(b, arith::ShRUIOp::create(b, word, low),
                                 b.index(digitCount - 1));
  };
  auto getDigit = [&](Value key) {
    return takeDigit(resizeInteger(b, key, b.getIndexType()), shift);
  };
  auto getField = [&](Value digit) { return b.mul(digit, b.index(digitBits)); };
  auto increment = [&](Value counts, Value digit) {
    return b.add(counts, arith::ShLIOp::create(b, one, getField(digit)));
  };
  auto getEntry = [&](ValueRange chunk, Value digit) {
    return lines.withPosition(chunk,
                              b.add(b.mul(digit, chunks), chunk[lines.axis]));
  };
  auto forEachKey = [&](ValueRange chunk, ValueRange start, LoopBody body) {
    Value first = b.mul(chunk[lines.axis], b.index(chunkKeys));
    return forEachIndex(
        b, {b.min(b.sub(length, first), b.index(chunkKeys))}, start,
        [&](ValueRange offset, ValueRange carried) {
          return body(lines.withPosition(chunk, b.add(first, offset[0])),
                      carried);
        });
  };

  auto countDigits = [&](ValueRange chunk, ValueRange all) {
    Value own = forEachKey(
        chunk, b.index(0), [&](ValueRange at, ValueRange seen) -> Values {
          return {increment(seen[0], getDigit(read(tensors[0], from, at)))};
        })[0];
    return forEachIndex(b, {b.getIndexAttr(digitCount)}, all,
                        [&](ValueRange digit, ValueRange into) -> Values {
                          Value count = resizeInteger(
                              b, takeDigit(own, getField(digit[0])), countType);
                          return {tensor::InsertOp::create(
                              b, count, into[0], getEntry(chunk, digit[0]))};
                        });
  };
  Value counts = tensor::EmptyOp::create(b, table, countType);
  counts = forEachThread(b, grid, counts, countDigits)[0];

  auto readCount = [&](ValueRange at) -> Value {
    return tensor::ExtractOp::create(b, counts, at);
  };
  Value starts = scanInParallel(
      b, {table, lines.axis, countType, readCount}, arith::AtomicRMWKind::addi,
      tensor::EmptyOp::create(b, table, countType),
      [&](Value into, ValueRange at, Value before, Value) -> Value {
        return tensor::InsertOp::create(b, before, into, at);
      });

  Value to = b.sub(one, from);
  return forEachThread(b, grid, tensors, [&](ValueRange chunk, ValueRange own) {
    auto move = [&](ValueRange at, ValueRange carried) {
      Value key = read(carried[0], from, at),
            position = read(carried[1], from, at), digit = getDigit(key);
      Value start =
          tensor::ExtractOp::create(b, starts, getEntry(chunk, digit));
      Value place = b.add(resizeInteger(b, start, b.getIndexType()),
                          takeDigit(carried[2], getField(digit)));
      Values next =
          write(carried, to, lines.withPosition(at, place), key, position);
      next.push_back(increment(carried[2], digit));
      return next;
    };
    Values moved = forEachKey(chunk, {own[0], own[1], b.index(0)}, move);
    moved.pop_back();
    return moved;
  });
}

SortedKeys::SortedKeys(KernelBuilder &b, const Lines &lines, Value bits)
    : b(b) {
  constexpr int64_t shortLine = 32;
  Value length = lines.getLength(b), one = b.index(1);
  bool isShort = getConstantIntValue(length).value_or(INT64_MAX) <= shortLine;
  SmallVector<OpFoldResult> sizes = {b.getIndexAttr(isShort ? 1 : 2)};
  sizes.append(lines.sizes);
  for (Type type : {lines.element, getCountType(b, length)})
    state.push_back(tensor::EmptyOp::create(b, sizes, type));
  if (isShort) {
    sortByCounting(lines);
    return;
  }
  // The last pass writes the first copy.
  Value passes = b.divideUp(bits, b.index(digitBits));
  auto getSource = [&](Value pass) {
    return b.createOrFold<arith::AndIOp>(b.sub(passes, pass), one);
  };
  Value first = getSource(b.index(0));
  state = forEachThread(
      b, lines.sizes, state, [&](ValueRange at, ValueRange tensors) {
        return write(tensors, first, at, lines.read(at), at[lines.axis]);
      });
  state = forEachIndex(b, {passes}, state,
                       [&](ValueRange pass, ValueRange tensors) {
                         Value from = getSource(pass[0]);
                         return sortByDigit(lines, tensors, from,
                                            b.mul(pass[0], b.index(digitBits)));
                       });
}

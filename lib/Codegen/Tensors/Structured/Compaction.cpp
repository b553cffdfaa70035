//===- Compaction.cpp - Expand nonzero and unique -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

Values structured::lower(ImplicitLocOpBuilder &b, NonzeroOp op) {
  Value mask = op.getMask(), zero = getIndex(b, 0);
  auto advance = [&](Value count, Value isSet) -> Value {
    return arith::AddIOp::create(
        b, count, arith::IndexCastUIOp::create(b, b.getIndexType(), isSet));
  };
  Values count =
      forEachElement(b, mask, zero, [&](ValueRange at, ValueRange state) {
        return Values{
            advance(state[0], tensor::ExtractOp::create(b, mask, at))};
      });
  Value empty = tensor::EmptyOp::create(b, op.getType(), count);
  auto append = [&](ValueRange at, ValueRange state) {
    Value isSet = tensor::ExtractOp::create(b, mask, at);
    auto write = [&] {
      Value rows = state[0];
      for (auto [dim, index] : llvm::enumerate(at))
        rows = tensor::InsertOp::create(
            b, arith::IndexCastOp::create(b, b.getI64Type(), index), rows,
            ValueRange{state[1], getIndex(b, dim)});
      return Values{rows};
    };
    return Values{createIf(b, isSet, write, state[0])[0],
                  advance(state[1], isSet)};
  };
  return {forEachElement(b, mask, {empty, zero}, append).front()};
}

/// Equal elements have equal hashes. NaNs, which equal nothing, are spread by
/// their position, or many of them would take quadratic time.
static Value hashElement(ImplicitLocOpBuilder &b, Value element,
                         Value position) {
  Type type = element.getType();
  Value bits = element;
  if (type.isFloat()) {
    // Adding zero turns -0 into +0.
    bits = arith::AddFOp::create(
        b, element, arith::ConstantOp::create(b, b.getZeroAttr(type)));
    bits = arith::BitcastOp::create(
        b, b.getIntegerType(type.getIntOrFloatBitWidth()), bits);
  }
  bits = arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
  if (type.isFloat())
    bits = arith::SelectOp::create(b, math::IsNaNOp::create(b, element),
                                   position, bits);
  constexpr auto goldenRatio = static_cast<int64_t>(0x9E3779B97F4A7C15);
  return arith::MulIOp::create(b, bits, getIndex(b, goldenRatio));
}

/// The table is open-addressed, and holds positions in `values`, or -1.
Values structured::lower(ImplicitLocOpBuilder &b, UniqueOp op) {
  Value input = op.getInput(), zero = getIndex(b, 0), one = getIndex(b, 1);
  Type elementType = op.getInput().getType().getElementType();
  Type positionType = op.getPositions().getType().getElementType();
  OpFoldResult size = tensor::getMixedSize(b, b.getLoc(), input, 0);
  // A power of two above twice the size; a hash's top bits pick the slot.
  Value shift =
      b.createOrFold<math::CountLeadingZerosOp>(b.createOrFold<arith::OrIOp>(
          b.createOrFold<arith::ShLIOp>(
              getValueOrCreateConstantIndexOp(b, b.getLoc(), size), one),
          one));
  Value mask = b.createOrFold<arith::ShRUIOp>(getIndex(b, -1), shift);
  Value capacity = b.createOrFold<arith::AddIOp>(mask, one);

  auto insert = [&](ValueRange at, ValueRange state) {
    Value table = state[0], values = state[1], count = state[2];
    Value element = tensor::ExtractOp::create(b, input, at);
    auto isOther = [&](Value entry) {
      auto differs = [&]() -> Values {
        Value known = tensor::ExtractOp::create(b, values, entry);
        if (elementType.isFloat())
          return {arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, known,
                                        element)};
        return {arith::CmpIOp::create(b, Predicate::ne, known, element)};
      };
      Value isUsed = arith::CmpIOp::create(b, Predicate::sge, entry, zero);
      return createIf(b, isUsed, differs, isUsed)[0];
    };
    Value start =
        arith::ShRUIOp::create(b, hashElement(b, element, at[0]), shift);
    auto probe = scf::WhileOp::create(
        b, TypeRange(b.getIndexType()), start,
        [&](OpBuilder &, Location, ValueRange slot) {
          scf::ConditionOp::create(
              b, isOther(tensor::ExtractOp::create(b, table, slot)), slot);
        },
        [&](OpBuilder &, Location, ValueRange slot) {
          Value next = arith::AndIOp::create(
              b, arith::AddIOp::create(b, slot[0], one), mask);
          scf::YieldOp::create(b, next);
        });
    Value entry = tensor::ExtractOp::create(b, table, probe.getResults());
    Value isNew = arith::CmpIOp::create(b, Predicate::slt, entry, zero);
    auto add = [&]() -> Values {
      return {tensor::InsertOp::create(b, count, table, probe.getResults()),
              tensor::InsertOp::create(b, element, values, count),
              arith::AddIOp::create(b, count, one)};
    };
    Values next = createIf(b, isNew, add, state.take_front(3));
    Value position = arith::IndexCastOp::create(
        b, positionType, arith::SelectOp::create(b, isNew, count, entry));
    next.push_back(tensor::InsertOp::create(b, position, state[3], at));
    return next;
  };
  Values state = {
      createFilled(b, getAsOpFoldResult(capacity), b.getIndexAttr(-1)),
      tensor::EmptyOp::create(b, ArrayRef(size), elementType), zero,
      tensor::EmptyOp::create(b, ArrayRef(size), positionType)};
  state = forEachElement(b, input, state, insert);
  Value values = tensor::ExtractSliceOp::create(
      b, state[1], ValueRange(zero), ValueRange(state[2]), ValueRange(one));
  return {values, state[3]};
}

namespace {
/// For each position up to and including `length`, how many before it are set.
class Ranks {
public:
  Ranks(KernelBuilder &b, Value length, function_ref<Value(Value)> isSet)
      : b(b) {
    Type type = getCountType(b, length);
    auto read = [&](ValueRange at) {
      return resizeInteger(b, isSet(at[0]), type);
    };
    auto write = [&](Value dest, ValueRange at, Value, Value after) -> Value {
      return tensor::InsertOp::create(b, after, dest, b.add(at[0], b.index(1)));
    };
    Value zeros = createFilled(b, getAsOpFoldResult(b.add(length, b.index(1))),
                               b.getZeroAttr(type));
    ranks = scanInParallel(b, {{getAsOpFoldResult(length)}, 0, type, read},
                           arith::AtomicRMWKind::addi, zeros, write);
  }
  Value operator[](Value position) const {
    return resizeInteger(b, tensor::ExtractOp::create(b, ranks, position),
                         b.getIndexType());
  }

private:
  KernelBuilder &b;
  Value ranks;
};
} // namespace

Values structured::lowerForGpu(KernelBuilder &b, NonzeroOp op) {
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getMask());
  Value length = countElements(b, sizes);
  auto isSet = [&](Value position) -> Value {
    return tensor::ExtractOp::create(b, op.getMask(),
                                     getCoordinates(b, position, sizes));
  };
  Ranks ranks(b, length, isSet);
  Value empty = tensor::EmptyOp::create(b, op.getType(), ranks[length]);
  return forEachThread(
      b, {length}, empty, [&](ValueRange at, ValueRange state) {
        auto write = [&] {
          Value rows = state[0], row = ranks[at[0]];
          for (auto [dim, index] :
               llvm::enumerate(getCoordinates(b, at[0], sizes)))
            rows = tensor::InsertOp::create(
                b, resizeInteger(b, index, b.getI64Type()), rows,
                ValueRange{row, b.index(dim)});
          return Values{rows};
        };
        return createIf(b, isSet(at[0]), write, state);
      });
}

/// For each element, the position of the first that equals it. A stable sort
/// puts that one at the head of their run.
static Value findFirstOccurrences(KernelBuilder &b, Value input) {
  Type element = getElementTypeOrSelf(input);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  auto getKey = [&](ValueRange at) {
    return getSortKey(b, tensor::ExtractOp::create(b, input, at),
                      /*isUnsigned=*/true, /*isDescending=*/false);
  };
  Lines lines{getSizes(b, input), 0, b.getIntegerType(bits), getKey};
  SortedKeys sorted(b, lines, b.index(bits));

  Type type = getCountType(b, lines.getLength(b));
  auto getHead = [&](ValueRange at) {
    Value one = b.index(1), key = sorted.getKey(at);
    Value isHead = arith::CmpIOp::create(
        b, Predicate::ne, key, sorted.getKey(b.sub(b.max(at[0], one), one)));
    if (element.isFloat()) {
      Value value = tensor::ExtractOp::create(b, input, sorted.getPosition(at));
      isHead = arith::OrIOp::create(
          b, isHead,
          arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value));
    }
    return resizeInteger(
        b, arith::SelectOp::create(b, isHead, at[0], b.index(0)), type);
  };
  auto write = [&](Value dest, ValueRange at, Value, Value head) -> Value {
    Value first = sorted.getPosition(resizeInteger(b, head, b.getIndexType()));
    return tensor::InsertOp::create(b, first, dest, sorted.getPosition(at));
  };
  return scanInParallel(
      b, {lines.sizes, 0, type, getHead}, arith::AtomicRMWKind::maxu,
      tensor::EmptyOp::create(b, lines.sizes, b.getIndexType()), write);
}

Values structured::lowerForGpu(KernelBuilder &b, UniqueOp op) {
  Value input = op.getInput(), firsts = findFirstOccurrences(b, input);
  SmallVector<OpFoldResult> sizes = getSizes(b, input);
  Value length = countElements(b, sizes);
  auto isFirst = [&](Value position) -> Value {
    return arith::CmpIOp::create(b, Predicate::eq,
                                 tensor::ExtractOp::create(b, firsts, position),
                                 position);
  };
  Ranks ranks(b, length, isFirst);
  Type positionType = op.getPositions().getType().getElementType();
  Values results = {
      tensor::EmptyOp::create(b, ArrayRef<OpFoldResult>(ranks[length]),
                              getElementTypeOrSelf(input)),
      tensor::EmptyOp::create(b, sizes, positionType)};
  return forEachThread(
      b, sizes, results, [&](ValueRange at, ValueRange state) -> Values {
        Value rank = ranks[tensor::ExtractOp::create(b, firsts, at)];
        auto append = [&]() -> Values {
          return {tensor::InsertOp::create(
              b, tensor::ExtractOp::create(b, input, at), state[0], rank)};
        };
        return {createIf(b, isFirst(at[0]), append, state[0])[0],
                tensor::InsertOp::create(
                    b, resizeInteger(b, rank, positionType), state[1], at)};
      });
}

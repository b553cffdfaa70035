//===- Indexing.cpp - Expand gather and scatter ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "Tensors/Structured/Parallel.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::structured;

Values structured::lower(ImplicitLocOpBuilder &b, GatherOp op) {
  Location loc = b.getLoc();
  int64_t axis = op.getAxis(), batch = op.getBatch();
  int64_t rank = op.getType().getRank();
  int64_t numPicked = op.getIndices().getType().getRank() - batch;
  SmallVector<OpFoldResult> sizes = GatherOp::arrangeDims<OpFoldResult>(
      tensor::getMixedSizes(b, loc, op.getSource()),
      tensor::getMixedSizes(b, loc, op.getIndices()), axis, batch);
  Value limit = b.createOrFold<tensor::DimOp>(op.getSource(), axis);

  auto gather = [&]() -> Values {
    auto picked = llvm::to_vector(llvm::seq<unsigned>(batch));
    llvm::append_range(picked, llvm::seq<unsigned>(axis, axis + numPicked));
    AffineMap maps[] = {
        AffineMap::getMultiDimMapWithTargets(rank, picked, b.getContext()),
        b.getMultiDimIdentityMap(rank)};
    Value last = b.createOrFold<arith::SubIOp>(limit, getIndex(b, 1));
    Value empty =
        tensor::EmptyOp::create(b, sizes, op.getType().getElementType());
    auto body = [&](OpBuilder &, Location, ValueRange arguments) {
      Value index =
          arith::IndexCastOp::create(b, b.getIndexType(), arguments[0]);
      index = arith::MaxSIOp::create(b, index, getIndex(b, 0));
      index = arith::MinSIOp::create(b, index, last);
      Values at;
      for (int64_t dim : llvm::seq(rank))
        if (dim < axis || dim >= axis + numPicked)
          at.push_back(linalg::IndexOp::create(b, dim));
      at.insert(at.begin() + axis, index);
      Value element = tensor::ExtractOp::create(b, op.getSource(), at);
      linalg::YieldOp::create(b, element);
    };
    SmallVector<utils::IteratorType> iterators(rank,
                                               utils::IteratorType::parallel);
    return linalg::GenericOp::create(b, empty.getType(), op.getIndices(), empty,
                                     maps, iterators, body)
        .getResults();
  };
  Value zeros =
      createFilled(b, sizes, b.getZeroAttr(op.getType().getElementType()));
  return createIf(
      b, b.createOrFold<arith::CmpIOp>(Predicate::ne, limit, getIndex(b, 0)),
      gather, zeros);
}

static Value combine(ImplicitLocOpBuilder &b, Reduction reduction, Value x,
                     Value y) {
  return arith::getReductionOp(getArithKind(reduction, x.getType()), b,
                               b.getLoc(), x, y);
}

static Value updateElement(ImplicitLocOpBuilder &b, ScatterOp op, Value dest,
                           ValueRange to, ValueRange from) {
  Value update = tensor::ExtractOp::create(b, op.getUpdates(), from);
  if (std::optional<Reduction> reduction = op.getReduction())
    update =
        combine(b, *reduction, tensor::ExtractOp::create(b, dest, to), update);
  return tensor::InsertOp::create(b, update, dest, to);
}

namespace {
/// The part of a tensor whose first coordinates are fixed.
struct Slice {
  Slice(Builder &b, ValueRange at, ArrayRef<OpFoldResult> rest)
      : offsets(getAsOpFoldResult(at)), sizes(at.size(), b.getIndexAttr(1)),
        strides(at.size() + rest.size(), b.getIndexAttr(1)) {
    offsets.append(rest.size(), b.getIndexAttr(0));
    llvm::append_range(sizes, rest);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};
} // namespace

/// A linalg op combines the slices, so that they are vectorised.
static Value updateSlice(ImplicitLocOpBuilder &b, ScatterOp op, Value dest,
                         ValueRange to, ValueRange from,
                         ArrayRef<OpFoldResult> sizes) {
  RankedTensorType type =
      op.getType().clone(op.getType().getShape().drop_front(to.size()));
  auto extract = [&](Value source, const Slice &slice) -> Value {
    return tensor::ExtractSliceOp::create(b, type, source, slice.offsets,
                                          slice.sizes, slice.strides);
  };
  Slice target(b, to, sizes);
  Value update = extract(op.getUpdates(), Slice(b, from, sizes));
  if (std::optional<Reduction> reduction = op.getReduction()) {
    SmallVector<AffineMap> maps(2, b.getMultiDimIdentityMap(sizes.size()));
    SmallVector<utils::IteratorType> iterators(sizes.size(),
                                               utils::IteratorType::parallel);
    Value old = extract(dest, target);
    update =
        linalg::GenericOp::create(b, type, update, old, maps, iterators,
                                  [&](OpBuilder &, Location, ValueRange x) {
                                    linalg::YieldOp::create(
                                        b, combine(b, *reduction, x[1], x[0]));
                                  })
            .getResult(0);
  }
  return tensor::InsertSliceOp::create(b, update, dest, target.offsets,
                                       target.sizes, target.strides);
}

/// The coordinates that an update goes to, and whether they are in range.
static std::pair<Values, Value> getTarget(ImplicitLocOpBuilder &b, ScatterOp op,
                                          ValueRange from) {
  Values to;
  Value fits = arith::ConstantIntOp::create(b, 1, /*width=*/1);
  Line line{from, static_cast<int64_t>(from.size())};
  for (int64_t dim : llvm::seq(op.getNumCoordinates())) {
    to.push_back(arith::IndexCastOp::create(
        b, b.getIndexType(),
        tensor::ExtractOp::create(b, op.getIndices(),
                                  line.at(getIndex(b, dim)))));
    Value limit = b.createOrFold<tensor::DimOp>(op.getDest(), dim);
    fits = b.createOrFold<arith::AndIOp>(
        fits, arith::CmpIOp::create(b, Predicate::ult, to.back(), limit));
  }
  return {to, fits};
}

/// Applies `update(dest, to, from)` to the updates whose coordinates are in
/// range, in their order.
static Values
forEachUpdate(ImplicitLocOpBuilder &b, ScatterOp op, Value dest,
              function_ref<Value(Value, ValueRange, ValueRange)> update) {
  auto apply = [&](const Line &line, ValueRange state) {
    auto [to, fits] = getTarget(b, op, line.others);
    return createIf(
        b, fits, [&] { return Values{update(state[0], to, line.others)}; },
        state);
  };
  return forEachLine(b, op.getIndices(),
                     op.getIndices().getType().getRank() - 1, dest, apply);
}

static bool changesNothing(ScatterOp op) {
  return llvm::is_contained(op.getType().getShape(), 0) ||
         llvm::is_contained(op.getUpdates().getType().getShape(), 0);
}

Values structured::lower(ImplicitLocOpBuilder &b, ScatterOp op) {
  if (changesNothing(op))
    return {op.getDest()};
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getDest());
  ArrayRef<OpFoldResult> rest =
      ArrayRef(sizes).drop_front(op.getNumCoordinates());
  return forEachUpdate(
      b, op, op.getDest(), [&](Value dest, ValueRange to, ValueRange from) {
        return rest.empty() ? updateElement(b, op, dest, to, from)
                            : updateSlice(b, op, dest, to, from, rest);
      });
}

static Values joinCoordinates(Values start, ValueRange rest) {
  llvm::append_range(start, rest);
  return start;
}

/// The updates are sorted by their targets, and a scan combines each target's.
/// Unlike atomics, that gives the same bits in every run.
Values structured::lowerForGpu(KernelBuilder &b, ScatterOp op) {
  constexpr int64_t fewUpdates = 32;
  if (changesNothing(op))
    return {op.getDest()};
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getDest()),
                            updates = getSizes(b, op.getIndices());
  updates.pop_back();
  ArrayRef<OpFoldResult> targets =
                             ArrayRef(sizes).take_front(op.getNumCoordinates()),
                         rest = ArrayRef(sizes).drop_front(targets.size());
  Value count = countElements(b, updates),
        targetCount = countElements(b, targets);
  if (getConstantIntValue(count).value_or(INT64_MAX) <= fewUpdates)
    return forEachThread(
        b, rest, op.getDest(), [&](ValueRange at, ValueRange state) {
          return forEachUpdate(
              b, op, state[0], [&](Value dest, ValueRange to, ValueRange from) {
                return updateElement(b, op, dest, joinCoordinates(to, at),
                                     joinCoordinates(from, at));
              });
        });

  // An update that is out of range goes behind all others.
  Type keyType = getCountType(b, targetCount);
  auto getKey = [&](ValueRange at) {
    auto [to, fits] = getTarget(b, op, getCoordinates(b, at[0], updates));
    Value key = b.index(0);
    for (auto [size, index] : llvm::zip_equal(targets, to))
      key = b.add(b.mul(key, countElements(b, size)), index);
    return resizeInteger(b, arith::SelectOp::create(b, fits, key, targetCount),
                         keyType);
  };
  Lines lines{{getAsOpFoldResult(count)}, 0, keyType, getKey};
  SortedKeys sorted(
      b, lines,
      b.sub(b.index(64),
            b.createOrFold<math::CountLeadingZerosOp>(targetCount)));

  auto getRow = [&](Value position) {
    return resizeInteger(b, sorted.getKey(position), b.getIndexType());
  };
  auto read = [&](ValueRange at) -> Value {
    Values from = getCoordinates(b, sorted.getPosition(at[0]), updates);
    return tensor::ExtractOp::create(b, op.getUpdates(),
                                     joinCoordinates(from, at.drop_front()));
  };
  std::optional<Reduction> reduction = op.getReduction();
  // The last update of a run writes for all of it.
  auto write = [&](Value dest, ValueRange at, Value, Value total) {
    Value one = b.index(1), row = getRow(at[0]),
          next = b.min(b.add(at[0], one), b.sub(count, one));
    Value isLast = arith::OrIOp::create(
        b, arith::CmpIOp::create(b, Predicate::eq, next, at[0]),
        arith::CmpIOp::create(b, Predicate::ne, getRow(next), row));
    auto store = [&]() -> Values {
      Values to =
          joinCoordinates(getCoordinates(b, row, targets), at.drop_front());
      Value value = reduction
                        ? combine(b, *reduction,
                                  tensor::ExtractOp::create(b, dest, to), total)
                        : read(at);
      return {tensor::InsertOp::create(b, value, dest, to)};
    };
    Value fits = arith::CmpIOp::create(b, Predicate::ult, row, targetCount);
    return createIf(b, arith::AndIOp::create(b, isLast, fits), store, dest)[0];
  };
  lines = {lines.sizes, 0, op.getType().getElementType(), read};
  llvm::append_range(lines.sizes, rest);
  if (reduction)
    return {scanInParallel(b, lines, getArithKind(*reduction, lines.element),
                           op.getDest(), write, getRow)};
  return forEachThread(b, lines.sizes, op.getDest(),
                       [&](ValueRange at, ValueRange state) {
                         return Values{write(state[0], at, {}, {})};
                       });
}

//===- Indexing.cpp - Expand gather and scatter ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Structured/Expansions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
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

/// Applies `update(dest, to, from)` to the updates whose coordinates are in
/// range and that `takes` accepts, in their order.
static Values
forEachUpdate(ImplicitLocOpBuilder &b, ScatterOp op, Value dest,
              function_ref<Value(ValueRange)> takes,
              function_ref<Value(Value, ValueRange, ValueRange)> update) {
  auto apply = [&](const Line &line, ValueRange state) {
    Values to;
    Value fits = arith::ConstantIntOp::create(b, 1, /*width=*/1);
    for (int64_t dim : llvm::seq(op.getNumCoordinates())) {
      to.push_back(arith::IndexCastOp::create(
          b, b.getIndexType(),
          tensor::ExtractOp::create(b, op.getIndices(),
                                    line.at(getIndex(b, dim)))));
      Value limit = b.createOrFold<tensor::DimOp>(op.getDest(), dim);
      fits = b.createOrFold<arith::AndIOp>(
          fits, arith::CmpIOp::create(b, Predicate::ult, to.back(), limit));
    }
    if (takes)
      fits = b.createOrFold<arith::AndIOp>(fits, takes(to));
    return createIf(
        b, fits, [&] { return Values{update(state[0], to, line.others)}; },
        state);
  };
  return forEachLine(b, op.getIndices(),
                     op.getIndices().getType().getRank() - 1, dest, apply);
}

/// Each iteration owns one element of the slices in one bucket of the
/// coordinates, and goes through all updates. Unlike atomics, that keeps their
/// order.
static Values scatterInParallel(ImplicitLocOpBuilder &b, ScatterOp op,
                                ArrayRef<OpFoldResult> rest) {
  constexpr int64_t enoughThreads = 1 << 14, maxBuckets = 1024;
  auto count = [](ArrayRef<int64_t> shape) {
    return ShapedType::isStaticShape(shape) ? ShapedType::getNumElements(shape)
                                            : maxBuckets;
  };
  ArrayRef<int64_t> shape = op.getType().getShape();
  int64_t buckets = std::clamp<int64_t>(
      std::min({enoughThreads / count(shape.take_back(rest.size())),
                count(shape.drop_back(rest.size())),
                count(op.getIndices().getType().getShape().drop_back())}),
      1, maxBuckets);
  SmallVector<OpFoldResult> sizes = {b.getIndexAttr(buckets)};
  llvm::append_range(sizes, rest);
  return forEachIndex(
      b, sizes, op.getDest(), [&](ValueRange at, ValueRange state) {
        markIndependent(at);
        auto isInBucket = [&](ValueRange to) -> Value {
          Value flat = getIndex(b, 0);
          for (auto [dim, index] : llvm::enumerate(to))
            flat = b.createOrFold<arith::AddIOp>(
                b.createOrFold<arith::MulIOp>(
                    flat, b.createOrFold<tensor::DimOp>(op.getDest(), dim)),
                index);
          return arith::CmpIOp::create(
              b, Predicate::eq,
              b.createOrFold<arith::RemUIOp>(flat, getIndex(b, buckets)),
              at[0]);
        };
        auto update = [&](Value dest, ValueRange to, ValueRange from) {
          auto extend = [&](Values start) {
            llvm::append_range(start, at.drop_front());
            return start;
          };
          return updateElement(b, op, dest, extend(to), extend(from));
        };
        return forEachUpdate(b, op, state[0], isInBucket, update);
      });
}

Values structured::lower(ImplicitLocOpBuilder &b, ScatterOp op,
                         bool inParallel) {
  if (llvm::is_contained(op.getType().getShape(), 0) ||
      llvm::is_contained(op.getUpdates().getType().getShape(), 0))
    return {op.getDest()};
  SmallVector<OpFoldResult> sizes = getSizes(b, op.getDest());
  ArrayRef<OpFoldResult> rest =
      ArrayRef(sizes).drop_front(op.getNumCoordinates());
  if (inParallel)
    return scatterInParallel(b, op, rest);
  return forEachUpdate(b, op, op.getDest(), nullptr,
                       [&](Value dest, ValueRange to, ValueRange from) {
                         return rest.empty()
                                    ? updateElement(b, op, dest, to, from)
                                    : updateSlice(b, op, dest, to, from, rest);
                       });
}

//===- Scatters.cpp - Scatters, segments and counts -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev::tf;

static Lowering tensorScatter(Update update) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(coordinates, checkCoordinates(op, op.operands[0], op.operands[1]));
    return scatter(op, op.operands[0], coordinates, op.operands[2], update);
  };
}

static Lowered lowerScatterNd(OpImporter &op) {
  PDEV_TRY(sizes, getShapeOperand(op, 2));
  Tensor updates = op.operands[1],
         zeros = op.fill(sizes, op.constant(updates, 0));
  PDEV_TRY(coordinates, checkCoordinates(op, zeros, op.operands[0]));
  return scatter(op, zeros, coordinates, updates, {Combiner::Sum});
}

static Tensor asCoordinates(OpImporter &op, const Tensor &rows) {
  return op.insertUnitDim(rows, rows.getRank());
}

/// A tensor of `count` rows, each like a slice of `data` that `rows` indexes.
static FailureOr<Tensor> createRows(OpImporter &op, OpFoldResult count,
                                    const Tensor &rows, const Tensor &data,
                                    const Scalar &value) {
  if (rows.getRank() > data.getRank())
    return op.error() << "has indices of a higher rank than its data";
  Sizes sizes = {count};
  llvm::append_range(
      sizes,
      ArrayRef<OpFoldResult>(op.getSizes(data)).drop_front(rows.getRank()));
  if (failed(requireValidShape(op, sizes)))
    return failure();
  return op.fill(sizes, value);
}

/// Combines each row of `data` into the one that `ids` names, from `start` on.
/// Unlike in a scatter op, a NaN wins a maximum or a minimum.
static FailureOr<Tensor> combineSegments(OpImporter &op, const Tensor &data,
                                         const Tensor &ids, const Scalar &count,
                                         Combiner combiner,
                                         const Scalar &start) {
  PDEV_TRY(dest, createRows(op, count.asSize(), ids, data, start));
  Sizes sizes = op.getSizes(ids);
  llvm::append_range(sizes, llvm::drop_begin(op.getSizes(dest)));
  if (failed(requireSizes(op, data, sizes)))
    return failure();
  return op.scatter(dest, asCoordinates(op, ids), data, combiner);
}

/// What an unsorted segment starts from. TensorFlow takes no infinity for it.
static Scalar getFiniteStart(OpImporter &op, const Tensor &data,
                             Combiner combiner) {
  if (combiner == Combiner::Max || combiner == Combiner::Min)
    return getExtreme(op, data, combiner == Combiner::Min);
  return op.constant(data, combiner == Combiner::Product ? 1 : 0);
}

static Lowering segments(Combiner combiner) {
  return [=](OpImporter &op) -> Lowered {
    Tensor data = op.operands[0];
    PDEV_TRY(count, getIndexOperand(op, 2));
    // A negative segment is dropped.
    Tensor ids = op.map(op.operands[1], [&](ArrayRef<Scalar> x) {
      Scalar id = convert(x[0], op.getIndexType());
      op.check(id < count, "segment {} is not in [0, {})",
               ValueRange{id, count});
      return x[0];
    });
    return combineSegments(op, data, ids, count, combiner,
                           getFiniteStart(op, data, combiner));
  };
}

/// Checks that no id is negative, or less than the one before it.
static Tensor checkSorted(OpImporter &op, const Tensor &ids) {
  Sizes sizes = op.getSizes(ids);
  Scalar first = min(op.size(sizes[0]), 1);
  OpFoldResult rest = (op.size(sizes[0]) - first).asSize();
  Tensor previous = op.insert(op.slice(ids, 0, op.getIndexAttr(0), rest),
                              op.fill(sizes, op.constant(ids, 0)),
                              {{first.asSize()}, {rest}, {1}});
  return op.map({ids, previous}, [&](ArrayRef<Scalar> x) {
    op.check(x[0] >= 0, "segment {} is negative", x[0].value);
    op.check((x[0] >= x[1]) | (x[0] < 0),
             "segment ids must be sorted, but {} follows {}",
             ValueRange{x[0], x[1]});
    return x[0];
  });
}

/// The greatest id gives the number of segments.
static Lowering sortedSegments(Combiner combiner, bool isMean = false) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(1, 1, 1)))
      return failure();
    Tensor data = op.operands[0], ids = checkSorted(op, op.operands[1]);
    Scalar last =
        op.getElement(op.reduce(op.operands[1], 0, Combiner::Max), {});
    Scalar count = op.size(
        evaluateSize(op, convert(max(last, -1), op.getIndexType()) + 1));
    Scalar start = getFiniteStart(op, data, combiner);
    if (start.isFloat() && combiner == Combiner::Max)
      start = start.like(-INFINITY);
    if (start.isFloat() && combiner == Combiner::Min)
      start = start.like(INFINITY);
    PDEV_TRY(totals, combineSegments(op, data, ids, count, combiner, start));
    Scalar one = convert(op.size(1), op.getI64Type());
    PDEV_TRY(counts, combineSegments(op, op.fill(op.getSizes(ids), one), ids,
                                     count, Combiner::Sum, one.like(0)));
    return op.generate(
        op.getSizes(totals),
        {{totals, op.getLoops(0, totals.getRank())}, {counts, {0}}},
        [&](ArrayRef<Scalar> x) {
          Scalar value =
              isMean ? x[0] / convert(max(x[1], 1), totals.getElementType())
                     : x[0];
          return select(x[1] > 0, value, combiner == Combiner::Product ? 1 : 0);
        });
  });
}

static Lowered lowerDynamicPartition(OpImporter &op) {
  Tensor data = op.operands[0], ids = op.operands[1];
  if (failed(op.requireRank(0, ids.getRank())))
    return failure();
  Sizes sizes = op.getSizes(data);
  ArrayRef<OpFoldResult> listed = ArrayRef(sizes).take_front(ids.getRank());
  if (failed(requireSizes(op, ids, listed)))
    return failure();
  Sizes merged = {op.product(listed).asSize()};
  llvm::append_range(merged, ArrayRef(sizes).drop_front(listed.size()));
  ids = op.reshape(
      op.checkIndices(ids, op.getIndexAttr(op.getNumResults()), "partition"),
      merged.front());
  SmallVector<Tensor> parts;
  for (unsigned part : llvm::seq(op.getNumResults())) {
    Tensor mask = op.map(ids, [&](ArrayRef<Scalar> x) { return x[0] == part; });
    PDEV_TRY(rows,
             gather(op, op.reshape(data, merged), findTrue(op, mask), 0, 0));
    parts.push_back(rows);
  }
  return parts;
}

static Lowered lowerDynamicStitch(OpImporter &op) {
  size_t half = op.operands.size() / 2;
  ArrayRef<Tensor> indices = ArrayRef(op.operands).take_front(half),
                   data = ArrayRef(op.operands).drop_front(half);
  if (data.size() != half)
    return op.error() << "needs as many indices as data";
  Scalar last = convert(op.size(-1), op.getI32Type());
  for (auto [rows, values] : llvm::zip_equal(indices, data)) {
    if (!rows.getElementType().isSignlessInteger(32) ||
        values.getElementType() != data.back().getElementType())
      return op.error() << "needs i32 indices, and data of one type";
    last =
        max(last, op.getElement(op.reduce(rows, op.getLoops(0, rows.getRank()),
                                          Combiner::Max),
                                {}));
  }
  OpFoldResult count = (convert(last, op.getIndexType()) + 1).asSize();
  PDEV_TRY(result,
           createRows(op, count, indices[0], data[0], op.constant(data[0], 0)));
  for (auto [rows, values] : llvm::zip_equal(indices, data)) {
    PDEV_TRY(next,
             scatter(op, result,
                     asCoordinates(op, op.checkIndices(rows, count, "index")),
                     values, {}));
    result = next;
  }
  return result;
}

static Lowered lowerInvertPermutation(OpImporter &op) {
  if (failed(op.requireRank(0, 1, 1)))
    return failure();
  Tensor order = op.operands[0];
  Sizes sizes = op.getSizes(order);
  Tensor places = op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    return convert(op.position(0), order.getElementType());
  });
  Tensor inverse =
      op.scatter(op.fill(sizes, op.constant(order, -1)),
                 asCoordinates(op, op.checkIndices(order, sizes[0], "index")),
                 places, std::nullopt);
  return op.map(inverse, [&](ArrayRef<Scalar> x) {
    op.check(x[0] >= 0, "is not a permutation, since it lacks {}",
             op.position(0).value);
    return x[0];
  });
}

/// Counts the values of a vector, or of each row of a matrix. Weights count
/// unless there are none, and values beyond the last bin are dropped.
static Lowered countValues(OpImporter &op, const Tensor &values, Tensor weights,
                           bool isBinary) {
  PDEV_TRY(numBins, getIndexOperand(op, 1));
  Sizes sizes = op.getSizes(values), bins = sizes;
  bins.back() = numBins.asSize();
  if (failed(requireValidShape(op, bins)))
    return failure();
  if (isBinary || llvm::is_contained(weights.getShape(), 0))
    weights = op.fill(sizes, op.constant(weights, 1));
  int64_t rank = values.getRank();
  sizes.push_back(op.getIndexAttr(rank));
  Tensor coordinates = op.generate(
      sizes, {{values, op.getLoops(0, rank)}}, [&](ArrayRef<Scalar> x) {
        op.check(x[0] >= 0, "has the negative value {}", x[0].value);
        return select(op.position(rank) == op.size(rank - 1), x[0],
                      convert(op.position(0), x[0].getType()));
      });
  return scatter(op, op.fill(bins, op.constant(weights, 0)), coordinates,
                 weights, isBinary ? Update() : Update{Combiner::Sum});
}

static Lowered lowerBincount(OpImporter &op) {
  auto flatten = [&](const Tensor &input) {
    return op.reshape(input, op.product(op.getSizes(input)).asSize());
  };
  Tensor values = flatten(op.operands[0]);
  return countValues(op, values, flatten(op.operands[2]), /*isBinary=*/false);
}

static Lowered lowerDenseBincount(OpImporter &op) {
  if (failed(op.requireRank(0, 0, 2)))
    return failure();
  bool isBinary = op.getBool("binary_output");
  if (op.operands[0].getRank() == 0)
    for (unsigned index : {0, 2})
      op.operands[index] = op.insertUnitDim(op.operands[index], 0);
  return countValues(op, op.operands[0], op.operands[2], isBinary);
}

OpFamily mlir::pdev::tf::getScatterOps() {
  using enum Combiner;
  return {"Scatters",
          {
              {"ScatterNd", "iTi->T", Plain, lowerScatterNd},
              {"TensorScatterUpdate", "TiT->T", AllTypes, tensorScatter({})},
              {"TensorScatterAdd", "TiT->T", Plain, tensorScatter({Sum})},
              {"TensorScatterSub", "TiT->T", Numbers,
               tensorScatter({Sum, /*isNegated=*/true})},
              {"TensorScatterMax", "TiT->T", Plain, tensorScatter({Max})},
              {"TensorScatterMin", "TiT->T", Plain, tensorScatter({Min})},
              {"UnsortedSegmentSum", "Tii->T", Numbers,
               computeInF32(segments(Sum))},
              {"SegmentSum", "Ti->T", Numbers, sortedSegments(Sum)},
              {"SegmentMean", "Ti->T", Numbers,
               sortedSegments(Sum, /*isMean=*/true)},
              {"SegmentProd", "Ti->T", Numbers, sortedSegments(Product)},
              {"SegmentMax", "Ti->T", Numbers, sortedSegments(Max)},
              {"SegmentMin", "Ti->T", Numbers, sortedSegments(Min)},
              {"DynamicPartition", "Ti->T*", AllTypes, lowerDynamicPartition},
              {"ParallelDynamicStitch", "ia*T->T", Plain, lowerDynamicStitch},
              {"UnsortedSegmentProd", "Tii->T", Numbers, segments(Product)},
              {"UnsortedSegmentMax", "Tii->T", Numbers, segments(Max)},
              {"UnsortedSegmentMin", "Tii->T", Numbers, segments(Min)},
              {"DynamicStitch", "ia*T->T", Plain, lowerDynamicStitch},
              {"InvertPermutation", "i->i", Integers, lowerInvertPermutation},
              {"Bincount", "iiT->T", Numbers, lowerBincount},
              {"DenseBincount", "iiT->T", Numbers, lowerDenseBincount},
          }};
}

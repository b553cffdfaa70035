//===- Searches.cpp - Finding, ranking and sorting ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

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

static Lowered lowerUniqueWithCounts(OpImporter &op) {
  PDEV_TRY(results, lowerUnique(op));
  Tensor positions = results[1];
  results.push_back(
      op.scatter(op.fill(op.getSizes(results[0]), op.constant(positions, 0)),
                 op.insertUnitDim(positions, 1),
                 op.fill(op.getSizes(positions), op.constant(positions, 1)),
                 Combiner::Sum));
  return results;
}

/// The first position of the extreme. NaN loses against every number.
static Lowering extremePosition(Combiner combiner) {
  return [=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    Type type = op.getResultType().getElementType();
    PDEV_TRY(axis, op.getAxisOperand(1, input.getRank()));
    Sizes sizes = op.getSizes(input);
    if (type.isFloat() || type.isInteger(1))
      return op.error() << "must give integers";
    if (failed(require(op, op.size(sizes[axis]) > 0,
                       "needs an axis that is not empty")))
      return failure();
    auto withoutNaN = [&](const Scalar &x) {
      return x.isFloat()
                 ? select(abs(x) <= INFINITY, x,
                          combiner == Combiner::Max ? -INFINITY : INFINITY)
                 : x;
    };
    Tensor extremes = op.reduce(
        op.map(input, [&](ArrayRef<Scalar> x) { return withoutNaN(x[0]); }),
        axis, combiner);
    SmallVector<int64_t> all = op.getLoops(0, input.getRank()), others = all;
    llvm::erase(others, axis);
    Tensor candidates = op.generate(
        sizes, {{input, all}, {extremes, others}}, [&](ArrayRef<Scalar> x) {
          Scalar at = convert(op.position(axis), type);
          return select(withoutNaN(x[0]) == x[1], at,
                        convert(op.size(sizes[axis]) - 1, type));
        });
    return op.reduce(candidates, axis, Combiner::Min);
  };
}

static Lowered lowerTopK(OpImporter &op) {
  // Without `sorted`, any order will do.
  op.getBool("sorted");
  if (failed(op.requireRank(0, 1)))
    return failure();
  Tensor input = op.operands[0];
  int64_t axis = input.getRank() - 1;
  PDEV_TRY(k, getIndexOperand(op, 1));
  Scalar size = op.size(op.getSizes(input)[axis]);
  if (failed(require(op, (k >= 0) & (k <= size),
                     "cannot take the top {} of {} elements", {k, size})))
    return failure();
  if (std::optional<int64_t> count = getConstantIntValue(k.value);
      count && !input.getType().isDynamicDim(axis)) {
    SmallVector<int64_t> shape(input.getShape());
    shape.back() = *count;
    auto top = TopKOp::create(
        op, input.getType().clone(shape),
        RankedTensorType::get(shape, op.getResultType(1).getElementType()),
        input, input.isUnsigned);
    return SmallVector<Tensor>{input.like(top.getValues()),
                               {top.getPositions()}};
  }
  auto sort = SortOp::create(
      op, input.getType(),
      input.getType().clone(op.getResultType(1).getElementType()), input, axis,
      /*descending=*/true, input.isUnsigned);
  auto takeTop = [&](const Tensor &sorted) {
    return op.slice(sorted, axis, op.getIndexAttr(0), k.asSize());
  };
  return SmallVector<Tensor>{takeTop(input.like(sort.getValues())),
                             takeTop({sort.getPositions()})};
}

/// False for a target out of range, and for predictions that are not finite.
static Lowered lowerInTopK(OpImporter &op) {
  Tensor predictions = op.operands[0], targets = op.operands[1];
  if (failed(op.requireRank(0, 2, 2)))
    return failure();
  Sizes sizes = op.getSizes(predictions);
  PDEV_TRY(k, getIndexOperand(op, 2));
  if (failed(requireSizes(op, targets, sizes[0])))
    return failure();
  Scalar numClasses = op.size(sizes[1]);
  k = min(k, numClasses);
  Tensor own = {GatherOp::create(
      op, predictions.getType().clone(predictions.getShape().front()),
      predictions, targets, 1, 1)};
  Tensor better = op.generate(
      sizes, {{predictions, {0, 1}}, {own, {0}}}, [&](ArrayRef<Scalar> x) {
        return convert(select(isFinite(x[0]),
                              convert(x[0] > x[1], op.getIndexType()),
                              numClasses),
                       op.getI64Type());
      });
  return op.map({op.reduce(better, 1, Combiner::Sum), targets},
                [&](ArrayRef<Scalar> x) {
                  Scalar target = convert(x[1], op.getIndexType());
                  return (convert(x[0], op.getIndexType()) < k) &
                         (target >= 0) & (target < numClasses);
                });
}

/// For how many of `length` positions `holds` is true, if those come first.
/// The binary search is unrolled, so that it can be part of a formula.
static Scalar bisect(OpImporter &op, OpFoldResult length,
                     function_ref<Scalar(const Scalar &)> holds) {
  Scalar count = op.size(0), limit = op.size(length);
  uint64_t longest = getConstantIntValue(length).value_or(INT32_MAX);
  for (auto step = static_cast<int64_t>(llvm::bit_floor(longest)); step > 0;
       step /= 2) {
    Scalar next = min(count + op.size(step), limit);
    count = select(holds(next - 1), next, count);
  }
  return count;
}

static Lowered lowerBucketize(OpImporter &op) {
  auto list = op.getAttribute<ArrayAttr>("boundaries");
  if (!list)
    return failure();
  SmallVector<double> boundaries;
  for (Attribute boundary : list) {
    if (!isa<FloatAttr>(boundary))
      return op.error() << "needs boundaries that are floats";
    boundaries.push_back(cast<FloatAttr>(boundary).getValueAsDouble());
  }
  if (!llvm::is_sorted(boundaries))
    return op.error() << "needs sorted boundaries";
  auto type = RankedTensorType::get(std::ssize(boundaries), op.getF64Type());
  Tensor table = {arith::ConstantOp::create(
      op, DenseElementsAttr::get(type, ArrayRef(boundaries)))};
  return op.map(op.operands, [&](ArrayRef<Scalar> x) {
    // TensorFlow compares an integer as an f32.
    Scalar value =
        convert(x[0].isFloat() ? x[0] : convert(x[0], op.getF32Type()),
                op.getF64Type());
    return convert(bisect(op, op.getIndexAttr(std::ssize(boundaries)),
                          [&](const Scalar &at) {
                            return (value < op.extract(table, at.value)) == 0;
                          }),
                   op.getResultType().getElementType());
  });
}

static Lowering sortedBound(bool isUpper) {
  return [=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(0, 2, 2)) || failed(op.requireRank(1, 2, 2)))
      return failure();
    Tensor sorted = op.operands[0], values = op.operands[1];
    Sizes sizes = op.getSizes(sorted);
    if (failed(
            op.requireEqual(sizes[0], op.getSizes(values)[0], "batch sizes")))
      return failure();
    return op.map(values, [&](ArrayRef<Scalar> x) {
      return convert(
          bisect(op, sizes[1],
                 [&](const Scalar &at) {
                   Scalar entry =
                       op.extract(sorted, {op.position(0).value, at.value});
                   return isUpper ? (x[0] < entry) == 0 : entry < x[0];
                 }),
          op.getResultType().getElementType());
    });
  };
}

/// TensorFlow does not print a table's contents, so its handle is given them:
/// a row of sorted keys, and one of values. A float is its bits as an f64.
static FailureOr<Tensor> readTable(OpImporter &op) {
  auto variable = dyn_cast<VariableType>(op.operands[0].value.getType());
  auto type = variable ? cast<ShapedType>(variable.getValueType()) : nullptr;
  if (!type || type.getRank() != 2 || type.getDimSize(0) != 2 ||
      !type.getElementType().isSignlessInteger(64))
    return op.error() << "needs its table as a 2xNxi64 input, with the sorted "
                         "keys above their values";
  return readVariable(op, 0, op.getI64Type());
}

static Lowered lowerTableFind(OpImporter &op) {
  PDEV_TRY(table, readTable(op));
  Tensor keys = op.operands[1], otherwise = op.operands[2];
  int64_t size = table.getShape().back();
  return op.mapBroadcast({keys, otherwise}, [&](ArrayRef<Scalar> x) {
    if (size == 0)
      return x[1];
    auto read = [&](int64_t row, const Scalar &at) {
      return op.extract(table, {op.size(row).value, at.value});
    };
    Scalar key = convert(x[0], op.getI64Type());
    Scalar at = bisect(op, op.getIndexAttr(size - 1), [&](const Scalar &other) {
      return read(0, other) < key;
    });
    Scalar value =
        x[1].isFloat() ? bitcast(read(1, at), op.getF64Type()) : read(1, at);
    return select(read(0, at) == key,
                  convert(value, otherwise.getElementType()), x[1]);
  });
}

static Lowered lowerTableSize(OpImporter &op) {
  PDEV_TRY(table, readTable(op));
  return op.fill({},
                 convert(op.size(table.getShape().back()), op.getI64Type()));
}

OpFamily mlir::pdev::tf::getSearchOps() {
  return {"Searches",
          {
              {"Where", "T->i", Plain, lowerWhere},
              {"Unique", "T->Ti", Plain, lowerUnique},
              {"UniqueWithCounts", "T->Tii", Plain, lowerUniqueWithCounts},
              {"ArgMax", "Ti->a", Plain, extremePosition(Combiner::Max)},
              {"ArgMin", "Ti->a", Plain, extremePosition(Combiner::Min)},
              {"TopKV2", "Ti->Ti", Numbers, lowerTopK},
              {"InTopKV2", "Tii->b", Floats, lowerInTopK},
              {"Bucketize", "T->i", Numbers, lowerBucketize},
              {"LookupTableFindV2", "viT->T", Numbers, lowerTableFind},
              {"LookupTableSizeV2", "v->i", Numbers, lowerTableSize},
              {"LowerBound", "TT->i", Numbers, sortedBound(/*isUpper=*/false)},
              {"UpperBound", "TT->i", Numbers, sortedBound(/*isUpper=*/true)},
          }};
}

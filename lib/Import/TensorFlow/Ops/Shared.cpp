//===- Shared.cpp - What several op families need -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include <cmath>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

Lowering tf::unary(Scalar (*formula)(Scalar)) {
  return [=](OpImporter &op) {
    return op.map(op.operands,
                  [&](ArrayRef<Scalar> x) { return formula(x[0]); });
  };
}

Lowering tf::binary(Scalar (*formula)(Scalar, Scalar)) {
  return [=](OpImporter &op) -> Lowered {
    return op.mapBroadcast(
        op.operands, [&](ArrayRef<Scalar> x) { return formula(x[0], x[1]); });
  };
}

Value tf::choose(OpImporter &op, const Scalar &condition,
                 function_ref<Value()> then, function_ref<Value()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition.value))
    return *known ? then() : otherwise();
  Region branches[2];
  Value results[2];
  OpBuilder::InsertPoint outside = op.saveInsertionPoint();
  for (auto [branch, result, build] :
       llvm::zip_equal(branches, results, std::array{then, otherwise})) {
    op.createBlock(&branch);
    result = build();
  }
  Type type = joinShapes({cast<TensorType>(results[0].getType()),
                          cast<TensorType>(results[1].getType())});
  for (auto [branch, result] : llvm::zip_equal(branches, results)) {
    op.setInsertionPointToEnd(&branch.front());
    scf::YieldOp::create(op, castValue(op, op.getLoc(), type, result));
  }
  op.restoreInsertionPoint(outside);
  auto choice =
      scf::IfOp::create(op, type, condition.value, /*addThenBlock=*/false,
                        /*addElseBlock=*/false);
  for (auto [region, branch] : llvm::zip_equal(choice->getRegions(), branches))
    region.takeBody(branch);
  return choice.getResult(0);
}

Tensor tf::findTrue(OpImporter &op, const Tensor &mask) {
  Tensor rows{NonzeroOp::create(
      op, RankedTensorType::get({ShapedType::kDynamic, 1}, op.getI64Type()),
      mask)};
  return op.reshape(rows, op.getSizes(rows).front());
}

Scalar tf::isFinite(Scalar x) { return abs(x) < INFINITY; }

Scalar tf::getExtreme(OpImporter &op, const Tensor &tensor, bool isGreatest) {
  using enum arith::AtomicRMWKind;
  Type type = tensor.getType().getElementType();
  arith::AtomicRMWKind kind = type.isFloat()
                                  ? (isGreatest ? minimumf : maximumf)
                              : tensor.isUnsigned ? (isGreatest ? minu : maxu)
                                                  : (isGreatest ? mins : maxs);
  return {&op,
          arith::getIdentityValue(kind, type, op, op.getLoc(),
                                  /*useOnlyFiniteValue=*/true),
          tensor.isUnsigned};
}

LogicalResult tf::require(OpImporter &op, const Scalar &condition,
                          StringRef message, ArrayRef<Scalar> values) {
  if (!matchPattern(condition.value, m_Zero())) {
    op.check(condition, message, llvm::to_vector_of<Value>(values));
    return success();
  }
  std::string text;
  for (const Scalar &value : values) {
    auto [before, after] = message.split("{}");
    std::optional<int64_t> known = getConstantIntValue(value.value);
    text += before.str() + (known ? std::to_string(*known) : "?");
    message = after;
  }
  return op.error() << text << message;
}

LogicalResult tf::requireSizes(OpImporter &op, const Tensor &tensor,
                               ArrayRef<OpFoldResult> sizes) {
  auto shape = llvm::map_to_vector(sizes, [](OpFoldResult size) {
    return getConstantIntValue(size).value_or(ShapedType::kDynamic);
  });
  if (failed(verifyCompatibleShape(tensor.getShape(), shape)))
    return op.error() << "needs " << tensor.getType().clone(shape)
                      << ", but has " << tensor.getType();
  for (auto [actual, wanted] : llvm::zip_equal(op.getSizes(tensor), sizes))
    if (failed(op.requireEqual(actual, wanted, "sizes")))
      return failure();
  return success();
}

LogicalResult tf::requireValidShape(OpImporter &op,
                                    ArrayRef<OpFoldResult> sizes) {
  int64_t count = 1;
  for (OpFoldResult entry : sizes) {
    Scalar size = op.size(entry);
    if (failed(require(op, size >= 0, "has the negative size {}", size)))
      return failure();
    if (llvm::MulOverflow(
            count, std::max<int64_t>(getConstantIntValue(entry).value_or(1), 1),
            count))
      return op.error() << "would give too many elements";
  }
  return success();
}

OpFoldResult tf::evaluateSize(OpImporter &op, const Scalar &value) {
  Value size = convert(value, op.getIndexType());
  if (TypedAttr known = op.state.evaluator.getScalar(size))
    return known;
  return size;
}

FailureOr<Scalar> tf::getIndexOperand(OpImporter &op, unsigned index) {
  if (failed(op.getScalarOperand(index)))
    return failure();
  const Tensor &operand = op.operands[index];
  return op.getIndex(operand, SmallVector<int64_t>(operand.getRank(), 0));
}

FailureOr<Sizes> tf::getShapeOperand(OpImporter &op, unsigned index,
                                     std::optional<int64_t> rank) {
  PDEV_TRY(sizes, rank ? getPerAxisOperand(op, index, *rank)
                       : op.getSizesOperand(index));
  if (failed(requireValidShape(op, sizes)))
    return failure();
  return sizes;
}

FailureOr<Sizes> tf::getPerAxisOperand(OpImporter &op, unsigned index,
                                       int64_t rank) {
  PDEV_TRY(sizes, op.getSizesOperand(index));
  if (std::ssize(sizes) != rank)
    return op.error() << "operand " << index << " must have " << rank
                      << " entries, but has " << sizes.size();
  return sizes;
}

FailureOr<SmallVector<int64_t>>
tf::getAxesOperand(OpImporter &op, unsigned index, int64_t rank) {
  PDEV_TRY(axes, op.getConstantOperand(index));
  for (int64_t &axis : axes) {
    PDEV_TRY(normalized, op.normalizeAxis(axis, rank));
    axis = normalized;
  }
  llvm::sort(axes);
  if (llvm::adjacent_find(axes) != axes.end())
    return op.error() << "names an axis twice";
  return axes;
}

FailureOr<Tensor> tf::broadcastTo(OpImporter &op, const Tensor &input,
                                  ArrayRef<OpFoldResult> sizes) {
  if (input.getRank() > std::ssize(sizes))
    return op.error() << "cannot broadcast " << input.getType() << " to rank "
                      << sizes.size();
  for (auto [own, full] :
       llvm::zip_equal(input.getShape(), sizes.take_back(input.getRank())))
    if (ShapedType::isStatic(own) && own != 1 &&
        getConstantIntValue(full).value_or(own) != own)
      return op.error() << "cannot broadcast a dimension of size " << own
                        << " to " << *getConstantIntValue(full);
  return op.generate(sizes, op.broadcast(input, sizes),
                     [](ArrayRef<Scalar> x) { return x[0]; });
}

FailureOr<Tensor> tf::gather(OpImporter &op, const Tensor &source,
                             const Tensor &indices, int64_t axis,
                             int64_t batch) {
  if (batch < 0 || batch > axis || axis >= source.getRank() ||
      batch > indices.getRank())
    return op.error()
           << "needs batch_dims within the axis and the rank of the indices";
  Sizes sizes = op.getSizes(source), indexSizes = op.getSizes(indices);
  for (int64_t dim : llvm::seq(batch))
    if (failed(op.requireEqual(sizes[dim], indexSizes[dim], "batch sizes")))
      return failure();
  return op.gather(source, op.checkIndices(indices, sizes[axis], "index"), axis,
                   batch);
}

FailureOr<Tensor> tf::checkCoordinates(OpImporter &op, const Tensor &tensor,
                                       const Tensor &indices) {
  StringRef policies[] = {"", "DEFAULT", "ERROR", "IGNORE"};
  StringRef policy = policies[op.getChoice("bad_indices_policy", policies)];
  int64_t last = indices.getRank() - 1;
  if (last < 0 || indices.getType().isDynamicDim(last) ||
      indices.getShape()[last] > tensor.getRank())
    return op.error() << "needs indices that end in a static number of "
                         "coordinates, at most "
                      << tensor.getRank() << ", but has " << indices.getType();
  if (policy == "IGNORE")
    return indices;
  Sizes limits = op.getSizes(tensor);
  return op.map(indices, [&](ArrayRef<Scalar> x) {
    Scalar index = convert(x[0], op.getIndexType()), end = op.size(0);
    for (int64_t dim : llvm::seq(indices.getShape()[last]))
      end =
          select(op.position(last) == op.size(dim), op.size(limits[dim]), end);
    op.check((index >= 0) & (index < end), "index {} is not in [0, {})",
             ValueRange{index, end});
    return x[0];
  });
}

int64_t tf::countRowsPerBatch(OpImporter &op, const Tensor &tensor,
                              const Tensor &coordinates) {
  constexpr int64_t mostEvaluated = 1 << 20;
  RankedTensorType type = coordinates.getType();
  if (type.getRank() < 2 || !type.hasStaticShape() ||
      type.getShape().back() < 2 || type.getNumElements() == 0 ||
      type.getNumElements() > mostEvaluated || tensor.getShape()[0] < 2 ||
      type.getDimSize(0) % tensor.getShape()[0] != 0)
    return 0;
  // Looks past the check of the coordinates, which gives them back.
  Value given = coordinates;
  if (auto check = given.getDefiningOp<linalg::GenericOp>();
      check && check.getNumDpsInputs() == 1 &&
      check.getIndexingMapsArray().front().isIdentity() &&
      check.getBody()->back().getOperand(0) == check.getBody()->getArgument(0))
    given = check.getInputs().front();
  int64_t rows = type.getDimSize(0) / tensor.getShape()[0];
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  // It would remember every element.
  Evaluator evaluator;
  for (int64_t i = type.getNumElements(); (i -= type.getShape().back()) >= 0;) {
    SmallVector<int64_t> at = delinearize(i, strides);
    TypedAttr known = evaluator.getElement(given, at);
    if (!known || !isConstantIntValue(known, at.front() / rows))
      return 0;
  }
  return rows;
}

Tensor tf::groupRows(OpImporter &op, const Tensor &tensor, int64_t rows) {
  if (rows <= 1)
    return tensor;
  Sizes sizes = op.getSizes(tensor);
  sizes.front() = (op.size(sizes.front()) / op.size(rows)).asSize();
  sizes.insert(sizes.begin() + 1, op.getIndexAttr(rows));
  return op.reshape(tensor, sizes);
}

FailureOr<Tensor> tf::scatter(OpImporter &op, const Tensor &dest,
                              const Tensor &coordinates, Tensor updates,
                              Update update) {
  Sizes sizes = ScatterOp::arrangeDims<OpFoldResult>(
      op.getSizes(dest), op.getSizes(coordinates),
      coordinates.getShape().back());
  if (failed(requireSizes(op, updates, sizes)))
    return failure();
  if (update.isNegated)
    updates = op.map(updates, [](ArrayRef<Scalar> x) { return -x[0]; });
  // TensorFlow ignores an update that is NaN, but keeps a NaN that is there.
  bool isMax = update.combiner == Combiner::Max;
  if ((isMax || update.combiner == Combiner::Min) &&
      updates.getElementType().isFloat())
    updates = op.map(updates, [&](ArrayRef<Scalar> x) {
      return select(abs(x[0]) <= INFINITY, x[0], isMax ? -INFINITY : INFINITY);
    });
  int64_t rows = countRowsPerBatch(op, dest, coordinates);
  return op.scatter(dest, groupRows(op, coordinates, rows),
                    groupRows(op, updates, rows), update.combiner,
                    /*isBatched=*/rows > 0);
}

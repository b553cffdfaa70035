//===- OpImporter.cpp - What a lowering sees of its op --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"

#include "Common/DynamicSizes.h"
#include "Dialects.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

OpImporter::OpImporter(Operation *op, const OpBuilder &builder,
                       ArrayRef<Tensor> operands, FunctionImporter &state)
    : OpReader(op, builder), operands(operands), state(state) {}

/// Names with an underscore are notes between TensorFlow's own passes, and
/// types repeat what the operands and results say.
static bool isBookkeeping(NamedAttribute attribute) {
  auto list = dyn_cast<ArrayAttr>(attribute.getValue());
  return attribute.getName() == "device" ||
         attribute.getName().strref().starts_with("_") ||
         isa<TypeAttr>(attribute.getValue()) ||
         (list && llvm::all_of(list, llvm::IsaPred<TypeAttr>));
}

bool tf::fitsKind(const Tensor &value, Type declared) {
  if (value.length || !value.value)
    return value.length ? isList(declared) : isString(declared);
  if (isa<VariableType>(value.value.getType()))
    return isResource(declared);
  return getElementTypeOrSelf(value.value) ==
         getStorageType(getElementTypeOrSelf(declared));
}

/// Whether the attribute only counts the op's operands or results, correctly.
static bool isDerivedCount(Operation *op, NamedAttribute attribute) {
  auto integer = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!integer)
    return false;
  uint64_t count = integer.getValue().getLimitedValue();
  StringRef name = attribute.getName();
  if (name != "N")
    return llvm::is_contained({"num", "num_partitions", "num_split"}, name) &&
           count == op->getNumResults();
  StringRef kind = op->getName().stripDialect();
  unsigned all = op->getNumOperands();
  return count == (kind.starts_with("Concat")        ? all - 1
                   : kind.ends_with("DynamicStitch") ? all / 2
                                                     : all);
}

Lowered OpImporter::run(const Lowering &lower) {
  Lowered results = lower(*this);
  if (failed(results) || hasBadAttribute)
    return failure();
  for (NamedAttribute attribute : getUnreadAttributes())
    if (!isBookkeeping(attribute) && !isDerivedCount(op, attribute))
      return error() << "has the unsupported attribute " << attribute.getName();
  if (results->size() != getNumResults())
    return error() << "must have " << results->size() << " results";

  for (auto [index, result] : llvm::enumerate(*results)) {
    TensorType declared = getResultType(index);
    if (!fitsKind(result, declared))
      return error() << "cannot give a " << declared;
    Type element = declared.getElementType();
    if (isHandle(declared))
      continue;
    if (!areCompatible(declared.clone(getStorageType(element)),
                       result.getType()))
      return error() << "gives " << result.getType()
                     << " for these inputs, but is "
                     << "declared to give " << declared;
    result.isUnsigned = isStoredUnsigned(element);
    // TensorFlow may know sizes that the lowering does not.
    SmallVector<int64_t> shape(result.getShape());
    for (auto [dim, size] : llvm::enumerate(shape))
      if (ShapedType::isDynamic(size) && declared.hasRank())
        size = declared.getDimSize(dim);
    result.value =
        castValue(*this, getLoc(), result.getType().clone(shape), result);
  }
  return results;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

Scalar OpImporter::getElement(const Tensor &tensor, ArrayRef<int64_t> indices) {
  if (TypedAttr known = state.evaluator.getElement(tensor, indices))
    return {this, arith::ConstantOp::create(*this, known), tensor.isUnsigned};
  auto at =
      llvm::map_to_vector(indices, [&](int64_t i) { return size(i).value; });
  return {this, createOrFold<tensor::ExtractOp>(tensor.value, at),
          tensor.isUnsigned};
}

Scalar OpImporter::getIndex(const Tensor &tensor, ArrayRef<int64_t> indices) {
  if (!tensor.isUnsigned)
    if (Value found = findSize(*this, state.evaluator, tensor, indices))
      return size(found);
  return tf::convert(getElement(tensor, indices), getIndexType());
}

FailureOr<Scalar> OpImporter::getScalarOperand(unsigned index) {
  const Tensor &operand = operands[index];
  if (operand.getRank() != 0 && operand.getShape() != ArrayRef<int64_t>(1))
    return error() << "operand " << index << " must be a scalar, but is "
                   << operand.getType();
  return getElement(operand, SmallVector<int64_t>(operand.getRank(), 0));
}

FailureOr<Sizes> OpImporter::getSizesOperand(unsigned index) {
  RankedTensorType type = operands[index].getType();
  if (type.getRank() > 1 || !type.hasStaticShape() ||
      type.getNumElements() > static_cast<int64_t>(pd::maxRank))
    return error() << "operand " << index
                   << " must be a scalar or a vector of at most " << pd::maxRank
                   << " entries, but is " << type;
  Sizes sizes;
  for (int64_t i : llvm::seq(type.getNumElements()))
    sizes.push_back(
        getIndex(operands[index], ArrayRef(i).take_front(type.getRank()))
            .asSize());
  return sizes;
}

FailureOr<SmallVector<int64_t>> OpImporter::getConstantOperand(unsigned index) {
  PDEV_TRY(sizes, getSizesOperand(index));
  if (std::optional<SmallVector<int64_t>> values = getConstantIntValues(sizes))
    return *values;
  return errorWithoutConstant(index)
         << "operand " << index << " must be known at compile time";
}

InFlightDiagnostic OpImporter::errorWithoutConstant(unsigned operand) {
  InFlightDiagnostic diagnostic = error();
  diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(operand);
  return diagnostic;
}

FailureOr<int64_t> OpImporter::getAxisOperand(unsigned index, int64_t rank) {
  PDEV_TRY(values, getConstantOperand(index));
  if (values.size() != 1)
    return error() << "operand " << index << " must be one axis";
  return normalizeAxis(values.front(), rank);
}

FailureOr<int64_t> OpImporter::normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return error() << "has no axis " << axis << " in " << rank << " dimensions";
  return axis < 0 ? axis + rank : axis;
}

LogicalResult OpImporter::requireRank(unsigned index, int64_t least,
                                      std::optional<int64_t> most) {
  int64_t rank = operands[index].getRank();
  if (rank >= least && rank <= most.value_or(rank))
    return success();
  return error() << "operand " << index << " must have rank "
                 << (most == least  ? ""
                     : rank < least ? "at least "
                                    : "at most ")
                 << (rank < least ? least : *most) << ", but is "
                 << operands[index].getType();
}

LogicalResult OpImporter::requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                                       StringRef what) {
  if (isSameSize(lhs, rhs))
    return success();
  std::optional<int64_t> left = getConstantIntValue(lhs),
                         right = getConstantIntValue(rhs);
  if (left && right)
    return error() << "needs equal " << what << ", but has " << *left << " and "
                   << *right;
  Scalar x = size(lhs), y = size(rhs);
  check(x == y, ("needs equal " + what + ", but has {} and {}").str(),
        ValueRange{x, y});
  return success();
}

LogicalResult OpImporter::requireSameShape(const Tensor &lhs,
                                           const Tensor &rhs) {
  if (failed(verifyCompatibleShape(lhs.getShape(), rhs.getShape())))
    return error() << "needs equal shapes, but has " << lhs.getType() << " and "
                   << rhs.getType();
  for (auto [left, right] : llvm::zip_equal(getSizes(lhs), getSizes(rhs)))
    (void)requireEqual(left, right, "sizes");
  return success();
}

Tensor OpImporter::checkIndices(const Tensor &indices, OpFoldResult limit,
                                StringRef noun) {
  return map(indices, [&](ArrayRef<Scalar> x) {
    Scalar index = tf::convert(x[0], getIndexType()), end = size(limit);
    check((index >= 0) & (index < end), (noun + " {} is not in [0, {})").str(),
          ValueRange{index, end});
    return x[0];
  });
}

FailureOr<Tensor> OpImporter::mapBroadcast(ArrayRef<Tensor> inputs,
                                           Formula formula) {
  std::optional<Sizes> sizes = getBroadcastSizes(inputs);
  if (!sizes) {
    InFlightDiagnostic diagnostic = error() << "cannot broadcast ";
    llvm::interleave(
        inputs, [&](const Tensor &input) { diagnostic << input.getType(); },
        [&] { diagnostic << " with "; });
    return diagnostic;
  }
  auto accesses = llvm::map_to_vector(
      inputs, [&](const Tensor &input) { return broadcast(input, *sizes); });
  return generate(*sizes, accesses, formula);
}

Lowering tf::computeInF32(Lowering lower) {
  return [lower = std::move(lower)](OpImporter &op) {
    Type narrow = op.operands.front().getElementType();
    if (!narrow.isF16() && !narrow.isBF16())
      return lower(op);
    for (Tensor &operand : op.operands)
      if (operand.getElementType() == narrow)
        operand = op.convert(operand, op.getF32Type());
    Lowered results = lower(op);
    if (succeeded(results))
      for (Tensor &result : *results)
        if (result.getElementType().isFloat())
          result = op.convert(result, narrow);
    return results;
  };
}

//===- Evaluator.cpp - Elements that are known at compile time ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev::tf;

/// Shape arithmetic stays far below these.
constexpr unsigned maxDepth = 256;
constexpr int64_t maxReducedElements = 1024;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

TypedAttr Evaluator::getElement(Value tensor, ArrayRef<int64_t> indices) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || !tensor.getDefiningOp() ||
      depth > maxDepth)
    return {};
  for (auto [index, size] : llvm::zip_equal(indices, type.getShape()))
    if (index < 0 || index >= size)
      return {};
  std::pair key(tensor, linearize(indices, computeStrides(type.getShape())));
  if (auto known = elements.find(key); known != elements.end())
    return known->second;
  llvm::SaveAndRestore nesting(depth, depth + 1);
  TypedAttr element = computeElement(tensor, indices);
  return elements[key] = element;
}

TypedAttr Evaluator::computeElement(Value tensor, ArrayRef<int64_t> indices) {
  int64_t position = linearize(indices, computeStrides(getShape(tensor)));
  DenseElementsAttr constant;
  if (matchPattern(tensor, m_Constant(&constant)))
    return cast<TypedAttr>(constant.getValues<Attribute>()[position]);

  return llvm::TypeSwitch<Operation *, TypedAttr>(tensor.getDefiningOp())
      .Case([&](linalg::LinalgOp) {
        return runLinalg(cast<OpResult>(tensor), indices);
      })
      .Case([&](tensor::FromElementsOp op) {
        return getScalar(op.getOperand(position));
      })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          [&](Operation *op) -> TypedAttr {
            Value source = op->getOperand(0);
            if (!cast<ShapedType>(source.getType()).hasStaticShape())
              return {};
            return getElement(
                source,
                delinearize(position, computeStrides(getShape(source))));
          })
      .Case([&](tensor::ExtractSliceOp op) -> TypedAttr {
        if (op->getNumOperands() > 1 || op.getDroppedDims().any())
          return {};
        SmallVector<int64_t> at;
        for (auto [index, offset, stride] : llvm::zip_equal(
                 indices, op.getStaticOffsets(), op.getStaticStrides()))
          at.push_back(offset + index * stride);
        return getElement(op.getSource(), at);
      })
      .Case([&](tensor::ConcatOp op) -> TypedAttr {
        SmallVector<int64_t> at(indices);
        for (Value input : op.getInputs()) {
          int64_t size = getShape(input)[op.getDim()];
          if (ShapedType::isDynamic(size) || at[op.getDim()] < size)
            return getElement(input, at);
          at[op.getDim()] -= size;
        }
        return {};
      })
      .Default([](Operation *) { return TypedAttr(); });
}

TypedAttr Evaluator::runLinalg(OpResult result, ArrayRef<int64_t> indices) {
  auto op = cast<linalg::LinalgOp>(result.getOwner());
  AffineMap map = op.getIndexingMapMatchingResult(result);
  if (op.hasDynamicShape() || op->getNumResults() != 1 ||
      !map.isProjectedPermutation())
    return {};
  // The result's indices fix the parallel loops; the others run in full.
  SmallVector<int64_t> sizes = op.getStaticLoopRanges(), start(sizes.size());
  for (auto [axis, index] : llvm::enumerate(indices)) {
    start[map.getDimPosition(axis)] = index;
    sizes[map.getDimPosition(axis)] = 1;
  }
  int64_t count = computeProduct(sizes);
  if (count > maxReducedElements)
    return {};

  OpOperand *init = op.getDpsInitOperand(0);
  TypedAttr current = getElement(init->get(), indices);
  for (int64_t step : llvm::seq(count)) {
    SmallVector<int64_t> at = delinearize(step, computeStrides(sizes));
    for (auto [index, first] : llvm::zip_equal(at, start))
      index += first;
    Iteration iteration(op, at);
    iteration.values[op.getMatchingBlockArgument(init)] = current;
    current =
        getScalar(op.getBlock()->getTerminator()->getOperand(0), iteration);
  }
  return current;
}

TypedAttr Evaluator::getScalar(Value value) {
  Iteration none(nullptr, {});
  return getScalar(value, none);
}

TypedAttr Evaluator::getScalar(Value value, Iteration &iteration) {
  if (auto known = iteration.values.find(value);
      known != iteration.values.end())
    return known->second;
  TypedAttr result = computeScalar(value, iteration);
  return iteration.values[value] = result;
}

TypedAttr Evaluator::computeScalar(Value value, Iteration &iteration) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (argument.getOwner()->getParentOp() != iteration.op)
      return {};
    auto op = cast<linalg::LinalgOp>(iteration.op);
    OpOperand *input = op.getMatchingOpOperand(argument);
    if (op.isScalar(input))
      return getScalar(input->get());
    return getElement(input->get(), op.getMatchingIndexingMap(input).compose(
                                        iteration.indices));
  }

  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return IntegerAttr::get(value.getType(), iteration.indices[index.getDim()]);
  auto extract = dyn_cast<tensor::ExtractOp>(op);
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands().drop_front(extract ? 1 : 0)) {
    if (!operand.getType().isIntOrIndexOrFloat() ||
        !operands.emplace_back(getScalar(operand, iteration)))
      return {};
  }
  if (extract)
    return getElement(extract.getTensor(),
                      llvm::map_to_vector(operands, [](Attribute index) {
                        return cast<IntegerAttr>(index).getInt();
                      }));

  // A folder may rewrite its op, so it gets a copy.
  OwningOpRef<Operation *> copy = op->cloneWithoutRegions();
  SmallVector<OpFoldResult> results;
  if (op->getNumRegions() != 0 || failed(copy.get()->fold(operands, results)) ||
      results.empty())
    return {};
  OpFoldResult folded = results[cast<OpResult>(value).getResultNumber()];
  if (auto other = dyn_cast<Value>(folded))
    return getScalar(other, iteration);
  return dyn_cast<TypedAttr>(cast<Attribute>(folded));
}

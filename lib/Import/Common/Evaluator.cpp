//===- Evaluator.cpp - Elements that are known at compile time ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Evaluator.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

/// Shape arithmetic stays far below these.
constexpr unsigned maxEvaluationDepth = 256;
constexpr int64_t maxReducedElements = 1024;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// Null unless both are known integers.
static TypedAttr foldReduction(Reduction reduction, TypedAttr lhs,
                               TypedAttr rhs) {
  auto left = dyn_cast_or_null<IntegerAttr>(lhs),
       right = dyn_cast_or_null<IntegerAttr>(rhs);
  if (!left || !right)
    return {};
  APInt x = left.getValue(), y = right.getValue();
  switch (reduction) {
  case Reduction::Sum:
    return IntegerAttr::get(lhs.getType(), x + y);
  case Reduction::Prod:
    return IntegerAttr::get(lhs.getType(), x * y);
  case Reduction::Min:
    return x.slt(y) ? lhs : rhs;
  case Reduction::Max:
    return x.sgt(y) ? lhs : rhs;
  case Reduction::UMin:
    return x.ult(y) ? lhs : rhs;
  case Reduction::UMax:
    return x.ugt(y) ? lhs : rhs;
  }
  llvm_unreachable("unknown reduction");
}

static std::optional<int64_t> getIndex(Evaluator &evaluator, Value indices,
                                       ArrayRef<int64_t> at) {
  if (TypedAttr known = evaluator.getElement(indices, at))
    return cast<IntegerAttr>(known).getValue().trySExtValue();
  return std::nullopt;
}

static std::optional<Element> locate(Evaluator &evaluator, GatherOp op,
                                     ArrayRef<int64_t> indices) {
  size_t axis = op.getAxis(),
         numPicked = op.getIndices().getType().getRank() - op.getBatch();
  SmallVector<int64_t> picked(indices.take_front(op.getBatch()));
  llvm::append_range(picked, indices.slice(axis, numPicked));
  std::optional<int64_t> index = getIndex(evaluator, op.getIndices(), picked);
  if (!index)
    return {};
  SmallVector<int64_t> at(indices.take_front(axis));
  at.push_back(*index);
  llvm::append_range(at, indices.drop_front(axis + numPicked));
  return Element{op.getSource(), at};
}

static TypedAttr evaluate(Evaluator &evaluator, ScatterOp op,
                          ArrayRef<int64_t> indices) {
  ArrayRef<int64_t> listed = getShape(op.getIndices()).drop_back();
  if (ShapedType::isDynamicShape(listed) ||
      llvm::product_of(listed) > maxReducedElements)
    return {};
  TypedAttr current = evaluator.getElement(op.getDest(), indices);
  for (int64_t step : llvm::seq(llvm::product_of(listed))) {
    SmallVector<int64_t> at = delinearize(step, computeStrides(listed));
    bool hits = true;
    for (int64_t dim : llvm::seq(op.getNumCoordinates())) {
      at.push_back(dim);
      std::optional<int64_t> index = getIndex(evaluator, op.getIndices(), at);
      at.pop_back();
      if (!index)
        return {};
      hits &= *index == indices[dim];
    }
    if (!hits)
      continue;
    llvm::append_range(at, indices.drop_front(op.getNumCoordinates()));
    TypedAttr update = evaluator.getElement(op.getUpdates(), at);
    std::optional<Reduction> reduction = op.getReduction();
    current = reduction ? foldReduction(*reduction, current, update) : update;
  }
  return current;
}

static TypedAttr evaluate(Evaluator &evaluator, ScanOp op,
                          ArrayRef<int64_t> indices) {
  Type type = op.getType().getElementType();
  int64_t length = getShape(op)[op.getAxis()], own = indices[op.getAxis()];
  Reduction reduction = op.getReduction();
  if (type.isFloat() || length > maxReducedElements ||
      (reduction != Reduction::Sum && reduction != Reduction::Prod))
    return {};
  TypedAttr total =
      Builder(op).getIntegerAttr(type, reduction == Reduction::Sum ? 0 : 1);
  SmallVector<int64_t> at(indices);
  for (int64_t index : llvm::seq(length)) {
    at[op.getAxis()] = index;
    if (index == own ? !op.getExclusive() : (index > own) == op.getReverse())
      total = foldReduction(reduction, total,
                            evaluator.getElement(op.getInput(), at));
  }
  return total;
}

/// The coordinates in a box of an element of the tensor around it, if it is in
/// the box.
static std::optional<SmallVector<int64_t>>
locateInBox(ArrayRef<int64_t> indices, ArrayRef<int64_t> offsets,
            ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) {
  SmallVector<int64_t> at;
  for (auto [index, offset, size, stride] :
       llvm::zip_equal(indices, offsets, sizes, strides)) {
    at.push_back((index - offset) / stride);
    if (index < offset || (index - offset) % stride != 0 || at.back() >= size)
      return std::nullopt;
  }
  return at;
}

static TypedAttr evaluate(Evaluator &evaluator, tensor::PadOp op,
                          ArrayRef<int64_t> indices) {
  Value padding = op.getConstantPaddingValue();
  if (!padding || op->getNumOperands() > 1 ||
      !op.getSourceType().hasStaticShape())
    return {};
  auto at = locateInBox(indices, op.getStaticLow(), getShape(op.getSource()),
                        SmallVector<int64_t>(indices.size(), 1));
  return at ? evaluator.getElement(op.getSource(), *at)
            : evaluator.getScalar(padding);
}

static std::optional<Element> locate(tensor::InsertSliceOp op,
                                     ArrayRef<int64_t> indices) {
  if (op->getNumOperands() > 2 || op.getDroppedDims().any() ||
      llvm::any_of(op.getStaticStrides(),
                   [](int64_t stride) { return stride <= 0; }))
    return {};
  auto at = locateInBox(indices, op.getStaticOffsets(), op.getStaticSizes(),
                        op.getStaticStrides());
  return at ? Element{op.getSource(), *at}
            : Element{op.getDest(), llvm::to_vector(indices)};
}

TypedAttr Evaluator::getElement(Value tensor, ArrayRef<int64_t> indices) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || !tensor.getDefiningOp() ||
      depth > maxEvaluationDepth)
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

std::optional<Element> Evaluator::findSource(Value tensor,
                                             ArrayRef<int64_t> indices) {
  using Found = std::optional<Element>;
  auto isInside = [](auto pair) {
    auto [index, size] = pair;
    return index >= 0 && index < size;
  };
  if (!tensor.getDefiningOp() ||
      !llvm::all_of(llvm::zip_equal(indices, getShape(tensor)), isInside))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, Found>(tensor.getDefiningOp())
      .Case([&](GatherOp op) { return locate(*this, op, indices); })
      .Case([&](tensor::InsertSliceOp op) { return locate(op, indices); })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          [&](Operation *op) -> Found {
            Value source = op->getOperand(0);
            if (!cast<ShapedType>(source.getType()).hasStaticShape())
              return {};
            return Element{
                source, delinearize(linearize(indices,
                                              computeStrides(getShape(tensor))),
                                    computeStrides(getShape(source)))};
          })
      .Case([&](tensor::ExtractSliceOp op) -> Found {
        if (op->getNumOperands() > 1 || op.getDroppedDims().any())
          return {};
        SmallVector<int64_t> at;
        for (auto [index, offset, stride] : llvm::zip_equal(
                 indices, op.getStaticOffsets(), op.getStaticStrides()))
          at.push_back(offset + index * stride);
        return Element{op.getSource(), at};
      })
      .Case([&](tensor::ConcatOp op) -> Found {
        SmallVector<int64_t> at(indices);
        for (Value input : op.getInputs()) {
          int64_t size = getShape(input)[op.getDim()];
          if (ShapedType::isDynamic(size) || at[op.getDim()] < size)
            return Element{input, at};
          at[op.getDim()] -= size;
        }
        return {};
      })
      .Default(std::nullopt);
}

TypedAttr Evaluator::computeElement(Value tensor, ArrayRef<int64_t> indices) {
  int64_t position = linearize(indices, computeStrides(getShape(tensor)));
  DenseElementsAttr constant;
  if (matchPattern(tensor, m_Constant(&constant)))
    return cast<TypedAttr>(constant.getValues<Attribute>()[position]);
  if (std::optional<Element> source = findSource(tensor, indices))
    return getElement(source->tensor, source->indices);

  return llvm::TypeSwitch<Operation *, TypedAttr>(tensor.getDefiningOp())
      .Case([&](linalg::LinalgOp op) { return runLinalg(op, indices); })
      .Case<ScanOp, ScatterOp, tensor::PadOp>(
          [&](auto op) { return evaluate(*this, op, indices); })
      .Case([&](tensor::FromElementsOp op) {
        return getScalar(op.getOperand(position));
      })
      .Default([](Operation *) { return TypedAttr(); });
}

std::optional<SmallVector<SmallVector<int64_t>>>
Evaluator::getIterations(linalg::LinalgOp op, ArrayRef<int64_t> indices) {
  if (op.hasDynamicShape() || op->getNumResults() != 1)
    return std::nullopt;
  AffineMap map = op.getIndexingMapMatchingResult(op->getResult(0));
  if (!map.isProjectedPermutation())
    return std::nullopt;
  // The result's indices fix the parallel loops; the others run in full.
  SmallVector<int64_t> sizes = op.getStaticLoopRanges(), start(sizes.size());
  for (auto [axis, index] : llvm::enumerate(indices)) {
    start[map.getDimPosition(axis)] = index;
    sizes[map.getDimPosition(axis)] = 1;
  }
  int64_t count = computeProduct(sizes);
  if (count > maxReducedElements)
    return std::nullopt;
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t step) {
    SmallVector<int64_t> at = delinearize(step, computeStrides(sizes));
    for (auto [index, first] : llvm::zip_equal(at, start))
      index += first;
    return at;
  });
}

TypedAttr Evaluator::runLinalg(linalg::LinalgOp op, ArrayRef<int64_t> indices) {
  auto iterations = getIterations(op, indices);
  if (!iterations)
    return {};
  OpOperand *init = op.getDpsInitOperand(0);
  TypedAttr current = getElement(init->get(), indices);
  for (ArrayRef<int64_t> at : *iterations) {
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
  // The side that is not chosen need not be known.
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    auto condition =
        dyn_cast_or_null<BoolAttr>(getScalar(choice.getCondition(), iteration));
    if (!condition)
      return {};
    return getScalar(condition.getValue() ? choice.getTrueValue()
                                          : choice.getFalseValue(),
                     iteration);
  }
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

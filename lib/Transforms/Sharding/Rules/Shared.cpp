//===- Shared.cpp - What the rules of several ops build -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Rules/Shared.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

void pdev::registerPartitioningRules(DialectRegistry &registry) {
  registerCollectiveRules(registry);
  registerConvolutionRules(registry);
  registerLinalgRules(registry);
  registerShapeRules(registry);
  registerSliceRules(registry);
  registerStructuredRules(registry);
}

Sizes sharding::getSizes(PieceBuilder &b, Value tensor) {
  return tensor::getMixedSizes(b, b.getLoc(), tensor);
}

Value sharding::reshape(PieceBuilder &b, Value tensor,
                        ArrayRef<OpFoldResult> sizes) {
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first,
                                    getElementTypeOrSelf(tensor));
  if (isEmpty(type))
    return tensor::EmptyOp::create(b, sizes, type.getElementType());
  return reshapeTensor(b, b.getLoc(), type, tensor, sizes);
}

bool sharding::hasSpan(ArrayRef<std::optional<Span>> box) {
  return llvm::any_of(
      box, [](const std::optional<Span> &span) { return span.has_value(); });
}

bool sharding::isEmpty(Type type) {
  return llvm::is_contained(getShape(type), 0);
}

TypedAttr sharding::getNeutral(PieceBuilder &b, Reduction reduction,
                               Type element) {
  // Adding 0 would lose the sign of -0.
  if (reduction == Reduction::Sum && element.isFloat())
    return b.getFloatAttr(element, -0.0);
  return arith::getIdentityValueAttr(getArithKind(reduction, element), element,
                                     b, b.getLoc());
}

TypedAttr sharding::getFiller(Value tensor) {
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return splat.getSplatValue<TypedAttr>();
  TypedAttr value;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    matchPattern(fill.value(), m_Constant(&value));
  return value;
}

bool sharding::isZeros(Value tensor) {
  TypedAttr filler = getFiller(tensor);
  return filler && (matchPattern(filler, m_AnyZeroFloat()) ||
                    matchPattern(filler, m_Zero()));
}

Walk sharding::walkAll(Value tensor) {
  return {tensor, llvm::to_vector(llvm::seq<int64_t>(
                      std::ssize(getShape(tensor.getType()))))};
}

Value sharding::generate(PieceBuilder &b, ArrayRef<Walk> inputs,
                         const Walk &output, size_t numLoops,
                         function_ref<Value(ValueRange)> formula) {
  auto getMap = [&](const Walk &walk) {
    return AffineMap::getMultiDimMapWithTargets(
        numLoops, llvm::to_vector_of<unsigned>(walk.loops), b.getContext());
  };
  auto maps = llvm::map_to_vector(inputs, getMap);
  maps.push_back(getMap(output));
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::reduction);
  for (int64_t loop : output.loops)
    iterators[loop] = utils::IteratorType::parallel;
  auto operands =
      llvm::map_to_vector(inputs, [](const Walk &walk) { return walk.tensor; });
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(b, formula(elements));
  };
  return linalg::GenericOp::create(b, output.tensor.getType(), operands,
                                   output.tensor, maps, iterators, body)
      .getResult(0);
}

Value sharding::mapElements(PieceBuilder &b, Value tensor, Type element,
                            function_ref<Value(Value)> formula) {
  Walk output =
      walkAll(tensor::EmptyOp::create(b, getSizes(b, tensor), element));
  return generate(b, walkAll(tensor), output, output.loops.size(),
                  [&](ValueRange x) { return formula(x[0]); });
}

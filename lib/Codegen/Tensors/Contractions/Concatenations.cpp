//===- Concatenations.cpp - Contracting a tensor in its parts -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Contractions/Factor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;

/// Where dimension `dim` of a reshape's source goes, if it stays by itself.
static std::optional<int64_t> followDimension(Operation *reshape, int64_t dim) {
  if (auto op = dyn_cast<tensor::ExpandShapeOp>(reshape)) {
    auto large = llvm::filter_to_vector(
        op.getReassociationIndices()[dim],
        [&](int64_t part) { return op.getResultType().getDimSize(part) != 1; });
    return large.size() == 1 ? std::optional(large.front()) : std::nullopt;
  }
  auto op = cast<tensor::CollapseShapeOp>(reshape);
  for (auto [index, group] : llvm::enumerate(op.getReassociationIndices()))
    if (llvm::is_contained(group, dim) &&
        op.getResultType().getDimSize(index) == op.getSrcType().getDimSize(dim))
      return index;
  return std::nullopt;
}

static Value sliceAlong(ImplicitLocOpBuilder &b, Value tensor, AffineMap map,
                        AffineExpr loop, int64_t first, int64_t size) {
  std::optional<unsigned> dim = map.getResultPosition(loop);
  if (!dim)
    return tensor;
  SmallVector<OpFoldResult> sizes =
                                tensor::getMixedSizes(b, b.getLoc(), tensor),
                            offsets(sizes.size(), b.getIndexAttr(0)),
                            steps(sizes.size(), b.getIndexAttr(1));
  offsets[*dim] = b.getIndexAttr(first);
  sizes[*dim] = b.getIndexAttr(size);
  return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, steps);
}

Value pdev::contractParts(ImplicitLocOpBuilder &b, const Contraction &whole,
                          size_t side, Operation *concatenation,
                          function_ref<Value(const Contraction &)> build) {
  // With more reuse, the copy costs little beside the arithmetic.
  constexpr int64_t mostReuses = 8, mostParts = 4, leastElements = 4096;
  const Factor &joined = whole.sides[side], &other = whole.sides[1 - side];
  auto concat = cast<tensor::ConcatOp>(concatenation);
  if (whole.countReuses(side) > mostReuses ||
      whole.countReuses(1 - side) <= mostReuses ||
      concat.getInputs().size() > mostParts ||
      ShapedType::isDynamicShape(whole.sizes) ||
      ShapedType::isDynamicShape(joined.getShape()) ||
      !llvm::all_of(
          concat->getOperandTypes(),
          [](Type type) { return cast<ShapedType>(type).hasStaticShape(); }) ||
      ShapedType::getNumElements(joined.getShape()) < leastElements ||
      !joined.map.isProjectedPermutation(true) ||
      !other.map.isProjectedPermutation(true))
    return {};

  SmallVector<Operation *> reshapes;
  Operation *op = joined.value.getDefiningOp();
  for (; isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
       op = op->getOperand(0).getDefiningOp())
    reshapes.insert(reshapes.begin(), op);
  if (op != concat)
    return {};
  SmallVector<int64_t> dims = {static_cast<int64_t>(concat.getDim())};
  for (Operation *reshape : reshapes) {
    std::optional<int64_t> dim = followDimension(reshape, dims.back());
    if (!dim)
      return {};
    dims.push_back(*dim);
  }
  auto loop = dyn_cast<AffineDimExpr>(joined.map.getResult(dims.back()));
  if (!loop)
    return {};

  bool sums = whole.isReduction(loop.getPosition());
  SmallVector<Value> results;
  int64_t first = 0;
  for (Value input : concat.getInputs()) {
    int64_t size = cast<ShapedType>(input.getType()).getDimSize(dims.front());
    for (auto [reshape, dim] :
         llvm::zip_equal(reshapes, llvm::drop_begin(dims))) {
      auto joinedType = cast<RankedTensorType>(reshape->getResult(0).getType());
      SmallVector<int64_t> shape(joinedType.getShape());
      shape[dim] = size;
      RankedTensorType type = joinedType.clone(shape);
      if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
        input = tensor::ExpandShapeOp::create(b, type, input,
                                              expand.getReassociationIndices());
      else
        input = tensor::CollapseShapeOp::create(
            b, type, input,
            cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices());
    }
    Contraction part = whole;
    part.sizes[loop.getPosition()] = size;
    part.sides[side].value = input;
    part.sides[1 - side].value =
        sliceAlong(b, other.value, other.map, loop, first, size);
    part.init = sliceAlong(b, whole.init, whole.output, loop, first, size);
    if (sums && !results.empty()) {
      part.init = results.back();
      part.startsAtZero = false;
    }
    results.push_back(build(part));
    first += size;
  }
  if (sums)
    return results.back();
  return tensor::ConcatOp::create(
      b, whole.init.getType(), *whole.output.getResultPosition(loop), results);
}

//===- Factor.cpp - The operands of a contraction -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Contractions/Factor.h"

#include "Kernels/Products.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;

void pdev::generalizeNamedOps(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    if (!isa<linalg::FillOp, linalg::GenericOp>(op))
      (void)linalg::generalizeNamedOp(rewriter, op);
  });
}

Attribute pdev::getSplat(Value tensor) {
  while (isa_and_nonnull<tensor::CastOp, tensor::ExtractSliceOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Attribute value;
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  if (!matchPattern(fill ? fill.getInputs().front() : tensor,
                    m_Constant(&value)) ||
      fill)
    return value;
  auto splat = dyn_cast<SplatElementsAttr>(value);
  return splat ? splat.getSplatValue<Attribute>() : Attribute();
}

Value pdev::mapElements(ImplicitLocOpBuilder &b, Value tensor, Type element,
                        function_ref<Value(Value)> body) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), tensor), element);
  AffineMap same = b.getMultiDimIdentityMap(type.getRank());
  SmallVector<utils::IteratorType> loops(type.getRank(),
                                         utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, empty.getType(), tensor, empty,
                                   ArrayRef({same, same}), loops,
                                   [&](OpBuilder &, Location, ValueRange x) {
                                     linalg::YieldOp::create(b, body(x[0]));
                                   })
      .getResult(0);
}

std::optional<unsigned> Factor::getInnermostLoop() const {
  for (auto [size, index] :
       llvm::reverse(llvm::zip_equal(getShape(), map.getResults()))) {
    if (size == 1)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    return loop ? std::optional(loop.getPosition()) : std::nullopt;
  }
  return std::nullopt;
}

Factor Factor::widen(ImplicitLocOpBuilder &b, Type element) const {
  if (getElementType() == element)
    return *this;
  return {mapElements(b, value, element,
                      [&](Value x) {
                        return convertScalarToDtype(b, b.getLoc(), x, element,
                                                    isUnsigned);
                      }),
          map};
}

/// Whether `op` moves elements around, with nothing else but zeros among them.
static bool onlyRearranges(Operation *op) {
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value filler = pad.getConstantPaddingValue();
    return filler && (matchPattern(filler, m_Zero()) ||
                      matchPattern(filler, m_PosZeroFloat()));
  }
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp>(op);
}

static Value rearrangeLike(ImplicitLocOpBuilder &b, Operation *op,
                           Value source) {
  Type element = getElementTypeOrSelf(source);
  Type type = cast<ShapedType>(op->getResult(0).getType()).clone(element);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return tensor::PadOp::create(
        b, type, source, pad.getMixedLowPad(), pad.getMixedHighPad(),
        arith::ConstantOp::create(b, b.getZeroAttr(element)).getResult());
  Operation *copy = b.clone(*op);
  copy->setOperand(0, source);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

/// One step of `getSource`.
static std::optional<Factor> getNearestSource(ImplicitLocOpBuilder &b,
                                              const Factor &factor,
                                              bool narrows, int depth) {
  constexpr int maxDepth = 8;
  Operation *producer = factor.value.getDefiningOp();
  if (producer && narrows && depth < maxDepth && onlyRearranges(producer)) {
    Value source = producer->getOperand(0);
    AffineMap same =
        b.getMultiDimIdentityMap(cast<ShapedType>(source.getType()).getRank());
    std::optional<Factor> narrow = getNearestSource(
        b, {source, same, factor.isUnsigned}, narrows, depth + 1);
    if (!narrow || narrow->map != same ||
        narrow->getShape() != cast<ShapedType>(source.getType()).getShape())
      return std::nullopt;
    return Factor{rearrangeLike(b, producer, narrow->value), factor.map,
                  narrow->isUnsigned};
  }

  auto op = dyn_cast_or_null<linalg::GenericOp>(producer);
  if (!op || op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      !isa<RankedTensorType>(op.getInputs().front().getType()))
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!maps[0].isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !maps[1].isPermutation())
    return std::nullopt;
  Factor source{
      op.getInputs().front(),
      maps[0].compose(inversePermutation(maps[1])).compose(factor.map),
      factor.isUnsigned};
  Block *body = op.getBody();
  Value yielded = body->back().getOperand(0);
  if (yielded == body->getArgument(0) && llvm::hasSingleElement(*body))
    return source;

  Operation *cast = &body->front();
  if (!narrows || body->getOperations().size() != 2 || !isExactCast(cast) ||
      yielded != cast->getResult(0) ||
      cast->getOperand(0) != body->getArgument(0))
    return std::nullopt;
  Type narrow = source.getElementType();
  source.isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(cast);
  if ((factor.isUnsigned && !source.isUnsigned) ||
      !(narrow.isBF16() || narrow.isF16() || narrow.isInteger(8) ||
        narrow.isInteger(16)) ||
      (narrow.isInteger(16) && source.isUnsigned))
    return std::nullopt;
  return source;
}

Factor Factor::getSource(ImplicitLocOpBuilder &b, bool narrows) const {
  Factor factor = *this;
  while (std::optional<Factor> source = getNearestSource(b, factor, narrows, 0))
    factor = *source;
  return factor;
}

double Contraction::countReuses(size_t side) const {
  double count = 1;
  for (auto [loop, size] : llvm::enumerate(sizes))
    if (!isReduction(loop) && !sides[side].map.isFunctionOfDim(loop))
      count *= ShapedType::isDynamic(size) ? INT32_MAX : size;
  return count;
}

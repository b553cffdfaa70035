//===- Shapes.cpp - The rules of constants and reshapes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Rules/Shared.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
struct SameDimsRule {
  static void declare(Operation *, FactorRule &rule) { rule.tieAll(); }
};

struct ConstantRule : SameDimsRule {
  static Values build(arith::ConstantOp op, PieceBuilder &b) {
    Piece piece = b.get(op);
    if (auto splat = dyn_cast<SplatElementsAttr>(op.getValue())) {
      auto type = cast<ShapedType>(b.getLocalType(piece));
      if (isEmpty(type))
        return {tensor::EmptyOp::create(b, type, ValueRange())};
      return {arith::ConstantOp::create(b, splat.resizeSplat(type))};
    }
    Box box;
    for (int64_t dim : llvm::seq(std::ssize(piece.layout.dims)))
      box.push_back(b.getSpan(piece, dim));
    return {b.fetch({arith::ConstantOp::create(b, op.getValue()), piece.type,
                     Layout(box.size())},
                    box)};
  }
};

/// A size needs no data, so the operand may have any layout.
struct SizeRule {
  static void declare(tensor::DimOp op, FactorRule &rule) {
    if (op.getConstantIndex())
      llvm::fill(rule[op.getSourceMutable()].dims, DimRule().shifted());
  }
  static Values build(tensor::DimOp op, PieceBuilder &b) {
    ArrayRef<int64_t> shape = getShape(op.getSource().getType());
    if (auto dim = static_cast<size_t>(*op.getConstantIndex());
        dim < shape.size() && ShapedType::isStatic(shape[dim]))
      return {b.index(shape[dim]).value};
    return b.cloneOnPieces(op)->getResults();
  }
};

/// Of the dimensions that merge into one, the first that is not 1 can be split.
/// The merged dimension is then split in blocks of all the others.
struct ReshapeRule {
  template <typename OpTy>
  static void declare(OpTy op, FactorRule &rule) {
    TensorRule *parted = &rule[op.getSrcMutable()],
               *merged = &rule[op.getResult()];
    parted->isAddend = true;
    if (isa<tensor::ExpandShapeOp>(op))
      std::swap(parted, merged);
    ArrayRef<int64_t> shape = getShape(parted->value.getType());
    for (auto [dim, group] :
         llvm::zip_equal(merged->dims, op.getReassociationIndices())) {
      ArrayRef<int64_t> sizes = shape.slice(group.front(), group.size());
      if (ShapedType::isDynamicShape(sizes) || llvm::is_contained(sizes, 0))
        continue;
      ArrayRef<int64_t> rest =
          sizes.drop_while([](int64_t size) { return size == 1; });
      if (rest.empty())
        rest = sizes;
      DimRule factor = parted->dims[group.back() + 1 - rest.size()] =
          rule.addFactor();
      dim = factor.scaled(ShapedType::getNumElements(rest.drop_front()));
    }
  }

  template <typename OpTy>
  static Values build(OpTy op, PieceBuilder &b) {
    auto type = cast<RankedTensorType>(b.getLocalType(b.get(op.getResult())));
    if (isEmpty(type) && type.hasStaticShape())
      return {tensor::EmptyOp::create(b, type, ValueRange())};
    Operation *local = b.cloneOnPieces(op);
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(local)) {
      SmallVector<int64_t> sizes(expand.getStaticOutputShape());
      for (auto [size, known] : llvm::zip_equal(sizes, type.getShape()))
        if (ShapedType::isStatic(size))
          size = known;
      expand.setStaticOutputShape(sizes);
    }
    return local->getResults();
  }
};
} // namespace

void sharding::registerShapeRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, arith::ArithDialect *) {
    attachRule<ConstantRule, arith::ConstantOp>(context);
  });
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    attachRule<SameDimsRule, tensor::BitcastOp, tensor::CastOp, tensor::EmptyOp,
               tensor::SplatOp>(context);
    attachRule<SizeRule, tensor::DimOp>(context);
    attachRule<ReshapeRule, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
        context);
  });
}

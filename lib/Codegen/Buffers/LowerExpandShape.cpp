//===- LowerExpandShape.cpp - Dynamic expand_shape as strides -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWEREXPANDSHAPEPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static void lower(memref::ExpandShapeOp op) {
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  auto source =
      memref::ExtractStridedMetadataOp::create(rewriter, loc, op.getSrc());
  MemRefType type = op.getResultType();
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape(),
                            strides(sizes.size());
  AffineExpr product =
      rewriter.getAffineSymbolExpr(0) * rewriter.getAffineSymbolExpr(1);
  for (auto [group, inner] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    OpFoldResult stride = inner;
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = stride;
      stride = affine::makeComposedFoldedAffineApply(rewriter, loc, product,
                                                     {stride, sizes[dim]});
    }
  }

  // An operand must be static exactly where the type is.
  auto match = [&](OpFoldResult value, int64_t declared) -> OpFoldResult {
    if (ShapedType::isStatic(declared))
      return rewriter.getIndexAttr(declared);
    return getValueOrCreateConstantIndexOp(rewriter, loc, value);
  };
  auto [declaredStrides, declaredOffset] = type.getStridesAndOffset();
  for (int64_t dim : llvm::seq(type.getRank())) {
    sizes[dim] = match(sizes[dim], type.getDimSize(dim));
    strides[dim] = match(strides[dim], declaredStrides[dim]);
  }
  rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
      op, type, source.getBaseBuffer(),
      match(source.getOffset(), declaredOffset), sizes, strides);
}

namespace {
struct LowerExpandShape
    : pdev::impl::LowerExpandShapePassBase<LowerExpandShape> {
  void runOnOperation() override {
    getOperation().walk([](memref::ExpandShapeOp op) {
      if (!op.getResultType().hasStaticShape())
        lower(op);
    });
  }
};
} // namespace

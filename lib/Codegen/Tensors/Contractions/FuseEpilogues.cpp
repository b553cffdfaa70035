//===- FuseEpilogues.cpp - Elementwise ops after a contraction ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_FUSEEPILOGUESPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

static bool fuseEpilogue(exec::ContractOp op) {
  Value result = op.getResult();
  if (result.use_empty())
    return false;
  auto user = dyn_cast<linalg::GenericOp>(*result.user_begin());
  if (!ScalarCode::isElementwise(user) || user.getOutputs().front() == result ||
      !canSinkTo(op, user))
    return false;
  AffineMap read = user.getMatchingIndexingMap(&*result.use_begin());
  if (!read.isPermutation() ||
      llvm::any_of(result.getUses(), [&](OpOperand &use) {
        return use.getOwner() != user ||
               user.getMatchingIndexingMap(&use) != read;
      }))
    return false;

  auto fused = cast<exec::FusedOp>(*op);
  SmallVector<AffineMap> maps = fused.getIndexingMapsArray();
  AffineMap loops = inversePermutation(read).compose(maps.back());
  Factor output{user.getOutputs().front(),
                user.getIndexingMapsArray().back().compose(loops)};
  // A transpose must not turn whole vectors into scattered stores.
  if (output.getInnermostLoop() != op.getColumn() &&
      Factor{result, maps.back()}.getInnermostLoop() == op.getColumn())
    return false;

  op->moveBefore(user);
  FormulaEditor(op, op.getEpilogue(), op.getAccumulator())
      .append({user, result, loops});
  maps = fused.getIndexingMapsArray();
  maps.back() = output.map;
  fused.setIndexingMaps(maps);
  op.getOutputMutable().set(output.value);
  result.setType(output.value.getType());
  user.getResult(0).replaceAllUsesWith(result);
  user.erase();
  return true;
}

namespace {
struct FuseEpilogues : pdev::impl::FuseEpiloguesPassBase<FuseEpilogues> {
  void runOnOperation() override {
    // A layer on sequences flattens them for its matmul, and reshapes back.
    RewritePatternSet patterns(&getContext());
    linalg::populateFoldReshapeOpsByCollapsingPatterns(
        patterns, [](OpOperand *operand) {
          auto expand = operand->get().getDefiningOp<tensor::ExpandShapeOp>();
          return expand && expand.getResultType().hasStaticShape() &&
                 expand.getSrc().getDefiningOp<exec::ContractOp>() &&
                 expand.getSrc().hasOneUse() &&
                 llvm::all_equal(expand->getUsers()) &&
                 ScalarCode::isElementwise(
                     dyn_cast<linalg::GenericOp>(operand->getOwner()));
        });
    linalg::populateEraseUnnecessaryInputsPatterns(patterns);
    tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns,
                                                         &getContext());
    tensor::populateFoldTensorEmptyPatterns(patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));

    // A second round finds what a reshape had kept apart from the first op.
    for (bool isFirst : {true, false}) {
      (void)applyPatternsGreedily(getOperation(), frozen);
      SmallVector<exec::ContractOp> ops;
      getOperation().walk([&](exec::ContractOp op) { ops.push_back(op); });
      int64_t count = llvm::count_if(ops, [](exec::ContractOp op) {
        return op.getResult() && fuseEpilogue(op);
      });
      numFused += count;
      if (isFirst && count == 0)
        break;
    }
  }
};
} // namespace

//===- Canonicalize.cpp - Canonicalizers that share their patterns --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Canonicalize.h"

#include "Utils/PassDetail.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_CANONICALIZEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static FrozenRewritePatternSet collectPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(patterns, context);
  // Upstream gives no other handle on a pattern than its name. The pass's test
  // fails if that changes.
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    return pattern->getDebugName().ends_with("ForOpTensorCastFolder");
  });
  return {std::move(patterns)};
}

namespace {
struct Canonicalize : pdev::impl::CanonicalizePassBase<Canonicalize> {
  LogicalResult initialize(MLIRContext *context) override {
    if (std::vector<Dialect *> dialects = context->getLoadedDialects();
        dialects != patterns->dialects)
      *patterns = {std::move(dialects), collectPatterns(context)};
    return success();
  }

  void runOnOperation() override {
    // As upstream's, it need not reach a fixed point.
    (void)applyPatternsGreedily(getOperation(), patterns->set,
                                GreedyRewriteConfig().setUseTopDownTraversal());
  }

  std::shared_ptr<Canonicalizers::Patterns> patterns =
      std::make_shared<Canonicalizers::Patterns>();
};
} // namespace

std::unique_ptr<Pass> Canonicalizers::create() const {
  auto pass = std::make_unique<Canonicalize>();
  pass->patterns = patterns;
  return pass;
}

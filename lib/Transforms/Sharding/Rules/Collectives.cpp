//===- Collectives.cpp - Rules for the collectives of a manual region -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Rules/Shared.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
/// The devices of a group over manual axes have the same piece along the
/// others.
struct CollectiveRule {
  static void declare(GroupedOpInterface op, FactorRule &rule) {
    auto isManual = [&](Attribute axis) {
      auto around = op->getParentOfType<ManualOp>();
      while (around && !llvm::is_contained(around.getAxes(), axis))
        around = around->getParentOfType<ManualOp>();
      return around != nullptr;
    };
    if (!op.getAxesAttr() || !llvm::all_of(op.getAxesAttr(), isManual))
      return;
    rule.tieAll();
    auto keepWhole = [&](uint64_t dim) { rule.factors[dim].isWhole = true; };
    llvm::TypeSwitch<Operation *>(op)
        .Case<AllGatherOp, ReduceScatterOp>(
            [&](auto own) { keepWhole(own.getDim()); })
        .Case([&](AllToAllOp own) {
          keepWhole(own.getSplitDim());
          keepWhole(own.getConcatDim());
        });
  }
};
} // namespace

void sharding::registerCollectiveRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PdevDialect *) {
    attachRule<CollectiveRule, AllGatherOp, AllReduceOp, AllToAllOp,
               BroadcastFromOp, PermuteOp, ReduceScatterOp>(context);
  });
}

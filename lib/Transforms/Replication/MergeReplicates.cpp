//===- MergeReplicates.cpp - Merge neighbouring regions -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Replication/MergeReplicates.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_MERGEREPLICATESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

using OpSet = llvm::SetVector<Operation *>;

/// Fills body `index` of `merged` with the bodies of `members`.
static void mergeBodies(ReplicateOp merged, unsigned index,
                        const OpSet &members, ArrayRef<Value> results) {
  Block &body = merged.getBodies()[index].emplaceBlock();
  auto builder = OpBuilder::atBlockEnd(&body);
  // From a parallel value to the component in this body.
  IRMapping locals;
  for (Operation *member : members) {
    Block *source = cast<ReplicateOp>(member).getBody(index);
    for (auto [input, argument] :
         llvm::zip_equal(member->getOperands(), source->getArguments())) {
      if (!locals.contains(input))
        locals.map(input,
                   body.addArgument(argument.getType(), argument.getLoc()));
      argument.replaceAllUsesWith(castValue(builder, argument.getLoc(),
                                            argument.getType(),
                                            locals.lookup(input)));
    }
    locals.map(member->getResults(), source->getTerminator()->getOperands());
    source->getTerminator()->erase();
    body.getOperations().splice(body.end(), source->getOperations());
  }
  YieldOp::create(builder, merged.getLoc(),
                  llvm::map_to_vector(results, [&](Value result) {
                    return locals.lookup(result);
                  }));
}

/// Replaces `members` by one op, in the place of the last.
static Operation *merge(const OpSet &members) {
  llvm::SetVector<Value> inputs;
  SmallVector<Value> results;
  for (Operation *member : members) {
    for (Value input : member->getOperands())
      if (!members.contains(input.getDefiningOp()))
        inputs.insert(input);
    for (Value result : member->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(user);
          }))
        results.push_back(result);
  }
  auto first = cast<ReplicateOp>(members.front());
  OpBuilder builder(members.back());
  auto merged = ReplicateOp::create(
      builder, first.getLoc(), ValueRange(results).getTypes(),
      first.getMeshAttr(), inputs.getArrayRef(), first.getBodyOfDeviceAttr(),
      first.getNumRegions());
  for (unsigned index : llvm::seq(first.getNumRegions()))
    mergeBodies(merged, index, members, results);
  for (auto [old, result] : llvm::zip_equal(results, merged.getResults()))
    old.replaceAllUsesWith(result);
  for (Operation *member : llvm::reverse(members))
    member->erase();
  return merged;
}

static bool usesAny(Operation *op, const OpSet &producers) {
  return llvm::any_of(getInputs(op), [&](OpOperand *input) {
    return producers.contains(input->get().getDefiningOp());
  });
}

/// Merges `first` with the regions after it. Returns the resulting op.
static Operation *mergeFrom(ReplicateOp first, unsigned &numMerged) {
  // `dependents` lie between the members and need their results.
  OpSet members, dependents;
  members.insert(first);
  size_t numToMove = 0;
  for (Operation *op = first->getNextNode(); op->getNextNode();
       op = op->getNextNode()) {
    bool isLate = usesAny(op, dependents);
    auto next = dyn_cast<ReplicateOp>(op);
    if (next && !isLate && next.getMeshAttr() == first.getMeshAttr() &&
        next.getBodyOfDeviceAttr() == first.getBodyOfDeviceAttr() &&
        next.getNumRegions() == first.getNumRegions()) {
      members.insert(op);
      numToMove = dependents.size();
    } else if (!isMemoryEffectFree(op)) {
      break;
    } else if (isLate || usesAny(op, members)) {
      dependents.insert(op);
    }
  }
  if (members.size() == 1)
    return first;
  numMerged += members.size() - 1;
  Operation *merged = merge(members);
  for (Operation *op :
       llvm::reverse(dependents.getArrayRef().take_front(numToMove)))
    op->moveAfter(merged);
  return merged;
}

unsigned pdev::mergeReplicates(Operation *root) {
  unsigned numMerged = 0;
  root->walk([&](Block *block) {
    for (auto op = block->begin(); op != block->end(); ++op)
      if (auto replicate = dyn_cast<ReplicateOp>(*op);
          replicate && op->getNextNode())
        op = mergeFrom(replicate, numMerged)->getIterator();
  });
  return numMerged;
}

/// Canonicalizes the ops on meshes alone, since the others may carry requests.
static void simplifyMeshOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<PackOp, ReplicateOp, UnpackOp>(op))
      ops.push_back(op);
  });
  RewritePatternSet patterns(root->getContext());
  ReplicateOp::getCanonicalizationPatterns(patterns, root->getContext());
  (void)applyOpPatternsGreedily(ops, std::move(patterns),
                                GreedyRewriteConfig().setStrictness(
                                    GreedyRewriteStrictness::ExistingOps));
}

namespace {
struct MergeReplicates : pdev::impl::MergeReplicatesPassBase<MergeReplicates> {
  void runOnOperation() override {
    // Folding a pack of an unpack can make two regions neighbours.
    simplifyMeshOps(getOperation());
    numMerged += mergeReplicates(getOperation());
    simplifyMeshOps(getOperation());
  }
};
} // namespace

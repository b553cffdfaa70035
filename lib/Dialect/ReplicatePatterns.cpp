//===- ReplicatePatterns.cpp - Canonical form of pdev.replicate -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;

static LogicalResult dropUnusedResults(ReplicateOp op,
                                       PatternRewriter &rewriter) {
  BitVector unused;
  for (Value result : op.getResults())
    unused.push_back(result.use_empty());
  if (unused.none())
    return failure();
  for (Region &body : op.getBodies()) {
    Operation *yield = body.front().getTerminator();
    rewriter.modifyOpInPlace(yield, [&] { yield->eraseOperands(unused); });
  }
  rewriter.eraseOpResults(op, unused);
  return success();
}

static LogicalResult dropUnusedInputs(ReplicateOp op,
                                      PatternRewriter &rewriter) {
  BitVector unused(op.getNumOperands(), true);
  for (Region &body : op.getBodies())
    for (BlockArgument argument : body.getArguments())
      if (!argument.use_empty())
        unused.reset(argument.getArgNumber());
  if (unused.none())
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op->eraseOperands(unused);
    for (Region &body : op.getBodies())
      body.front().eraseArguments(unused);
  });
  return success();
}

static std::optional<int64_t> getConstant(Value value) {
  APInt constant;
  if (!matchPattern(value, m_ConstantInt(&constant)))
    return std::nullopt;
  return constant.getSExtValue();
}

static DenseIntElementsAttr getGroupRankedByName(MeshOp mesh) {
  auto names = llvm::map_to_vector(
      mesh.getDevices().getAsRange<StringAttr>(),
      [](StringAttr name) { return parseDeviceName(name).completed(); });
  auto positions = llvm::to_vector(llvm::seq(mesh.getSize()));
  llvm::sort(positions, [&](int64_t a, int64_t b) {
    return std::tie(names[a], a) < std::tie(names[b], b);
  });
  if (llvm::is_sorted(positions))
    return {};
  return getGroupsAttr(mesh.getContext(), positions, mesh.getSize());
}

/// A keyed collective only meets another keyed one, and devices may take
/// different paths through the region. So all of them fold, or none does.
static LogicalResult foldConstantKeys(ReplicateOp op,
                                      PatternRewriter &rewriter) {
  MeshOp mesh = getMesh(op, op.getMeshAttr());
  SmallVector<KeyedOpInterface> keyedOps;
  WalkResult walk = op.walk([&](Operation *nested) {
    if (isa<CallOpInterface>(nested))
      return WalkResult::interrupt();
    auto keyed = dyn_cast<KeyedOpInterface>(nested);
    // The root of a keyed broadcast is whichever device sends.
    if (!keyed || isa<KeyedBroadcastSendOp, KeyedBroadcastRecvOp>(nested))
      return WalkResult::advance();
    if (getConstant(keyed.getGroupSize()) != mesh.getSize() ||
        !getConstant(keyed.getGroupKey()) ||
        !getConstant(keyed.getInstanceKey()))
      return WalkResult::interrupt();
    keyedOps.push_back(keyed);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || keyedOps.empty())
    return failure();

  DenseIntElementsAttr groups = getGroupRankedByName(mesh);
  DenseMap<std::pair<int64_t, int64_t>, uint32_t> tags;
  for (KeyedOpInterface keyed : keyedOps) {
    std::pair keys(*getConstant(keyed.getGroupKey()),
                   *getConstant(keyed.getInstanceKey()));
    uint32_t tag = tags.try_emplace(keys, tags.size() + 1).first->second;
    Type type = keyed->getResult(0).getType();
    Value input = keyed->getOperand(0);
    rewriter.setInsertionPoint(keyed);
    llvm::TypeSwitch<Operation *>(keyed)
        .Case([&](KeyedAllReduceOp reduce) {
          rewriter.replaceOpWithNewOp<AllReduceOp>(
              reduce, type, input, reduce.getReduction(), nullptr, groups, tag);
        })
        .Case([&](KeyedAllGatherOp gather) {
          rewriter.replaceOpWithNewOp<AllGatherOp>(gather, type, input, 0,
                                                   nullptr, groups, tag);
        })
        .Case([&](KeyedReduceScatterOp scatter) {
          rewriter.replaceOpWithNewOp<ReduceScatterOp>(scatter, type, input,
                                                       scatter.getReduction(),
                                                       0, nullptr, groups, tag);
        })
        .Case([&](KeyedAllToAllOp exchange) {
          rewriter.replaceOpWithNewOp<AllToAllOp>(exchange, type, input, 0, 0,
                                                  nullptr, groups, tag);
        });
  }
  return success();
}

void ReplicateOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                              MLIRContext *) {
  patterns.add(dropUnusedResults).add(dropUnusedInputs).add(foldConstantKeys);
}

//===- ImportPass.cpp - Upstream's shard annotations as constraints -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Import/Shard/Passes.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "mlir/Dialect/Shard/IR/ShardDialect.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_IMPORTSHARDPASS
#include "ParallelDevice/Import/Shard/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static StringAttr getAxisName(MLIRContext *context, int64_t axis) {
  return StringAttr::get(context, "axis" + Twine(axis));
}

/// The offsets and halos that a sharding may list do not change its value, and
/// are ours to choose.
static LogicalResult convert(shard::ShardOp op) {
  auto sharding = op.getSharding().getDefiningOp<shard::ShardingOp>();
  if (!sharding)
    return op.emitOpError("needs a sharding that 'shard.sharding' gives");
  MLIRContext *context = op.getContext();
  SmallVector<SplitAttr> splits;
  for (shard::GridAxesAttr axes : sharding.getSplitAxes().getAxes())
    splits.push_back(SplitAttr::get(context,
                                    llvm::map_to_vector(axes.asArrayRef(),
                                                        [&](int16_t axis) {
                                                          return getAxisName(
                                                              context, axis);
                                                        }),
                                    1));
  while (!splits.empty() && splits.back().getAxes().empty())
    splits.pop_back();
  while (!splits.empty() && std::ssize(splits) < op.getType().getRank())
    splits.push_back(SplitAttr::get(context, {}, 1));
  IRRewriter(op).replaceOpWithNewOp<ConstrainOp>(
      op, op.getSrc(), LayoutAttr::get(context, splits),
      sharding.getGridAttr());
  return success();
}

static LogicalResult convert(shard::GridOp grid,
                             ArrayRef<std::string> devices) {
  uint64_t count = 1;
  SmallVector<Attribute> axes, members;
  for (auto [axis, size] : llvm::enumerate(grid.getShape())) {
    axes.push_back(getAxisName(grid.getContext(), static_cast<int64_t>(axis)));
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
  }
  size_t most = devices.empty() ? pd::maxDeviceCount : devices.size();
  if (count < 1 || count > most)
    return grid.emitOpError("needs a static shape of 1 to ")
           << most << " devices";
  IRRewriter rewriter(grid);
  for (uint64_t index : llvm::seq(count))
    members.push_back(rewriter.getStringAttr(
        devices.empty() ? "CPU:" + std::to_string(index) : devices[index]));
  rewriter.replaceOpWithNewOp<MeshOp>(
      grid, grid.getSymName(), rewriter.getArrayAttr(axes), grid.getShape(),
      rewriter.getArrayAttr(members));
  return success();
}

namespace {
struct ImportShard : pdev::impl::ImportShardPassBase<ImportShard> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto grids = llvm::to_vector(module.getOps<shard::GridOp>());
    if (grids.empty())
      return markAllAnalysesPreserved();
    if (module.walk([](shard::ShardOp op) { return WalkResult(convert(op)); })
            .wasInterrupted())
      return signalPassFailure();
    WalkResult walk = module.walk([](Operation *op) -> WalkResult {
      if (!isa_and_nonnull<shard::ShardDialect>(op->getDialect()) ||
          isa<shard::GridOp>(op))
        return success();
      if (!isa<shard::ShardingOp>(op) || !op->use_empty())
        return op->emitOpError("is not supported; of that dialect, only "
                               "annotations with 'shard.shard' are");
      op->erase();
      return success();
    });
    if (walk.wasInterrupted() || llvm::any_of(grids, [&](shard::GridOp grid) {
          return failed(convert(grid, devices));
        }))
      signalPassFailure();
  }
};
} // namespace

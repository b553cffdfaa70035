//===- TileForCaches.cpp - Tiles of rows that stay in cache ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Products join in a first round, whose tiles are large enough to pay for their
// packing. The second round, which also looks inside those tiles, aims at the
// first-level cache.
//
//===----------------------------------------------------------------------===//

#include "Buffers/TileRows.h"
#include "ParallelDevice/Codegen/CPU/Target.h"
#include "PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_TILEROWSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static int64_t chooseTileSize(const RowGroup &group, const CpuTarget &target,
                              bool takesProducts) {
  int64_t bytes = group.getSharedBytes();
  if (takesProducts != group.maxTiles.has_value() ||
      bytes <= (takesProducts ? 2 * target.l2Bytes : target.l2Bytes / 2))
    return 0;
  int64_t tiles = llvm::divideCeilSigned(
      bytes, takesProducts ? target.l2Bytes / 4 : target.l1Bytes / 2);
  int64_t size = llvm::divideCeilSigned(
      group.steps,
      std::min({tiles, group.steps, group.maxTiles.value_or(tiles)}));
  // A last tile of another size is a second copy of the code.
  for (int64_t even = size; even < 2 * size; ++even)
    if (group.steps % even == 0 && even < group.steps)
      return even;
  return group.steps / size > 1 ? size : 0;
}

namespace {
struct TileRows : pdev::impl::TileRowsPassBase<TileRows> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
    if (failed(target))
      return signalPassFailure();
    convertCopiesToLinalg(getOperation());
    for (auto program : getOperation().getOps<func::FuncOp>()) {
      for (bool takesProducts : {true, false}) {
        auto admits = [&](const RowKernel &kernel) {
          return takesProducts || !kernel.maxTiles;
        };
        auto chooseSize = [&](const RowGroup &group) {
          return chooseTileSize(group, *target, takesProducts);
        };
        for (Block &block : program)
          numGroups += tileRows(block, {admits, chooseSize, !takesProducts});
      }
    }
  }
};
} // namespace

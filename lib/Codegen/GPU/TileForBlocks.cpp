//===- TileForBlocks.cpp - Tiles of rows that one block can take ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/TileRows.h"
#include "Kernels/Products.h"
#include "PassDetail.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_TILEGPUROWSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static bool canShareBlock(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return op.hasPureBufferSemantics() && !op.hasDynamicShape() &&
         op.getNumDpsInits() > 0 && !multipliesMatrices(op) &&
         llvm::all_equal(ArrayRef(maps).drop_front(op.getNumDpsInputs())) &&
         llvm::all_of(op->getOperandTypes(),
                      [](Type type) {
                        auto memref = dyn_cast<MemRefType>(type);
                        return !memref || memref.isStrided();
                      }) &&
         llvm::all_of(maps, [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

/// Tiles cut the outermost loop alone, so the loops of the rows become one.
static void collapseRows(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!canShareBlock(op) || op.hasIndexSemantics() ||
      llvm::is_contained(op.getStaticLoopRanges(), 0) ||
      !isa<linalg::CopyOp, linalg::FillOp, linalg::GenericOp>(op) ||
      !llvm::all_of(maps,
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return;
  ReassociationIndices rows;
  for (auto [dim, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    rows.push_back(dim);
    if (linalg::isParallelIterator(kind) &&
        linalg::areDimSequencesPreserved(maps, rows))
      continue;
    rows.pop_back();
    break;
  }
  IRRewriter rewriter(op);
  if (rows.size() > 1 &&
      succeeded(linalg::collapseOpIterationDims(op, rows, rewriter)))
    op.erase();
}

static int64_t chooseSize(const RowGroup &group) {
  // In iterations of one kernel. The rest of the 48 KiB is for the reductions.
  constexpr int64_t goodWork = 2048, maxWork = 16384, maxLocalBytes = 32 << 10;
  int64_t work = 1;
  bool reduces = false;
  for (const RowKernel *member : group.members) {
    linalg::LinalgOp op = member->ops.main;
    reduces |= op.getNumReductionLoops() > 0;
    work = std::max(work, ShapedType::getNumElements(op.getStaticLoopRanges()) /
                              group.steps);
  }
  int64_t localBytes = group.getLocalBytes() / group.steps;
  // More would run short of registers and of parameters.
  constexpr size_t maxMembers = 24;
  if (group.members.size() < 2 || group.members.size() > maxMembers ||
      !reduces || work > maxWork)
    return 0;
  int64_t size = std::clamp<int64_t>(goodWork / work, 1, group.steps);
  while (size > 0 &&
         (group.steps % size != 0 || size * localBytes > maxLocalBytes))
    --size;
  return size;
}

namespace {
struct TileGpuRows : pdev::impl::TileGpuRowsPassBase<TileGpuRows> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    convertCopiesToLinalg(program);
    // A product finds its fill by their having one output, so both keep their
    // shape.
    SmallVector<linalg::LinalgOp> candidates;
    program.walk([&](Block *block) {
      for (const KernelOps &ops : KernelOps::findAll(*block))
        if (ops.main && canShareBlock(ops.main))
          for (Operation *op : ops.getOps())
            candidates.push_back(cast<linalg::LinalgOp>(op));
    });
    llvm::for_each(candidates, collapseRows);
    // A reduction finds its fill and its epilogue by their having one output.
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, program);

    auto admits = [](const RowKernel &kernel) {
      return kernel.ops.main &&
             llvm::all_of(kernel.ops.getOps(), [](Operation *op) {
               return canShareBlock(cast<linalg::LinalgOp>(op));
             });
    };
    for (Block &block : program)
      tileRows(block, {admits, chooseSize, /*entersTiles=*/false,
                       /*marksLoops=*/true});
  }
};
} // namespace

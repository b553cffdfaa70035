//===- PlanBuffers.cpp - Lay out static buffers in an arena ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Ops are numbered in program order. A buffer is live from the first use of any
// of its aliases to the last, and throughout every loop that uses it without
// allocating it. From the largest down, each buffer takes the lowest offset
// that is free while it is live.
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "PassDetail.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct Interval {
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = -1;

  bool overlaps(Interval other) const {
    return first <= other.last && other.first <= last;
  }
};

struct Buffer {
  memref::AllocOp alloc;
  Interval live;
  int64_t bytes;
  int64_t offset = 0;
};

using Numbering = DenseMap<Operation *, Interval>;
} // namespace

/// Each op's interval covers those of the ops inside it.
static void number(Operation *op, Numbering &numbering) {
  int64_t first = numbering.size();
  numbering[op] = {};
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      number(&nested, numbering);
  numbering[op] = {first, std::ssize(numbering) - 1};
}

static bool repeatsRegions(Operation *op) {
  return isa<LoopLikeOpInterface, exec::FusedOp, linalg::LinalgOp>(op);
}

/// Nothing if a buffer of one iteration can be alive in the next.
static std::optional<Interval>
getLiveInterval(memref::AllocOp alloc, const BufferViewFlowAnalysis &flow,
                const Numbering &numbering) {
  Interval live;
  for (Value alias : flow.resolve(alloc)) {
    for (Operation *user : alias.getUsers()) {
      Operation *parent = user->getParentOp();
      if (user->hasTrait<OpTrait::IsTerminator>() &&
          parent->isAncestor(alloc) &&
          (repeatsRegions(parent) || isa<func::FuncOp>(parent)))
        return std::nullopt;
      Operation *outermost = user;
      for (; !parent->isAncestor(alloc); parent = parent->getParentOp())
        if (repeatsRegions(parent))
          outermost = parent;
      live.first = std::min(live.first, numbering.at(outermost).first);
      live.last = std::max(live.last, numbering.at(outermost).last);
    }
  }
  return live;
}

/// Returns the size of the arena.
static int64_t assignOffsets(MutableArrayRef<Buffer> buffers, int64_t start) {
  llvm::sort(buffers, [](const Buffer &a, const Buffer &b) {
    return std::pair(-a.bytes, a.live.first) <
           std::pair(-b.bytes, b.live.first);
  });
  int64_t end = start;
  // Ordered by offset.
  std::vector<const Buffer *> placed;
  for (Buffer &buffer : buffers) {
    buffer.offset = start;
    for (const Buffer *other : placed) {
      if (other->offset >= buffer.offset + buffer.bytes)
        break;
      if (other->live.overlaps(buffer.live))
        buffer.offset = std::max(buffer.offset, other->offset + other->bytes);
    }
    placed.insert(llvm::partition_point(placed,
                                        [&](const Buffer *other) {
                                          return other->offset < buffer.offset;
                                        }),
                  &buffer);
    end = std::max(end, buffer.offset + buffer.bytes);
  }
  return end;
}

namespace {
struct PlanBuffers : pdev::impl::PlanBuffersPassBase<PlanBuffers> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (!program.isPublic())
      return;
    Numbering numbering;
    number(program, numbering);
    BufferViewFlowAnalysis flow(program);
    // By outermost tile loop; null for the arena.
    llvm::MapVector<Operation *, SmallVector<Buffer>> spaces;
    spaces[nullptr];
    Operation *tileLoop = nullptr;
    program.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!tileLoop || !tileLoop->isAncestor(op))
        tileLoop = isTileLoop(op) ? op : nullptr;
      auto alloc = dyn_cast<memref::AllocOp>(op);
      if (!alloc || !alloc.getType().hasStaticShape() ||
          !alloc.getType().getLayout().isIdentity())
        return;
      if (std::optional<Interval> live =
              getLiveInterval(alloc, flow, numbering))
        spaces[tileLoop].push_back(
            {alloc, *live, getBufferBytes(alloc.getType())});
    });

    for (auto &[loop, buffers] : spaces) {
      int64_t end = assignOffsets(buffers, loop ? 0 : getArenaBytes(program));
      if (!loop)
        reserveArenaBytes(program, end);
      for (auto &[alloc, live, bytes, offset] : buffers) {
        if (loop)
          IRRewriter(alloc).replaceOpWithNewOp<exec::ScratchOp>(
              alloc, alloc.getType(), offset);
        else
          IRRewriter(alloc).replaceOpWithNewOp<exec::ArenaOp>(
              alloc, alloc.getType(), offset);
      }
      numPlanned += buffers.size();
    }
  }
};
} // namespace

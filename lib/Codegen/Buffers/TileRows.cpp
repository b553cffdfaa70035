//===- TileRows.cpp - Take rows through many kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A group grows backwards from its last kernel, by the kernels that feed it.
// Those that do not fit stay where they are, and so come before the loop that
// the group becomes.
//
//===----------------------------------------------------------------------===//

#include "Buffers/TileRows.h"

#include "PassDetail.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// The members of a group on `size` of its steps, from step `first` on.
class TileBuilder {
public:
  TileBuilder(OpBuilder &b, const RowGroup &group, Value first, int64_t size)
      : b(b), group(group), first(first), size(size) {}
  void clone(Operation *op, const RowKernel &kernel);

private:
  Value getStart(Location loc, int64_t rows) {
    return b.createOrFold<arith::MulIOp>(
        loc, first, arith::ConstantIndexOp::create(b, loc, rows / group.steps));
  }
  Value getView(const RowKernel::Access &access);

  OpBuilder &b;
  const RowGroup &group;
  Value first;
  int64_t size;
  /// By root; null for one that is not local.
  DenseMap<Value, Value> locals;
  DenseMap<std::pair<Value, unsigned>, Value> views;
};
} // namespace

Value TileBuilder::getView(const RowKernel::Access &access) {
  Value whole = access.use->get();
  Location loc = whole.getLoc();
  Value &view = views[{whole, *access.dim}];
  if (view)
    return view;
  auto type = cast<MemRefType>(whole.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[*access.dim] = shape[*access.dim] / group.steps * size;
  auto [local, isNew] = locals.try_emplace(access.root);
  if (isNew && group.isLocal(access.root)) {
    int64_t count = cast<MemRefType>(access.root.getType()).getNumElements() /
                    group.steps * size;
    local->second = memref::AllocOp::create(
        b, loc, MemRefType::get(count, type.getElementType()));
  }
  if (local->second) {
    auto [strides, offset] = type.getStridesAndOffset();
    auto strided = MemRefType::get(
        shape, type.getElementType(),
        StridedLayoutAttr::get(b.getContext(), offset, strides));
    return view = memref::ReinterpretCastOp::create(
               b, loc, strided, local->second, offset, shape, strides);
  }
  SmallVector<OpFoldResult> starts(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1));
  starts[*access.dim] = getStart(loc, type.getDimSize(*access.dim));
  return view = memref::SubViewOp::create(
             b, loc, whole, starts,
             getAsIndexOpFoldResult(b.getContext(), shape), ones);
}

void TileBuilder::clone(Operation *op, const RowKernel &kernel) {
  SmallVector<Value> operands = op->getOperands();
  for (const RowKernel::Access &access : kernel.accesses)
    if (access.use->getOwner() == op && access.dim)
      operands[access.use->getOperandNumber()] = getView(access);
  unsigned loop = *RowKernel::findLoop(op);
  Value start = getStart(op->getLoc(), kernel.rows);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  OpBuilder::InsertionGuard guard(b);
  auto shift = [&](auto index) {
    if (index.getDim() != loop)
      return;
    b.setInsertionPointAfter(index);
    auto whole = arith::AddIOp::create(b, op->getLoc(), index, start);
    index.getResult().replaceAllUsesExcept(whole, whole);
  };
  for (Region &region : copy->getRegions()) {
    llvm::for_each(llvm::to_vector(region.getOps<linalg::IndexOp>()), shift);
    llvm::for_each(llvm::to_vector(region.getOps<exec::IndexOp>()), shift);
  }
}

static void rewrite(const RowGroup &group, int64_t size, bool marksLoop) {
  Operation *last = group.members.front()->ops.getOps().back();
  Location loc = group.members.back()->ops.getOps().back()->getLoc();
  OpBuilder b(last);
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, loc, value);
  };
  auto addTile = [&](Value first, int64_t steps) {
    TileBuilder tile(b, group, first, steps);
    for (const RowKernel *kernel : llvm::reverse(group.members))
      for (Operation *op : kernel->ops.getOps())
        tile.clone(op, *kernel);
  };
  int64_t rest = group.steps % size;
  Value zero = index(0), count = index(group.steps / size), one = index(1),
        step = index(size);
  auto loop = scf::ParallelOp::create(b, loc, zero, count, one);
  if (marksLoop)
    loop->setAttr(exec::ExecDialect::independentAttrName, b.getUnitAttr());
  if (rest > 0)
    addTile(index(group.steps - rest), rest);
  b.setInsertionPointToStart(loop.getBody());
  addTile(b.createOrFold<arith::MulIOp>(loc, loop.getInductionVars()[0], step),
          size);
  for (const RowKernel *kernel : group.members)
    for (Operation *op : kernel->ops.getOps())
      op->erase();
}

/// `kernels` have nothing between them that touches memory.
static unsigned tileRun(ArrayRef<RowKernel> kernels, const TilePolicy &policy) {
  // These bound the search, which would otherwise be quadratic.
  constexpr size_t maxMembers = 256, maxSkippedInARow = 24;
  SmallVector<bool> isTaken(kernels.size());
  unsigned count = 0;
  for (size_t last : llvm::reverse(llvm::seq(kernels.size()))) {
    RowGroup group;
    DenseSet<Value> skippedReads, skippedWrites;
    auto canPassSkipped = [&](const RowKernel &kernel) {
      return llvm::none_of(
          kernel.accesses, [&](const RowKernel::Access &access) {
            return skippedWrites.contains(access.root) ||
                   (access.isWrite && skippedReads.contains(access.root));
          });
    };
    auto tryAdd = [&](const RowKernel &kernel) {
      return policy.admits(kernel) && group.tryAdd(kernel);
    };
    if (isTaken[last] || !tryAdd(kernels[last]))
      continue;
    for (size_t at = last, skipped = 0; at-- > 0 &&
                                        skipped < maxSkippedInARow &&
                                        group.members.size() < maxMembers;) {
      // A taken kernel has moved to a loop further down.
      if (isTaken[at])
        continue;
      if (group.isFedBy(kernels[at]) && canPassSkipped(kernels[at]) &&
          tryAdd(kernels[at])) {
        skipped = 0;
        continue;
      }
      ++skipped;
      for (const RowKernel::Access &access : kernels[at].accesses)
        (access.isWrite ? skippedWrites : skippedReads).insert(access.root);
    }
    if (int64_t size = policy.chooseSize(group)) {
      for (const RowKernel *member : group.members)
        isTaken[member - kernels.begin()] = true;
      rewrite(group, size, policy.marksLoops);
      ++count;
    }
  }
  return count;
}

/// If a tile is only another loop, the two can merge, which gives the threads
/// more tiles.
static void sinkIntoOnlyLoop(scf::ParallelOp outer) {
  Block *body = outer.getBody();
  auto inner = dyn_cast_or_null<scf::ParallelOp>(body->back().getPrevNode());
  if (!inner)
    return;
  auto others =
      llvm::map_to_vector(llvm::make_range(body->begin(), inner->getIterator()),
                          [](Operation &op) { return &op; });
  if (!llvm::all_of(others,
                    [](Operation *op) { return isMemoryEffectFree(op); }))
    return;
  for (Operation *op : llvm::reverse(others))
    op->moveBefore(op->hasTrait<OpTrait::ConstantLike>()
                       ? outer.getOperation()
                       : &inner.getBody()->front());
}

/// The buffers that became local leave their views and allocations behind.
static void eraseUnusedBuffers(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isa<memref::AllocOp, ViewLikeOpInterface>(op) && op.use_empty())
      op.erase();
}

unsigned pdev::tileRows(Block &block, const TilePolicy &policy) {
  SmallVector<SmallVector<RowKernel, 0>> runs(1);
  std::vector<KernelOps> all = KernelOps::findAll(block);
  auto next = all.begin();
  for (Operation &op : block) {
    bool isBorder =
        !isTransparent(&op) && !isa<linalg::LinalgOp, exec::FusedOp>(op);
    if (next != all.end() && next->getMain() == &op) {
      std::optional<RowKernel> kernel = RowKernel::get(*next++);
      if (kernel)
        runs.back().push_back(*kernel);
      isBorder = !kernel;
    }
    if (isBorder && !runs.back().empty())
      runs.emplace_back();
  }
  unsigned count = 0;
  for (ArrayRef<RowKernel> kernels : runs)
    count += tileRun(kernels, policy);
  eraseUnusedBuffers(block);
  for (Operation &op : block)
    if (!isa<linalg::LinalgOp, exec::FusedOp>(op) &&
        (policy.entersTiles || !isa<scf::ParallelOp>(op)))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          count += tileRows(nested, policy);
  if (isTileLoop(block.getParentOp()))
    sinkIntoOnlyLoop(cast<scf::ParallelOp>(block.getParentOp()));
  return count;
}

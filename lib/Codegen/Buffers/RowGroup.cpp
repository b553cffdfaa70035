//===- RowGroup.cpp - Kernels that share their rows -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/RowGroup.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using Access = RowKernel::Access;

/// Packing the right side of a contraction pays from about this many rows, and
/// reading a packed one from the second.
constexpr int64_t leastRowsToPack = 384, leastRowsToRead = 96;

static bool isDistinctBuffer(Value root) {
  return isa_and_nonnull<exec::ArgumentOp, exec::ResultOp, memref::AllocOp,
                         memref::GetGlobalOp>(root.getDefiningOp());
}

static bool isProportional(Value view, unsigned dim, Value root) {
  auto type = cast<MemRefType>(view.getType()),
       whole = cast<MemRefType>(root.getType());
  SmallVector<int64_t> strides;
  int64_t reach = 0;
  if (!whole.hasStaticShape() || !whole.getLayout().isIdentity() ||
      failed(type.getStridesAndOffset(strides, reach)) || reach < 0 ||
      llvm::any_of(strides, [](int64_t stride) { return stride < 0; }))
    return false;
  for (auto [other, size, stride] : llvm::enumerate(type.getShape(), strides))
    reach += other == dim ? 0 : (size - 1) * stride;
  return reach < strides[dim] &&
         strides[dim] * type.getDimSize(dim) == whole.getNumElements();
}

std::optional<unsigned> RowKernel::findLoop(Operation *kernel) {
  auto op = cast<IndexingMapOpInterface>(kernel);
  auto destinations = cast<DestinationStyleOpInterface>(kernel);
  if (destinations.getNumDpsInits() == 0 ||
      llvm::any_of(op.getStaticLoopRanges(),
                   [](int64_t size) { return size <= 0; }) ||
      llvm::any_of(kernel->getOperandTypes(), [](Type type) {
        return isa<ShapedType>(type) &&
               !cast<ShapedType>(type).hasStaticShape();
      }))
    return std::nullopt;
  OpOperand *output = destinations.getDpsInitOperand(0);
  ArrayRef<int64_t> shape =
      cast<ShapedType>(output->get().getType()).getShape();
  size_t first = llvm::find_if(shape, [](int64_t size) { return size != 1; }) -
                 shape.begin();
  auto loop = first < shape.size()
                  ? dyn_cast<AffineDimExpr>(
                        op.getMatchingIndexingMap(output).getResult(first))
                  : nullptr;
  if (!loop)
    return std::nullopt;
  for (auto [operand, map] :
       llvm::zip_equal(op->getOpOperands(), op.getIndexingMapsArray())) {
    auto uses = llvm::count_if(map.getResults(), [&](AffineExpr index) {
      return index.isFunctionOfDim(loop.getPosition());
    });
    if ((uses > 0 || destinations.isDpsInit(&operand)) &&
        (uses != 1 || !map.getResultPosition(loop)))
      return std::nullopt;
  }
  return loop.getPosition();
}

/// For an op with an input that all tiles read: the most tiles that pay.
static std::optional<int64_t> getMostTiles(exec::FusedOp op, unsigned loop) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  // Either side may be the one that the tiles share.
  bool sharesRight = !maps[1].isFunctionOfDim(loop);
  if (!sharesRight && maps[0].isFunctionOfDim(loop))
    return sizes[loop];
  int64_t rows = 1;
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (!maps[sharesRight].isFunctionOfDim(dim) && !op.isReduction(dim))
      rows *= size;
  auto contraction = dyn_cast<exec::ContractOp>(*op);
  bool isReadInPlace = contraction && contraction.getPanel() &&
                       contraction.getDecode().empty() &&
                       getElementTypeOrSelf(op->getOperand(0)) ==
                           getElementTypeOrSelf(op->getOperand(1));
  return rows / (isReadInPlace ? leastRowsToRead : leastRowsToPack);
}

std::optional<RowKernel> RowKernel::get(const KernelOps &ops) {
  RowKernel kernel{ops};
  bool canCut = llvm::all_of(
      ops.getOps(), [](Operation *op) { return findLoop(op).has_value(); });
  for (Operation *op : ops.getOps()) {
    std::optional<unsigned> loop = findLoop(op);
    for (auto [use, map] : llvm::zip_equal(
             op->getOpOperands(),
             cast<IndexingMapOpInterface>(op).getIndexingMapsArray())) {
      if (!isa<MemRefType>(use.get().getType()))
        continue;
      Value root = getRootBuffer(use.get());
      std::optional<unsigned> dim =
          canCut
              ? map.getResultPosition(getAffineDimExpr(*loop, op->getContext()))
              : std::nullopt;
      kernel.accesses.push_back(
          {&use, root, cast<DestinationStyleOpInterface>(op).isDpsInit(&use),
           dim, dim && isProportional(use.get(), *dim, root)});
    }
    for (Region &region : op->getRegions()) {
      for (Operation &inner : region.getOps()) {
        if (auto load = dyn_cast<memref::LoadOp>(inner))
          kernel.accesses.push_back({&load.getMemrefMutable(),
                                     getRootBuffer(load.getMemref()), false,
                                     std::nullopt, false});
        else if (!isMemoryEffectFree(&inner) || inner.getNumRegions() > 0 ||
                 llvm::any_of(inner.getOperandTypes(),
                              llvm::IsaPred<BaseMemRefType>))
          return std::nullopt;
      }
    }
  }
  if (!llvm::all_of(kernel.accesses, [](const Access &access) {
        return isDistinctBuffer(access.root);
      }))
    return std::nullopt;
  if (!canCut)
    return kernel;
  unsigned loop = *findLoop(ops.getMain());
  kernel.rows =
      cast<IndexingMapOpInterface>(ops.getMain()).getStaticLoopRanges()[loop];
  if (ops.fused)
    kernel.maxTiles = getMostTiles(ops.fused, loop);
  return kernel;
}

/// Whether two tiles can only meet in these accesses if they are the same tile.
static bool areAligned(const Access &x, const Access &y) {
  return (x.isProportional && y.isProportional) ||
         (x.dim && x.dim == y.dim && x.use->get() == y.use->get());
}

bool RowGroup::tryAdd(const RowKernel &kernel) {
  // A product must not force large tiles on the others.
  constexpr int64_t enoughTiles = 8;
  int64_t common = std::gcd(steps, kernel.rows);
  if (common < 2 ||
      kernel.maxTiles.value_or(common) < std::min(common, enoughTiles))
    return false;
  int64_t shared = 0;
  for (const Access &own : kernel.accesses) {
    auto conflicts = [&](const Access &other) {
      return other.root == own.root && (own.isWrite || other.isWrite);
    };
    if (llvm::any_of(kernel.accesses, [&](const Access &other) {
          return conflicts(other) && !areAligned(own, other);
        }))
      return false;
    for (const Access *other : accesses.lookup(own.root)) {
      if (!conflicts(*other))
        continue;
      if (!areAligned(own, *other))
        return false;
      auto type = cast<MemRefType>(own.use->get().getType());
      shared = std::max(shared, type.getNumElements() *
                                    getByteWidth(type.getElementType()));
    }
  }
  for (const Access &access : kernel.accesses)
    accesses[access.root].push_back(&access);
  members.push_back(&kernel);
  steps = common;
  sharedBytes = std::max(sharedBytes, shared);
  if (kernel.maxTiles)
    maxTiles = std::min(*kernel.maxTiles, maxTiles.value_or(INT64_MAX));
  return true;
}

bool RowGroup::isFedBy(const RowKernel &kernel) const {
  return llvm::any_of(kernel.accesses, [&](const Access &access) {
    return access.isWrite && accesses.contains(access.root);
  });
}

bool RowGroup::isLocal(Value root) const {
  Operation *member = members.front()->ops.getMain();
  if (!root.getDefiningOp<memref::AllocOp>() ||
      root.getParentBlock() != member->getBlock())
    return false;
  ArrayRef<const Access *> own = accesses.find(root)->second;
  size_t count = 0;
  for (SmallVector<Value> views = {root}; !views.empty();)
    for (Operation *user : views.pop_back_val().getUsers())
      isa<ViewLikeOpInterface>(user) ? views.push_back(user->getResult(0))
                                     : void(++count);
  return count == own.size() && llvm::all_of(own, [](const Access *access) {
           return access->isProportional;
         });
}

int64_t RowGroup::getLocalBytes() const {
  int64_t bytes = 0;
  for (Value root : llvm::make_first_range(accesses))
    if (isLocal(root))
      bytes += getBufferBytes(cast<MemRefType>(root.getType()));
  return bytes;
}

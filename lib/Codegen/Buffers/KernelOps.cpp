//===- KernelOps.cpp - The ops that make one kernel -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::pdev;

Value pdev::getFillValue(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || !llvm::hasSingleElement(*op.getBlock()) ||
      !op.getIndexingMapsArray().back().isPermutation())
    return {};
  Value value = op.getBlock()->back().getOperand(0);
  if (value.getParentBlock() == op.getBlock())
    value = op->getOperand(cast<BlockArgument>(value).getArgNumber());
  return isa<ShapedType>(value.getType()) ? Value() : value;
}

bool pdev::isReadLast(OpOperand &use) {
  auto op = dyn_cast<exec::FusedOp>(use.getOwner());
  return !op || &use >= op.getFormulaInputs(op.getEpilogue()).begin();
}

bool pdev::canSinkTo(Operation *op, Operation *user) {
  constexpr int maxDistance = 32;
  Operation *next = op->getNextNode();
  for (int distance = 0; next && next != user && distance < maxDistance;
       ++distance, next = next->getNextNode()) {
    auto passed = dyn_cast<linalg::LinalgOp>(next);
    if (!isMemoryEffectFree(next) || isa<exec::FusedOp>(next) ||
        (passed && passed.getNumReductionLoops() > 0) ||
        llvm::any_of(next->getUsers(), [](Operation *other) {
          return other->hasTrait<OpTrait::IsTerminator>();
        }))
      return false;
  }
  return next == user;
}

void pdev::convertCopiesToLinalg(Operation *root) {
  root->walk([](memref::CopyOp copy) {
    IRRewriter(copy).replaceOpWithNewOp<linalg::CopyOp>(copy, copy.getSource(),
                                                        copy.getTarget());
  });
}

Value pdev::getRootBuffer(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return memref;
}

bool pdev::isTransparent(Operation *op) {
  return isa<memref::AllocOp>(op) ||
         (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

/// A power counts also once `convert-math-to-funcs` has made it a call.
static bool onlyComputes(Operation &op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return call.getCallee().starts_with("__mlir_math_");
  return isa<memref::LoadOp>(op) || isMemoryEffectFree(&op);
}

bool pdev::isTileLoop(Operation *op) {
  auto loop = dyn_cast<scf::ParallelOp>(op);
  if (!loop || op->getNumResults() > 0 ||
      !llvm::all_of(loop.getLowerBound(), isZeroInteger) ||
      !llvm::all_of(loop.getStep(), isOneInteger) ||
      !llvm::all_of(loop.getUpperBound(),
                    [](Value bound) { return getConstantIntValue(bound) > 0; }))
    return false;
  return llvm::all_of(op->getRegion(0).front().without_terminator(),
                      [](Operation &nested) {
                        if (auto alloc = dyn_cast<memref::AllocOp>(nested))
                          return alloc.getType().hasStaticShape() &&
                                 alloc.getType().getLayout().isIdentity();
                        if (auto kernel = dyn_cast<linalg::LinalgOp>(nested))
                          return !kernel.hasDynamicShape() &&
                                 llvm::all_of(*kernel.getBlock(), onlyComputes);
                        if (isa<exec::FusedOp>(nested))
                          return !llvm::is_contained(
                              cast<exec::FusedOp>(nested).getStaticLoopRanges(),
                              ShapedType::kDynamic);
                        return isTransparent(&nested) || isTileLoop(&nested);
                      });
}

/// Whether it writes every element of its one output, and reads that buffer in
/// no other way.
static bool ownsOutput(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() != 1 ||
      !op.getIndexingMapsArray().back().isProjectedPermutation())
    return false;
  Value root = getRootBuffer(op.getDpsInits()[0]);
  return llvm::none_of(op.getDpsInputOperands(),
                       [&](OpOperand *input) {
                         return op.payloadUsesValueFromOperand(input) &&
                                getRootBuffer(input->get()) == root;
                       }) &&
         llvm::all_of(op.getBlock()->without_terminator(),
                      [](Operation &inner) {
                        return OpTrait::hasElementwiseMappableTraits(&inner) ||
                               inner.hasTrait<OpTrait::ConstantLike>();
                      });
}

static bool isFusableReduction(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || !ownsOutput(op))
    return false;
  // An empty sum would skip its neighbours too.
  AffineMap output = op.getIndexingMapsArray().back();
  return llvm::all_of(
      llvm::enumerate(op.getStaticLoopRanges()), [&](auto loop) {
        return loop.value() > 0 || output.isFunctionOfDim(loop.index());
      });
}

static bool isEpilogue(linalg::LinalgOp op) {
  return isa<linalg::GenericOp>(op) && ownsOutput(op) &&
         op.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

std::vector<KernelOps> KernelOps::findAll(Block &block) {
  std::vector<KernelOps> kernels;
  // The op just before, if it is the last kernel's main one.
  linalg::LinalgOp previous;
  for (Operation &any : block) {
    if (auto fused = dyn_cast<exec::FusedOp>(any))
      kernels.push_back({{}, {}, {}, fused});
    auto op = dyn_cast<linalg::LinalgOp>(any);
    if (!op) {
      previous = isTransparent(&any) ? previous : nullptr;
      continue;
    }
    bool follows =
        previous && llvm::equal(previous.getDpsInits(), op.getDpsInits());
    if (follows && isFusableReduction(previous) && isEpilogue(op)) {
      kernels.back().epilogue = op;
      previous = nullptr;
      continue;
    }
    if (follows && getFillValue(previous) && isFusableReduction(op))
      kernels.back() = {previous, op, {}};
    else
      kernels.push_back({{}, op, {}});
    previous = op;
  }
  return kernels;
}

SmallVector<Operation *, 3> KernelOps::getOps() const {
  SmallVector<Operation *, 3> ops = {fill, getMain(), epilogue};
  llvm::erase(ops, nullptr);
  return ops;
}

LogicalResult KernelOps::lowerToLoops() const {
  for (Operation *op : getOps()) {
    IRRewriter rewriter(op);
    if (failed(linalg::linalgOpToLoops(rewriter, cast<linalg::LinalgOp>(op))))
      return op->emitOpError("cannot be lowered to loops");
  }
  return success();
}

//===- Bufferize.cpp - From tensors to buffers ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/ComputeInSlot.h"
#include "Buffers/GrowInPlace.h"
#include "Buffers/KernelOps.h"
#include "Buffers/Models.h"
#include "PassDetail.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// A large splat is cheaper to fill than to store in the executable.
static void expandSplats(func::FuncOp program) {
  constexpr int64_t maxStoredElements = 1024;
  program.walk([](arith::ConstantOp op) {
    auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
    if (!splat || splat.size() <= maxStoredElements)
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Value empty = tensor::EmptyOp::create(b, op.getType(), ValueRange());
    Value scalar =
        arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
    op->replaceAllUsesWith(linalg::FillOp::create(b, scalar, empty));
    op.erase();
  });
}

/// CSE has made unrelated ops share their destinations, which would cost copies
/// and keep buffers alive. Two values of a loop that start as one empty tensor
/// would even share a buffer. Each gets its own, just before it.
static void unshareDestinations(func::FuncOp program) {
  auto unshare = [](Operation *op) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
      auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
      if ((user && user.isDpsInit(&use)) ||
          isa<LoopLikeOpInterface>(use.getOwner()))
        use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    }
    if (op->use_empty())
      op->erase();
  };
  SmallVector<Operation *> ops;
  program.walk([&](linalg::FillOp fill) {
    if (fill.getDpsInits().front().getDefiningOp<tensor::EmptyOp>())
      ops.push_back(fill);
  });
  llvm::for_each(std::exchange(ops, {}), unshare);
  program.walk([&](tensor::EmptyOp empty) { ops.push_back(empty); });
  llvm::for_each(ops, unshare);
}

/// Offers `old` as the destination of the op that computes its successor. The
/// analysis falls back on a new buffer if `old` is still needed.
static void reuseDestination(Value next, Value old, Block *block) {
  // As in a pipeline, where only some ticks compute it.
  if (auto branch = next.getDefiningOp<scf::IfOp>();
      branch && branch->getBlock() == block) {
    unsigned index = cast<OpResult>(next).getResultNumber();
    if (branch.elseYield().getOperand(index) == old)
      reuseDestination(branch.thenYield().getOperand(index), old,
                       branch.thenBlock());
    return;
  }
  auto producer = next.getDefiningOp<DestinationStyleOpInterface>();
  if (!isa_and_nonnull<exec::FusedOp, linalg::LinalgOp>(
          producer.getOperation()) ||
      producer->getBlock() != block || next.getType() != old.getType() ||
      !cast<ShapedType>(old.getType()).hasStaticShape())
    return;
  OpOperand *init =
      producer.getDpsInitOperand(cast<OpResult>(next).getResultNumber());
  if (init->get().getDefiningOp<tensor::EmptyOp>())
    init->set(old);
}

/// A reduction moves down to its only user, so that the two can be one kernel.
static void sinkToUser(linalg::GenericOp op) {
  if (op.getNumReductionLoops() == 0 || !op->hasOneUse() ||
      !isMemoryEffectFree(op))
    return;
  auto user = dyn_cast<linalg::GenericOp>(*op->user_begin());
  if (user && user.getNumReductionLoops() == 0 && canSinkTo(op, user))
    op->moveBefore(user);
}

/// With a stride left on a dimension of one element, upstream cannot tell which
/// dimension a subview drops, and crashes.
template <typename OpTy>
static void dropUnusedStrides(OpTy op) {
  SmallVector<OpFoldResult> strides = op.getMixedStrides();
  for (auto [stride, size] : llvm::zip_equal(strides, op.getStaticSizes()))
    if (size == 1)
      stride = Builder(op).getIndexAttr(1);
  auto [fixed, dynamic] = decomposeMixedValues(strides);
  op.setStaticStrides(fixed);
  op.getStridesMutable().assign(dynamic);
}

static void prepare(func::FuncOp program) {
  expandSplats(program);
  // Bufferization visits only ops on tensors.
  program.walk([](PrintOp op) {
    if (op.getValues().empty())
      IRRewriter(op).replaceOpWithNewOp<exec::PrintOp>(
          op, ValueRange(), op.getText(), op.getEdge(), op.getToStdout());
  });
  program.walk([](HostCallOp op) {
    if (op.getInputs().empty() && op.getOutputs().empty())
      IRRewriter(op).replaceOpWithNewOp<exec::HostCallOp>(
          op, op.getId(), ValueRange(), ValueRange());
  });
  program.walk(dropUnusedStrides<tensor::ExtractSliceOp>);
  program.walk(dropUnusedStrides<tensor::InsertSliceOp>);
  SmallVector<linalg::GenericOp> ops;
  program.walk([&](linalg::GenericOp op) { ops.push_back(op); });
  llvm::for_each(ops, sinkToUser);
  unshareDestinations(program);
  program.walk(computeInSlot);

  StringRef writable = bufferization::BufferizationDialect::kWritableAttrName;
  Builder builder(program.getContext());
  for (unsigned index : llvm::seq(program.getNumArguments()))
    program.setArgAttr(index, writable, builder.getBoolAttr(false));
  for (OpOperand &result : program.front().back().getOpOperands()) {
    auto updated = program.getResultAttrOfType<IntegerAttr>(
        result.getOperandNumber(), exec::ExecDialect::updatesAttrName);
    if (!updated)
      continue;
    program.setArgAttr(updated.getInt(), writable, builder.getBoolAttr(true));
    reuseDestination(result.get(), program.getArgument(updated.getInt()),
                     &program.front());
  }
  program.walk([](scf::ForOp loop) {
    for (auto [next, old] :
         llvm::zip_equal(loop.getYieldedValues(), loop.getRegionIterArgs()))
      reuseDestination(next, old, loop.getBody());
  });
}

void pdev::registerBufferizationModels(DialectRegistry &registry) {
  registerFusedModels(registry);
  registerServiceModels(registry);
}

namespace {
struct Bufferize : pdev::impl::BufferizePassBase<Bufferize> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto program : module.getOps<func::FuncOp>())
      if (!program.isExternal())
        prepare(program);

    bufferization::OneShotBufferizationOptions options;
    options.allowReturnAllocsFromLoops = true;
    options.bufferizeFunctionBoundaries = true;
    options.setFunctionBoundaryTypeConversion(
        bufferization::LayoutMapOption::IdentityLayoutMap);
    bufferization::BufferizationState state;
    if (failed(bufferization::insertTensorCopies(module, options, state)))
      return signalPassFailure();
    module.walk(removeCopiesOfGrowingTensors);
    if (failed(bufferization::bufferizeModuleOp(module, options, state)))
      signalPassFailure();
  }
};
} // namespace

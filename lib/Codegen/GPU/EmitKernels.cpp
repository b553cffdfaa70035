//===- EmitKernels.cpp - Linalg ops to launches of kernels ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "PassDetail.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_EMITGPUKERNELSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static SmallVector<Value> getBuffers(const KernelOps &ops) {
  llvm::SetVector<Value> buffers;
  for (Operation *op : ops.getOps())
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (isa<MemRefType>(operand.getType()) &&
            !op->isAncestor(operand.getParentBlock()->getParentOp()))
          buffers.insert(operand);
    });
  return buffers.takeVector();
}

/// Only the host can allocate, or draw a seed.
static bool needsHost(linalg::LinalgOp op) {
  return op
      ->walk([&](Operation *nested) {
        return nested != op && (isa<SeedOp, memref::AllocOp, linalg::LinalgOp>(
                                    nested) ||
                                isa<exec::ExchangeOp>(nested))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static void emitNest(Dispatcher &dispatcher, const LoopNest &nest) {
  if (llvm::any_of(nest.loops, [](auto &loop) { return loop.isReduction; }))
    return emitReduction(dispatcher, nest);
  emitElementwise(dispatcher, nest);
}

namespace {
class GpuEmitter {
public:
  explicit GpuEmitter(bool allowsTf32) : allowsTf32(allowsTf32) {}
  LogicalResult emit(Block &block);

private:
  LogicalResult emit(const KernelOps &ops);
  LogicalResult emitProduct(const KernelOps &ops);
  LogicalResult emitTiles(scf::ParallelOp loop);

  bool allowsTf32;
};
} // namespace

/// A fill or an epilogue that a library cannot do is a kernel of its own.
LogicalResult GpuEmitter::emitProduct(const KernelOps &ops) {
  linalg::LinalgOp fill = ops.fill, main = ops.main, epilogue = ops.epilogue;
  Operation *last = ops.getOps().back();
  // Between the ops there is nothing that touches memory.
  for (Operation *op : ops.getOps())
    if (op != last)
      op->moveBefore(last);
  bool overwrites = fill && matchPattern(getFillValue(fill), m_PosZeroFloat());
  auto emitWith = [&](linalg::LinalgOp fused) -> FailureOr<bool> {
    KernelBuilder host(main.getLoc(), main);
    Dispatcher dispatcher(host, getBuffers({{}, main, fused}));
    FailureOr<LoopNest> nest = LoopNest::get(host, {{}, main, fused});
    if (failed(nest))
      return failure();
    return emitGemm(dispatcher, *nest, overwrites, allowsTf32);
  };
  FailureOr<bool> hasOverwritten = emitWith(epilogue);
  if (failed(hasOverwritten))
    hasOverwritten = emitWith({});
  else
    epilogue = {};
  return success(
      succeeded(hasOverwritten) &&
      (!fill || *hasOverwritten || succeeded(emit({{}, fill, {}}))) &&
      (!epilogue || succeeded(emit({{}, epilogue, {}}))));
}

LogicalResult GpuEmitter::emit(const KernelOps &ops) {
  if (ops.fused)
    return ops.fused->emitOpError("has no kernel for GPUs");
  linalg::LinalgOp main = ops.main;
  if (!main.hasPureBufferSemantics())
    return main.emitOpError("must be bufferized before it becomes a kernel");
  if (llvm::is_contained(main.getStaticLoopRanges(), 0) ||
      (isGemm(main) && succeeded(emitProduct(ops))))
    return success();
  KernelBuilder host(main.getLoc(), ops.getOps().back());
  if (FailureOr<LoopNest> nest = LoopNest::get(host, ops); succeeded(nest)) {
    if (needsHost(main))
      return main.emitOpError(
          "allocates, exchanges or draws a seed in its body, "
          "which a GPU's kernel cannot do");
    Dispatcher dispatcher(host, getBuffers(ops));
    emitNest(dispatcher, *nest);
    return success();
  }
  // pdev-gpu-move-scalars makes kernels of these loops.
  return ops.lowerToLoops();
}

LogicalResult GpuEmitter::emitTiles(scf::ParallelOp loop) {
  KernelBuilder host(loop.getLoc(), loop);
  LogicalResult result = success();
  auto body = [&](GpuBuilder &b, Value block) {
    Block *code = b.getInsertionBlock();
    loop.getInductionVars()[0].replaceAllUsesWith(block);
    loop.getBody()->back().erase();
    code->getOperations().splice(code->end(), loop.getBody()->getOperations());
    for (auto alloc :
         llvm::make_early_inc_range(code->getOps<memref::AllocOp>())) {
      b.setInsertionPoint(alloc);
      IRRewriter(b).replaceOp(alloc, b.allocateShared(alloc.getType()));
    }
    Dispatcher inside(cast<exec::GpuLaunchOp>(code->getParentOp()), b);
    for (const KernelOps &ops : KernelOps::findAll(*code)) {
      b.setInsertionPoint(ops.getOps().back());
      FailureOr<LoopNest> nest = LoopNest::get(b, ops);
      if (failed(nest)) {
        result = ops.main->emitOpError("cannot share a kernel with others");
        return;
      }
      emitNest(inside, *nest);
      for (Operation *op : ops.getOps())
        op->erase();
    }
  };
  Dispatcher(host, {}).dispatch("rows", loop.getUpperBound()[0], body);
  loop.erase();
  return result;
}

LogicalResult GpuEmitter::emit(Block &block) {
  std::vector<KernelOps> all = KernelOps::findAll(block);
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto loop = dyn_cast<scf::ParallelOp>(op);
        loop && op.hasAttr(exec::ExecDialect::independentAttrName)) {
      if (failed(emitTiles(loop)))
        return failure();
    } else if (!isa<linalg::LinalgOp>(op)) {
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          if (failed(emit(nested)))
            return failure();
    }
  }
  for (const KernelOps &ops : all) {
    if (failed(emit(ops)))
      return failure();
    for (Operation *op : ops.getOps())
      op->erase();
  }
  return success();
}

namespace {
struct EmitGpuKernels : pdev::impl::EmitGpuKernelsPassBase<EmitGpuKernels> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp program = getOperation();
    convertCopiesToLinalg(program);
    program.walk([](exec::OverwriteOp op) {
      IRRewriter(op).replaceOp(op, op.getValue());
    });
    for (Block &block : program)
      if (failed(GpuEmitter(allowTf32).emit(block)))
        return signalPassFailure();
  }
};
} // namespace

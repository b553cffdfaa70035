//===- EmitKernels.cpp - Each linalg op becomes a function ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul.h"
#include "CPU/VectorLoops.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"
#include "PassDetail.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Iterators.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static void eraseDeadOps(Block &block) {
  block.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

/// Moves `code` into a function, and calls that. Small functions keep LLVM's
/// time linear, and the layers of a model share them.
static void outline(KernelBuilder &b, Block &code, FunctionUniquer &kernels) {
  auto kernel =
      func::FuncOp::create(b.getLoc(), "kernel", b.getFunctionType({}, {}));
  kernel.setPrivate();
  Block *body = kernel.addEntryBlock();
  body->getOperations().splice(body->end(), code.getOperations());
  auto inside = OpBuilder::atBlockEnd(body);
  func::ReturnOp::create(inside, b.getLoc());
  eraseDeadOps(*body);

  inside.setInsertionPointToStart(body);
  IRMapping imported;
  SmallVector<Value> operands;
  body->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      if (kernel.getBody().isAncestor(value.getParentRegion()))
        continue;
      if (!imported.contains(value) && matchPattern(value, m_Constant())) {
        inside.clone(*value.getDefiningOp(), imported);
      } else if (!imported.contains(value)) {
        imported.map(value, body->addArgument(value.getType(), value.getLoc()));
        operands.push_back(value);
      }
      use.set(imported.lookup(value));
    }
  });
  kernel.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  func::CallOp::create(b, kernels.insert(kernel), operands);
}

/// Whether a cancelled call should not have to wait for the next kernel too.
static bool isLong(linalg::LinalgOp op) {
  constexpr double manyIterations = 1 << 20;
  double iterations = 1;
  for (int64_t size : op.getStaticLoopRanges())
    iterations *= ShapedType::isDynamic(size) ? manyIterations : size;
  return iterations >= manyIterations;
}

namespace {
class EmitKernels : public pdev::impl::EmitKernelsPassBase<EmitKernels> {
public:
  using Base::Base;

  void runOnOperation() override;

private:
  struct Module {
    CpuTarget target;
    SymbolTable symbols;
    FunctionUniquer kernels{symbols, OperationEquivalence::IgnoreLocations};
  };

  LogicalResult emit(Module &module, linalg::LinalgOp op,
                     int64_t scratchOffset);
};
} // namespace

LogicalResult EmitKernels::emit(Module &module, linalg::LinalgOp op,
                                int64_t scratchOffset) {
  if (llvm::is_contained(op.getStaticLoopRanges(), 0))
    return success();
  KernelBuilder caller(op.getLoc(), op);
  FailureOr<LoopNest> nest = LoopNest::get(caller, op);
  if (failed(nest)) {
    ++numScalar;
    IRRewriter rewriter(op);
    return linalg::linalgOpToLoops(rewriter, op);
  }

  Block code;
  KernelBuilder b(op.getLoc(), &getContext());
  b.setInsertionPointToEnd(&code);
  if (std::optional<Matmul> matmul = Matmul::match(*nest)) {
    ++numMatmuls;
    MatmulEmitter(module.symbols, module.target)
        .emit(b, *matmul, [&](int64_t bytes) {
          reserveArenaBytes(op->getParentOfType<func::FuncOp>(),
                            scratchOffset + bytes);
          Value scratch = exec::ArenaOp::create(
              caller, MemRefType::get(bytes, caller.getI8Type()),
              scratchOffset);
          return caller.getPointerAndStrides(scratch).first;
        });
  } else {
    ++(emitVectorLoops(b, *nest, module.target) ? numVectorised : numScalar);
  }

  // Only the program itself can reach the runtime, or return a status.
  WalkResult needsRuntime = code.walk([](Operation *nested) {
    return isa<CheckOp, memref::AllocOp>(nested) ||
                   isa<exec::ExecDialect>(nested->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (needsRuntime.wasInterrupted() || nest->loops.empty())
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           code.getOperations());
  else
    outline(caller, code, module.kernels);
  if (isLong(op))
    exec::PollOp::create(caller);
  return success();
}

void EmitKernels::runOnOperation() {
  FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
  if (failed(target))
    return signalPassFailure();
  Module module{*target, SymbolTable(getOperation())};
  for (func::FuncOp program :
       llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    program.walk([](memref::CopyOp copy) {
      IRRewriter rewriter(copy);
      rewriter.replaceOpWithNewOp<linalg::CopyOp>(copy, copy.getSource(),
                                                  copy.getTarget());
    });
    program.walk([](exec::OverwriteOp op) {
      IRRewriter(op).replaceOp(op, op.getValue());
    });
    // Kernels run one at a time, so they share the space after the buffers.
    int64_t scratchOffset = getArenaBytes(program);
    WalkResult walk = program.walk([&](linalg::LinalgOp op) -> WalkResult {
      if (!op.hasPureBufferSemantics() ||
          failed(emit(module, op, scratchOffset)))
        return op.emitOpError("must be bufferized before it becomes a kernel");
      op.erase();
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
  }
}

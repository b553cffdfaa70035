//===- LowerKernelOps.cpp - Checks, polls and shared memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/GpuABI.h"
#include "PassDetail.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERKERNELOPSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// Builds code before an op of a kernel.
class StatusBuilder : ImplicitLocOpBuilder {
public:
  explicit StatusBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op),
        kernel(op->getParentOfType<func::FuncOp>()) {}

  void returnIfFailed() {
    returnUnless(isZero(LLVM::LoadOp::create(
        *this, getI32Type(), at(offsetof(pdev_gpu_status_t, failed)))));
  }
  void poll() {
    Value flag =
        LLVM::LoadOp::create(*this, getType<LLVM::LLVMPointerType>(),
                             at(offsetof(pdev_gpu_status_t, cancelled)));
    check(isZero(LLVM::LoadOp::create(*this, getI32Type(), flag, 0,
                                      /*isVolatile=*/true)),
          arith::ConstantIntOp::create(*this, 0, 64), {});
  }
  void check(Value condition, Value site, ValueRange values);

private:
  Value i32(int64_t value) {
    return arith::ConstantIntOp::create(*this, value, 32);
  }
  Value isZero(Value value) {
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, value,
                                 i32(0));
  }
  Value at(size_t offset) {
    Value status = kernel.getArgument(0);
    return LLVM::GEPOp::create(*this, status.getType(), getI8Type(), status,
                               LLVM::GEPArg(static_cast<int32_t>(offset)));
  }
  /// Leaves the builder before the return, and gives the block that goes on.
  Block *returnUnless(Value condition);

  func::FuncOp kernel;
};
} // namespace

Block *StatusBuilder::returnUnless(Value condition) {
  Block *current = getInsertionBlock(),
        *rest = current->splitBlock(getInsertionPoint());
  Block *exit = createBlock(&kernel.getBody(), kernel.getBody().end());
  func::ReturnOp::create(*this);
  setInsertionPointToEnd(current);
  cf::CondBranchOp::create(*this, condition, rest, exit);
  setInsertionPointToStart(exit);
  return rest;
}

void StatusBuilder::check(Value condition, Value site, ValueRange values) {
  returnUnless(condition);
  // Only the first thread to fail says why.
  Value before = LLVM::AtomicRMWOp::create(
      *this, LLVM::AtomicBinOp::xchg, at(offsetof(pdev_gpu_status_t, failed)),
      i32(1), LLVM::AtomicOrdering::monotonic);
  setInsertionPointToStart(returnUnless(isZero(before)));
  LLVM::StoreOp::create(*this, site, at(offsetof(pdev_gpu_status_t, site)));
  LLVM::StoreOp::create(*this, i32(values.size()),
                        at(offsetof(pdev_gpu_status_t, value_count)));
  for (auto [index, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(
        *this,
        convertScalarToDtype(*this, getLoc(), value, getI64Type(),
                             /*isUnsignedCast=*/value.getType().isInteger(1)),
        at(offsetof(pdev_gpu_status_t, values) + index * sizeof(int64_t)));
}

static void lowerScratch(exec::ScratchOp op, LLVM::GlobalOp shared) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type generic = b.getType<LLVM::LLVMPointerType>();
  Value start = LLVM::AddrSpaceCastOp::create(
      b, generic, LLVM::AddressOfOp::create(b, shared));
  Value pointer =
      LLVM::GEPOp::create(b, generic, b.getI8Type(), start,
                          LLVM::GEPArg(static_cast<int32_t>(op.getOffset())));
  Value descriptor = MemRefDescriptor::fromStaticShape(
      b, b.getLoc(), LLVMTypeConverter(b.getContext()), op.getType(), pointer);
  IRRewriter(b).replaceOpWithNewOp<UnrealizedConversionCastOp>(op, op.getType(),
                                                               descriptor);
}

namespace {
struct LowerKernelOps : pdev::impl::LowerKernelOpsPassBase<LowerKernelOps> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    auto b = OpBuilder::atBlockBegin(module.getBody());
    // Each launch gives it its size.
    auto shared = LLVM::GlobalOp::create(
        b, module.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, "pdev_shared",
        Attribute(), PDEV_GPU_ALIGNMENT,
        static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    module.walk([&](exec::ScratchOp op) { lowerScratch(op, shared); });

    // libdevice's gives its results through memory.
    module.walk([](math::SincosOp op) {
      IRRewriter rewriter(op);
      rewriter.replaceOp(
          op, {math::SinOp::create(rewriter, op.getLoc(), op.getOperand()),
               math::CosOp::create(rewriter, op.getLoc(), op.getOperand())});
    });

    SmallVector<Operation *> exits;
    module.walk([&](Operation *op) {
      if (isa<CheckOp, exec::PollOp>(op))
        exits.push_back(op);
    });
    for (Operation *op : llvm::reverse(exits)) {
      if (auto check = dyn_cast<CheckOp>(op))
        StatusBuilder(op).check(check.getCondition(), check.getValues().front(),
                                check.getValues().drop_front());
      else
        StatusBuilder(op).poll();
      op->erase();
    }
    // A later kernel may count on what a failed one has left undone.
    for (auto kernel : module.getOps<func::FuncOp>())
      if (!exits.empty() && kernel.isPublic())
        StatusBuilder(&kernel.front().front()).returnIfFailed();
  }
};
} // namespace

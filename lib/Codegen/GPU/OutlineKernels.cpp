//===- OutlineKernels.cpp - Kernels and constants to a gpu.module ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "ParallelDevice/Codegen/Constants.h"
#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "PassDetail.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_OUTLINEGPUKERNELSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
class Outliner {
public:
  Outliner(ModuleOp module, gpu::GPUModuleOp device)
      : symbols(device), hostSymbols(module),
        pointerType(LLVM::LLVMPointerType::get(module.getContext())) {}

  LogicalResult outline(exec::GpuLaunchOp launch);
  LogicalResult moveConstant(memref::GetGlobalOp op);

  std::string constants;
  SymbolTable symbols;

private:
  void copyCallees(Operation *user);

  SymbolTable hostSymbols;
  FunctionUniquer kernels{symbols, OperationEquivalence::IgnoreLocations};
  DenseMap<Operation *, int64_t> offsets;
  Type pointerType;
};
} // namespace

void Outliner::copyCallees(Operation *user) {
  user->walk([&](func::CallOp call) {
    if (symbols.lookup(call.getCallee()))
      return;
    Operation *copy = hostSymbols.lookup(call.getCallee())->clone();
    symbols.insert(copy);
    copyCallees(copy);
  });
}

/// The text stays on the host, and a check gets its address as a first value.
/// So kernels that differ only in their locations are equal.
static void nameSites(exec::GpuLaunchOp launch) {
  OpBuilder host(launch);
  launch.walk([&](CheckOp check) {
    SmallVector<Value> values = {exec::GpuSiteOp::create(
        host, check.getLoc(), host.getI64Type(),
        formatLocation(check.getLoc()) + '\0' +
            addName(check.getMessage(), check.getLoc()))};
    llvm::append_range(values,
                       check.getValues().take_front(PDEV_GPU_MAX_CHECK_VALUES));
    check.getValuesMutable().assign(values);
    check.setMessage(
        llvm::join(SmallVector<StringRef>(values.size(), "{}"), " "));
  });
}

LogicalResult Outliner::outline(exec::GpuLaunchOp launch) {
  Block *body = launch.getBody();
  eraseUnusedOps(*body);
  nameSites(launch);
  bool neverFails =
      !launch.walk([](CheckOp) { return WalkResult::interrupt(); })
           .wasInterrupted();
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getRegion(), captured);
  auto inside = OpBuilder::atBlockBegin(body);
  for (Value value : captured) {
    Type type = value.getType();
    bool isConstant = matchPattern(value, m_Constant());
    if (!isConstant && type.isIntOrFloat() && type.getIntOrFloatBitWidth() > 64)
      return emitError(value.getLoc(),
                       "a GPU's kernel cannot take a value of type ")
             << type;
    Value own = isConstant
                    ? Value(inside.clone(*value.getDefiningOp())->getResult(0))
                    : body->addArgument(type, value.getLoc());
    replaceAllUsesInRegionWith(value, own, launch.getRegion());
    if (!isConstant)
      launch.getInputsMutable().append(value);
  }
  size_t words = 0;
  for (Type type : body->getArgumentTypes())
    words +=
        isa<MemRefType>(type) ? 3 + 2 * cast<MemRefType>(type).getRank() : 1;
  if (words > maxParameterWords)
    return emitError(launch.getLoc(), "this needs a kernel with ")
           << words << " parameters, and a GPU's has at most "
           << maxParameterWords;
  body->insertArgument(0U, pointerType, launch.getLoc());
  inside.setInsertionPointToEnd(body);
  func::ReturnOp::create(inside, launch.getLoc());

  auto function = func::FuncOp::create(
      launch.getLoc(), launch.getLabel(),
      inside.getFunctionType(body->getArgumentTypes(), {}));
  function.getBody().takeBody(launch.getRegion());
  copyCallees(function);
  IRRewriter(launch).replaceOpWithNewOp<exec::GpuCallOp>(
      launch, launch.getBlocks(), launch.getInputs(), launch.getBuffers(),
      kernels.insert(function).getName(), launch.getThreads(),
      launch.getSharedBytes(), launch.getProductAttr(), neverFails);
  return success();
}

/// The loads that are left are the host's.
LogicalResult Outliner::moveConstant(memref::GetGlobalOp op) {
  auto isOnDevice = [](OpOperand &use) {
    return !isa<memref::LoadOp>(use.getOwner());
  };
  if (llvm::none_of(op->getUses(), isOnDevice))
    return success();
  auto global = hostSymbols.lookup<memref::GlobalOp>(op.getName());
  auto [offset, isNew] = offsets.try_emplace(
      global, llvm::alignTo(constants.size(), PDEV_BUFFER_ALIGNMENT));
  if (isNew) {
    constants.resize(offset->second);
    if (failed(appendElements(global.getConstantInitValue(), constants)))
      return op.emitError("this kind of constant cannot go to a GPU");
  }
  OpBuilder b(op);
  op.getResult().replaceUsesWithIf(
      exec::GpuConstantOp::create(b, op.getLoc(), op.getType(), offset->second),
      isOnDevice);
  return success();
}

namespace {
struct OutlineGpuKernels
    : pdev::impl::OutlineGpuKernelsPassBase<OutlineGpuKernels> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto b = OpBuilder::atBlockEnd(module.getBody());
    auto device = gpu::GPUModuleOp::create(b, module.getLoc(), "pdev.kernels");
    Outliner outliner(module, device);
    SmallVector<Operation *> ops;
    for (auto program : module.getOps<func::FuncOp>())
      program.walk([&](Operation *op) {
        if (isa<exec::ExchangeOp, exec::GpuLaunchOp>(op))
          ops.push_back(op);
      });
    for (Operation *op : ops) {
      if (auto exchange = dyn_cast<exec::ExchangeOp>(op))
        addExchangeKernels(exchange, outliner.symbols);
      else if (failed(outliner.outline(cast<exec::GpuLaunchOp>(op))))
        return signalPassFailure();
    }
    for (auto program : module.getOps<func::FuncOp>())
      if (program
              .walk([&](memref::GetGlobalOp op) -> WalkResult {
                return outliner.moveConstant(op);
              })
              .wasInterrupted())
        return signalPassFailure();
    device->setAttr(exec::ExecDialect::constantsAttrName,
                    b.getStringAttr(outliner.constants));
  }
};
} // namespace

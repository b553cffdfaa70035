//===- BindBuffers.cpp - Arguments and results as descriptors -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_BINDBUFFERSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The allocation in the entry block that `buffer` is the whole of, or null.
static memref::AllocOp getWholeAllocation(Value buffer) {
  while (isa_and_nonnull<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  if (!alloc || !isa<func::FuncOp>(alloc->getParentOp()) ||
      !alloc.getType().hasStaticShape() ||
      !alloc.getType().getLayout().isIdentity())
    return {};
  return alloc;
}

static void bindResult(ImplicitLocOpBuilder &b, Value buffer, int64_t index) {
  auto type = cast<MemRefType>(buffer.getType());
  if (!type.hasStaticShape()) {
    SmallVector<Value> sizes;
    for (int64_t dim : llvm::seq(type.getRank()))
      if (type.isDynamicDim(dim))
        sizes.push_back(memref::DimOp::create(b, buffer, dim));
    memref::CopyOp::create(
        b, buffer, exec::AllocateResultOp::create(b, type, index, sizes));
    return;
  }
  memref::AllocOp alloc = getWholeAllocation(buffer);
  if (!alloc) {
    memref::CopyOp::create(b, buffer, exec::ResultOp::create(b, type, index));
    return;
  }
  IRRewriter(alloc).replaceOpWithNewOp<exec::ResultOp>(alloc, alloc.getType(),
                                                       index);
}

/// Copies new values that were not computed in place to their variables.
static void storeVariables(ImplicitLocOpBuilder &b, func::FuncOp program,
                           ArrayRef<std::pair<OpOperand *, Value>> updates) {
  // One variable may take the old value of another, as in a swap.
  BufferViewFlowAnalysis flow(program);
  DenseSet<Value> inVariables;
  for (Value variable : llvm::make_second_range(updates))
    inVariables.insert_range(flow.resolve(variable));

  SmallVector<std::pair<Value, Value>> copies;
  for (auto [result, variable] : updates) {
    Value buffer = result->get();
    if (buffer == variable)
      continue;
    if (inVariables.contains(buffer)) {
      Value saved =
          memref::AllocOp::create(b, cast<MemRefType>(variable.getType()));
      memref::CopyOp::create(b, buffer, saved);
      buffer = saved;
    }
    copies.emplace_back(buffer, variable);
  }
  for (auto [buffer, variable] : copies)
    memref::CopyOp::create(b, buffer, variable);
}

static void bind(func::FuncOp program) {
  Block &body = program.front();
  Operation *terminator = body.getTerminator();
  ImplicitLocOpBuilder b(terminator->getLoc(), terminator);
  SmallVector<std::pair<OpOperand *, Value>> updates;
  for (OpOperand &result : terminator->getOpOperands()) {
    unsigned index = result.getOperandNumber();
    if (auto updated = program.getResultAttrOfType<IntegerAttr>(
            index, exec::ExecDialect::updatesAttrName))
      updates.emplace_back(&result, program.getArgument(updated.getInt()));
    else
      bindResult(b, result.get(), index);
  }
  storeVariables(b, program, updates);
  if (!updates.empty())
    program->setAttr(
        exec::ExecDialect::writtenAttrName,
        b.getDenseI64ArrayAttr(llvm::map_to_vector(updates, [](auto update) {
          return int64_t{cast<BlockArgument>(update.second).getArgNumber()};
        })));
  terminator->setOperands({});

  b.setInsertionPointToStart(&body);
  for (BlockArgument argument : body.getArguments())
    argument.replaceAllUsesWith(exec::ArgumentOp::create(
        b, argument.getLoc(), argument.getType(), argument.getArgNumber()));
  body.eraseArguments(0, body.getNumArguments());
  program.removeArgAttrsAttr();
  program.removeResAttrsAttr();
  program.setType(b.getFunctionType({}, {}));

  program.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForOp, scf::WhileOp>(op)) {
      b.setInsertionPointToStart(&op->getRegions().back().front());
      exec::PollOp::create(b, op->getLoc());
    }
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
}

namespace {
struct BindBuffers : pdev::impl::BindBuffersPassBase<BindBuffers> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (!program.isPublic() || program.isExternal())
      return;
    FunctionType type = program.getFunctionType();
    if (!program.getBody().hasOneBlock() ||
        !llvm::all_of(type.getInputs(), llvm::IsaPred<MemRefType>) ||
        !llvm::all_of(type.getResults(), llvm::IsaPred<MemRefType>)) {
      program.emitError("expected one block that takes and returns memrefs");
      return signalPassFailure();
    }
    bind(program);
  }
};
} // namespace

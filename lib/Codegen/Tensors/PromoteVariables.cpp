//===- PromoteVariables.cpp - Variables become values ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_PROMOTEVARIABLESPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The current value of each variable.
using Contents = DenseMap<Value, Value>;

static LogicalResult promote(Block &block, Contents &contents);

/// Replaces `op` by one that has more results, and returns those.
static ValueRange appendResults(Operation *op, TypeRange types) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addTypes(types);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *extended = OpBuilder(op).create(state);
  op->replaceAllUsesWith(extended->getResults().drop_back(types.size()));
  op->erase();
  return extended->getResults().take_back(types.size());
}

/// Makes control flow carry the variables that it assigns.
static LogicalResult promoteRegions(Operation *op, Contents &contents) {
  llvm::SetVector<Value> assigned;
  op->walk(
      [&](AssignVariableOp assign) { assigned.insert(assign->getOperand(0)); });
  bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
  if (!assigned.empty() && !isLoop && !isa<scf::IfOp, scf::IndexSwitchOp>(op))
    return op->emitOpError("cannot assign variables in its regions");
  auto getCurrent = [&](const Contents &at) {
    return llvm::map_to_vector(assigned,
                               [&](Value variable) { return at.at(variable); });
  };
  SmallVector<Value> initial = getCurrent(contents);

  for (Region &region : op->getRegions()) {
    if (region.empty() && !assigned.empty()) {
      OpBuilder builder(op);
      builder.createBlock(&region);
      scf::YieldOp::create(builder, op->getLoc());
    }
    for (Block &block : region) {
      Contents inner = contents;
      if (isLoop)
        for (auto [variable, value] : llvm::zip_equal(assigned, initial))
          inner[variable] = block.addArgument(value.getType(), op->getLoc());
      if (failed(promote(block, inner)))
        return failure();
      if (!assigned.empty())
        block.back().insertOperands(block.back().getNumOperands(),
                                    getCurrent(inner));
    }
  }
  if (assigned.empty())
    return success();
  if (isLoop)
    op->insertOperands(op->getNumOperands(), initial);
  for (auto [variable, result] : llvm::zip_equal(
           assigned, appendResults(op, ValueRange(initial).getTypes())))
    contents[variable] = result;
  return success();
}

static LogicalResult promote(Block &block, Contents &contents) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<ReadVariableOp>(op)) {
      op.getResult(0).replaceAllUsesWith(contents.at(op.getOperand(0)));
      op.erase();
    } else if (isa<AssignVariableOp>(op)) {
      contents[op.getOperand(0)] = op.getOperand(1);
      op.erase();
    } else if (op.getNumRegions() != 0 && !isMemoryEffectFree(&op) &&
               failed(promoteRegions(&op, contents))) {
      return failure();
    }
  }
  return success();
}

static LogicalResult promote(func::FuncOp program) {
  Block &body = program.front();
  llvm::MapVector<BlockArgument, Operation *> placeholders;
  Contents contents;
  auto builder = OpBuilder::atBlockBegin(&body);
  for (BlockArgument variable : program.getArguments()) {
    if (!isa<VariableType>(variable.getType()))
      continue;
    for (Operation *user : variable.getUsers())
      if (!isa<AssignVariableOp, ReadVariableOp>(user))
        return user->emitOpError("chooses a variable at run time, which is not "
                                 "supported; choose between values instead");
    placeholders[variable] = UnrealizedConversionCastOp::create(
        builder, variable.getLoc(), getValueType(variable.getType()),
        ValueRange());
    contents[variable] = placeholders[variable]->getResult(0);
  }
  if (placeholders.empty())
    return success();
  if (failed(promote(body, contents)))
    return failure();

  Operation *terminator = body.getTerminator();
  for (auto [variable, placeholder] : placeholders) {
    Value last = contents.at(variable);
    if (last == placeholder->getResult(0)) {
      program.setArgAttr(variable.getArgNumber(),
                         exec::ExecDialect::weightAttrName,
                         builder.getUnitAttr());
      continue;
    }
    NamedAttribute updates(exec::ExecDialect::updatesAttrName,
                           builder.getI64IntegerAttr(variable.getArgNumber()));
    (void)program.insertResult(program.getNumResults(), last.getType(),
                               builder.getDictionaryAttr(updates));
    terminator->insertOperands(terminator->getNumOperands(), last);
  }
  for (auto [variable, placeholder] : placeholders) {
    variable.setType(placeholder->getResult(0).getType());
    placeholder->getResult(0).replaceAllUsesWith(variable);
    placeholder->erase();
  }
  program.setType(builder.getFunctionType(body.getArgumentTypes(),
                                          program.getResultTypes()));
  return success();
}

namespace {
struct PromoteVariables
    : pdev::impl::PromoteVariablesPassBase<PromoteVariables> {
  void runOnOperation() override {
    if (!getOperation().isExternal() && failed(promote(getOperation())))
      signalPassFailure();
  }
};
} // namespace

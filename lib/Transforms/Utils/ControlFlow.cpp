//===- ControlFlow.cpp - Control flow that spans devices ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/ControlFlow.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;

bool pdev::canSpanDevices(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(op);
}

SmallVector<CarriedValue> pdev::getCarriedValues(Operation *op) {
  SmallVector<CarriedValue> carried;
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [argument, result, next, init] : llvm::zip_equal(
             loop.getRegionIterArgs(), loop.getResults(),
             *loop.getYieldedValuesMutable(), loop.getInitsMutable()))
      carried.push_back({{argument, result}, {&next, &init}});
    return carried;
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [argument, next, init] : llvm::zip_equal(
             loop.getBeforeArguments(), loop.getYieldOp()->getOpOperands(),
             op->getOpOperands()))
      carried.push_back({{argument}, {&next, &init}});
    for (auto [argument, result, passed] :
         llvm::zip_equal(loop.getAfterArguments(), loop.getResults(),
                         loop.getConditionOp()->getOpOperands().drop_front()))
      carried.push_back({{argument, result}, {&passed}});
    return carried;
  }
  for (OpResult result : op->getResults()) {
    carried.push_back({{result}, {}});
    for (Region &branch : op->getRegions())
      carried.back().sources.push_back(
          &branch.front().back().getOpOperand(result.getResultNumber()));
  }
  return carried;
}

SmallVector<OpOperand *> pdev::getControlOperands(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {&loop.getConditionOp().getConditionMutable()};
  auto loop = dyn_cast<scf::ForOp>(op);
  return llvm::to_vector(llvm::make_pointer_range(
      op->getOpOperands().take_front(loop ? loop.getNumControlOperands() : 1)));
}

//===- Probes.cpp - Makes a function return what each op computes ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Probes.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;

/// Whether some elements may be whatever the memory held.
static bool isUndefined(Value value) {
  while (isa_and_nonnull<tensor::InsertOp, tensor::InsertSliceOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(1);
  return value.getDefiningOp<tensor::EmptyOp>() != nullptr;
}

std::vector<pd::Probe> pdev::addProbes(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  SmallVector<Value> results = terminator->getOperands();
  std::vector<pd::Probe> probes;
  for (Operation &op : function.front()) {
    for (Value value : op.getResults()) {
      if (!getTensorSpec(value.getType()) || isUndefined(value) ||
          isa<ConstrainOp>(op) || op.hasTrait<OpTrait::ConstantLike>())
        continue;
      results.push_back(value);
      probes.push_back(
          {op.getName().getStringRef().str(), formatLocation(op.getLoc())});
    }
  }
  terminator->setOperands(results);
  function.removeResAttrsAttr();
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     terminator->getOperandTypes()));
  return probes;
}

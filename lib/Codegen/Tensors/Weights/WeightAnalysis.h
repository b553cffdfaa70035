//===- WeightAnalysis.h - What depends on weights alone -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_WEIGHTS_WEIGHTANALYSIS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_WEIGHTS_WEIGHTANALYSIS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Finds the tensors of a program that could be computed before it runs, from
/// constants and from the arguments that are marked as weights.
class WeightAnalysis {
public:
  explicit WeightAnalysis(func::FuncOp program);

  bool isWeight(Value value) const { return weights.contains(value); }

private:
  void forgetReturnedProducts(func::FuncOp program);

  DenseSet<Value> weights;
};

/// The operands of `op`, and the outer values that its regions use.
SmallVector<OpOperand *> getOuterUses(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_WEIGHTS_WEIGHTANALYSIS_H

//===- Formulas.h - Fusing elementwise ops into formulas ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FORMULAS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FORMULAS_H

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::pdev {

/// The body of a linalg op or of a formula, with what its arguments stand for.
struct ScalarCode {
  /// Whether `op` computes each element of its one result by itself, from
  /// elements at the same place and with nothing that can fail. `readsTables`
  /// allows `tensor.extract` too.
  static bool isElementwise(linalg::GenericOp op, bool readsTables = false);

  /// The arguments that read `chained` take the formula's value. `loops` gives
  /// the op's loops from those of the op that it will become part of.
  ScalarCode(linalg::GenericOp op, Value chained, AffineMap loops);
  ScalarCode(exec::FusedOp op, Region &formula, AffineMap loops);

  /// Null for an empty formula.
  Block *body = nullptr;
  /// By argument. Null stands for the formula's value.
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  AffineMap loops;
  /// If set, this op is left out, and the formula's value stands for its
  /// result.
  Operation *chainedOp = nullptr;
};

/// Changes one formula of an op on tensors, in place.
class FormulaEditor {
public:
  /// `valueType` is what the formula takes.
  FormulaEditor(Operation *op, Region &formula, Type valueType);

  Value getResult() { return formula.front().back().getOperand(0); }
  void setResult(Value value) { formula.front().back().setOperand(0, value); }
  /// The element of a tensor.
  Value read(Value tensor, AffineMap map);
  /// Applies `code` to the result so far.
  void append(const ScalarCode &code) { setResult(clone(code)); }
  /// Computes the elements of inputs in the formula, where `accepts` their op.
  void
  inlineProducers(function_ref<bool(linalg::GenericOp, AffineMap)> accepts);

  /// It builds before the terminator.
  ImplicitLocOpBuilder b;

private:
  Value clone(const ScalarCode &code);

  exec::FusedOp op;
  Region &formula;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_FORMULAS_H

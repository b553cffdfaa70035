//===- FunctionUniquer.h - Equal functions --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_FUNCTIONUNIQUER_H
#define PARALLELDEVICE_DIALECT_UTILS_FUNCTIONUNIQUER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::pdev {

/// Adds functions to a module, keeping one of each set of equal ones.
class FunctionUniquer {
public:
  FunctionUniquer(SymbolTable &symbols, OperationEquivalence::Flags flags)
      : symbols(symbols), flags(flags) {}

  /// Takes a detached function. Returns it under a unique name, or destroys it
  /// and returns its earlier twin.
  func::FuncOp insert(func::FuncOp function);

private:
  SymbolTable &symbols;
  OperationEquivalence::Flags flags;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp>> known;
  unsigned count = 0;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_FUNCTIONUNIQUER_H

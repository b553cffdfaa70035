//===- FunctionUniquer.cpp - Equal functions ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"

using namespace mlir;
using namespace mlir::pdev;

func::FuncOp FunctionUniquer::insert(func::FuncOp function) {
  llvm::hash_code hash = hash_value(function.getFunctionType());
  function.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(
                  op, OperationEquivalence::ignoreHashValue,
                  OperationEquivalence::ignoreHashValue, flags));
  });
  SmallVector<func::FuncOp> &candidates = known[hash];
  for (func::FuncOp candidate : candidates) {
    if (candidate.getAllArgAttrs() == function.getAllArgAttrs() &&
        OperationEquivalence::isRegionEquivalentTo(
            &candidate.getBody(), &function.getBody(), flags)) {
      function.erase();
      return candidate;
    }
  }
  // SymbolTable would search for a free suffix from 0 each time.
  function.setName((function.getName() + "_" + Twine(count++)).str());
  symbols.insert(function);
  return candidates.emplace_back(function);
}

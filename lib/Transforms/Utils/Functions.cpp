//===- Functions.cpp - Entry functions and their signatures ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/Functions.h"

#include "ParallelDevice/Dialect/Dialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pdev;

SmallVector<func::FuncOp> pdev::getPublicFunctions(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp op) { return op.isPublic() && !op.isExternal(); });
}

FailureOr<func::FuncOp> pdev::getEntryFunction(ModuleOp module) {
  SmallVector<func::FuncOp> functions = getPublicFunctions(module);
  if (functions.size() == 1)
    return functions.front();
  if (functions.empty())
    return module.emitError("the program has no public function");
  InFlightDiagnostic error = module.emitError(
      "the program has several public functions; choose one with --function: ");
  llvm::interleaveComma(functions, error,
                        [&](func::FuncOp op) { error << op.getName(); });
  return error;
}

FailureOr<func::ReturnOp> pdev::getReturn(func::FuncOp function) {
  if (function.getBody().hasOneBlock())
    if (auto op = dyn_cast<func::ReturnOp>(function.front().back()))
      return op;
  return function.emitError("a function must be one block that ends in "
                            "'return'; use scf for control flow");
}

void pdev::updateFunctionType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

void pdev::inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  Attribute device = call->getAttr(PdevDialect::deviceAttrName);
  for (Operation &op : callee.front().without_terminator()) {
    Operation *clone = builder.clone(op, mapping);
    if (device && !clone->hasAttr(PdevDialect::deviceAttrName))
      clone->setAttr(PdevDialect::deviceAttrName, device);
    if (isa<UnknownLoc>(call.getLoc()))
      continue;
    clone->walk([&](Operation *nested) {
      nested->setLoc(CallSiteLoc::get(nested->getLoc(), call.getLoc()));
    });
  }
  for (auto [result, returned] : llvm::zip_equal(
           call.getResults(), callee.front().getTerminator()->getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

//===- SelectEntry.cpp - Choose the entry function ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_SELECTENTRYPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static FailureOr<func::FuncOp> findFunction(ModuleOp module, StringRef name) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (function && !function.isExternal())
    return function;
  InFlightDiagnostic error =
      module.emitError("the program defines no function '") << name << "'";
  StringRef separator = "; it has ";
  for (func::FuncOp candidate : getPublicFunctions(module))
    error << std::exchange(separator, ", ") << candidate.getName();
  return error;
}

namespace {
struct SelectEntry : pdev::impl::SelectEntryPassBase<SelectEntry> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<func::FuncOp> entry = function.empty()
                                        ? getEntryFunction(module)
                                        : findFunction(module, function);
    if (failed(entry))
      return signalPassFailure();
    for (func::FuncOp other : getPublicFunctions(module))
      other.setPrivate();
    entry->setPublic();
  }
};
} // namespace

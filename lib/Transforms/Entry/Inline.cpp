//===- Inline.cpp - Inline all calls --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_INLINEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
class Inliner {
public:
  explicit Inliner(SymbolTable &symbols) : symbols(symbols) {}

  /// Inlines the calls of `function`, after those of its callees.
  LogicalResult flatten(func::FuncOp function);

private:
  SymbolTable &symbols;
  DenseSet<Operation *> active;
};
} // namespace

LogicalResult Inliner::flatten(func::FuncOp function) {
  if (failed(getReturn(function)))
    return failure();
  active.insert(function);
  SmallVector<func::CallOp> calls;
  function.walk([&](func::CallOp call) { calls.push_back(call); });
  for (func::CallOp call : calls) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callee.isExternal())
      return call.emitError("function '")
             << callee.getName() << "' has no body";
    if (active.contains(callee))
      return call.emitError("recursive call of '")
             << callee.getName() << "'; use a loop instead";
    if (failed(flatten(callee)))
      return failure();
    inlineCall(call, callee);
  }
  active.erase(function);
  return success();
}

/// Adds `function`, and those that its ops name. Ops of any dialect may do so.
static void markLive(func::FuncOp function, SymbolTable &symbols,
                     DenseSet<Operation *> &live) {
  if (!function || !live.insert(function).second)
    return;
  function.walk([&](Operation *op) {
    auto mark = [&](FlatSymbolRefAttr name) {
      markLive(symbols.lookup<func::FuncOp>(name.getAttr()), symbols, live);
    };
    op->getRawDictionaryAttrs().walk(mark);
    if (Attribute properties = op->getPropertiesAsAttribute())
      properties.walk(mark);
  });
}

namespace {
struct Inline : pdev::impl::InlinePassBase<Inline> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    DenseSet<Operation *> live;
    for (func::FuncOp function : getPublicFunctions(module)) {
      if (failed(Inliner(symbols).flatten(function)))
        return signalPassFailure();
      markLive(function, symbols, live);
    }
    for (auto function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (!live.contains(function))
        function.erase();
  }
};
} // namespace

//===- ImportPass.cpp - StableHLO to linalg -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "Entry.h"
#include "FunctionImporter.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_IMPORTSTABLEHLOPASS
#include "ParallelDevice/Import/StableHLO/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// Reports all unsupported ops at once, so that the user sees the whole gap.
static LogicalResult verifySupported(func::FuncOp entry, SymbolTable &symbols) {
  llvm::MapVector<std::string, SmallVector<Operation *, 1>,
                  llvm::StringMap<unsigned>>
      unsupported;
  llvm::SetVector<Operation *> functions;
  functions.insert(entry);
  for (size_t i = 0; i < functions.size(); ++i) {
    functions[i]->getRegion(0).walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (std::string name = getRuleName(op);
          !findRule(name) && op->getName().stripDialect() != "return")
        unsupported[name.starts_with('@') ? "custom_call " + name
                                          : op->getName().getStringRef().str()]
            .push_back(op);
      op->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
        if (auto callee = symbols.lookup<func::FuncOp>(name.getAttr()))
          functions.insert(callee);
      });
    });
  }
  if (unsupported.empty())
    return success();
  // In a function of JAX's own, only the function has the user's line.
  auto locate = [](Operation *op) {
    Location outer = op->getParentOfType<func::FuncOp>().getLoc();
    bool isBetter = formatLocation(op->getLoc()).empty() ||
                    (isInPython(outer) && !isInPython(op->getLoc()));
    return isBetter ? outer : op->getLoc();
  };
  InFlightDiagnostic error = emitError(
      locate(unsupported.front().second.front()), "unsupported ops: ");
  llvm::interleaveComma(unsupported, error, [&](auto &each) {
    error << each.first << " (" << each.second.size() << ")";
  });
  if (llvm::any_of(llvm::make_first_range(unsupported), [](StringRef name) {
        return name.ends_with("feed") || name.ends_with(".send") ||
               name.ends_with(".recv") || name.contains("callback") ||
               name.contains("quantize");
      }))
    error << "; infeed, outfeed, transfers to the host and quantized tensors "
             "are out of scope, and callbacks need JAX_PLATFORMS=pdev";
  for (auto &[name, uses] : llvm::drop_begin(unsupported))
    error.attachNote(locate(uses.front())) << "the first " << name;
  return error;
}

namespace {
struct ImportStablehlo : pdev::impl::ImportStablehloPassBase<ImportStablehlo> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto find = [](Operation *op) {
      return isStablehloOp(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
    };
    if (!module.walk(find).wasInterrupted() &&
        !module->hasAttr("mhlo.num_partitions") && !isForPjrt)
      return markAllAnalysesPreserved();
    SymbolTable symbols(module);
    Meshes meshes(module, symbols, devices, replacesMesh);
    if (failed(meshes.read()))
      return signalPassFailure();
    ImportStablehloPassOptions options{llvm::to_vector(devices), replacesMesh,
                                       isForPjrt,
                                       llvm::to_vector(wholeResults)};
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (function.isPublic() && !function.isExternal() &&
          (failed(verifySupported(function, symbols)) ||
           failed(importEntry(function, symbols, meshes, options))))
        return signalPassFailure();
    for (func::FuncOp function : functions)
      if (!function.isPublic())
        function.erase();
    for (NamedAttribute attribute :
         llvm::to_vector(module->getDiscardableAttrs()))
      if (attribute.getName().strref().starts_with("mhlo.") ||
          attribute.getName().strref().starts_with("jax."))
        module->removeAttr(attribute.getName());
  }
};
} // namespace

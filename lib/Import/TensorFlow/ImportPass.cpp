//===- ImportPass.cpp - Import the public functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "FunctionImporter.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "Registry.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_IMPORTTENSORFLOWPASS
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// TensorFlow's ops in `entry` and in the functions that it names.
static SmallVector<Operation *> findOps(func::FuncOp entry,
                                        SymbolTable &symbols) {
  SmallVector<Operation *> ops;
  llvm::SetVector<Operation *> functions;
  functions.insert(entry);
  for (size_t i = 0; i < functions.size(); ++i) {
    functions[i]->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isTensorFlowOp(op))
        ops.push_back(op);
      for (NamedAttribute attribute : getAllAttributes(op))
        attribute.getValue().walk([&](FlatSymbolRefAttr name) {
          if (auto callee = symbols.lookup<func::FuncOp>(name.getAttr()))
            functions.insert(callee);
        });
    });
  }
  return ops;
}

static bool isOutOfScope(Operation *op) {
  StringRef name = op->getName().stripDialect();
  return llvm::any_of(op->getOperandTypes(), isString) ||
         llvm::any_of(op->getResultTypes(), isString) ||
         name.starts_with("Ragged") || name.starts_with("Sparse") ||
         name.starts_with("Iterator") || name.contains("Dataset") ||
         name.starts_with("LookupTable");
}

/// Reports all unsupported ops at once, so that the user sees the whole gap.
static LogicalResult verifySupported(ArrayRef<Operation *> ops) {
  llvm::MapVector<OperationName, SmallVector<Operation *, 1>> unsupported;
  for (Operation *op : ops)
    if (!findRule(op) && !hasName(op, "tf.Yield") &&
        !hasName(op, "tf_device.return"))
      unsupported[op->getName()].push_back(op);
  if (unsupported.empty())
    return success();
  InFlightDiagnostic error =
      unsupported.front().second.front()->emitError("unsupported ops: ");
  llvm::interleaveComma(unsupported, error, [&](auto &entry) {
    error << entry.first.getStringRef() << " (" << entry.second.size() << ")";
  });
  if (llvm::any_of(unsupported, [](auto &entry) {
        return isOutOfScope(entry.second.front());
      }))
    error << "; strings, mutable lookup tables, sparse and ragged tensors, and "
             "datasets are out of scope";
  for (auto &[name, uses] : llvm::drop_begin(unsupported))
    error.attachNote(uses.front()->getLoc())
        << "the first " << name.getStringRef();
  return error;
}

namespace {
struct ImportTensorFlow
    : pdev::impl::ImportTensorFlowPassBase<ImportTensorFlow> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (!function.isPublic() || function.isExternal())
        continue;
      SmallVector<Operation *> ops = findOps(function, symbols);
      if (ops.empty() && llvm::none_of(function.getArgumentTypes(), isResource))
        continue;
      if (failed(verifySupported(ops)) ||
          failed(FunctionImporter(function, symbols, {devices, ignoreDevices})
                     .run()))
        return signalPassFailure();
    }
    for (NamedAttribute attribute : llvm::to_vector(module->getAttrs()))
      if (attribute.getName().strref().starts_with("tf"))
        module->removeAttr(attribute.getName());
  }
};
} // namespace

//===- ReadSavedModel.cpp - Names and variables of a model ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "ParallelDevice/Dialect/Dialect.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_READSAVEDMODELPASS
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// By the symbol of a global tensor, or by the shared name of a VarHandleOp.
using InitialValues = DenseMap<Attribute, DenseElementsAttr>;

constexpr StringLiteral boundInputAttrName = "tf_saved_model.bound_input";

static Attribute getVariableKey(func::FuncOp function, Value handle) {
  if (auto argument = dyn_cast<BlockArgument>(handle))
    return function.getArgAttr(argument.getArgNumber(), boundInputAttrName);
  return getAllAttributes(handle.getDefiningOp()).get("shared_name");
}

static LogicalResult runInitializer(func::FuncOp function,
                                    InitialValues &values) {
  for (Operation &op : function.getOps()) {
    StringRef name = op.getName().getStringRef();
    if (llvm::is_contained({"arith.constant", "func.return", "tf.Const",
                            "tf.Identity", "tf.NoOp", "tf.VarHandleOp"},
                           name))
      continue;
    Attribute key;
    DenseElementsAttr value;
    if (name == "tf.AssignVariableOp" && op.getNumOperands() == 2) {
      key = getVariableKey(function, skipIdentities(op.getOperand(0)));
      if (Operation *source = skipIdentities(op.getOperand(1)).getDefiningOp())
        value = dyn_cast_or_null<DenseElementsAttr>(
            getAllAttributes(source).get("value"));
    }
    if (!key || !value)
      return op.emitOpError(
          "is not supported in an initializer, which may only assign "
          "constants; export with lift_variables=True");
    values[key] = value;
  }
  return success();
}

/// Takes the global tensors and the initializers out of the module.
static FailureOr<InitialValues> takeInitialValues(ModuleOp module) {
  InitialValues values;
  SmallVector<func::FuncOp> initializers;
  for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
    if (op.getName().getDialectNamespace() != "tf_saved_model")
      continue;
    NamedAttrList attributes = getAllAttributes(&op);
    if (auto name = dyn_cast_or_null<StringAttr>(attributes.get("sym_name")))
      values[FlatSymbolRefAttr::get(name)] =
          dyn_cast_or_null<DenseElementsAttr>(attributes.get("value"));
    if (Attribute names = attributes.get("initializers"))
      names.walk([&](FlatSymbolRefAttr name) {
        if (auto function = module.lookupSymbol<func::FuncOp>(name))
          initializers.push_back(function);
      });
    op.erase();
  }
  for (func::FuncOp function : initializers) {
    if (failed(runInitializer(function, values)))
      return failure();
    function.setPrivate();
  }
  return values;
}

static void renameExport(ModuleOp module, StringAttr name) {
  if (name.empty() || module.lookupSymbol(name))
    return;
  for (auto function : module.getOps<func::FuncOp>()) {
    auto names =
        function->getAttrOfType<ArrayAttr>("tf_saved_model.exported_names");
    if (!names || !llvm::is_contained(names, name))
      continue;
    // A copy, since unknown ops may refer to the original.
    func::FuncOp copy = function.clone();
    copy.setName(name);
    module.push_back(copy);
    return;
  }
}

namespace {
struct ReadSavedModel : pdev::impl::ReadSavedModelPassBase<ReadSavedModel> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<InitialValues> values = takeInitialValues(module);
    if (failed(values))
      return signalPassFailure();
    for (auto exported : module.getOps<func::FuncOp>()) {
      for (unsigned index : llvm::seq(exported.getNumArguments())) {
        Attribute symbol = exported.getArgAttr(index, boundInputAttrName);
        // One without a value is an ordinary argument.
        if (DenseElementsAttr value = values->lookup(symbol))
          exported.setArgAttr(index, PdevDialect::initialAttrName, value);
      }
    }
    module.walk([&](Operation *op) {
      if (hasName(op, "tf.VarHandleOp"))
        if (Attribute value =
                values->lookup(getAllAttributes(op).get("shared_name")))
          op->setAttr(initialValueAttrName, value);
    });
    renameExport(module, StringAttr::get(&getContext(), function));
  }
};
} // namespace

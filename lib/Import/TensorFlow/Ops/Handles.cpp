//===- Handles.cpp - Ops that pass resources, lists and strings on --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "OpImporter.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static Lowered forwardHandles(OpImporter &op) {
  op.ignore({"Truncate"});
  for (auto [from, to] : llvm::zip(op.getSource()->getOperandTypes(),
                                   op.getSource()->getResultTypes()))
    if (isResource(from) != isResource(to) || isList(from) != isList(to) ||
        isString(from) != isString(to))
      return op.error() << "cannot turn " << from << " into " << to;
  return op.operands;
}

static Lowered lowerVarHandle(OpImporter &op) {
  op.ignore({"allowed_devices", "container", "debug_name", "shape"});
  StringRef name = op.getString("shared_name");
  auto value = op.getAttribute<DenseIntOrFPElementsAttr>(initialValueAttrName,
                                                         /*isRequired=*/false);
  if (!value)
    return op.error()
           << "has no value for '" << name << "'; export with "
           << "lift_variables=True or include_variables_in_initializers=True";
  return Tensor{op.state.getVariable(name, value, op.getLoc())};
}

OpFamily mlir::pdev::tf::getHandleOps() {
  return {"Handles",
          {
              {"Identity", "?->?", AllTypes, forwardHandles},
              {"IdentityN", "?*->?*", AllTypes, forwardHandles},
              {"Cast", "?->?", AllTypes, forwardHandles},
              {"VarHandleOp", "->v", AllTypes, lowerVarHandle},
          }};
}

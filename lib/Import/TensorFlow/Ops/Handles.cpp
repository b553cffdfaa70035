//===- Handles.cpp - Resources, strings and assertions --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "OpImporter.h"
#include "llvm/ADT/StringExtras.h"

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
  op.ignore({"allowed_devices", "container", "debug_name"});
  StringRef name = op.getString("shared_name");
  auto value = op.getAttribute<DenseIntOrFPElementsAttr>(initialValueAttrName,
                                                         /*isRequired=*/false);
  if (!value)
    return op.error()
           << "has no value for '" << name << "'; export with "
           << "lift_variables=True or include_variables_in_initializers=True";
  return Tensor{op.state.getVariable(name, value, op.getLoc())};
}

/// Strings are only ever the text of an assertion.
static Lowered lowerText(OpImporter &op) {
  Tensor text;
  text.text = op.getAttribute<DenseStringElementsAttr>("value");
  return text;
}

static Lowered lowerAssert(OpImporter &op) {
  op.ignore({"summarize"});
  PDEV_TRY(condition, op.getScalarOperand(0));
  std::string message = "assertion failed:";
  SmallVector<Value> values;
  for (const Tensor &data : llvm::drop_begin(op.operands)) {
    if (auto text = dyn_cast_or_null<DenseStringElementsAttr>(data.text)) {
      for (char letter : " " + llvm::join(text.getRawStringData(), " ")) {
        // The message is one line, in which "{}" would be a placeholder.
        if (letter == '}' && message.back() == '{')
          message += ' ';
        message += letter == '\n' ? ' ' : letter;
      }
    } else if (auto type =
                   data.value && !data.length
                       ? dyn_cast<RankedTensorType>(data.value.getType())
                       : nullptr;
               type && type.getRank() == 0 &&
               type.getElementType().isInteger()) {
      message += " {}";
      values.push_back(convert(op.getElement(data, {}), op.getI64Type()));
    }
  }
  op.check(condition, message, values);
  return SmallVector<Tensor>();
}

OpFamily mlir::pdev::tf::getHandleOps() {
  return {"Handles and text",
          {
              {"Identity", "?->?", AllTypes, forwardHandles},
              {"IdentityN", "?*->?*", AllTypes, forwardHandles},
              {"Cast", "?->?", AllTypes, forwardHandles},
              {"Const", "->s", AllTypes, lowerText},
              {"VarHandleOp", "->v", AllTypes, lowerVarHandle},
              {"Assert", "b?*->", AllTypes, lowerAssert},
          }};
}

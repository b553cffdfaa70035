//===- CustomCalls.cpp - Assertions and annotations -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// JAX checks so that the inputs fit a program's symbolic shapes.
static Lowered lowerShapeAssertion(OpImporter &op) {
  StringRef text = op.getString("error_message");
  if (failed(op.requireShape(op.operands[0], {})))
    return failure();
  Scalar holds = op.getElement(op.operands[0]);
  if (!isZeroInteger(holds.value)) {
    op.check(holds, "the inputs do not fit the program's shapes");
    return Tensors();
  }
  std::string message = text.split(" Please see").first.str();
  for (auto [index, operand] :
       llvm::enumerate(ArrayRef(op.operands).drop_front()))
    if (std::optional<int64_t> value =
            operand.getRank() == 0
                ? getConstantIntValue(op.getElement(operand).value)
                : std::nullopt) {
      SmallVector<StringRef> parts;
      std::string old = message;
      StringRef(old).split(parts, "{" + std::to_string(index) + "}");
      message = llvm::join(parts, std::to_string(*value));
    }
  return emitError(op.getLoc(), message);
}

/// A sharding in GSPMD's form is in an attribute, which gets a warning.
static Lowered forwardAnnotated(OpImporter &op) { return op.operands; }

OpFamily hlo::getCustomCallOps() {
  return {
      "Annotations",
      {
          {"@shape_assertion", "bi*->", AllTypes, lowerShapeAssertion},
          {"@Sharding", "T->T", AllTypes, forwardAnnotated},
          {"@annotate_device_placement", "T->T", AllTypes, forwardAnnotated},
      }};
}

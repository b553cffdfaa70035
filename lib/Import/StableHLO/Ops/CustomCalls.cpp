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

static Lowered lowerHostCall(OpImporter &op) {
  auto declared = getLeafTypes(op.getSource()->getResultTypes());
  int64_t id = 0;
  if (failed(op.require(
          !op.getString("backend_config").getAsInteger(10, id) &&
              llvm::all_of(
                  declared,
                  [](RankedTensorType type) { return type.hasStaticShape(); }),
          "a number as its configuration, and results of static shapes")))
    return failure();
  auto stored =
      llvm::map_to_vector(declared, [](RankedTensorType type) -> Type {
        return type.clone(getStorageType(type.getElementType()));
      });
  auto call = HostCallOp::create(op, stored, id,
                                 llvm::to_vector_of<Value>(op.operands));
  Tensors results;
  for (auto [result, type] : llvm::zip_equal(call.getOutputs(), declared))
    results.push_back(
        toStorage(op, fromStorage(op, {result}, type.getElementType())));
  return results;
}

OpFamily hlo::getCustomCallOps() {
  return {
      "Other custom calls",
      {
          {"@shape_assertion", "bi*->", AllTypes, lowerShapeAssertion},
          {"@pdev_host_call", "?*->?*", AllTypes, lowerHostCall},
          {"@LayoutConstraint", "T->T", AllTypes, forwardAnnotated},
          {"@Sharding", "T->T", AllTypes, forwardAnnotated},
          {"@annotate_device_placement", "T->T", AllTypes, forwardAnnotated},
      }};
}

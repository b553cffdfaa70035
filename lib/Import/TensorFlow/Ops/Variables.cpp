//===- Variables.cpp - Resource variables ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// The type of the op's variable, if it holds elements of type `element`.
static FailureOr<RankedTensorType> getVariableType(OpImporter &op,
                                                   Type element) {
  auto variable = dyn_cast<VariableType>(op.operands[0].value.getType());
  if (!variable)
    return op.error() << "needs a variable that is an argument of the function";
  auto type = cast<RankedTensorType>(variable.getValueType());
  if (type.getElementType() != element)
    return op.error() << "expects a variable of " << element
                      << ", but its input is " << type;
  return type;
}

static FailureOr<Tensor> read(OpImporter &op, Type element) {
  PDEV_TRY(type, getVariableType(op, element));
  Value value = ReadVariableOp::create(op, op.operands[0]);
  return Tensor{op.createOrFold<tensor::BitcastOp>(getSignless(type), value),
                element.isUnsignedInteger()};
}

static Lowered lowerRead(OpImporter &op) {
  return read(op, op.getResultType().getElementType());
}

/// `update` combines the old value with the operand; null replaces it.
static Lowering assignment(Scalar (*update)(Scalar, Scalar)) {
  return [=](OpImporter &op) -> Lowered {
    // A variable keeps its shape, whatever this says.
    op.ignore({"validate_shape"});
    Tensor value = op.operands[1];
    Type element = value.getElementType();
    PDEV_TRY(old, read(op, element));
    if (failed(op.requireSameShape(old, value)))
      return failure();
    value.value = castValue(op, op.getLoc(), old.getType(), value);
    if (update)
      value = op.map({old, value},
                     [&](ArrayRef<Scalar> x) { return update(x[0], x[1]); });
    AssignVariableOp::create(op, op.operands[0],
                             op.createOrFold<tensor::BitcastOp>(
                                 old.getType().clone(element), value.value));
    return SmallVector<Tensor>();
  };
}

OpFamily mlir::pdev::tf::getVariableOps() {
  return {"Variables",
          {
              {"ReadVariableOp", "v->T", AllTypes, lowerRead},
              {"AssignVariableOp", "vT->", AllTypes, assignment(nullptr)},
              {"AssignAddVariableOp", "vT->", Numbers,
               assignment([](Scalar x, Scalar y) { return x + y; })},
              {"AssignSubVariableOp", "vT->", Numbers,
               assignment([](Scalar x, Scalar y) { return x - y; })},
          }};
}

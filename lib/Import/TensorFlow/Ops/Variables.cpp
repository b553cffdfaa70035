//===- Variables.cpp - Resource variables ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

FailureOr<Tensor> tf::readVariable(OpImporter &op, unsigned index,
                                   Type element) {
  auto variable = dyn_cast<VariableType>(op.operands[index].value.getType());
  if (!variable)
    return op.error() << "needs a variable that is an argument of the function";
  auto type = cast<RankedTensorType>(variable.getValueType());
  if (type.getElementType() != element)
    return op.error() << "expects a variable of " << element
                      << ", but its input is " << type;
  return toStorage(op, ReadVariableOp::create(op, op.operands[index]));
}

void tf::writeVariable(OpImporter &op, unsigned index, const Tensor &value) {
  Value variable = op.operands[index];
  AssignVariableOp::create(
      op, variable,
      fromStorage(op, value,
                  getElementTypeOrSelf(getValueType(variable.getType()))));
}

static Lowered write(OpImporter &op, const Tensor &value) {
  writeVariable(op, 0, value);
  return SmallVector<Tensor>();
}

static Lowered lowerRead(OpImporter &op) {
  return readVariable(op, 0, op.getResultType().getElementType());
}

/// `update` combines the old value with the operand; null replaces it.
static Lowering assignment(Number (*update)(const Number &, const Number &)) {
  return [=](OpImporter &op) -> Lowered {
    // A variable keeps its shape, whatever this says.
    op.ignore({"validate_shape"});
    Tensor value = op.operands[1];
    Type element = op.getOperandElementType(1);
    PDEV_TRY(old, readVariable(op, 0, element));
    if (failed(op.requireSameShape(old, value)))
      return failure();
    value.value = castValue(op, op.getLoc(), old.getType(), value);
    if (update)
      value = op.map({old, value}, [&](ArrayRef<Scalar> x) {
        return encode(update(decode(x[0], element), decode(x[1], element)),
                      element);
      });
    return write(op, value);
  };
}

static Lowered lowerResourceGather(OpImporter &op) {
  // TensorFlow checks the indices, whatever this says.
  op.ignore({"validate_indices"});
  PDEV_TRY(source, readVariable(op, 0, op.getResultType().getElementType()));
  int64_t batch = op.getInt("batch_dims", 0);
  if (batch < 0)
    batch += op.operands[1].getRank();
  return gather(op, source, op.operands[1], batch, batch);
}

/// Updates the rows that the indices name. A scalar updates them all alike.
static Lowering rowScatter(Update update) {
  return [=](OpImporter &op) -> Lowered {
    Tensor rows = op.operands[1], updates = op.operands[2];
    PDEV_TRY(old, readVariable(op, 0, op.getOperandElementType(2)));
    PDEV_TRY(coordinates,
             checkCoordinates(op, old, op.insertUnitDim(rows, rows.getRank())));
    if (updates.getRank() == 0)
      updates = op.fill(ScatterOp::arrangeDims<OpFoldResult>(
                            op.getSizes(old), op.getSizes(coordinates), 1),
                        op.getElement(updates, {}));
    PDEV_TRY(value, scatter(op, old, coordinates, updates, update));
    return write(op, value);
  };
}

static Lowering sliceScatter(Update update) {
  return [=](OpImporter &op) -> Lowered {
    // Nothing else runs on a device's variables meanwhile.
    op.ignore({"use_locking"});
    PDEV_TRY(old, readVariable(op, 0, op.getOperandElementType(2)));
    PDEV_TRY(coordinates, checkCoordinates(op, old, op.operands[1]));
    PDEV_TRY(value, scatter(op, old, coordinates, op.operands[2], update));
    return write(op, value);
  };
}

OpFamily mlir::pdev::tf::getVariableOps() {
  using enum Combiner;
  Update subtract = {Sum, /*isNegated=*/true};
  return {
      "Variables",
      {
          {"ReadVariableOp", "v->T", AllTypes, lowerRead},
          {"VarIsInitializedOp", "v->b", AllTypes,
           [](OpImporter &op) { return op.fill({}, op.size(0) == 0); }},
          {"AssignVariableOp", "vT->", AllTypes, assignment(nullptr)},
          {"AssignAddVariableOp", "vT->", TypeSet(Numbers | Complexes),
           assignment([](const Number &x, const Number &y) { return x + y; })},
          {"AssignSubVariableOp", "vT->", TypeSet(Numbers | Complexes),
           assignment([](const Number &x, const Number &y) { return x - y; })},

          {"ResourceGather", "vi->T", AllTypes, lowerResourceGather},
          {"ResourceScatterUpdate", "viT->", AllTypes, rowScatter({})},
          {"ResourceScatterAdd", "viT->", Numbers, rowScatter({Sum})},
          {"ResourceScatterSub", "viT->", Numbers, rowScatter(subtract)},
          {"ResourceScatterMul", "viT->", Numbers, rowScatter({Product})},
          {"ResourceScatterMax", "viT->", Numbers, rowScatter({Max})},
          {"ResourceScatterMin", "viT->", Numbers, rowScatter({Min})},
          {"ResourceScatterNdUpdate", "viT->", AllTypes, sliceScatter({})},
          {"ResourceScatterNdAdd", "viT->", Numbers, sliceScatter({Sum})},
          {"ResourceScatterNdSub", "viT->", Numbers, sliceScatter(subtract)},
          {"ResourceScatterNdMax", "viT->", Numbers, sliceScatter({Max})},
          {"ResourceScatterNdMin", "viT->", Numbers, sliceScatter({Min})},
      }};
}

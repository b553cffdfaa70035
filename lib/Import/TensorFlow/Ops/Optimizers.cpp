//===- Optimizers.cpp - The fused updates of older optimizers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Has an element of each operand, and changes those of the variables.
using Step = void (*)(MutableArrayRef<Scalar> x, bool option);

/// The variables come first. Of the other operands, all but the gradient are
/// scalars.
static Lowering update(unsigned gradient, Step step, StringRef option = "",
                       bool byDefault = false) {
  return [=](OpImporter &op) -> Lowered {
    // Nothing else runs on a device's variables meanwhile.
    op.ignore({"use_locking"});
    bool isSet = op.getBool(option, byDefault);
    SmallVector<Tensor> inputs = op.operands;
    unsigned numVariables = 0;
    for (auto [index, input] : llvm::enumerate(inputs)) {
      if (isa<VariableType>(input.value.getType())) {
        PDEV_TRY(value, readVariable(op, numVariables++,
                                     inputs[gradient].getElementType()));
        input = value;
        if (failed(op.requireSameShape(input, inputs[gradient])))
          return failure();
      } else if (index != gradient && failed(op.requireRank(index, 0, 0))) {
        return failure();
      }
    }
    for (unsigned variable : llvm::seq(numVariables)) {
      PDEV_TRY(value, op.mapBroadcast(inputs, [&](ArrayRef<Scalar> elements) {
        SmallVector<Scalar> x(elements);
        step(x, isSet);
        return x[variable];
      }));
      writeVariable(op, variable, value);
    }
    return SmallVector<Tensor>();
  };
}

static void descend(MutableArrayRef<Scalar> x, bool) {
  x[0] = x[0] - x[1] * x[2];
}

static void applyMomentum(MutableArrayRef<Scalar> x, bool isNesterov) {
  Scalar rate = x[2], gradient = x[3], momentum = x[4];
  x[1] = x[1] * momentum + gradient;
  x[0] = x[0] - (isNesterov ? gradient + x[1] * momentum : x[1]) * rate;
}

static void applyKerasMomentum(MutableArrayRef<Scalar> x, bool isNesterov) {
  Scalar change = x[2] * x[3], momentum = x[4];
  x[1] = x[1] * momentum - change;
  x[0] = x[0] + (isNesterov ? x[1] * momentum - change : x[1]);
}

static void applyAdagrad(MutableArrayRef<Scalar> x, bool updatesSlots) {
  Scalar rate = x[2], epsilon = x[3], gradient = x[4];
  if (updatesSlots)
    x[1] = x[1] + gradient * gradient;
  x[0] = x[0] - gradient * rate / (sqrt(x[1]) + epsilon);
}

static void applyRmsProp(MutableArrayRef<Scalar> x, bool) {
  Scalar rate = x[3], decay = x[4], momentum = x[5], epsilon = x[6],
         gradient = x[7];
  x[1] = x[1] + (gradient * gradient - x[1]) * (-decay + 1);
  x[2] = x[2] * momentum + gradient * rate / sqrt(x[1] + epsilon);
  x[0] = x[0] - x[2];
}

static void applyAdam(MutableArrayRef<Scalar> x, bool isNesterov) {
  Scalar rate = x[5] * sqrt(-x[4] + 1) / (-x[3] + 1);
  Scalar beta1 = x[6], beta2 = x[7], epsilon = x[8], gradient = x[9];
  x[1] = x[1] + (gradient - x[1]) * (-beta1 + 1);
  x[2] = x[2] + (gradient * gradient - x[2]) * (-beta2 + 1);
  Scalar direction = isNesterov ? gradient * (-beta1 + 1) + beta1 * x[1] : x[1];
  x[0] = x[0] - direction * rate / (sqrt(x[2]) + epsilon);
}

OpFamily tf::getOptimizerOps() {
  return {
      "Optimizers",
      {
          {"ResourceApplyGradientDescent", "vTT->", Floats, update(2, descend)},
          {"ResourceApplyMomentum", "vvTTT->", Floats,
           update(3, applyMomentum, "use_nesterov")},
          {"ResourceApplyKerasMomentum", "vvTTT->", Floats,
           update(3, applyKerasMomentum, "use_nesterov")},
          {"ResourceApplyAdagradV2", "vvTTT->", Floats,
           update(4, applyAdagrad, "update_slots", /*byDefault=*/true)},
          {"ResourceApplyRMSProp", "vvvTTTTT->", Floats,
           update(7, applyRmsProp)},
          {"ResourceApplyAdam", "vvvTTTTTTT->", Floats,
           update(9, applyAdam, "use_nesterov")},
      }};
}

//===- Activations.cpp - Activations and their gradients ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev::tf;

constexpr double seluScale = 1.0507009873554805;
constexpr double seluScaledAlpha = 1.7580993408473768;

static Scalar relu(Scalar x) { return select(x < 0, x.like(0), x); }

static Scalar sigmoid(Scalar x) { return x.like(1) / (exp(-x) + 1); }

/// In this form nothing overflows.
static Scalar softplus(Scalar x) {
  return relu(x) + exp(-abs(x)).apply<math::Log1pOp>();
}

static Scalar elu(Scalar x) {
  return select(x < 0, x.apply<math::ExpM1Op>(), x);
}

static Scalar selu(Scalar x) {
  return select(x < 0, x.apply<math::ExpM1Op>() * seluScaledAlpha,
                x * seluScale);
}

/// Scales the first operand where the last is not positive, which also is the
/// gradient.
static Lowered lowerLeakyRelu(OpImporter &op) {
  auto given = op.getAttribute<FloatAttr>("alpha", /*isRequired=*/false);
  double alpha = given ? given.getValueAsDouble() : 0.2F;
  return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> x) {
    return select(x.back() > 0, x.front(), x.front() * alpha);
  });
}

OpFamily mlir::pdev::tf::getActivationOps() {
  using S = Scalar;
  return {
      "Activations",
      {
          {"Elu", "T->T", Floats, unary(elu)},
          {"EluGrad", "TT->T", Floats, binary([](S grad, S y) {
             return select(y < 0, grad * (y + 1), grad);
           })},
          {"LeakyRelu", "T->T", Floats, lowerLeakyRelu},
          {"LeakyReluGrad", "TT->T", Floats, lowerLeakyRelu},
          {"Relu", "T->T", Numbers, unary(relu)},
          {"ReluGrad", "TT->T", Numbers, binary([](S grad, S x) {
             return grad * select(x > 0, x.like(1), 0);
           })},
          {"Relu6", "T->T", Numbers,
           unary([](S x) { return select(x > 6, x.like(6), relu(x)); })},
          {"Relu6Grad", "TT->T", Numbers, binary([](S grad, S x) {
             return grad * select((x > 0) & (x < 6), x.like(1), 0);
           })},
          {"Selu", "T->T", Floats, computeInF32(unary(selu))},
          {"SeluGrad", "TT->T", Floats, binary([](S grad, S y) {
             return grad * select(y < 0, y + seluScaledAlpha, seluScale);
           })},
          {"Sigmoid", "T->T", Floats, computeInF32(unary(sigmoid))},
          {"SigmoidGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * y * (y.like(1) - y); })},
          {"Softplus", "T->T", Floats, computeInF32(unary(softplus))},
          {"SoftplusGrad", "TT->T", Floats,
           computeInF32(binary([](S grad, S x) { return grad * sigmoid(x); }))},
          {"Softsign", "T->T", Floats,
           unary([](S x) { return x / (abs(x) + 1); })},
          {"SoftsignGrad", "TT->T", Floats, binary([](S grad, S x) {
             return grad / ((abs(x) + 1) * (abs(x) + 1));
           })},
          {"Tanh", "T->T", Floats, unary<math::TanhOp>()},
          {"TanhGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * (y.like(1) - y * y); })},
      }};
}

//===- Elementwise.cpp - Ops on each element ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev::tf;

static Lowering unary(Scalar (*formula)(Scalar)) {
  return [=](OpImporter &op) {
    return op.map(op.operands,
                  [&](ArrayRef<Scalar> x) { return formula(x[0]); });
  };
}

template <typename OpTy>
static Lowering unary() {
  return unary([](Scalar x) { return x.apply<OpTy>(); });
}

static Lowering binary(Scalar (*formula)(Scalar, Scalar)) {
  return [=](OpImporter &op) -> Lowered {
    return op.mapBroadcast(
        op.operands, [&](ArrayRef<Scalar> x) { return formula(x[0], x[1]); });
  };
}

/// Without `incompatible_shape_error`, shapes that do not broadcast are
/// unequal.
static Lowering equality(bool isEqual) {
  return [=](OpImporter &op) -> Lowered {
    if (!op.getBool("incompatible_shape_error", true) &&
        !op.getBroadcastSizes(op.operands))
      return op.fill({}, op.size(isEqual ? 0 : 1) != 0);
    return op.mapBroadcast(op.operands, [&](ArrayRef<Scalar> x) {
      return isEqual ? x[0] == x[1] : x[0] != x[1];
    });
  };
}

/// Whether a truncated division has rounded up.
static Scalar hasWrongSign(const Scalar &remainder, const Scalar &divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

static Scalar floorDiv(Scalar x, Scalar y) {
  Scalar quotient = x / y;
  if (x.isFloat())
    return quotient.apply<math::FloorOp>();
  return select(hasWrongSign(x % y, y), quotient - 1, quotient);
}

static Scalar floorMod(Scalar x, Scalar y) {
  Scalar remainder = x % y;
  return select(hasWrongSign(remainder, y), remainder + y, remainder);
}

static Scalar absolute(Scalar x) {
  return x.isFloat() ? x.apply<math::AbsFOp>() : select(x < 0, -x, x);
}

static Lowered lowerCast(OpImporter &op) {
  Type from = op.operands[0].getElementType(),
       to = op.getResultType().getElementType();
  if (op.getBool("Truncate") && from.isFloat() && to.isFloat() && from != to)
    return op.error() << "does not support Truncate = true";
  return op.convert(op.operands[0], to);
}

static Lowered lowerSelect(OpImporter &op) {
  return op.mapBroadcast(
      op.operands, [](ArrayRef<Scalar> x) { return select(x[0], x[1], x[2]); });
}

static Lowered lowerAddN(OpImporter &op) {
  Tensor sum = op.operands.front();
  for (const Tensor &term : llvm::drop_begin(op.operands)) {
    if (failed(op.requireSameShape(sum, term)))
      return failure();
    sum = op.map({sum, term}, [](ArrayRef<Scalar> x) { return x[0] + x[1]; });
  }
  return sum;
}

OpFamily mlir::pdev::tf::getElementwiseOps() {
  using S = Scalar;
  Lowering divide = binary([](S x, S y) { return x / y; });
  return {
      "Elementwise",
      {
          {"Cast", "T->a", AllTypes, lowerCast},
          {"SelectV2", "bTT->T", AllTypes, lowerSelect},

          {"AddN", "TT*->T", Numbers, lowerAddN},
          {"AddV2", "TT->T", Numbers, binary([](S x, S y) { return x + y; })},
          {"Sub", "TT->T", Numbers, binary([](S x, S y) { return x - y; })},
          {"Mul", "TT->T", Numbers, binary([](S x, S y) { return x * y; })},
          {"Div", "TT->T", Numbers, divide},
          {"RealDiv", "TT->T", Numbers, divide},
          {"DivNoNan", "TT->T", Floats,
           binary([](S x, S y) { return select(y != 0, x / y, 0); })},
          {"FloorDiv", "TT->T", Numbers, binary(floorDiv)},
          {"FloorMod", "TT->T", Numbers, binary(floorMod)},
          {"Maximum", "TT->T", Numbers,
           binary([](S x, S y) { return max(x, y); })},
          {"Minimum", "TT->T", Numbers,
           binary([](S x, S y) { return min(x, y); })},
          {"Pow", "TT->T", Floats,
           binary([](S x, S y) { return x.apply<math::PowFOp>(y); })},
          {"SquaredDifference", "TT->T", Numbers,
           binary([](S x, S y) { return (x - y) * (x - y); })},

          {"Equal", "TT->b", AllTypes, equality(true)},
          {"NotEqual", "TT->b", AllTypes, equality(false)},
          {"Greater", "TT->b", Numbers, binary([](S x, S y) { return x > y; })},
          {"GreaterEqual", "TT->b", Numbers,
           binary([](S x, S y) { return x >= y; })},
          {"Less", "TT->b", Numbers, binary([](S x, S y) { return x < y; })},
          {"LessEqual", "TT->b", Numbers,
           binary([](S x, S y) { return x <= y; })},
          {"LogicalAnd", "TT->T", Bools,
           binary([](S x, S y) { return x & y; })},
          {"LogicalOr", "TT->T", Bools, binary([](S x, S y) { return x | y; })},
          {"LogicalNot", "T->T", Bools, unary([](S x) { return x == 0; })},

          {"Abs", "T->T", Numbers, unary(absolute)},
          {"Neg", "T->T", Numbers, unary([](S x) { return -x; })},
          {"Square", "T->T", Numbers, unary([](S x) { return x * x; })},
          {"Cos", "T->T", Floats, unary<math::CosOp>()},
          {"Erf", "T->T", Floats, unary<math::ErfOp>()},
          {"Exp", "T->T", Floats, unary<math::ExpOp>()},
          {"Log", "T->T", Floats, unary<math::LogOp>()},
          {"Rsqrt", "T->T", Floats, unary<math::RsqrtOp>()},
          {"Sin", "T->T", Floats, unary<math::SinOp>()},
          {"Sqrt", "T->T", Floats, unary<math::SqrtOp>()},

          {"Relu", "T->T", Numbers,
           unary([](S x) { return select(x < 0, x.like(0), x); })},
          {"ReluGrad", "TT->T", Numbers, binary([](S grad, S x) {
             return grad * select(x > 0, x.like(1), 0);
           })},
          {"Sigmoid", "T->T", Floats, computeInF32(unary([](S x) {
             return x.like(1) / ((-x).apply<math::ExpOp>() + 1);
           }))},
          {"SigmoidGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * y * (y.like(1) - y); })},
          {"Tanh", "T->T", Floats, unary<math::TanhOp>()},
          {"TanhGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * (y.like(1) - y * y); })},
      }};
}

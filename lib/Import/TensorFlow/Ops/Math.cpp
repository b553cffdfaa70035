//===- Math.cpp - Functions of floats -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Math/IR/Math.h"
#include "OpImporter.h"
#include "Ops/Shared.h"

#include "Common/SpecialFunctions.h"
#include <cmath>

using namespace mlir;
using namespace mlir::pdev::tf;

static Scalar roundToEven(Scalar x) {
  return x.isFloat() ? x.apply<math::RoundEvenOp>() : x;
}

OpFamily mlir::pdev::tf::getMathOps() {
  using S = Scalar;
  auto special = [](S (*formula)(S)) { return computeInF32(unary(formula)); };
  return {
      "Math",
      {
          {"Acos", "T->T", Floats, unary<math::AcosOp>()},
          {"Acosh", "T->T", Floats, unary<math::AcoshOp>()},
          {"Asin", "T->T", Floats, unary<math::AsinOp>()},
          {"Asinh", "T->T", Floats, unary<math::AsinhOp>()},
          {"Atan", "T->T", Floats, unary<math::AtanOp>()},
          {"Atanh", "T->T", Floats, unary<math::AtanhOp>()},
          {"Ceil", "T->T", Floats, unary<math::CeilOp>()},
          {"Cos", "T->T", Floats, unary<math::CosOp>()},
          {"Cosh", "T->T", Floats, unary<math::CoshOp>()},
          {"Erf", "T->T", Floats, unary<math::ErfOp>()},
          {"Erfc", "T->T", Floats, unary<math::ErfcOp>()},
          {"Exp", "T->T", Floats, unary<math::ExpOp>()},
          {"Expm1", "T->T", Floats, unary<math::ExpM1Op>()},
          {"Floor", "T->T", Floats, unary<math::FloorOp>()},
          {"Log", "T->T", Floats, unary<math::LogOp>()},
          {"Log1p", "T->T", Floats, unary<math::Log1pOp>()},
          {"Rsqrt", "T->T", Floats, unary<math::RsqrtOp>()},
          {"Sin", "T->T", Floats, unary<math::SinOp>()},
          {"Sinh", "T->T", Floats, unary<math::SinhOp>()},
          {"Sqrt", "T->T", Floats, unary<math::SqrtOp>()},
          {"Tan", "T->T", Floats, unary<math::TanOp>()},
          {"Lgamma", "T->T", Floats, special([](S x) { return logGamma(x); })},
          {"Digamma", "T->T", Floats, special([](S x) { return digamma(x); })},
          {"Erfinv", "T->T", Floats,
           special([](S x) { return inverseErf(x); })},
          {"Ndtri", "T->T", Floats,
           special([](S x) { return normalQuantile(x); })},
          {"BesselI1e", "T->T", Floats,
           special([](S x) { return scaledBesselI1(x); })},
          {"Polygamma", "TT->T", Floats,
           computeInF32(binary([](S n, S x) { return polygamma(n, x); }))},
          {"Zeta", "TT->T", Floats,
           computeInF32(binary([](S s, S q) { return zeta(s, q); }))},
          {"Rint", "T->T", Floats, unary(roundToEven)},
          {"Round", "T->T", Numbers, unary(roundToEven)},

          {"Atan2", "TT->T", Floats,
           binary([](S y, S x) { return y.apply<math::Atan2Op>(x); })},
          {"Xlogy", "TT->T", Floats,
           binary([](S x, S y) { return select(x != 0, x * log(y), 0); })},
          {"Xlog1py", "TT->T", Floats, binary([](S x, S y) {
             return select(x != 0, x * y.apply<math::Log1pOp>(), 0);
           })},
          {"RsqrtGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * y * (y * y) * -0.5; })},
          {"SqrtGrad", "TT->T", Floats,
           binary([](S y, S grad) { return grad * 0.5 / y; })},

          {"IsFinite", "T->b", Floats, unary(isFinite)},
          {"IsInf", "T->b", Floats,
           unary([](S x) { return abs(x) == INFINITY; })},
          {"IsNan", "T->b", Floats,
           unary([](S x) { return (abs(x) <= INFINITY) == 0; })},
      }};
}

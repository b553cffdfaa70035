//===- Math.cpp - Transcendental and special functions --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Math/IR/Math.h"
#include "Common/SpecialFunctions.h"
#include "Ops/Shared.h"
#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

template <typename OpTy>
static Scalar applyOp(const Scalar &x) {
  return x.apply<OpTy>();
}

static OpRule function(StringRef name, Scalar (*ofReal)(const Scalar &),
                       Number (*ofComplex)(const Number &) = nullptr) {
  return numeric(name, "T->T", ofComplex ? Inexact : Floats,
                 [=](ArrayRef<Number> x) {
                   return x[0].isComplex() ? ofComplex(x[0]) : ofReal(x[0].re);
                 });
}

static Number invert(const Number &z) { return Number(z.re.like(1)) / z; }

OpFamily hlo::getMathOps() {
  using X = ArrayRef<Number>;
  using Z = const Number &;
  using std::numbers::ln2;
  OpFamily family{
      "Math",
      {
          function("ceil", applyOp<math::CeilOp>),
          function("floor", applyOp<math::FloorOp>),
          function("round_nearest_afz", applyOp<math::RoundOp>),
          function("round_nearest_even", applyOp<math::RoundEvenOp>),
          function("exponential", frontend::exp, cmath::exp),
          function("exponential_minus_one", applyOp<math::ExpM1Op>,
                   cmath::expm1),
          function("exp2", applyOp<math::Exp2Op>,
                   [](Z z) { return cmath::pow(z.re.like(2), z); }),
          function("log", frontend::log, cmath::log),
          function("log_plus_one", applyOp<math::Log1pOp>, cmath::log1p),
          function("log2", applyOp<math::Log2Op>,
                   [](Z z) {
                     return cmath::log(z).map(
                         [](const Scalar &part) { return part / ln2; });
                   }),
          function(
              "logistic",
              [](const Scalar &x) { return x.like(1) / (exp(-x) + 1); },
              [](Z z) {
                Number power = cmath::exp(-z);
                return invert(power + power.re.like(1));
              }),
          function("sqrt", frontend::sqrt, cmath::sqrt),
          function("rsqrt", applyOp<math::RsqrtOp>,
                   [](Z z) { return invert(cmath::sqrt(z)); }),
          function("cbrt", applyOp<math::CbrtOp>,
                   [](Z z) {
                     return cmath::exp(cmath::log(z).map(
                         [](const Scalar &part) { return part / 3; }));
                   }),
          function("sine", frontend::sin, cmath::sin),
          function("cosine", frontend::cos, cmath::cos),
          function("tan", applyOp<math::TanOp>, cmath::tan),
          function("chlo.tan", applyOp<math::TanOp>, cmath::tan),
          function("tanh", applyOp<math::TanhOp>, cmath::tanh),
          function("chlo.sinh", applyOp<math::SinhOp>, cmath::sinh),
          function("chlo.cosh", applyOp<math::CoshOp>, cmath::cosh),
          function("chlo.asin", applyOp<math::AsinOp>, cmath::asin),
          function("chlo.acos", applyOp<math::AcosOp>, cmath::acos),
          function("chlo.atan", applyOp<math::AtanOp>, cmath::atan),
          function("chlo.asinh", applyOp<math::AsinhOp>, cmath::asinh),
          function("chlo.acosh", applyOp<math::AcoshOp>, cmath::acosh),
          function("chlo.atanh", applyOp<math::AtanhOp>, cmath::atanh),
          function("chlo.erf", applyOp<math::ErfOp>),
          function("chlo.erfc", applyOp<math::ErfcOp>),
          function("chlo.erf_inv", inverseErf),
          function("chlo.lgamma", logGamma),
          function("chlo.digamma", digamma),
          function("chlo.bessel_i1e", scaledBesselI1),
          // What JAX calls when it lowers for a CPU.
          function("@cpu_lgamma_ffi", logGamma),
          function("@cpu_digamma_ffi",
                   [](const Scalar &x) {
                     return select(x == 0, x.like(-1) / x, digamma(x));
                   }),
          numeric("chlo.polygamma", "TT->T", Floats,
                  [](X x) { return polygamma(x[0].re, x[1].re); }),
          numeric("chlo.zeta", "TT->T", Floats,
                  [](X x) { return zeta(x[0].re, x[1].re); }),
          numeric("atan2", "TT->T", Inexact,
                  [](X x) {
                    return x[0].isComplex()
                               ? cmath::atan2(x[0], x[1])
                               : x[0].re.apply<math::Atan2Op>(x[1].re);
                  }),
          numeric("is_finite", "T->b", Floats,
                  [](X x) { return abs(x[0].re) < INFINITY; }),
          numeric("chlo.is_inf", "T->b", Floats,
                  [](X x) { return isInfinite(x[0].re); }),
          numeric("chlo.is_pos_inf", "T->b", Floats,
                  [](X x) { return x[0].re == INFINITY; }),
          numeric("chlo.is_neg_inf", "T->b", Floats,
                  [](X x) { return x[0].re == -INFINITY; }),
      }};
  return addBroadcastForms(family, {"atan2", "chlo.polygamma", "chlo.zeta"});
}

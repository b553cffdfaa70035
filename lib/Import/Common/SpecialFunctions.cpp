//===- SpecialFunctions.cpp - Gamma, zeta, Bessel and their kin -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/SpecialFunctions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

using std::numbers::pi;

/// B2, B4 and so on.
static constexpr double bernoulli[] = {
    1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
    -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};
/// The asymptotic series are exact in f64 once a recurrence has added this.
static constexpr int recurrenceSteps = 10;

static Scalar widen(const Scalar &x) {
  return convert(x, x.builder->getF64Type());
}

/// The polynomial whose term of degree k has `coefficient(k)`.
static Scalar horner(const Scalar &x, int count,
                     function_ref<double(int)> coefficient) {
  Scalar sum = x.like(coefficient(count - 1));
  for (int degree : llvm::reverse(llvm::seq(count - 1)))
    sum = sum * x + coefficient(degree);
  return sum;
}

static Scalar getFraction(const Scalar &x) {
  return x - x.apply<math::RoundEvenOp>();
}
static Scalar isPole(const Scalar &x) {
  return (x <= 0) & (getFraction(x) == 0);
}

Scalar frontend::logGamma(const Scalar &given) {
  Scalar x = widen(given), z = select(x < 0, x.like(1) - x, x),
         isSmall = z < recurrenceSteps, product = z;
  for (int step : llvm::seq(1, recurrenceSteps))
    product = product * (z + step);
  Scalar far = select(isSmall, z + recurrenceSteps, z),
         inverse = far.like(1) / far;
  Scalar stirling =
      (far - 0.5) * (log(far) - 1) + (std::log(2 * pi) - 1) / 2 +
      inverse * horner(inverse * inverse, std::size(bernoulli), [](int k) {
        return bernoulli[k] / ((2 * k + 2) * (2 * k + 1));
      });
  Scalar result = select((z == 1) | (z == 2), z.like(0),
                         stirling - log(select(isSmall, abs(product), 1)));
  result =
      select(x < 0, -log(abs(sin(getFraction(x) * pi)) / pi) - result, result);
  return convert(select(isInfinite(x), abs(x), result), given.getType());
}

Scalar frontend::digamma(const Scalar &given) {
  Scalar x = widen(given), one = x.like(1), z = select(x < 0, one - x, x),
         far = z + recurrenceSteps, inverse = one / (far * far);
  Scalar result = log(far) - x.like(0.5) / far -
                  inverse * horner(inverse, std::size(bernoulli), [](int k) {
                    return bernoulli[k] / (2 * k + 2);
                  });
  for (int step : llvm::reverse(llvm::seq(recurrenceSteps)))
    result = result - one / (z + step);
  result = select(
      x < 0, result - x.like(pi) / (getFraction(x) * pi).apply<math::TanOp>(),
      result);
  return convert(select(isPole(x), x.like(NAN), result), given.getType());
}

/// The first terms, and the Euler-Maclaurin formula for the rest.
Scalar frontend::zeta(const Scalar &power, const Scalar &start) {
  Scalar s = widen(power), q = widen(start), far = q + recurrenceSteps,
         last = far.apply<math::PowFOp>(-s);
  Scalar tail = far / (s - 1) + 0.5, factor = s / far * 0.5;
  for (auto [k, number] : llvm::enumerate(bernoulli)) {
    tail = tail + factor * number;
    auto order = static_cast<double>(2 * k + 1);
    factor = factor * (s + order) * (s + (order + 1)) /
             (far * far * ((order + 2) * (order + 3)));
  }
  Scalar sum = select(last == 0, last, last * tail), nan = s.like(NAN),
         infinity = s.like(INFINITY);
  for (int step : llvm::reverse(llvm::seq(recurrenceSteps)))
    sum = sum + (q + step).apply<math::PowFOp>(-s);
  sum =
      select(isPole(q), select(getFraction(s * 0.5) == 0, infinity, nan), sum);
  sum = select((s < 1) | ((q <= 0) & (getFraction(s) != 0)), nan, sum);
  return convert(select(s == 1, infinity, sum), power.getType());
}

Scalar frontend::polygamma(const Scalar &order, const Scalar &given) {
  Scalar n = widen(order), x = widen(given),
         size = exp(logGamma(n + 1)) * zeta(n + 1, x);
  Scalar result = select(n == 0, digamma(x),
                         select(getFraction(n * 0.5) == 0, -size, size));
  return convert(select((n < 0) | (getFraction(n) != 0), x.like(NAN), result),
                 given.getType());
}

/// erfinv(y) / y to the precision of f32, where `w` is `-log(1 - y * y)`, up to
/// about 16. The polynomials are from Giles, "Approximating the erfinv
/// function".
static Scalar approximateInverseErf(const Scalar &w) {
  static constexpr double centre[] = {
      1.50140941,     0.246640727,    -0.00417768164,
      -0.00125372503, 0.00021858087,  -4.39150654e-06,
      -3.5233877e-06, 3.43273939e-07, 2.81022636e-08};
  static constexpr double tails[] = {
      2.83297682,    1.00167406,     0.00943887047,
      -0.0076224613, 0.00573950773,  -0.00367342844,
      0.00134934322, 0.000100950558, -0.000200214257};
  return select(
      w < 5,
      horner(
          w - 2.5, std::size(centre), [](int k) { return centre[k]; }),
      horner(sqrt(w) - 3, std::size(tails), [](int k) { return tails[k]; }));
}

/// In f64, the x from 0 on whose erf is `y` and whose erfc is `rest`. The
/// smaller of the two is the precise one.
static Scalar solveErf(const Scalar &y, const Scalar &rest) {
  Scalar depth = -log(rest);
  Scalar x =
      select(rest > 1e-7, approximateInverseErf(-log(rest * (y + 1))) * y,
             sqrt(depth - log(depth * pi) * 0.5));
  // Each of Halley's steps triples the digits.
  for ([[maybe_unused]] int step : llvm::seq(2)) {
    Scalar excess = select(y < 0.5, x.apply<math::ErfOp>() - y,
                           rest - x.apply<math::ErfcOp>());
    x = x - excess / (exp(-x * x) * (2 / std::sqrt(pi)) + x * excess);
  }
  return select(rest == 0, x.like(INFINITY), x);
}

Scalar frontend::inverseErf(const Scalar &y) {
  Scalar rest = y.like(1) - abs(y);
  if (y.getType().isF64())
    return copySign(solveErf(abs(y), rest), y);
  return y * select(rest == 0, y.like(INFINITY),
                    approximateInverseErf(-log(rest * (abs(y) + 1))));
}

Scalar frontend::normalQuantile(const Scalar &given) {
  Scalar p = widen(given), y = p * 2 - 1;
  Scalar x = solveErf(abs(y), min(p, p.like(1) - p) * 2) * std::numbers::sqrt2;
  return convert(copySign(x, y), given.getType());
}

Scalar frontend::scaledBesselI1(const Scalar &given) {
  constexpr double boundary = 20;
  Scalar x = widen(given), size = abs(x);
  Scalar series = horner(size * size * 0.25, 40, [](int k) {
    return 1 / (std::tgamma(k + 1) * std::tgamma(k + 2));
  });
  Scalar asymptote = horner(size.like(1) / size, 24, [](int k) {
    double coefficient = 1;
    for (int j : llvm::seq(1, k + 1))
      coefficient *= ((2 * j - 1) * (2 * j - 1) - 4) / (8.0 * j);
    return coefficient;
  });
  Scalar result = select(size < boundary, series * size * 0.5 * exp(-size),
                         asymptote / sqrt(size * (2 * pi)));
  return convert(copySign(result, x), given.getType());
}

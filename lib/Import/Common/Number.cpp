//===- Number.cpp - Formulas on real or complex elements ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Number.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Number frontend::operator+(const Number &x, const Number &y) {
  if (x.isComplex() && y.isComplex())
    return {x.re + y.re, x.im() + y.im()};
  return {x.re + y.re, x.isComplex() ? x.imaginary : y.imaginary};
}

Number frontend::operator-(const Number &x, const Number &y) {
  return {x.re - y.re, y.isComplex() ? (x.im() - y.im()).value : x.imaginary};
}

Number frontend::operator*(const Number &x, const Number &y) {
  if (!y.isComplex())
    return x.map([&](const Scalar &part) { return part * y.re; });
  if (!x.isComplex())
    return y.map([&](const Scalar &part) { return x.re * part; });
  return {x.re * y.re - x.im() * y.im(), x.re * y.im() + x.im() * y.re};
}

/// Smith's method, with the special values of C's annex G.
Number frontend::operator/(const Number &x, const Number &y) {
  if (!y.isComplex())
    return x.map([&](const Scalar &part) { return part / y.re; });
  Scalar a = x.re, b = x.im(), c = y.re, d = y.im(), isFlat = abs(c) >= abs(d);
  Scalar large = select(isFlat, c, d), small = select(isFlat, d, c),
         ratio = small / large, scale = large + small * ratio;
  Number quotient(select(isFlat, a + b * ratio, a * ratio + b) / scale,
                  select(isFlat, b - a * ratio, b * ratio - a) / scale);

  Scalar infinity = a.like(INFINITY);
  auto box = [](const Scalar &part) {
    return copySign(convert(isInfinite(part), part.getType()), part);
  };
  auto isFinite = [](const Number &z) {
    return (abs(z.re) < INFINITY) & (abs(z.im()) < INFINITY);
  };
  Number special = select((c == 0) & (d == 0),
                          Number(a, b) * copySign(infinity, c), quotient);
  special = select((isInfinite(a) | isInfinite(b)) & isFinite(y),
                   Number(box(a), box(b)) * conjugate(y) * infinity, special);
  special = select((isInfinite(c) | isInfinite(d)) & isFinite(x),
                   Number(a, b) * Number(box(c), -box(d)) * a.like(0), special);
  return select(isNan(quotient.re) & isNan(quotient.im()), special, quotient);
}

Number frontend::operator-(const Number &x) {
  return x.map([](const Scalar &part) { return -part; });
}

Number frontend::conjugate(const Number &x) {
  return x.isComplex() ? Number(x.re, -x.im()) : x;
}

Number frontend::select(const Scalar &condition, const Number &x,
                        const Number &y) {
  Scalar re = select(condition, x.re, Operand(y.re));
  if (!x.isComplex() && !y.isComplex())
    return re;
  return {re, select(condition, x.im(), Operand(y.im()))};
}

Scalar frontend::areEqual(const Number &x, const Number &y) {
  Scalar isEqual = x.re == Operand(y.re);
  return x.isComplex() || y.isComplex() ? isEqual & (x.im() == Operand(y.im()))
                                        : isEqual;
}

Scalar frontend::magnitude(const Number &x) {
  if (!x.isComplex())
    return abs(x.re);
  Scalar large = max(abs(x.re), abs(x.im())),
         ratio = min(abs(x.re), abs(x.im())) / large;
  return select(isInfinite(x.re) | isInfinite(x.im()), large.like(INFINITY),
                select(ratio > 0, large * sqrt(ratio * ratio + 1), large));
}

static Number inF64(const Number &z) {
  return z.map([](const Scalar &part) {
    return convert(part, part.builder->getF64Type());
  });
}

static Number timesI(const Number &z) { return {-z.im(), z.re}; }
static Number overI(const Number &z) { return {z.im(), -z.re}; }

/// `size * factor`, where a factor of 0 outweighs an infinite size.
static Scalar stretch(const Scalar &size, const Scalar &factor) {
  return select(factor == 0, factor * copySign(size.like(1), size),
                size * factor);
}

Number cmath::sign(const Number &z) {
  Scalar size = magnitude(z);
  return select(size == 0, z, z / size);
}

Number cmath::exp(const Number &given) {
  Number z = inF64(given);
  // In two halves, since the cosine may bring it back into range.
  Scalar half = frontend::exp(z.re * 0.5);
  auto scale = [&](const Scalar &factor) {
    return stretch(half, stretch(half, factor));
  };
  return {scale(frontend::cos(z.im())), scale(frontend::sin(z.im()))};
}

Number cmath::expm1(const Number &given) {
  Number z = inF64(given);
  Scalar sine = frontend::sin(z.im() * 0.5);
  return {z.re.apply<math::ExpM1Op>() * frontend::cos(z.im()) - sine * sine * 2,
          exp(z).im()};
}

Number cmath::log(const Number &given) {
  Number z = inF64(given);
  Scalar large = max(abs(z.re), abs(z.im())),
         small = min(abs(z.re), abs(z.im()));
  // Near the unit circle, rounding the magnitude would lose the result.
  Scalar near =
      ((large - 1) * (large + 1) + small * small).apply<math::Log1pOp>() * 0.5;
  return {
      select((large > 0.5) & (large < 2), near, frontend::log(magnitude(z))),
      z.im().apply<math::Atan2Op>(z.re)};
}

Number cmath::log1p(const Number &given) {
  Number z = inF64(given), far = log(z + z.re.like(1));
  Scalar near =
      (z.re * (z.re + 2) + z.im() * z.im()).apply<math::Log1pOp>() * 0.5;
  return {select(magnitude(z) < 0.5, near, far.re), far.im()};
}

Number cmath::sqrt(const Number &given) {
  Number z = inF64(given);
  Scalar large = frontend::sqrt(magnitude(z) * 0.5 + abs(z.re) * 0.5),
         small = select(isInfinite(z.im()) | (large == 0), large,
                        abs(z.im()) * 0.5 / large);
  return {select(z.re < 0, small, large),
          copySign(select(z.re < 0, large, small), z.im())};
}

Number cmath::pow(const Number &base, const Number &exponent) {
  Number z = inF64(base), w = inF64(exponent), zero = z.re.like(0),
         one = z.re.like(1);
  Number power = select(areEqual(z, zero) & (w.re > 0), zero, exp(w * log(z)));
  return select(areEqual(w, zero) | areEqual(z, one), one, power);
}

Number cmath::sinh(const Number &given) {
  Number z = inF64(given);
  return {z.re.apply<math::SinhOp>() * frontend::cos(z.im()),
          stretch(z.re.apply<math::CoshOp>(), frontend::sin(z.im()))};
}

Number cmath::cosh(const Number &given) {
  Number z = inF64(given);
  return {z.re.apply<math::CoshOp>() * frontend::cos(z.im()),
          stretch(z.re.apply<math::SinhOp>(), frontend::sin(z.im()))};
}

Number cmath::tanh(const Number &given) {
  Number z = inF64(given);
  // Beyond this the real part is 1 to the last place, and the squares overflow.
  Scalar x = min(max(z.re, -350), 350), s = x.apply<math::SinhOp>(),
         c = frontend::cos(z.im());
  return Number(s * x.apply<math::CoshOp>(), frontend::sin(z.im()) * c) /
         (s * s + c * c);
}

Number cmath::sin(const Number &z) { return overI(sinh(timesI(z))); }
Number cmath::cos(const Number &z) { return cosh(timesI(z)); }
Number cmath::tan(const Number &z) { return overI(tanh(timesI(z))); }

// These follow Kahan, "Branch cuts for complex elementary functions" (1987).

static std::pair<Number, Number> getRootsAroundOne(const Number &z) {
  return {cmath::sqrt({z.re.like(1) - z.re, -z.im()}),
          cmath::sqrt({z.re + 1, z.im()})};
}

Number cmath::asin(const Number &given) {
  Number z = inF64(given);
  auto [below, above] = getRootsAroundOne(z);
  return {z.re.apply<math::Atan2Op>((below * above).re),
          (conjugate(below) * above).im().apply<math::AsinhOp>()};
}

Number cmath::acos(const Number &given) {
  auto [below, above] = getRootsAroundOne(inF64(given));
  return {below.re.apply<math::Atan2Op>(above.re) * 2,
          (conjugate(above) * below).im().apply<math::AsinhOp>()};
}

Number cmath::acosh(const Number &z) {
  Number angle = acos(z);
  return {abs(angle.im()), copySign(angle.re, inF64(z).im())};
}

Number cmath::asinh(const Number &z) { return overI(asin(timesI(z))); }

Number cmath::atanh(const Number &given) {
  Number z = inF64(given);
  Scalar x = abs(z.re), y = z.im(), gap = x.like(1) - x,
         distance = magnitude({gap, y});
  Scalar re = (x / distance / distance * 4).apply<math::Log1pOp>() * 0.25;
  return {copySign(re, z.re),
          (y * 2).apply<math::Atan2Op>(gap * (x + 1) - y * y) * 0.5};
}

Number cmath::atan(const Number &z) { return overI(atanh(timesI(z))); }

Number cmath::atan2(const Number &rise, const Number &run) {
  Number y = inF64(rise), x = inF64(run);
  return overI(log((x + timesI(y)) / sqrt(x * x + y * y)));
}

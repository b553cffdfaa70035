//===- Number.h - Formulas on real or complex elements --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_NUMBER_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_NUMBER_H

#include "Common/Scalar.h"

namespace mlir::pdev::frontend {

/// One formula serves both kinds, and costs nothing more for a real number.
struct Number {
  Number(const Scalar &re) : re(re) {}
  Number(const Scalar &re, Value im) : re(re), imaginary(im) {}

  bool isComplex() const { return imaginary != nullptr; }
  /// Zero for a real number.
  Scalar im() const { return imaginary ? re.like(imaginary) : re.like(0); }
  /// Applies `formula` to each part.
  Number map(function_ref<Scalar(const Scalar &)> formula) const {
    return {formula(re), imaginary ? formula(im()).value : nullptr};
  }

  Scalar re;
  Value imaginary = {};
};

Number operator+(const Number &x, const Number &y);
Number operator-(const Number &x, const Number &y);
Number operator*(const Number &x, const Number &y);
Number operator/(const Number &x, const Number &y);
Number operator-(const Number &x);
Number conjugate(const Number &x);
Number select(const Scalar &condition, const Number &x, const Number &y);
Scalar areEqual(const Number &x, const Number &y);
/// It overflows only if its result does.
Scalar magnitude(const Number &x);

/// Functions of complex numbers, with the branch cuts of C. They compute in
/// f64.
namespace cmath {
Number sign(const Number &z);
Number exp(const Number &z);
Number expm1(const Number &z);
Number log(const Number &z);
Number log1p(const Number &z);
Number sqrt(const Number &z);
Number pow(const Number &z, const Number &w);
Number sin(const Number &z);
Number cos(const Number &z);
Number tan(const Number &z);
Number sinh(const Number &z);
Number cosh(const Number &z);
Number tanh(const Number &z);
Number asin(const Number &z);
Number acos(const Number &z);
Number atan(const Number &z);
Number asinh(const Number &z);
Number acosh(const Number &z);
Number atanh(const Number &z);
Number atan2(const Number &y, const Number &x);
} // namespace cmath

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_NUMBER_H

//===- SpecialFunctions.h - Gamma, zeta, Bessel and their kin -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_SPECIALFUNCTIONS_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_SPECIALFUNCTIONS_H

#include "Common/Scalar.h"

/// Each takes an f32 or an f64, and gives the same type.
namespace mlir::pdev::frontend {

/// Of the magnitude of the gamma function.
Scalar logGamma(const Scalar &x);
Scalar digamma(const Scalar &x);
Scalar polygamma(const Scalar &order, const Scalar &x);
/// Hurwitz's: the sum of `(q + k) ^ -s` over all natural k.
Scalar zeta(const Scalar &s, const Scalar &q);
Scalar inverseErf(const Scalar &y);
/// The inverse of the standard normal distribution.
Scalar normalQuantile(const Scalar &p);
/// The modified Bessel function of order 1, times `exp(-|x|)`.
Scalar scaledBesselI1(const Scalar &x);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_SPECIALFUNCTIONS_H

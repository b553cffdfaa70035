//===- ByteTypes.h - Floats of 8 bits and integers of 4 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_BYTETYPES_H
#define PARALLELDEVICE_SUPPORT_BYTETYPES_H

#include "ParallelDevice/Support/TensorSpec.h"

#include <cmath>

namespace pd {

/// The value of an element of a type that `isSavedAsByte`.
inline float decodeByte(ElementType type, uint8_t bits) {
  using enum ElementType;
  if (type == I4 || type == U4)
    return static_cast<float>((bits & 15) - (type == I4 ? 2 * (bits & 8) : 0));
  bool hasOneZero = type == F8E4M3FNUZ || type == F8E5M2FNUZ;
  int digits = type == F8E4M3FN || type == F8E4M3FNUZ ? 3 : 2,
      bias = (64 >> digits) - (hasOneZero ? 0 : 1), magnitude = bits & 127,
      exponent = magnitude >> digits, mantissa = magnitude % (1 << digits);
  if (hasOneZero ? bits == 128 : magnitude > (type == F8E5M2 ? 124 : 126))
    return NAN;
  float value =
      exponent == 0
          ? std::ldexp(static_cast<float>(mantissa), 1 - bias - digits)
          : std::ldexp(static_cast<float>(mantissa + (1 << digits)),
                       exponent - bias - digits);
  if (type == F8E5M2 && magnitude == 124)
    value = INFINITY;
  return bits & 128 ? -value : value;
}

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_BYTETYPES_H

//===- ByteTypes.h - Small floats and integers, in a byte each ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_BYTETYPES_H
#define PARALLELDEVICE_SUPPORT_BYTETYPES_H

#include "ParallelDevice/Support/TensorSpec.h"

#include <cmath>
#include <optional>

namespace pd {

/// A float of up to 8 bits. A code is its bits without the sign.
struct SmallFloatFormat {
  /// Of the mantissa, after the point.
  int digits;
  int bias;
  int signBit;
  /// The code of the largest finite number.
  int largest;
  /// Whether the code after that is infinity. All others beyond it are NaN.
  bool hasInfinity;
  /// Whether the bits of a negative zero are NaN.
  bool hasOneZero;
};

inline std::optional<SmallFloatFormat> getSmallFloatFormat(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3FN:
    return {{3, 7, 128, 126, false, false}};
  case ElementType::F8E5M2:
    return {{2, 15, 128, 123, true, false}};
  case ElementType::F8E4M3FNUZ:
    return {{3, 8, 128, 127, false, true}};
  case ElementType::F8E5M2FNUZ:
    return {{2, 16, 128, 127, false, true}};
  case ElementType::F8E4M3:
    return {{3, 7, 128, 119, true, false}};
  case ElementType::F8E3M4:
    return {{4, 3, 128, 111, true, false}};
  case ElementType::F8E4M3B11FNUZ:
    return {{3, 11, 128, 127, false, true}};
  case ElementType::F8E8M0FNU:
    return {{0, 127, 256, 254, false, false}};
  case ElementType::F4E2M1FN:
    return {{1, 1, 8, 7, false, false}};
  default:
    return std::nullopt;
  }
}

/// The value of an element of a type that `isSavedAsByte`.
inline float decodeByte(ElementType type, uint8_t bits) {
  using enum ElementType;
  std::optional<SmallFloatFormat> format = getSmallFloatFormat(type);
  if (!format) {
    int top = type == I4 || type == U4 ? 8 : 2;
    return static_cast<float>(
        bits % top + (type == I4 || type == I2 ? -(bits & top) : bits & top));
  }
  int code = bits % format->signBit, one = 1 << format->digits,
      exponent = code / one;
  // A type without a mantissa has no zero.
  if (exponent == 0 && format->digits > 0)
    exponent = 1;
  else
    code = code % one + one;
  float value = std::ldexp(static_cast<float>(code),
                           exponent - format->bias - format->digits);
  if (int beyond = bits % format->signBit - format->largest; beyond > 0)
    value = beyond == 1 && format->hasInfinity ? INFINITY : NAN;
  if (format->hasOneZero && bits == format->signBit)
    return NAN;
  return bits & format->signBit && !std::isnan(value) ? -value : value;
}

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_BYTETYPES_H

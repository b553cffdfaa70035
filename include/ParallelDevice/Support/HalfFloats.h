//===- HalfFloats.h - f16 and bf16 ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The conversions round to nearest even, and have no branches so that loops
// over them vectorise.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_HALFFLOATS_H
#define PARALLELDEVICE_SUPPORT_HALFFLOATS_H

#include <bit>
#include <cstdint>

namespace pd {

struct F16 {
  F16() = default;
  explicit F16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    uint32_t magnitude = wide & 0x7fffffff;
    // The last place of 0.5 is the smallest f16, so the addition rounds.
    uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
        std::bit_cast<uint32_t>(0.5f);
    uint32_t normal =
        (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
    uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    bits = (wide >> 16 & 0x8000) | (magnitude < 143U << 23 ? finite : special);
  }

  explicit operator float() const {
    uint32_t shifted = (bits & 0x7fffU) << 13;
    auto finite =
        std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112f);
    uint32_t special = shifted >= 31U << 23 ? 0x7f800000 : 0;
    return std::bit_cast<float>((bits & 0x8000U) << 16 | finite | special);
  }

  uint16_t bits;
};

struct BF16 {
  BF16() = default;
  explicit BF16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    bool isNaN = (wide & 0x7fffffff) > 0x7f800000;
    bits = (isNaN ? wide | 0x400000 : wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_HALFFLOATS_H

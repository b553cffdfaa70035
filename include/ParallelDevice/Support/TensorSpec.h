//===- TensorSpec.h - Element types and shapes ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_TENSORSPEC_H
#define PARALLELDEVICE_SUPPORT_TENSORSPEC_H

#include "ParallelDevice/Support/Result.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pd {

/// The numbers are stored in `.pdx` files and in generated code.
enum class ElementType : uint8_t {
  /// One byte, 0 or 1.
  Bool = 0,
  I8 = 1,
  I16 = 2,
  I32 = 3,
  I64 = 4,
  U8 = 5,
  U16 = 6,
  U32 = 7,
  U64 = 8,
  F16 = 9,
  BF16 = 10,
  F32 = 11,
  F64 = 12,
  /// The real part, and then the imaginary one.
  C64 = 13,
  C128 = 14,
  F8E4M3FN = 15,
  F8E5M2 = 16,
  F8E4M3FNUZ = 17,
  F8E5M2FNUZ = 18,
  F8E4M3 = 19,
  F8E3M4 = 20,
  F8E4M3B11FNUZ = 21,
  F8E8M0FNU = 22,
  /// In the low bits of a byte each.
  F4E2M1FN = 23,
  I4 = 24,
  U4 = 25,
  I2 = 26,
  U2 = 27,
  /// How NumPy saves those from `F8E4M3FN` on, without saying which. No program
  /// has it.
  Byte = 28,
};

inline constexpr int elementTypeCount = 29;

/// Whether a tensor of `Byte`s may hold this type.
inline bool isSavedAsByte(ElementType type) {
  return type >= ElementType::F8E4M3FN && type < ElementType::Byte;
}

/// Of a complex number's parts. Any other type is its own.
inline ElementType getPartType(ElementType type) {
  return type == ElementType::C64    ? ElementType::F32
         : type == ElementType::C128 ? ElementType::F64
                                     : type;
}

size_t getByteWidth(ElementType type);

/// MLIR's spelling: `i1`, `ui8`, `f32`.
std::string_view getName(ElementType type);

/// A dimension that is only known at run time.
inline constexpr int64_t dynamicSize = -1;
inline constexpr size_t maxRank = 32;
inline constexpr int64_t maxTensorBytes = int64_t{1} << 46;

struct TensorSpec {
  ElementType elementType = ElementType::F32;
  std::vector<int64_t> shape;

  /// Reads `8x4xf32`, `?x4xf32` or `f32`, with or without `tensor<>` around it.
  static Result<TensorSpec> parse(std::string_view text);

  /// `8x4xf32`.
  std::string str() const;

  bool isStatic() const;

  /// Fails beyond `maxRank`, or if the known sizes exceed `maxTensorBytes`.
  Status checkLimits() const;

  /// Fails for a dynamic shape, and beyond `maxRank` or `maxTensorBytes`.
  Result<size_t> getByteSize() const;

  /// Whether a tensor of type `actual` is one of those that this describes.
  bool accepts(const TensorSpec &actual) const;

  auto operator<=>(const TensorSpec &) const = default;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_TENSORSPEC_H

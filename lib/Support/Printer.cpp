//===- Printer.cpp - Tensors as text --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Printer.h"

#include "ParallelDevice/Support/HalfFloats.h"

#include "ParallelDevice/Support/ByteTypes.h"
#include <array>
#include <charconv>
#include <cmath>

using namespace pd;

static constexpr size_t mostElements = 64;
/// How much is kept at each end of an abbreviated dimension.
static constexpr int64_t edgeSize = 3;

template <typename Stored, typename Shown = Stored>
static std::string formatNumber(std::string_view bytes) {
  Stored stored{};
  bytes.copy(reinterpret_cast<char *>(&stored), sizeof(stored));
  auto value = static_cast<Shown>(stored);
  // The sign of a NaN varies between CPUs, and means nothing.
  if (std::isnan(value))
    return "nan";
  std::array<char, 32> text;
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

static std::string formatElement(ElementType type, std::string_view bytes) {
  switch (type) {
  case ElementType::Bool:
    return bytes[0] ? "true" : "false";
  case ElementType::I8:
    return formatNumber<int8_t>(bytes);
  case ElementType::I16:
    return formatNumber<int16_t>(bytes);
  case ElementType::I32:
    return formatNumber<int32_t>(bytes);
  case ElementType::I64:
    return formatNumber<int64_t>(bytes);
  case ElementType::U8:
    return formatNumber<uint8_t>(bytes);
  case ElementType::U16:
    return formatNumber<uint16_t>(bytes);
  case ElementType::U32:
    return formatNumber<uint32_t>(bytes);
  case ElementType::U64:
    return formatNumber<uint64_t>(bytes);
  case ElementType::F16:
    return formatNumber<F16, float>(bytes);
  case ElementType::BF16:
    return formatNumber<BF16, float>(bytes);
  case ElementType::F32:
    return formatNumber<float>(bytes);
  case ElementType::F64:
    return formatNumber<double>(bytes);
  case ElementType::C64:
  case ElementType::C128: {
    std::string imaginary =
        formatElement(getPartType(type), bytes.substr(bytes.size() / 2));
    return formatElement(getPartType(type), bytes) +
           (imaginary.starts_with('-') ? "" : "+") + imaginary + 'j';
  }
  case ElementType::Byte:
    return formatNumber<uint8_t>(bytes);
  default:
    float value = decodeByte(type, bytes[0]);
    return formatNumber<float>(
        {reinterpret_cast<char *>(&value), sizeof(value)});
  }
}

namespace {
struct Printer {
  void print(std::span<const int64_t> shape, std::string_view bytes) {
    if (shape.empty()) {
      text += formatElement(type, bytes);
      ++shown;
      return;
    }
    int64_t size = shape[0];
    size_t stride = bytes.size() / size;
    text += '[';
    for (int64_t i = 0; i < size; ++i) {
      text += i > 0 ? ", " : "";
      if (shown == mostElements) {
        text += "...";
        break;
      }
      if (abbreviate && i == edgeSize && size > 2 * edgeSize) {
        text += "..., ";
        i = size - edgeSize;
      }
      print(shape.subspan(1), bytes.substr(i * stride, stride));
    }
    text += ']';
  }

  ElementType type;
  bool abbreviate;
  size_t shown = 0;
  std::string text;
};
} // namespace

std::string pd::formatElements(const TensorSpec &type, std::string_view bytes) {
  if (bytes.empty())
    return "[]";
  Printer printer{type.elementType,
                  bytes.size() / getByteWidth(type.elementType) > mostElements};
  printer.print(type.shape, bytes);
  return printer.text;
}

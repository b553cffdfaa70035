//===- Differences.cpp - The elements in which two tensors differ ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Differences.h"

#include "ParallelDevice/Support/HalfFloats.h"
#include "ParallelDevice/Support/Printer.h"
#include "ParallelDevice/Support/Strings.h"

#include "ParallelDevice/Support/ByteTypes.h"
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

using namespace pd;
using namespace pd::runtime;

/// Holds any element exactly.
using Number = long double;

template <typename Stored, typename Wide = Stored>
static Number readAs(const HostTensor &tensor, size_t index) {
  Stored stored{};
  std::memcpy(&stored, tensor.bytes.data() + index * sizeof(Stored),
              sizeof(Stored));
  return static_cast<Number>(static_cast<Wide>(stored));
}

/// Each part of a complex number has an index.
static Number read(const HostTensor &tensor, size_t index) {
  switch (getPartType(tensor.type.elementType)) {
  case ElementType::Bool:
  case ElementType::U8:
    return readAs<uint8_t>(tensor, index);
  case ElementType::U16:
    return readAs<uint16_t>(tensor, index);
  case ElementType::U32:
    return readAs<uint32_t>(tensor, index);
  case ElementType::U64:
    return readAs<uint64_t>(tensor, index);
  case ElementType::I8:
    return readAs<int8_t>(tensor, index);
  case ElementType::I16:
    return readAs<int16_t>(tensor, index);
  case ElementType::I32:
    return readAs<int32_t>(tensor, index);
  case ElementType::I64:
    return readAs<int64_t>(tensor, index);
  case ElementType::F16:
    return readAs<F16, float>(tensor, index);
  case ElementType::BF16:
    return readAs<BF16, float>(tensor, index);
  case ElementType::F32:
    return readAs<float>(tensor, index);
  case ElementType::F64:
    return readAs<double>(tensor, index);
  default:
    return decodeByte(tensor.type.elementType, tensor.bytes[index]);
  }
}

/// The distance from `value` to the next float, or 0 for an integer.
static Number getLastPlace(ElementType type, Number value) {
  auto get = [&](int precision, int leastExponent) {
    return std::ldexp(Number{1}, std::max(std::ilogb(value), leastExponent) +
                                     1 - precision);
  };
  if (std::optional<SmallFloatFormat> format = getSmallFloatFormat(type))
    return get(format->digits + 1, 1 - format->bias);
  switch (type) {
  case ElementType::F16:
    return get(11, -14);
  case ElementType::BF16:
    return get(8, -126);
  case ElementType::F32:
    return get(24, -126);
  case ElementType::F64:
    return get(53, -1022);
  default:
    return 0;
  }
}

/// Infinite if they differ and one is not finite. NaN equals NaN.
static Number getDistance(Number x, Number y) {
  if (x == y || (std::isnan(x) && std::isnan(y)))
    return 0;
  return std::isfinite(x - y) ? std::abs(x - y)
                              : std::numeric_limits<Number>::infinity();
}

Differences::Differences(const HostTensor &actual, const HostTensor &expected)
    : actual(&actual), expected(&expected),
      hasOtherType(actual.type != expected.type) {
  if (hasOtherType || actual.bytes == expected.bytes)
    return;
  ElementType type = getPartType(actual.type.elementType);
  for (size_t i = 0; i < actual.bytes.size() / getByteWidth(type); ++i) {
    Number wanted = read(expected, i),
           distance = getDistance(read(actual, i), wanted);
    if (distance > 0 &&
        (std::isinf(distance) || distance > getLastPlace(type, wanted)))
      indices.push_back(i);
  }
}

void Differences::explain(const HostTensor &noisy) {
  constexpr Number margin = 4;
  // A size may depend on a comparison of floats.
  if (noisy.type != expected->type) {
    hasOtherType = false;
    return;
  }
  std::erase_if(indices, [&](size_t index) {
    Number wanted = read(*expected, index),
           distance = getDistance(read(*actual, index), wanted),
           noise = getDistance(read(noisy, index), wanted);
    // A NaN or an overflow says nothing of how far a number may be off.
    return std::isinf(distance) == std::isinf(noise) &&
           distance <= margin * noise;
  });
}

std::string Differences::describe() const {
  if (hasOtherType)
    return strCat("tensor<", actual->type.str(), "> for tensor<",
                  expected->type.str(), '>');
  ElementType type = actual->type.elementType;
  size_t width = getByteWidth(type),
         index = indices.front() * getByteWidth(getPartType(type)) / width;
  auto show = [&](const HostTensor &tensor) {
    return formatElements(
        {{type, {}}, tensor.bytes.substr(index * width, width)});
  };
  std::vector<int64_t> position = actual->type.shape;
  auto rest = static_cast<int64_t>(index);
  for (size_t dim = position.size(); dim-- > 0;)
    rest /= std::exchange(position[dim], rest % position[dim]);
  return strCat(
      show(*actual), " for ", show(*expected),
      position.empty() ? "" : strCat(" at [", strJoin(position, ", "), ']'));
}

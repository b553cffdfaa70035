//===- TensorSpec.cpp - Element types and shapes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/TensorSpec.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <charconv>

using namespace pd;

namespace {
struct ElementInfo {
  std::string_view name;
  size_t width;
};
} // namespace

/// In the order of `ElementType`.
static constexpr std::array<ElementInfo, elementTypeCount> elementInfos = {{
    {"i1", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"ui8", 1},
    {"ui16", 2},
    {"ui32", 4},
    {"ui64", 8},
    {"f16", 2},
    {"bf16", 2},
    {"f32", 4},
    {"f64", 8},
    {"complex<f32>", 8},
    {"complex<f64>", 16},
    {"f8E4M3FN", 1},
    {"f8E5M2", 1},
    {"f8E4M3FNUZ", 1},
    {"f8E5M2FNUZ", 1},
    {"f8E4M3", 1},
    {"f8E3M4", 1},
    {"f8E4M3B11FNUZ", 1},
    {"f8E8M0FNU", 1},
    {"f4E2M1FN", 1},
    {"i4", 1},
    {"ui4", 1},
    {"i2", 1},
    {"ui2", 1},
    {"byte", 1},
}};

size_t pd::getByteWidth(ElementType type) {
  return elementInfos[static_cast<size_t>(type)].width;
}

std::string_view pd::getName(ElementType type) {
  return elementInfos[static_cast<size_t>(type)].name;
}

Result<TensorSpec> TensorSpec::parse(std::string_view text) {
  auto malformed = [&](std::string_view cause) {
    return invalidArgument(
        strCat("malformed tensor type ", quote(text), ": ", cause));
  };
  std::string_view rest = trim(text);
  if (consumePrefix(rest, "tensor<")) {
    if (!rest.ends_with('>'))
      return malformed("expected '>' at the end");
    rest.remove_suffix(1);
  }

  TensorSpec spec;
  while (!rest.empty() &&
         (rest[0] == '?' || (rest[0] >= '0' && rest[0] <= '9'))) {
    int64_t size = dynamicSize;
    if (!consumePrefix(rest, "?")) {
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), size);
      if (error != std::errc())
        return malformed("a dimension is too large");
      rest.remove_prefix(end - rest.data());
    }
    if (!consumePrefix(rest, "x"))
      return malformed("expected 'x' after a dimension, as in 8x4xf32");
    spec.shape.push_back(size);
  }

  const auto *info = std::ranges::find(elementInfos, rest, &ElementInfo::name);
  if (info == elementInfos.end())
    return malformed(strCat(
        "expected dimensions and then one of ",
        strJoin(elementInfos, ", ", [](ElementInfo i) { return i.name; })));
  spec.elementType = static_cast<ElementType>(info - elementInfos.begin());
  if (Status status = spec.checkLimits(); !status)
    return status.error();
  return spec;
}

std::string TensorSpec::str() const {
  std::string text;
  for (int64_t size : shape)
    text += size == dynamicSize ? "?x" : strCat(size, 'x');
  return text += getName(elementType);
}

bool TensorSpec::isStatic() const {
  return std::ranges::find(shape, dynamicSize) == shape.end();
}

Status TensorSpec::checkLimits() const {
  if (shape.size() > maxRank)
    return invalidArgument(strCat("a tensor has rank ", shape.size(),
                                  ", and the limit is ", maxRank));
  // An empty tensor is held to the limit too, so that no stride overflows.
  int64_t bytes = getByteWidth(elementType);
  for (int64_t size : shape) {
    if (size < dynamicSize)
      return invalidArgument(strCat("a tensor has the negative size ", size));
    if (size > maxTensorBytes / bytes)
      return invalidArgument(strCat("tensor<", str(), "> exceeds the limit of ",
                                    maxTensorBytes >> 40, " TiB"));
    bytes *= std::max<int64_t>(size, 1);
  }
  return {};
}

Result<size_t> TensorSpec::getByteSize() const {
  if (Status status = checkLimits(); !status)
    return status.error();
  if (!isStatic())
    return invalidArgument(strCat("tensor<", str(), "> has no static size"));
  size_t bytes = getByteWidth(elementType);
  for (int64_t size : shape)
    bytes *= size;
  return bytes;
}

bool TensorSpec::accepts(const TensorSpec &actual) const {
  return elementType == actual.elementType &&
         std::ranges::equal(shape, actual.shape, [](int64_t mine, int64_t its) {
           return mine == dynamicSize || mine == its;
         });
}

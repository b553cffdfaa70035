//===- BoxCopy.cpp - Copying part of a tensor -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/BoxCopy.h"

#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace pd;

using Strides = std::array<size_t, maxRank>;

/// Fills in the strides and returns the origin's offset, all in bytes.
static size_t locate(BoxOrigin origin, size_t width, Strides &strides) {
  size_t offset = 0;
  for (size_t dim = origin.tensorShape.size(); dim-- > 0;) {
    strides[dim] = width;
    offset += origin.offsets.empty() ? 0 : origin.offsets[dim] * width;
    width *= origin.tensorShape[dim];
  }
  return offset;
}

void pd::copyBox(void *to, BoxOrigin toOrigin, const void *from,
                 BoxOrigin fromOrigin, std::span<const int64_t> shape,
                 size_t width) {
  assert(shape.size() <= maxRank && "the rank was not checked");
  if (std::ranges::find(shape, 0) != shape.end())
    return;
  Strides toStrides, fromStrides;
  size_t toOffset = locate(toOrigin, width, toStrides);
  size_t fromOffset = locate(fromOrigin, width, fromStrides);

  // The inner dimensions that are contiguous on both sides make one run.
  size_t outerRank = shape.size(), run = width;
  while (outerRank > 0 && toStrides[outerRank - 1] == run &&
         fromStrides[outerRank - 1] == run)
    run *= shape[--outerRank];

  std::array<int64_t, maxRank> index = {};
  auto advance = [&] {
    for (size_t dim = outerRank; dim-- > 0;) {
      toOffset += toStrides[dim];
      fromOffset += fromStrides[dim];
      if (++index[dim] < shape[dim])
        return true;
      toOffset -= toStrides[dim] * shape[dim];
      fromOffset -= fromStrides[dim] * shape[dim];
      index[dim] = 0;
    }
    return false;
  };
  do
    std::memcpy(static_cast<char *>(to) + toOffset,
                static_cast<const char *>(from) + fromOffset, run);
  while (advance());
}

std::optional<size_t>
pd::findRun(BoxOrigin origin, std::span<const int64_t> shape, size_t width) {
  size_t start = 0, stride = width;
  bool isCut = false;
  for (size_t dim = shape.size(); dim-- > 0;
       stride *= origin.tensorShape[dim]) {
    if (shape[dim] == 0 || (isCut && shape[dim] != 1))
      return std::nullopt;
    isCut |= shape[dim] != origin.tensorShape[dim];
    start += origin.offsets.empty() ? 0 : origin.offsets[dim] * stride;
  }
  return start;
}

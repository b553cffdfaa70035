//===- HostTensor.cpp - A tensor in ordinary memory -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/HostTensor.h"

#include <cstring>

using namespace pd;

/// Calls `visit(wholeOffset, pieceOffset, size)`, all in bytes, for each run of
/// `piece` that is contiguous in `whole`.
template <typename Visit>
static void forEachRun(const HostTensor &whole, const HostTensor &piece,
                       std::span<const int64_t> offsets, Visit visit) {
  const std::vector<int64_t> &wholeShape = whole.type.shape;
  const std::vector<int64_t> &shape = piece.type.shape;
  assert(wholeShape.size() == shape.size() && offsets.size() == shape.size());

  size_t width = getByteWidth(whole.type.elementType);
  size_t run = width;
  for (size_t dim = shape.size(); dim-- > 0;) {
    run *= shape[dim];
    if (shape[dim] != wholeShape[dim])
      break;
  }
  for (size_t from = 0; from < piece.bytes.size(); from += run) {
    size_t rest = from / width, stride = width, to = 0;
    for (size_t dim = shape.size(); dim-- > 0;) {
      to += (offsets[dim] + rest % shape[dim]) * stride;
      rest /= shape[dim];
      stride *= wholeShape[dim];
    }
    visit(to, from, run);
  }
}

HostTensor HostTensor::zeros(TensorSpec type) {
  size_t size = *type.getByteSize();
  return {std::move(type), std::string(size, '\0')};
}

HostTensor HostTensor::extract(std::span<const int64_t> offsets,
                               std::span<const int64_t> shape) const {
  HostTensor piece = zeros({type.elementType, {shape.begin(), shape.end()}});
  forEachRun(*this, piece, offsets, [&](size_t here, size_t there, size_t n) {
    std::memcpy(&piece.bytes[there], &bytes[here], n);
  });
  return piece;
}

void HostTensor::insert(std::span<const int64_t> offsets,
                        const HostTensor &piece) {
  forEachRun(*this, piece, offsets, [&](size_t here, size_t there, size_t n) {
    std::memcpy(&bytes[here], &piece.bytes[there], n);
  });
}

//===- HostTensor.cpp - A tensor in ordinary memory -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/HostTensor.h"

#include "ParallelDevice/Support/BoxCopy.h"

using namespace pd;

HostTensor HostTensor::zeros(TensorSpec type) {
  size_t size = *type.getByteSize();
  return {std::move(type), std::string(size, '\0')};
}

HostTensor HostTensor::extract(std::span<const int64_t> offsets,
                               std::span<const int64_t> shape) const {
  HostTensor piece = zeros({type.elementType, {shape.begin(), shape.end()}});
  copyBox(piece.bytes.data(), {shape}, bytes.data(), {type.shape, offsets},
          shape, getByteWidth(type.elementType));
  return piece;
}

void HostTensor::insert(std::span<const int64_t> offsets,
                        const HostTensor &piece) {
  copyBox(bytes.data(), {type.shape, offsets}, piece.bytes.data(),
          {piece.type.shape}, piece.type.shape, getByteWidth(type.elementType));
}

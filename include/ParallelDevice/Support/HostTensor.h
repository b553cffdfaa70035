//===- HostTensor.h - A tensor in ordinary memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_HOSTTENSOR_H
#define PARALLELDEVICE_SUPPORT_HOSTTENSOR_H

#include "ParallelDevice/Support/TensorSpec.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace pd {

struct HostTensor {
  /// Static.
  TensorSpec type;
  /// The elements in row-major order.
  std::string bytes;

  /// `type` must have a byte size.
  static HostTensor zeros(TensorSpec type);

  /// The box of `shape` that starts at `offsets`, which must lie inside.
  HostTensor extract(std::span<const int64_t> offsets,
                     std::span<const int64_t> shape) const;

  /// Overwrites the box that starts at `offsets`, which must lie inside.
  void insert(std::span<const int64_t> offsets, const HostTensor &piece);

  auto operator<=>(const HostTensor &) const = default;
};

/// Dense elements in the host's memory.
struct HostView {
  HostView(const HostTensor &value) : type(value.type), bytes(value.bytes) {}
  HostView(TensorSpec type, std::string_view bytes,
           std::shared_ptr<const void> owner = nullptr)
      : type(std::move(type)), bytes(bytes), owner(std::move(owner)) {}

  TensorSpec type;
  std::string_view bytes;
  /// If set, it keeps the bytes alive and unchanged, and they need no copy.
  std::shared_ptr<const void> owner;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_HOSTTENSOR_H

//===- Exchange.h - What collectives and channels share -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_EXCHANGE_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_EXCHANGE_H

#include "Execution/Allocations.h"
#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Support/ProgramABI.h"

#include <array>
#include <span>

namespace pd::runtime {

/// One device's side of an exchange.
struct Endpoint {
  /// An index into `pdx::File::devices`.
  int index;
  Device &device;
  Allocations &allocations;
};

/// A tensor type that needs no heap.
struct BufferType {
  BufferType() = default;
  explicit BufferType(const pdev_buffer_t &buffer) { assign(buffer); }

  /// Writes no more than it must. The rank of `buffer` is at most `maxRank`.
  void assign(const pdev_buffer_t &buffer);

  std::span<const int64_t> getShape() const {
    return {dims.data(), static_cast<size_t>(rank)};
  }
  /// Negative on overflow.
  int64_t getByteSize() const;
  /// `tensor<2x?xf32>`.
  std::string str() const;

  ElementType elementType = ElementType::F32;
  int32_t rank = 0;
  std::array<int64_t, maxRank> dims;
};

/// `all_reduce`.
std::string_view getKindName(const pdev_exchange_t &exchange);

/// Checks what one device can alone: that the description is well formed, and
/// that the buffers are those which its kind needs.
Status checkExchange(const pdev_exchange_t &exchange, const pdev_keys_t *keys,
                     const pdev_buffer_t *input, const pdev_buffer_t *output,
                     size_t deviceCount);

/// Whether `output` can hold a value of `type`.
bool accepts(const pdev_buffer_t &output, const BufferType &type);

/// If `output`, which accepts `type`, has unknown dimensions, fills them in and
/// allocates its memory.
Status completeOutput(pdev_buffer_t &output, const BufferType &type,
                      Allocations &allocations);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_EXCHANGE_H

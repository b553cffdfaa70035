//===- Buffer.h - A tensor on one device ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_BUFFER_H
#define PARALLELDEVICE_LIB_PJRT_BUFFER_H

#include "Client.h"
#include "ParallelDevice/Runtime/Core/Tensor.h"

#include <optional>

namespace pd::pjrt {

/// The jobs that read it share it, and nothing changes it once it is ready.
struct Contents {
  CompletionRef completion;
  /// Set if that has succeeded.
  std::optional<runtime::Tensor> tensor;
};

using ContentsRef = std::shared_ptr<Contents>;

struct Buffer {
  Buffer(Memory &memory, TensorSpec type, ContentsRef contents)
      : memory(memory), type(std::move(type)), contents(std::move(contents)) {}

  /// Null once it has been deleted or donated.
  ContentsRef get();
  ContentsRef take();
  /// Keeps the memory alive and unchanged for another library.
  Status lendOut();
  Status takeBack();
  /// Whether the host may read it in place.
  bool canShowMemory();

  Memory &memory;
  const TensorSpec type;

private:
  std::mutex mutex;
  ContentsRef contents;
  std::vector<ContentsRef> loans;
  bool mustBeCopied = false;
};

Error getDeletedError();
/// As PJRT numbers it.
int getTypeNumber(ElementType type);

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_BUFFER_H

//===- OutOfMemory.h - Keeping std::bad_alloc inside ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_OUTOFMEMORY_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_OUTOFMEMORY_H

#include "ParallelDevice/Support/Result.h"

#include <new>

namespace pd::runtime {

/// Returns the `Status` or `Result` of `body`, or an error if it runs out of
/// memory. An exception must reach neither generated code nor an embedder.
template <typename Body>
auto catchOutOfMemory(Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    // Short enough that the string itself allocates nothing.
    return Error{ErrorCode::OutOfMemory, "out of memory"};
  }
}

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_OUTOFMEMORY_H

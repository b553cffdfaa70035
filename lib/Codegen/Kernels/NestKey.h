//===- NestKey.h - Recognises a loop nest that has a kernel already -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_KERNELS_NESTKEY_H
#define PARALLELDEVICE_LIB_CODEGEN_KERNELS_NESTKEY_H

#include "Kernels/LoopNest.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pdev {

/// All that an emitter can see of a nest. The layers of a model give equal
/// keys, so their kernel is emitted once.
struct NestKey {
  /// Nothing unless its sizes and strides are constants.
  static std::optional<NestKey> get(const LoopNest &nest);

  std::vector<uintptr_t> words;
  /// The values in which nests with equal words may differ.
  llvm::SetVector<Value> inputs;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_KERNELS_NESTKEY_H

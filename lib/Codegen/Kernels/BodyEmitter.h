//===- BodyEmitter.h - A linalg body on several lanes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_KERNELS_BODYEMITTER_H
#define PARALLELDEVICE_LIB_CODEGEN_KERNELS_BODYEMITTER_H

#include "Kernels/LoopNest.h"

namespace mlir::pdev {

/// Whether `emitBody` takes widths above 1.
bool canVectorize(const LoopNest &nest);

/// Emits `width` iterations along `lanes`, which is null for a single one.
/// `outputs` are the outputs' current values; returns the new ones.
SmallVector<Value> emitBody(KernelBuilder &builder, const LoopNest &nest,
                            const Position &position,
                            const LoopNest::Loop *lanes, int64_t width,
                            ValueRange outputs);

/// The same for an epilogue or another formula, whose last argument is `value`.
/// Without a formula, that is the result.
Value emitFormula(KernelBuilder &builder, const LoopNest &nest, Block *formula,
                  const Position &position, const LoopNest::Loop *lanes,
                  int64_t width, Value value);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_KERNELS_BODYEMITTER_H

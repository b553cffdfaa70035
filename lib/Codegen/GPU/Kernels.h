//===- Kernels.h - Loop nests as kernels of a GPU -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_GPU_KERNELS_H
#define PARALLELDEVICE_LIB_CODEGEN_GPU_KERNELS_H

#include "GPU/Dispatcher.h"
#include "Kernels/BodyEmitter.h"

namespace mlir::pdev {

/// For a nest without reduction loops.
void emitElementwise(Dispatcher &dispatcher, const LoopNest &nest);
void emitReduction(Dispatcher &dispatcher, const LoopNest &nest);

/// Whether `op` is a product that a GEMM can compute.
bool isGemm(linalg::LinalgOp op);
/// For the nest of such an op, on the host. With `overwrites`, its output may
/// count as zeros; the result says whether it has. Fails, and emits nothing, if
/// the nest has an epilogue that a GEMM cannot apply.
FailureOr<bool> emitGemm(Dispatcher &dispatcher, const LoopNest &nest,
                         bool overwrites, bool allowsTf32);
/// The generated matmul, whose operands are those that GpuABI.h gives `kind`.
exec::GpuLaunchOp emitTiledProduct(Dispatcher &dispatcher, ValueRange operands,
                                   Type input, Type output,
                                   pdev_gpu_product_kind_t kind);

/// Adds to a gpu.module the kernels of GpuABI.h that `exchange` may need.
void addExchangeKernels(exec::ExchangeOp exchange, SymbolTable &symbols);

// What the emitters share.

using LoopList = SmallVector<LoopNest::Loop>;

/// From the largest stride of `operand` down, if they are all constant.
LoopList sortByStride(LoopList loops, size_t operand);
/// The most elements along the last loop that every access is aligned for.
int64_t chooseWidth(const LoopNest &nest, ArrayRef<LoopNest::Loop> loops);
SmallVector<Value> getSizes(ArrayRef<LoopNest::Loop> loops);
Position advance(KernelBuilder &b, const LoopNest &nest, Position position,
                 ArrayRef<LoopNest::Loop> loops, ValueRange coordinates);

/// The values that the outputs start with.
SmallVector<Value> loadOutputs(KernelBuilder &b, const LoopNest &nest,
                               const Position &position, int64_t width = 1);
/// Applies the epilogue first. The outputs are contiguous along `lanes`.
void storeOutputs(KernelBuilder &b, const LoopNest &nest,
                  const Position &position, SmallVector<Value> values,
                  const LoopNest::Loop *lanes = nullptr, int64_t width = 1);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_GPU_KERNELS_H

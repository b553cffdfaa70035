//===- Blas.h - Products by cuBLAS ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_BLAS_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_BLAS_H

#include "Devices/GPU/Gpu.h"

#include <optional>
#include <span>

namespace pd::runtime {

struct BlasCall;

/// One GPU's cuBLAS. It needs that GPU's scope.
class GpuBlas {
public:
  /// How much of a kernel's work has been queued.
  enum class Done { Nothing, Product, All };

  explicit GpuBlas(Gpu &gpu) : gpu(gpu) {}

  /// Comes before a kernel's first product, and not while a graph is captured.
  void prepare(const pdev_gpu_kernel_t &kernel);
  Done multiply(const pdev_gpu_kernel_t &kernel,
                std::span<const uint64_t> operands, cuda::Pointer stream);

private:
  void start();
  /// These return false if the library does not support the call.
  bool multiplyPlain(const BlasCall &call, cuda::Pointer stream);
  bool multiplyFused(const BlasCall &call, cuda::Pointer stream);
  bool testRelu();

  Gpu &gpu;
  std::mutex mutex;
  bool isStarted = false;
  std::optional<bool> reluKeepsNan;
  const cuda::Blas *library = nullptr;
  Gpu::Owned workspace, handle;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_BLAS_H

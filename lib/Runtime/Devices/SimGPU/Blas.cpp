//===- Blas.cpp - cuBLAS, simulated ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Stream.h"
#include "ParallelDevice/Support/HalfFloats.h"

#include <algorithm>
#include <bit>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;
using cuda::Pointer;

namespace {
struct Handle {
  int device;
  Pointer stream = nullptr;
  bool hasWorkspace = false;
};

/// A batch of column-major matrices, seen through an operation.
struct Matrix {
  bool isValid() const {
    return leading >= std::max(1, isTransposed ? columns : rows);
  }

  template <typename T>
  auto access(int batches, int device) const {
    int64_t rowStride = isTransposed ? leading : 1,
            columnStride = isTransposed ? 1 : leading;
    int64_t count = (batches - 1) * batchStride + (rows - 1) * rowStride +
                    (columns - 1) * columnStride + 1;
    if (std::bit_cast<uintptr_t>(data) % sizeof(T) != 0)
      throw Fault{cuda::launchFailed, "cuBLAS got a misaligned matrix"};
    auto *host =
        reinterpret_cast<T *>(resolve(data, count * sizeof(T), device));
    return [=, stride = batchStride](int batch, int row, int column) -> T & {
      return host[batch * stride + row * rowStride + column * columnStride];
    };
  }

  const void *data;
  int rows, columns, leading;
  int64_t batchStride;
  bool isTransposed = false;
};

struct Product {
  template <typename In, typename Out, typename Wide>
  void run() const {
    auto x = a.access<In>(batches, device), y = b.access<In>(batches, device);
    auto z = c.access<Out>(batches, device);
    auto widen = [&](In value) {
      // TF32 has 13 bits fewer.
      if constexpr (std::is_same_v<In, float>)
        if (isTf32)
          return std::bit_cast<float>(std::bit_cast<uint32_t>(value) &
                                      ~0x1FFFU);
      return static_cast<Wide>(value);
    };
    std::vector<Wide> sums;
    for (int batch = 0; batch < batches; ++batch) {
      for (int column = 0; column < c.columns; ++column) {
        sums.assign(c.rows, 0);
        for (int term = 0; term < a.columns; ++term) {
          Wide factor = widen(y(batch, term, column));
          for (int row = 0; row < c.rows; ++row)
            sums[row] += widen(x(batch, row, term)) * factor;
        }
        // With a factor of 0, the output is not read.
        for (int row = 0; row < c.rows; ++row) {
          Out &out = z(batch, row, column);
          out = Out(Wide(alpha) * sums[row] +
                    (beta == 0 ? 0 : Wide(beta) * static_cast<Wide>(out)));
        }
      }
    }
  }

  Matrix a, b, c;
  int batches, device;
  double alpha, beta;
  bool isTf32;
};
} // namespace

static void create(Pointer *handle) {
  checkNotCapturing();
  *handle = new Handle{getCurrentDevice()};
}
static void destroy(Pointer handle) { delete static_cast<Handle *>(handle); }

static void setMathMode(Pointer, int mode) {
  if (mode != cuda::blasKeepsPrecision)
    throw Fault{cuda::blasInvalidValue, "the simulator has one mode of cuBLAS"};
}

static void setStream(Pointer handle, Pointer stream) {
  auto &own = *static_cast<Handle *>(handle);
  own = {own.device, stream};
}

static void setWorkspace(Pointer handle, Pointer data, size_t bytes) {
  auto &own = *static_cast<Handle *>(handle);
  resolve(data, bytes, own.device);
  own.hasWorkspace = true;
}

/// Null for types that cuBLAS does not combine.
static auto findRoutine(int input, int output, int compute)
    -> void (Product::*)() const {
  using namespace cuda;
  if (input == realF64 && output == realF64 && compute == computeF64)
    return &Product::run<double, double, double>;
  if (input == realF32 && output == realF32 &&
      (compute == computeF32 || compute == computeTf32))
    return &Product::run<float, float, float>;
  if (compute != computeF32 || (output != input && output != realF32))
    return nullptr;
  if (input == realF16)
    return output == input ? &Product::run<F16, F16, float>
                           : &Product::run<F16, float, float>;
  if (input == realBF16)
    return output == input ? &Product::run<BF16, BF16, float>
                           : &Product::run<BF16, float, float>;
  return nullptr;
}

static void gemm(Pointer handle, int operationA, int operationB, int m, int n,
                 int k, const void *alpha, const void *a, int typeA,
                 int leadingA, long long strideA, const void *b, int typeB,
                 int leadingB, long long strideB, const void *beta, void *c,
                 int typeC, int leadingC, long long strideC, int batches,
                 int compute, int) {
  auto &own = *static_cast<Handle *>(handle);
  auto read = [&](const void *factor) {
    return compute == cuda::computeF64 ? *static_cast<const double *>(factor)
                                       : *static_cast<const float *>(factor);
  };
  Product product{
      {a, m, k, leadingA, strideA, operationA == cuda::blasTransposed},
      {b, k, n, leadingB, strideB, operationB == cuda::blasTransposed},
      {c, m, n, leadingC, strideC},
      batches,
      own.device,
      read(alpha),
      read(beta),
      compute == cuda::computeTf32};
  auto routine = typeA == typeB ? findRoutine(typeA, typeC, compute) : nullptr;
  if (!routine || std::min({m, n, k, batches}) < 1 || !product.a.isValid() ||
      !product.b.isValid() || !product.c.isValid() ||
      own.device != getCurrentDevice())
    throw Fault{cuda::blasInvalidValue, "cuBLAS got an invalid argument"};
  // It would allocate one.
  if (!own.hasWorkspace)
    checkNotCapturing();
  Stream::get(own.stream).push([product, routine] {
    (product.*routine)();
    return true;
  });
}

const cuda::Blas *sim::getBlas() {
  static const cuda::Blas table = {PDEV_CUBLAS_FUNCTIONS(PDEV_SIM_ENTRY)};
  return &table;
}

//===- Blas.cpp - cuBLAS, simulated ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Stream.h"
#include "ParallelDevice/Support/HalfFloats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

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
  if (happens(Mishap::Gemm))
    throw Fault{cuda::blasNotSupported, "cuBLAS does not support this"};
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

namespace {
/// An operation or a preference of cuBLASLt's.
using Attributes = std::map<int, uint64_t>;
struct Layout {
  int rows, columns, leading;
};
} // namespace

static Attributes &getAttributes(Pointer object) {
  return *static_cast<Attributes *>(object);
}
static void setAttribute(Pointer object, int key, const void *value,
                         size_t bytes, bool isWide) {
  if (bytes != (isWide ? sizeof(uint64_t) : sizeof(uint32_t)))
    throw Fault{cuda::blasInvalidValue, "the attribute has another size"};
  std::memcpy(&getAttributes(object)[key], value, bytes);
}

/// The simulator keeps the type of the sums under this key.
constexpr int computeKey = -1;

static void ltCreateOperation(Pointer *operation, int compute, int) {
  *operation = new Attributes{{computeKey, compute}};
}
static void ltSetOperation(Pointer operation, int key, const void *value,
                           size_t bytes) {
  setAttribute(operation, key, value, bytes, key == cuda::ltBiasPointer);
}
static void ltDestroyOperation(Pointer operation) {
  delete &getAttributes(operation);
}
static void ltCreatePreference(Pointer *preference) {
  *preference = new Attributes;
}
static void ltSetPreference(Pointer preference, int key, const void *value,
                            size_t bytes) {
  setAttribute(preference, key, value, bytes, key == cuda::ltWorkspaceBytes);
}
static void ltDestroyPreference(Pointer preference) {
  ltDestroyOperation(preference);
}
static void ltCreateLayout(Pointer *layout, int type, uint64_t rows,
                           uint64_t columns, int64_t leading) {
  if (type != cuda::realF32)
    throw Fault{cuda::blasInvalidValue,
                "the simulator's cuBLASLt has only f32"};
  *layout = new Layout{int(rows), int(columns), int(leading)};
}
static void ltDestroyLayout(Pointer layout) {
  delete static_cast<Layout *>(layout);
}

/// The algorithm relies on the alignments that it has been promised.
static void ltGetHeuristic(Pointer, Pointer, Pointer, Pointer, Pointer, Pointer,
                           Pointer preference, int, cuda::Heuristic *best,
                           int *count) {
  for (int operand : {0, 1, 2, 3})
    best->algorithm.data[operand] =
        getAttributes(preference)
            .try_emplace(cuda::ltAlignmentA + operand, 256)
            .first->second;
  *count = !happens(Mishap::Epilogue) && !happens(Mishap::Gemm);
}

static void ltMatmul(Pointer handle, Pointer operation, const void *alpha,
                     const void *a, Pointer layoutA, const void *b,
                     Pointer layoutB, const void *beta, const void *c,
                     Pointer layoutC, void *d, Pointer layoutD,
                     const cuda::Algorithm *algorithm, void *, size_t,
                     Pointer stream) {
  Attributes &given = getAttributes(operation);
  auto getMatrix = [&](int operand, const void *data, Pointer layout,
                       bool isTransposed) {
    auto [rows, columns, leading] = *static_cast<Layout *>(layout);
    if ((std::bit_cast<uint64_t>(data) | leading * sizeof(float)) %
            algorithm->data[operand] !=
        0)
      throw Fault{cuda::blasInvalidValue, "cuBLASLt got a misaligned matrix"};
    return Matrix{data,
                  isTransposed ? columns : rows,
                  isTransposed ? rows : columns,
                  leading,
                  0,
                  isTransposed};
  };
  Product product{getMatrix(0, a, layoutA, given[cuda::ltTransposeA]),
                  getMatrix(1, b, layoutB, given[cuda::ltTransposeB]),
                  getMatrix(3, d, layoutD, false),
                  1,
                  static_cast<Handle *>(handle)->device,
                  *static_cast<const float *>(alpha),
                  *static_cast<const float *>(beta),
                  given[computeKey] == cuda::computeTf32};
  if (c != d || layoutC != layoutD || !product.a.isValid() ||
      !product.b.isValid() || !product.c.isValid() ||
      product.a.rows != product.c.rows ||
      product.b.columns != product.c.columns ||
      product.a.columns != product.b.rows)
    throw Fault{cuda::blasInvalidValue, "cuBLASLt got an invalid argument"};
  Matrix bias{std::bit_cast<void *>(given[cuda::ltBiasPointer]), product.c.rows,
              1, product.c.rows, 0};
  if (given[cuda::ltBiasPointer] % algorithm->data[3] != 0)
    throw Fault{cuda::blasInvalidValue, "cuBLASLt got a misaligned bias"};
  bool hasRelu = given[cuda::ltEpilogue] == cuda::ltBiasRelu,
       dropsNan = happens(Mishap::ReluNan);
  Stream::get(stream).push([=] {
    product.run<float, float, float>();
    auto terms = bias.access<float>(1, product.device),
         sums = product.c.access<float>(1, product.device);
    for (int column = 0; column < product.c.columns; ++column)
      for (int row = 0; row < product.c.rows; ++row)
        if (float &sum = sums(0, row, column) += terms(0, row, 0);
            hasRelu && (sum <= 0 || (dropsNan && std::isnan(sum))))
          sum = 0;
    return true;
  });
}

Result<cuda::Library<cuda::Blas>> sim::findBlas(size_t choice) {
  static const cuda::Blas table = {PDEV_CUBLAS_FUNCTIONS(PDEV_SIM_ENTRY)},
                          tooNew = [] {
                            cuda::Blas copy = table;
                            copy.create = [](Pointer *) {
                              return cuda::blasNotInitialized;
                            };
                            return copy;
                          }();
  if (happens(Mishap::BlasStart) && choice-- == 0)
    return cuda::Library<cuda::Blas>{&tooNew, "a newer simulated cuBLAS"};
  if (choice > 0 || happens(Mishap::NoBlas))
    return Error{ErrorCode::NotFound, "the simulator has none"};
  return cuda::Library<cuda::Blas>{&table, "the simulated cuBLAS"};
}

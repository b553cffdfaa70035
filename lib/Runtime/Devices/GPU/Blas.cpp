//===- Blas.cpp - Products through cuBLAS ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Blas.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstring>

using namespace pd;
using namespace pd::runtime;

/// What cuBLAS asks for on recent GPUs. With it, a product allocates nothing.
static constexpr size_t workspaceBytes = 32 << 20;

static void checkBlas(int result, std::string_view function) {
  if (result != 0)
    throw Error{ErrorCode::System,
                strCat("cuBLAS error ", result, " in ", function)};
}

/// Throws for a failure that the generated kernel would not mend.
static bool isSupported(int result, std::string_view function) {
  if (result == cuda::blasNotSupported || result == cuda::blasWrongGpu)
    return false;
  checkBlas(result, function);
  return true;
}

void GpuBlas::start() {
  const std::string instead =
      "; matmuls take a generated kernel, which is slower";
  for (size_t choice = 0;; ++choice) {
    Result<cuda::Library<cuda::Blas>> found = gpu.api.findBlas(choice);
    if (!found)
      return warnOfFallback(choice > 0
                                ? "no cuBLAS starts" + instead
                                : strCat("cuBLAS is not found (",
                                         found.error().message, ")", instead));
    cuda::Pointer created = nullptr;
    if (int result = found->table->create(&created)) {
      warnOfFallback(strCat(found->path, " does not start (cuBLAS error ",
                            result, "); it may need a newer driver"));
      continue;
    }
    Gpu::Owned own = gpu.own(created, found->table->destroy);
    // Otherwise it may add partial sums in the type of the output.
    checkBlas(found->table->setMathMode(created, cuda::blasKeepsPrecision),
              "setMathMode");
    PDEV_CUDA(gpu, memAlloc, &created, workspaceBytes);
    workspace = gpu.own(created, gpu.api.driver.memFree);
    library = found->table;
    handle = std::move(own);
    return;
  }
}

void GpuBlas::prepare(const pdev_gpu_kernel_t &kernel) {
  std::lock_guard lock(mutex);
  if (!isStarted && gpu.options.usesBlas)
    start();
  isStarted = true;
  if (handle && kernel.is_product == PDEV_GPU_PRODUCT_BIAS_RELU &&
      !reluKeepsNan)
    reluKeepsNan = testRelu();
}

namespace {
struct Matrix {
  Matrix(uint64_t address, int64_t rows, int64_t columns,
         const int64_t *strides)
      : data(std::bit_cast<void *>(address)), rows(rows), columns(columns),
        batchStride(strides[0]), rowStride(strides[1]),
        columnStride(strides[2]) {}

  Matrix transposed() const {
    Matrix other = *this;
    std::swap(other.rows, other.columns);
    std::swap(other.rowStride, other.columnStride);
    return other;
  }

  /// As cuBLAS sees a matrix.
  bool isColumnMajor() const {
    return rowStride == 1 && columnStride >= rows && columnStride <= INT_MAX &&
           rows > 0 && columns > 0 && columns <= INT_MAX && batchStride >= 0;
  }
  bool fits() const { return isColumnMajor() || transposed().isColumnMajor(); }
  int getOperation() const {
    return isColumnMajor() ? cuda::blasAsIs : cuda::blasTransposed;
  }
  int getLeadingDimension() const {
    return isColumnMajor() ? columnStride : rowStride;
  }

  /// In bytes, of the address and of the distance between lines of f32.
  uint32_t getAlignment() const {
    return 1U << std::countr_zero(std::bit_cast<uint64_t>(data) |
                                  getLeadingDimension() * sizeof(float) | 256);
  }

  void *data;
  int64_t rows, columns, batchStride, rowStride, columnStride;
};
} // namespace

static int getDataType(int32_t type) {
  switch (static_cast<ElementType>(type)) {
  case ElementType::F16:
    return cuda::realF16;
  case ElementType::BF16:
    return cuda::realBF16;
  case ElementType::F64:
    return cuda::realF64;
  default:
    return cuda::realF32;
  }
}

/// A product in cuBLAS's terms, whose C is column-major.
struct runtime::BlasCall {
  BlasCall(const pdev_gpu_kernel_t &kernel, const pdev_gpu_product_t &product,
           uint64_t bias)
      : a(product.a, product.m, product.k, product.a_strides),
        b(product.b, product.k, product.n, product.b_strides),
        c(product.c, product.m, product.n, product.c_strides),
        batch(product.batch), bias(bias), input(getDataType(kernel.input_type)),
        output(getDataType(kernel.output_type)),
        compute(input == cuda::realF64 ? cuda::computeF64
                : input == cuda::realF32 && kernel.allows_tf32
                    ? cuda::computeTf32
                    : cuda::computeF32),
        accumulates(product.accumulate),
        hasRelu(kernel.is_product == PDEV_GPU_PRODUCT_BIAS_RELU) {
    // The transpose of a product is that of the transposes, in the other order.
    // A bias must lie along the library's columns.
    if (bias || !c.isColumnMajor()) {
      c = c.transposed();
      b = std::exchange(a, b.transposed()).transposed();
    }
  }

  bool fits() const {
    return a.fits() && b.fits() && c.isColumnMajor() && batch <= INT_MAX;
  }
  /// A factor has the type that the sums are computed in.
  const void *getFactor(bool isOne) const {
    static constexpr float floats[] = {0, 1};
    static constexpr double doubles[] = {0, 1};
    if (compute == cuda::computeF64)
      return &doubles[isOne];
    return &floats[isOne];
  }

  Matrix a, b, c;
  int64_t batch;
  uint64_t bias;
  int input, output, compute;
  bool accumulates, hasRelu;
};

bool GpuBlas::multiplyPlain(const BlasCall &call, cuda::Pointer stream) {
  const Matrix &a = call.a, &b = call.b, &c = call.c;
  // Setting the stream drops the workspace.
  checkBlas(library->setStream(handle.get(), stream), "setStream");
  checkBlas(
      library->setWorkspace(handle.get(), workspace.get(), workspaceBytes),
      "setWorkspace");
  return isSupported(
      library->gemm(handle.get(), a.getOperation(), b.getOperation(), c.rows,
                    c.columns, a.columns, call.getFactor(true), a.data,
                    call.input, a.getLeadingDimension(), a.batchStride, b.data,
                    call.input, b.getLeadingDimension(), b.batchStride,
                    call.getFactor(call.accumulates), c.data, call.output,
                    c.getLeadingDimension(), c.batchStride, call.batch,
                    call.compute, cuda::blasDefaultAlgorithm),
      "gemm");
}

/// By cuBLASLt, which takes cuBLAS's handle as its own.
bool GpuBlas::multiplyFused(const BlasCall &call, cuda::Pointer stream) {
  auto make = [](auto create, auto destroy, auto... arguments) {
    cuda::Pointer created = nullptr;
    checkBlas(create(&created, arguments...), "ltCreate");
    return Gpu::Owned(created, destroy);
  };
  auto set = [](auto function, const Gpu::Owned &object, int key, auto value) {
    checkBlas(function(object.get(), key, &value, sizeof(value)),
              "ltSetAttribute");
  };
  auto describe = [&](const Matrix &matrix) {
    Matrix stored = matrix.isColumnMajor() ? matrix : matrix.transposed();
    return make(library->ltCreateLayout, library->ltDestroyLayout,
                cuda::realF32, stored.rows, stored.columns,
                stored.columnStride);
  };
  Gpu::Owned operation =
                 make(library->ltCreateOperation, library->ltDestroyOperation,
                      call.compute, cuda::realF32),
             wishes = make(library->ltCreatePreference,
                           library->ltDestroyPreference),
             a = describe(call.a), b = describe(call.b), c = describe(call.c);
  set(library->ltSetOperation, operation, cuda::ltTransposeA,
      call.a.getOperation());
  set(library->ltSetOperation, operation, cuda::ltTransposeB,
      call.b.getOperation());
  set(library->ltSetOperation, operation, cuda::ltEpilogue,
      call.hasRelu ? cuda::ltBiasRelu : cuda::ltBias);
  set(library->ltSetOperation, operation, cuda::ltBiasPointer, call.bias);
  set(library->ltSetPreference, wishes, cuda::ltWorkspaceBytes, workspaceBytes);
  for (auto [key, matrix] : {std::pair(cuda::ltAlignmentA, &call.a),
                             {cuda::ltAlignmentB, &call.b},
                             {cuda::ltAlignmentC, &call.c},
                             {cuda::ltAlignmentD, &call.c}})
    set(library->ltSetPreference, wishes, key,
        // That of D also stands for the bias's.
        std::min(matrix->getAlignment(),
                 1U << std::countr_zero(
                     (key == cuda::ltAlignmentD ? call.bias : 0) | 256)));

  cuda::Heuristic best = {};
  int count = 0;
  return isSupported(library->ltGetHeuristic(handle.get(), operation.get(),
                                             a.get(), b.get(), c.get(), c.get(),
                                             wishes.get(), 1, &best, &count),
                     "ltGetHeuristic") &&
         count > 0 &&
         isSupported(library->ltMatmul(
                         handle.get(), operation.get(), call.getFactor(true),
                         call.a.data, a.get(), call.b.data, b.get(),
                         call.getFactor(call.accumulates), call.c.data, c.get(),
                         call.c.data, c.get(), &best.algorithm, workspace.get(),
                         workspaceBytes, stream),
                     "ltMatmul");
}

/// cuBLASLt does not say what its ReLU makes of a NaN, and a 0 would hide a
/// fault.
bool GpuBlas::testRelu() {
  constexpr int64_t side = 64, bytes = side * side * sizeof(float);
  Gpu::Owned nans = gpu.allocateOwned(bytes), output = gpu.allocateOwned(bytes);
  PDEV_CUDA(gpu, memsetAsync, nans.get(), 0xFF, bytes, gpu.getStream());
  PDEV_CUDA(gpu, memsetAsync, output.get(), 0, bytes, gpu.getStream());
  auto in = std::bit_cast<uint64_t>(nans.get()),
       out = std::bit_cast<uint64_t>(output.get());
  constexpr auto f32 = static_cast<int32_t>(ElementType::F32);
  pdev_gpu_kernel_t kernel = {.is_product = PDEV_GPU_PRODUCT_BIAS_RELU,
                              .input_type = f32,
                              .output_type = f32};
  pdev_gpu_product_t product = {in,           in,           out,  1,
                                side,         side,         side, {0, side, 1},
                                {0, side, 1}, {0, side, 1}, 0};
  float first = 0;
  if (multiplyFused({kernel, product, in}, gpu.getStream()))
    gpu.copyOut(&first, output.get(), sizeof(first));
  return std::isnan(first);
}

GpuBlas::Done GpuBlas::multiply(const pdev_gpu_kernel_t &kernel,
                                std::span<const uint64_t> operands,
                                cuda::Pointer stream) {
  pdev_gpu_product_t product = {};
  std::memcpy(&product, operands.data(), sizeof(product));
  BlasCall call(kernel, product,
                kernel.is_product == PDEV_GPU_PRODUCT ? 0 : operands.back());
  std::lock_guard lock(mutex);
  if (!handle || !call.fits())
    return Done::Nothing;
  if (call.bias && (!call.hasRelu || reluKeepsNan == true) &&
      multiplyFused(call, stream))
    return Done::All;
  if (multiplyPlain(call, stream))
    return call.bias ? Done::Product : Done::All;
  warnOfFallback("cuBLAS does not support a matmul on this GPU, so that takes "
                 "a generated kernel, which is slower");
  return Done::Nothing;
}

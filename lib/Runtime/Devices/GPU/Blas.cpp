//===- Blas.cpp - Products through cuBLAS ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Gpu.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <bit>
#include <climits>

using namespace pd;
using namespace pd::runtime;

/// What cuBLAS asks for on recent GPUs. With it, a product allocates nothing.
static constexpr size_t workspaceBytes = 32 << 20;

static void checkBlas(int result, std::string_view function) {
  if (result != 0)
    throw Error{ErrorCode::System,
                strCat("cuBLAS error ", result, " in ", function)};
}

void Gpu::prepareBlas() {
  std::lock_guard lock(blasMutex);
  const cuda::Blas *blas =
      options.usesBlas && !blasHandle ? api.getBlas() : nullptr;
  if (!blas)
    return;
  cuda::Pointer handle = nullptr;
  PDEV_CUDA(*this, memAlloc, &handle, workspaceBytes);
  blasWorkspace = own(handle, api.driver.memFree);
  checkBlas(blas->create(&handle), "create");
  blasHandle = own(handle, blas->destroy);
  // Otherwise it may add partial sums in the type of the output.
  checkBlas(blas->setMathMode(handle, cuda::blasKeepsPrecision), "setMathMode");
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

bool Gpu::multiply(const pdev_gpu_kernel_t &kernel,
                   const pdev_gpu_product_t &product, cuda::Pointer target) {
  Matrix a(product.a, product.m, product.k, product.a_strides),
      b(product.b, product.k, product.n, product.b_strides),
      c(product.c, product.m, product.n, product.c_strides);
  // The transpose of a product is that of the transposes, in the other order.
  if (!c.isColumnMajor()) {
    c = c.transposed();
    b = std::exchange(a, b.transposed()).transposed();
  }
  std::lock_guard lock(blasMutex);
  if (!blasHandle || !a.fits() || !b.fits() || !c.isColumnMajor() ||
      product.batch > INT_MAX)
    return false;
  const cuda::Blas &blas = *api.getBlas();
  // Setting the stream drops the workspace.
  checkBlas(blas.setStream(blasHandle.get(), target), "setStream");
  checkBlas(
      blas.setWorkspace(blasHandle.get(), blasWorkspace.get(), workspaceBytes),
      "setWorkspace");

  int input = getDataType(kernel.input_type),
      output = getDataType(kernel.output_type);
  int compute = input == cuda::realF64 ? cuda::computeF64
                : input == cuda::realF32 && kernel.allows_tf32
                    ? cuda::computeTf32
                    : cuda::computeF32;
  // The factors have the type that the sums are computed in.
  auto getFactor = [&](bool isOne) -> const void * {
    static constexpr float floats[] = {0, 1};
    static constexpr double doubles[] = {0, 1};
    if (compute == cuda::computeF64)
      return &doubles[isOne];
    return &floats[isOne];
  };
  checkBlas(blas.gemm(blasHandle.get(), a.getOperation(), b.getOperation(),
                      c.rows, c.columns, a.columns, getFactor(true), a.data,
                      input, a.getLeadingDimension(), a.batchStride, b.data,
                      input, b.getLeadingDimension(), b.batchStride,
                      getFactor(product.accumulate), c.data, output,
                      c.getLeadingDimension(), c.batchStride, product.batch,
                      compute, cuda::blasDefaultAlgorithm),
            "gemm");
  return true;
}

//===- CudaHeadersTest.cpp - Our declarations against the toolkit's -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/CudaApi.h"

#include <gtest/gtest.h>

#if __has_include(                                                             \
    <cuda.h>) && __has_include(<cublas_v2.h>) && __has_include(<nccl.h>)

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <nccl.h>

using namespace pd::runtime;
using cuda::Algorithm, cuda::GroupId, cuda::Heuristic, cuda::Pointer,
    cuda::Uuid;

/// Whether both travel in the same way, and what they point to as well. `void
/// *` stands for any handle, and for an address on a device.
template <typename Ours, typename Theirs>
static constexpr bool agree() {
  if constexpr (std::is_void_v<std::remove_pointer_t<Ours>>)
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, CUdeviceptr>;
  else if constexpr (std::is_pointer_v<Ours>)
    return std::is_pointer_v<Theirs> &&
           agree<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_enum_v<Theirs> || std::is_class_v<Theirs>)
    return sizeof(Ours) == sizeof(Theirs);
  else
    return std::is_same_v<Ours, Theirs>;
}

namespace {
template <typename Theirs, typename... Ours>
constexpr bool matches = false;
template <typename Returned, typename... Theirs, typename... Ours>
constexpr bool matches<Returned (*)(Theirs...), Ours...> =
    agree<int, Returned>() && (agree<Ours, Theirs>() && ...);
} // namespace

// C++ sees a second GEMM, for an older type of one parameter.
[[maybe_unused]] static constexpr auto gemm = static_cast<cublasStatus_t (*)(
    cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
    const void *, const void *, cudaDataType, int, long long, const void *,
    cudaDataType, int, long long, const void *, void *, cudaDataType, int,
    long long, int, cublasComputeType_t, cublasGemmAlgo_t)>(
    cublasGemmStridedBatchedEx);
#define cublasGemmStridedBatchedEx gemm

TEST(CudaHeaders, Functions) {
#define CHECK(name, symbol, ...)                                               \
  EXPECT_TRUE(                                                                 \
      (matches<std::decay_t<decltype(symbol)> __VA_OPT__(, ) __VA_ARGS__>))    \
      << #symbol;
  PDEV_CUDA_DRIVER_FUNCTIONS(CHECK)
  PDEV_CUBLAS_FUNCTIONS(CHECK)
  PDEV_NCCL_FUNCTIONS(CHECK)
#undef CHECK
}

TEST(CudaHeaders, TheConfigurationOfNccl) {
  ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
  cuda::GroupConfig ours;
  std::memcpy(static_cast<void *>(&theirs), &ours, sizeof(ours));
  EXPECT_EQ(theirs.magic, ncclConfig_t(NCCL_CONFIG_INITIALIZER).magic);
  EXPECT_EQ(theirs.version, unsigned{NCCL_VERSION(2, 14, 0)});
  EXPECT_EQ(theirs.blocking, 0);
  EXPECT_EQ(theirs.cgaClusterSize, NCCL_CONFIG_UNDEF_INT);
}

TEST(CudaHeaders, Constants) {
#define CHECK(name, theirs, value)                                             \
  EXPECT_EQ(cuda::name, static_cast<int>(theirs));
  PDEV_CUDA_CONSTANTS(CHECK)
#undef CHECK
}

#else

TEST(CudaHeaders, All) {
  GTEST_SKIP() << "needs the headers of CUDA, cuBLAS and NCCL";
}

#endif

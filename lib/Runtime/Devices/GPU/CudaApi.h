//===- CudaApi.h - The driver and the libraries, as tables ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime builds without the CUDA Toolkit, so it declares what it uses.
// unittests/Runtime/CudaHeadersTest.cpp compares all of it with the toolkit's
// headers.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_CUDAAPI_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_CUDAAPI_H

#include "ParallelDevice/Support/Result.h"

#include "ParallelDevice/Runtime/Core/Gpus.h"
#include <climits>
#include <cstddef>
#include <cstdint>
#include <string>

namespace pd::runtime::cuda {

/// Any handle, and an address on a device.
using Pointer = void *;

struct Uuid {
  char bytes[16];
};
struct GroupId {
  char bytes[128];
};
/// As NCCL 2.14 had it. Later versions give their further fields defaults.
struct GroupConfig {
  size_t size = sizeof(GroupConfig);
  unsigned magic = 0xcafebeef, version = 21400;
  int blocking = 0, unset = INT_MIN;
};
struct Algorithm {
  uint64_t data[8];
};
struct Heuristic {
  Algorithm algorithm;
  size_t workspaceBytes;
  int rest[6];
};

// X(our name, symbol, parameters...). Each function returns 0 for success.

#define PDEV_CUDA_DRIVER_FUNCTIONS(X)                                          \
  X(init, cuInit, unsigned)                                                    \
  X(getErrorString, cuGetErrorString, int, const char **)                      \
  X(driverGetVersion, cuDriverGetVersion, int *)                               \
  X(deviceGetName, cuDeviceGetName, char *, int, int)                          \
  X(deviceCanAccessPeer, cuDeviceCanAccessPeer, int *, int, int)               \
  X(ctxEnablePeerAccess, cuCtxEnablePeerAccess, Pointer, unsigned)             \
  X(deviceGetCount, cuDeviceGetCount, int *)                                   \
  X(deviceGet, cuDeviceGet, int *, int)                                        \
  X(deviceGetUuid, cuDeviceGetUuid_v2, Uuid *, int)                            \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, Pointer *, int)                \
  X(primaryCtxRelease, cuDevicePrimaryCtxRelease_v2, int)                      \
  X(ctxPush, cuCtxPushCurrent_v2, Pointer)                                     \
  X(ctxPop, cuCtxPopCurrent_v2, Pointer *)                                     \
  X(memAlloc, cuMemAlloc_v2, Pointer *, size_t)                                \
  X(memFree, cuMemFree_v2, Pointer)                                            \
  X(memHostAlloc, cuMemHostAlloc, void **, size_t, unsigned)                   \
  X(memFreeHost, cuMemFreeHost, void *)                                        \
  X(memHostGetDevicePointer, cuMemHostGetDevicePointer_v2, Pointer *, void *,  \
    unsigned)                                                                  \
  X(memcpyAsync, cuMemcpyAsync, void *, const void *, size_t, Pointer)         \
  X(memsetAsync, cuMemsetD8Async, Pointer, unsigned char, size_t, Pointer)     \
  X(moduleLoad, cuModuleLoadDataEx, Pointer *, const void *, unsigned, int *,  \
    void **)                                                                   \
  X(moduleUnload, cuModuleUnload, Pointer)                                     \
  X(moduleGetFunction, cuModuleGetFunction, Pointer *, Pointer, const char *)  \
  X(launchKernel, cuLaunchKernel, Pointer, unsigned, unsigned, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, Pointer, void **, void **)         \
  X(streamCreate, cuStreamCreate, Pointer *, unsigned)                         \
  X(streamDestroy, cuStreamDestroy_v2, Pointer)                                \
  X(streamQuery, cuStreamQuery, Pointer)                                       \
  X(streamSynchronize, cuStreamSynchronize, Pointer)                           \
  X(streamWaitEvent, cuStreamWaitEvent, Pointer, Pointer, unsigned)            \
  X(streamBeginCapture, cuStreamBeginCapture_v2, Pointer, int)                 \
  X(streamEndCapture, cuStreamEndCapture, Pointer, Pointer *)                  \
  X(eventCreate, cuEventCreate, Pointer *, unsigned)                           \
  X(eventDestroy, cuEventDestroy_v2, Pointer)                                  \
  X(eventRecord, cuEventRecord, Pointer, Pointer)                              \
  X(graphInstantiate, cuGraphInstantiateWithFlags, Pointer *, Pointer,         \
    unsigned long long)                                                        \
  X(graphDestroy, cuGraphDestroy, Pointer)                                     \
  X(graphLaunch, cuGraphLaunch, Pointer, Pointer)                              \
  X(graphExecDestroy, cuGraphExecDestroy, Pointer)

#define PDEV_CUBLAS_FUNCTIONS(X)                                               \
  X(create, cublasCreate_v2, Pointer *)                                        \
  X(destroy, cublasDestroy_v2, Pointer)                                        \
  X(setMathMode, cublasSetMathMode, Pointer, int)                              \
  X(setStream, cublasSetStream_v2, Pointer, Pointer)                           \
  X(setWorkspace, cublasSetWorkspace_v2, Pointer, Pointer, size_t)             \
  X(ltCreateOperation, cublasLtMatmulDescCreate, Pointer *, int, int)          \
  X(ltSetOperation, cublasLtMatmulDescSetAttribute, Pointer, int,              \
    const void *, size_t)                                                      \
  X(ltDestroyOperation, cublasLtMatmulDescDestroy, Pointer)                    \
  X(ltCreateLayout, cublasLtMatrixLayoutCreate, Pointer *, int, uint64_t,      \
    uint64_t, int64_t)                                                         \
  X(ltDestroyLayout, cublasLtMatrixLayoutDestroy, Pointer)                     \
  X(ltCreatePreference, cublasLtMatmulPreferenceCreate, Pointer *)             \
  X(ltSetPreference, cublasLtMatmulPreferenceSetAttribute, Pointer, int,       \
    const void *, size_t)                                                      \
  X(ltDestroyPreference, cublasLtMatmulPreferenceDestroy, Pointer)             \
  X(ltGetHeuristic, cublasLtMatmulAlgoGetHeuristic, Pointer, Pointer, Pointer, \
    Pointer, Pointer, Pointer, Pointer, int, Heuristic *, int *)               \
  X(ltMatmul, cublasLtMatmul, Pointer, Pointer, const void *, const void *,    \
    Pointer, const void *, Pointer, const void *, const void *, Pointer,       \
    void *, Pointer, const Algorithm *, void *, size_t, Pointer)               \
  X(gemm, cublasGemmStridedBatchedEx, Pointer, int, int, int, int, int,        \
    const void *, const void *, int, int, long long, const void *, int, int,   \
    long long, const void *, void *, int, int, long long, int, int, int)

#define PDEV_NCCL_FUNCTIONS(X)                                                 \
  X(getUniqueId, ncclGetUniqueId, GroupId *)                                   \
  X(commInitRank, ncclCommInitRankConfig, Pointer *, int, GroupId, int,        \
    Pointer)                                                                   \
  X(groupStart, ncclGroupStart)                                                \
  X(groupEnd, ncclGroupEnd)                                                    \
  X(commAbort, ncclCommAbort, Pointer)                                         \
  X(commGetAsyncError, ncclCommGetAsyncError, Pointer, int *)                  \
  X(allReduce, ncclAllReduce, const void *, void *, size_t, int, int, Pointer, \
    Pointer)                                                                   \
  X(reduceScatter, ncclReduceScatter, const void *, void *, size_t, int, int,  \
    Pointer, Pointer)                                                          \
  X(allGather, ncclAllGather, const void *, void *, size_t, int, Pointer,      \
    Pointer)                                                                   \
  X(broadcast, ncclBroadcast, const void *, void *, size_t, int, int, Pointer, \
    Pointer)

// X(our name, the toolkit's, value).

#define PDEV_CUDA_CONSTANTS(X)                                                 \
  X(invalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                 \
  X(outOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                  \
  X(noDevice, CUDA_ERROR_NO_DEVICE, 100)                                       \
  X(invalidImage, CUDA_ERROR_INVALID_IMAGE, 200)                               \
  X(invalidContext, CUDA_ERROR_INVALID_CONTEXT, 201)                           \
  X(deviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                      \
  X(illegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                           \
  X(peerAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)           \
  X(captureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)            \
  X(notFound, CUDA_ERROR_NOT_FOUND, 500)                                       \
  X(notReady, CUDA_ERROR_NOT_READY, 600)                                       \
  X(launchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                               \
  X(captureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)            \
  X(hostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP, 2)                          \
  X(streamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                              \
  X(captureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                \
  X(eventDisableTiming, CU_EVENT_DISABLE_TIMING, 2)                            \
  X(jitErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                   \
  X(jitErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                   \
  X(blasInvalidValue, CUBLAS_STATUS_INVALID_VALUE, 7)                          \
  X(blasNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED, 1)                      \
  X(blasWrongGpu, CUBLAS_STATUS_ARCH_MISMATCH, 8)                              \
  X(blasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                         \
  X(ltTransposeA, CUBLASLT_MATMUL_DESC_TRANSA, 3)                              \
  X(ltTransposeB, CUBLASLT_MATMUL_DESC_TRANSB, 4)                              \
  X(ltEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                              \
  X(ltBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                       \
  X(ltBias, CUBLASLT_EPILOGUE_BIAS, 4)                                         \
  X(ltBiasRelu, CUBLASLT_EPILOGUE_RELU_BIAS, 6)                                \
  X(ltWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)             \
  X(ltAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)               \
  X(ltAlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)               \
  X(ltAlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)               \
  X(ltAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)               \
  X(blasAsIs, CUBLAS_OP_N, 0)                                                  \
  X(blasTransposed, CUBLAS_OP_T, 1)                                            \
  X(blasDefaultAlgorithm, CUBLAS_GEMM_DEFAULT, -1)                             \
  X(blasKeepsPrecision, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)  \
  X(computeF32, CUBLAS_COMPUTE_32F, 68)                                        \
  X(computeF64, CUBLAS_COMPUTE_64F, 70)                                        \
  X(computeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                             \
  X(realF32, CUDA_R_32F, 0)                                                    \
  X(realF64, CUDA_R_64F, 1)                                                    \
  X(realF16, CUDA_R_16F, 2)                                                    \
  X(realBF16, CUDA_R_16BF, 14)                                                 \
  X(groupInvalidUsage, ncclInvalidUsage, 5)                                    \
  X(groupSystemError, ncclSystemError, 2)                                      \
  X(groupInProgress, ncclInProgress, 7)                                        \
  X(groupSum, ncclSum, 0)                                                      \
  X(groupProd, ncclProd, 1)                                                    \
  X(groupMax, ncclMax, 2)                                                      \
  X(groupMin, ncclMin, 3)                                                      \
  X(groupI8, ncclInt8, 0)                                                      \
  X(groupU8, ncclUint8, 1)                                                     \
  X(groupI32, ncclInt32, 2)                                                    \
  X(groupU32, ncclUint32, 3)                                                   \
  X(groupI64, ncclInt64, 4)                                                    \
  X(groupU64, ncclUint64, 5)                                                   \
  X(groupF16, ncclFloat16, 6)                                                  \
  X(groupF32, ncclFloat32, 7)                                                  \
  X(groupF64, ncclFloat64, 8)                                                  \
  X(groupBF16, ncclBfloat16, 9)

#define PDEV_DECLARE_CONSTANT(name, theirs, value)                             \
  inline constexpr int name = value;
PDEV_CUDA_CONSTANTS(PDEV_DECLARE_CONSTANT)
#undef PDEV_DECLARE_CONSTANT

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define PDEV_DECLARE_FUNCTION(name, symbol, ...) int (*name)(__VA_ARGS__);
struct Driver {
  PDEV_CUDA_DRIVER_FUNCTIONS(PDEV_DECLARE_FUNCTION)
};
struct Blas {
  PDEV_CUBLAS_FUNCTIONS(PDEV_DECLARE_FUNCTION)
};
struct Nccl {
  PDEV_NCCL_FUNCTIONS(PDEV_DECLARE_FUNCTION)
};
#undef PDEV_DECLARE_FUNCTION

template <typename Table>
struct Library {
  const Table *table;
  std::string path;
};

struct Api {
  const Driver &driver;
  /// These load their library when first called. There may be several versions
  /// of cuBLAS, of which choice 0 is the newest.
  Result<Library<Blas>> (*findBlas)(size_t choice);
  Result<Library<Nccl>> (*findNccl)();
  SimulatorCounts (*getCounts)();
  bool isSimulated;
};

Result<Library<Blas>> findBlas(size_t choice);
Result<Library<Nccl>> findNccl();

/// NVIDIA's libraries. Fails if there is no driver.
Result<const Api *> loadApi();

} // namespace pd::runtime::cuda

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_CUDAAPI_H

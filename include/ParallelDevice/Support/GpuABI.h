//===- GpuABI.h - Between a GPU's program and its device ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A GPU's program is host code as in ProgramABI.h, whose buffers are in the
// device's memory. It decides sizes and control flow, and launches kernels.
// This header is C, and PDEV_PROGRAM_ABI_VERSION covers it.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_GPUABI_H
#define PARALLELDEVICE_SUPPORT_GPUABI_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

#include <stdint.h>

/// What a program may assume of its arguments.
#define PDEV_GPU_ALIGNMENT 16
#define PDEV_GPU_BLOCK_THREADS 256
#define PDEV_GPU_MAX_CHECK_VALUES 8

/// A program has the kernel `pdev_combine_T_R` for each pd::ElementType T and
/// pdev_reduction_t R that it exchanges. Its operands are `out`, `a`, `b` and a
/// count, and each of PDEV_GPU_BLOCK_THREADS threads sets one element.
#define PDEV_GPU_COMBINE_PREFIX "pdev_combine_"

/// One that has any collective has `pdev_copy_1` and `pdev_copy_4`, for units
/// of that many bytes. Their operands are `to`, `from`, the count of units, the
/// length of a row, and the two pitches.
#define PDEV_GPU_COPY_PREFIX "pdev_copy_"

/// In the device's memory. Its address is the first parameter of every kernel.
typedef struct pdev_gpu_status_t {
  /// Once it is set, kernels return at once.
  int32_t failed;
  int32_t value_count;
  /// On the host: a check's location and then its message, each with its NUL.
  /// NULL if a kernel stopped for `cancelled`.
  const char *site;
  int64_t values[PDEV_GPU_MAX_CHECK_VALUES];
  /// Memory of the host that the device can read, for long loops to poll.
  const int32_t *cancelled;
} pdev_gpu_status_t;

/// The operands of a kernel that sets C to A B, or adds that to C. Strides
/// count elements, along the batch, the rows and the columns.
typedef struct pdev_gpu_product_t {
  uint64_t a, b, c;
  int64_t batch, m, n, k;
  int64_t a_strides[3], b_strides[3], c_strides[3];
  int64_t accumulate;
} pdev_gpu_product_t;

typedef enum pdev_gpu_product_kind_t {
  PDEV_GPU_NO_PRODUCT,
  PDEV_GPU_PRODUCT,
  /// One more operand is the address of a dense row, to add to each row of C.
  PDEV_GPU_PRODUCT_BIAS,
  /// Then each element becomes its maximum with 0. A NaN stays.
  PDEV_GPU_PRODUCT_BIAS_RELU,
} pdev_gpu_product_kind_t;

typedef struct pdev_gpu_kernel_t {
  const char *symbol;
  const char *location;
  int32_t threads;
  int32_t shared_bytes;
  int32_t operand_count;
  /// A pdev_gpu_product_kind_t. A product's operands are a pdev_gpu_product_t,
  /// and a library may stand in for it. The types are each a pd::ElementType.
  int32_t is_product;
  int32_t input_type;
  int32_t output_type;
  int32_t allows_tf32;
  /// Whether it is known to have no check.
  int32_t never_fails;
} pdev_gpu_kernel_t;

typedef struct pdev_gpu_t pdev_gpu_t;

/// What `pdev_call_t::device_program` points to. The functions return 0, or
/// have reported why the program must return.
struct pdev_gpu_t {
  /// Each operand is in the low bytes of its word. The work is only queued.
  int32_t (*launch)(pdev_gpu_t *gpu, const pdev_gpu_kernel_t *kernel,
                    const uint64_t *operands, int64_t blocks);
  /// Waits for the work so far, and copies at most 16 bytes to the host.
  int32_t (*read)(pdev_gpu_t *gpu, void *to, const void *from, int64_t bytes);
  /// The device's copy of pd::pdx::Code::constants.
  void *constants;
};

typedef struct pdev_sim_thread_t pdev_sim_thread_t;

/// A kernel that is compiled for the simulator reaches the machine through this
/// alone.
struct pdev_sim_thread_t {
  int32_t thread;
  int32_t block;
  /// The device's address of the block's shared memory.
  uint64_t shared;
  /// The host's address for an access.
  void *(*translate)(pdev_sim_thread_t *self, uint64_t address, int32_t bytes,
                     int32_t alignment);
  void (*barrier)(pdev_sim_thread_t *self);
  /// Gives the `value` of the lane that differs from this one in `mask`.
  int32_t (*shuffle)(pdev_sim_thread_t *self, int32_t value, int32_t mask);
  /// The instructions that the thread has run.
  uint64_t steps;
};

/// What the simulator's library exports under each kernel's name.
typedef struct pdev_sim_kernel_t {
  void (*run)(pdev_sim_thread_t *thread, const uint64_t *parameters);
  int32_t parameter_count;
  /// Whether it has a barrier or a shuffle.
  int32_t synchronizes;
} pdev_sim_kernel_t;

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_SUPPORT_GPUABI_H

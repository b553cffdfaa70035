//===- ProgramABI.h - Generated code's interface --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What a compiled device program and the runtime expect of each other. This
// header is C. It only grows, and each step needs a new
// PDEV_PROGRAM_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_PROGRAMABI_H
#define PARALLELDEVICE_SUPPORT_PROGRAMABI_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

#include <stdint.h>

#define PDEV_PROGRAM_ABI_VERSION 2

/// The alignment of the arena and of everything that `allocate` returns.
#define PDEV_BUFFER_ALIGNMENT 64

/// A dense row-major tensor, aligned at least to its element.
typedef struct pdev_buffer_t {
  void *data;
  int64_t *dims;
  int32_t rank;
  /// A pd::ElementType.
  int32_t element_type;
} pdev_buffer_t;

typedef enum pdev_exchange_kind_t {
  /// All inputs have one shape, and combine in the order of their ranks.
  PDEV_EXCHANGE_ALL_REDUCE = 0,
  /// Joins the inputs along `concat_dim`, where they may differ in size.
  PDEV_EXCHANGE_ALL_GATHER = 1,
  /// Rank r gets piece r along `split_dim` of the all-reduce (SplitRule.h).
  PDEV_EXCHANGE_REDUCE_SCATTER = 2,
  /// Rank r gets piece r along `split_dim` of each input, joined along
  /// `concat_dim`.
  PDEV_EXCHANGE_ALL_TO_ALL = 3,
  /// Rank r gets the input of rank `sources[r]`; for -1, zeros in the shape of
  /// its own input.
  PDEV_EXCHANGE_PERMUTE = 4,
  /// Every rank gets the input of rank `peer`. In the keyed form, of the one
  /// rank that passes an input.
  PDEV_EXCHANGE_BROADCAST = 5,
  /// Queues a copy of the input for device `peer` on channel `tag`. It has no
  /// output and does not wait for the receiver.
  PDEV_EXCHANGE_SEND = 6,
  /// Takes the oldest value that device `peer` sent to this one on channel
  /// `tag`. It has no input. Since version 2, the runtime also allocates an
  /// output of static shape if its `data` is NULL.
  PDEV_EXCHANGE_RECV = 7,
  /// The inputs and the output are boxes of one tensor, whose origins follow
  /// their sizes in `dims`. The output, which the caller provides, gets what it
  /// shares with each input in turn, and keeps its other elements.
  PDEV_EXCHANGE_FETCH = 8
} pdev_exchange_kind_t;

/// MIN and MAX are signed for integers, and propagate NaN. For booleans, SUM,
/// MAX and UMAX are `or`, and the others `and`.
typedef enum pdev_reduction_t {
  PDEV_REDUCTION_SUM = 0,
  PDEV_REDUCTION_PROD = 1,
  PDEV_REDUCTION_MIN = 2,
  PDEV_REDUCTION_MAX = 3,
  PDEV_REDUCTION_UMIN = 4,
  PDEV_REDUCTION_UMAX = 5
} pdev_reduction_t;

/// The constant description of a collective, a send or a receive. Fields that
/// its kind does not use are 0. The collectives of one set of devices match in
/// the order of their calls, and must agree in everything but `location`.
typedef struct pdev_exchange_t {
  int32_t kind;
  int32_t reduction;
  int32_t split_dim;
  int32_t concat_dim;
  int32_t peer;
  /// 0 for a keyed collective, a send or a receive.
  int32_t group_count;
  int32_t group_size;
  int32_t tag;
  /// `group_count` rows of `group_size` device indices, in rank order. The
  /// calling device is in exactly one row.
  const int32_t *groups;
  /// For a send or a receive it may replace `peer`, and then has the peer of
  /// each device. That is new in version 2.
  const int32_t *sources;
  /// `file:line:column`, or empty.
  const char *location;
} pdev_exchange_t;

/// The first `group_size` devices of a call to use a `group_key` form its
/// group, ranked by name and then by index. They must agree on `instance_key`.
typedef struct pdev_keys_t {
  int32_t group_size;
  int32_t group_key;
  int32_t instance_key;
} pdev_keys_t;

/// The order of a sort, as `pdev.sort` defines it.
typedef struct pdev_order_t {
  int32_t axis;
  int32_t is_descending;
  int32_t is_unsigned;
} pdev_order_t;

typedef struct pdev_call_t pdev_call_t;

/// A computation whose units may run in any order, and at the same time.
typedef struct pdev_kernel_t {
  /// Runs the units from `begin` up to `end`. Of the services of `call`, it may
  /// only use `launch` and `deal`, and only if `launches` is set.
  void (*run)(pdev_call_t *call, const void *operands, void *scratch,
              int64_t begin, int64_t end);
  /// For traces.
  const char *name;
  const char *location;
  /// What each thread needs, aligned as the arena is.
  int64_t scratch_bytes;
  /// Whether its units launch kernels. Once the call is cancelled, such units
  /// may be skipped.
  int64_t launches;
} pdev_kernel_t;

/// After a service has failed, the program returns non-zero at once. The
/// runtime already knows the reason, and frees what the call has allocated.
typedef struct pdev_services_t {
  /// Returns NULL on failure, also for a negative size, but not for size 0.
  void *(*allocate)(pdev_call_t *call, int64_t bytes, const char *location);
  void (*deallocate)(pdev_call_t *call, void *data);

  /// Reports a failed check. Each `{}` in `message` stands for the next value.
  void (*fail)(pdev_call_t *call, const char *message, const char *location,
               const int64_t *values, int32_t value_count);

  /// Returns 0 on success. `keys` is NULL except for a keyed collective. The
  /// input and the output never overlap, but those of an all-reduce may be the
  /// same. The input is free for reuse on return.
  ///
  /// If any of `output->dims` is -1, the runtime fills those in and sets
  /// `output->data` as if by `allocate`. It fails if the rank, the element type
  /// or another dimension is not that of the result.
  int32_t (*exchange)(pdev_call_t *call, const pdev_exchange_t *exchange,
                      const pdev_keys_t *keys, const pdev_buffer_t *input,
                      pdev_buffer_t *output);

  /// Runs `count` units on the device's threads. `scratch` is for the calling
  /// thread, and `work` is about the cycles that all units take.
  void (*launch)(pdev_call_t *call, const pdev_kernel_t *kernel,
                 const void *operands, void *scratch, int64_t count,
                 int64_t work);

  /// Says that nothing in the rest of the program can fail or exchange, and
  /// waits until every device has said so or has returned. Returns 0 if none
  /// has failed; the call can then no longer be cancelled. A program calls it
  /// at most once. Since version 2.
  int32_t (*commit)(pdev_call_t *call);

  /// As `launch`, for a kernel that loses nothing if a thread takes its units
  /// in several short ranges. Since version 2.
  void (*deal)(pdev_call_t *call, const pdev_kernel_t *kernel,
               const void *operands, void *scratch, int64_t count,
               int64_t work);

  /// Writes the first elements of each sorted line of `input`, as many as
  /// `values` holds, and where they were. Returns 0 on success. Since
  /// version 2.
  int32_t (*sort)(pdev_call_t *call, const pdev_order_t *order,
                  const pdev_buffer_t *input, const pdev_buffer_t *values,
                  const pdev_buffer_t *positions, const char *location);

  /// Prints `count` tensors between `count + 1` pieces of text, as `pdev.print`
  /// does. Returns 0 on success. Since version 2.
  int32_t (*print)(pdev_call_t *call, const char *const *text,
                   const pdev_buffer_t *const *tensors, int32_t count,
                   int64_t edge, int32_t to_stdout, const char *location);

  /// Calls the host function of `pdev.host_call`. The outputs follow the
  /// inputs. Returns 0 on success. Since version 2.
  int32_t (*call_host)(pdev_call_t *call, int64_t id,
                       const pdev_buffer_t *const *tensors, int32_t input_count,
                       int32_t output_count, const char *location);

  /// Starts a span in the trace, as `pdev.mark` does. Since version 2.
  void (*mark)(pdev_call_t *call, const char *label, int64_t microbatch);
} pdev_services_t;

/// One device's view of one call.
struct pdev_call_t {
  const pdev_services_t *services;
  /// pd::pdx::Program::arenaBytes of scratch memory, with any contents.
  void *arena;
  /// Read atomically in loops. Once it is set, the program returns non-zero.
  const int32_t *cancelled;
  /// This device's index in pd::pdx::File::devices.
  int64_t device_index;
  /// What the device made of the code when it was loaded, or NULL.
  void *device_program;
};

/// Returns 0 on success. Only variables among the arguments are written, and
/// they overlap nothing else.
///
/// The caller provides the memory of results with static shapes. For the others
/// it provides `dims` alone; the program fills them in and sets `data` to the
/// start of an allocation of its own, which then belongs to the caller.
typedef int32_t (*pdev_entry_point_t)(pdev_call_t *call,
                                      const pdev_buffer_t *arguments,
                                      pdev_buffer_t *results);

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_SUPPORT_PROGRAMABI_H

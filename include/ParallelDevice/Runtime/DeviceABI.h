//===- DeviceABI.h - What a device implements -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime reaches every kind of device through this table alone. This
// header is C. New entries go at the end, and are optional.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_DEVICEABI_H
#define PARALLELDEVICE_RUNTIME_DEVICEABI_H

#include "ParallelDevice/Support/ProgramABI.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

#include <stddef.h>

/// NULL for success, else a message that stays valid until the same thread
/// calls the device again.
typedef const char *pdev_device_error_t;

typedef enum pdev_code_kind_t {
  /// Native code for the host, which reads and writes the device's memory.
  PDEV_CODE_HOST = 0,
  /// Code for the host that launches kernels, as Support/GpuABI.h says.
  PDEV_CODE_CUDA = 1
} pdev_code_kind_t;

/// The parts of a program beside its code for the host. Any may be empty.
typedef struct pdev_module_t {
  /// It ends with a NUL.
  const char *ptx;
  const void *simulator_library;
  size_t simulator_library_bytes;
  const void *constants;
  size_t constant_bytes;
} pdev_module_t;

/// One rank's share of a collective. The runtime has gathered the group and
/// checked every shape, and keeps all buffers alive until every rank is done.
typedef struct pdev_collective_t {
  const pdev_exchange_t *exchange;
  int32_t rank;
  int32_t size;
  /// For a permute or a broadcast, the rank to copy from, or -1 for zeros.
  int32_t source;
  /// By rank. In a broadcast, only that of `source` is valid.
  const pdev_buffer_t *const *inputs;
  const pdev_buffer_t *output;
  /// By rank, and only for an all-reduce, whose ranks may divide the work.
  const pdev_buffer_t *const *outputs;
  /// By rank: the state of the device, or of the one that it wraps.
  void *const *devices;
  /// Whether a device appears twice in the call, and so may be in two
  /// collectives at once.
  int32_t devices_repeat;
  /// 0 within one process. Otherwise it names the group, the same in all its
  /// processes, and the other ranks' buffers have shapes but no data.
  uint64_t spanning_group;
} pdev_collective_t;

/// The processes of a group that spans several.
typedef struct pdev_meeting_t {
  /// It grows with each call that fails, after which connections must be made
  /// anew.
  uint64_t generation;
  /// Gives each byte its largest value among the processes. All must call it
  /// alike.
  void (*share)(void *state, void *data, size_t bytes);
  void *state;
} pdev_meeting_t;

typedef struct pdev_device_table_t pdev_device_table_t;

/// Entries take the device's own state first, and any thread may call them.
/// The work that one thread gives a device takes effect in order.
struct pdev_device_table_t {
  /// `sizeof(pdev_device_table_t)` as the device was compiled. Entries beyond
  /// it count as NULL.
  size_t size;
  /// A pdev_code_kind_t: what `execute` runs.
  int32_t code_kind;

  /// Called once, after the device's last tensor is gone.
  void (*destroy)(void *device);

  /// Returns memory aligned to PDEV_BUFFER_ALIGNMENT, or NULL if there is none.
  /// `bytes` may be 0.
  void *(*allocate)(void *device, size_t bytes);
  void (*deallocate)(void *device, void *data, size_t bytes);

  /// From the host and to the host. They return when the copy is done.
  pdev_device_error_t (*copy_in)(void *device, void *to, const void *from,
                                 size_t bytes);
  pdev_device_error_t (*copy_out)(void *device, void *to, const void *from,
                                  size_t bytes);

  /// Runs a program, and returns its status.
  int32_t (*execute)(void *device, pdev_entry_point_t entry, pdev_call_t *call,
                     const pdev_buffer_t *arguments, pdev_buffer_t *results);

  // The entries below are optional.

  /// For a device whose `execute` or `collective` leaves work queued: marks the
  /// work so far, and waits for a mark. Give both or neither. By default, work
  /// is done on return.
  uint64_t (*record_event)(void *device);
  pdev_device_error_t (*wait_event)(void *device, uint64_t event);

  /// Interrupts work that cannot poll `call->cancelled`, which is already set.
  /// It must not block or use `call`'s services, and may come before or after
  /// `execute`. By default, polling is all.
  void (*cancel)(void *device, const pdev_call_t *call);

  /// It is used when all devices of the group have this same function. In other
  /// groups, and by default, the data goes through the host.
  pdev_device_error_t (*collective)(void *device,
                                    const pdev_collective_t *collective);

  /// Fills this device's component of a parallel tensor straight from the
  /// memory of `source`, or returns 0 if it cannot reach that. Then, and by
  /// default, the bytes go through the host.
  int32_t (*pack)(void *device, void *to,
                  const pdev_device_table_t *source_table, void *source,
                  const void *from, size_t bytes);

  /// Non-zero if the device can work on any memory of the host. Such devices
  /// share the arguments that they only read.
  int64_t uses_host_memory;

  /// Gives the `device_program` of an executable's calls, and releases it. Give
  /// both or neither. `module` is valid during the call.
  pdev_device_error_t (*load)(void *device, const pdev_module_t *module,
                              void **program);
  void (*unload)(void *device, void *program);

  /// A DLDevice, if other libraries can use the device's memory. By default,
  /// DLPack goes through the host.
  int32_t dlpack_device_type;
  int32_t dlpack_device_id;

  /// One thread of each process calls it before a collective whose group spans
  /// several; `devices` has NULL for the others' ranks. If it sets
  /// `*is_direct`, which all must do alike, `collective` moves the data. By
  /// default, MPI does.
  pdev_device_error_t (*connect)(const pdev_collective_t *collective,
                                 const pdev_meeting_t *meeting,
                                 int32_t *is_direct);

  /// A program has been unloaded, so memory that the device keeps for reuse
  /// should go back to the system.
  void (*trim)(void *device);

  /// Takes the place of the waits before and after `collective`. The device
  /// must then order each rank's use of the buffers with its peers' work
  /// itself.
  pdev_device_error_t (*begin_collective)(void *device);

  /// For sends between devices that have the same `send` and `collective`. Give
  /// both or neither. By default, a value passes through the host.
  ///
  /// `send` queues a copy to memory that `receiver` has just allocated, and
  /// gives a mark, which is not NULL, for the end of that copy.
  pdev_device_error_t (*send)(void *device, void *receiver, void *to,
                              const void *from, size_t bytes, void **mark);
  /// Makes the receiver's later work wait for `mark`, and releases that even if
  /// it fails. Then it queues a copy of `bytes`, which may be 0, within the
  /// device.
  pdev_device_error_t (*receive)(void *device, void *mark, void *to,
                                 const void *from, size_t bytes);
};

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_RUNTIME_DEVICEABI_H

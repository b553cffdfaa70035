//===- Cluster.h - Devices in other processes -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every task runs the same program. So all make the same calls of executables
// that use a task's device, and the same copies from such a device, in the same
// order. Reading a tensor never communicates, and fails if only another task
// has its value. To get it, all tasks copy it to `CPU:0`, which is private to
// each.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_CLUSTER_H
#define PARALLELDEVICE_CAPI_CLUSTER_H

#include "ParallelDevice/CAPI/Context.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)
PDEV_BEGIN_C

typedef struct pdev_cluster_options_t {
  size_t size;
  /// The jobs that the ranks have in turn, as in `chief=1,worker=2`, or the
  /// JSON of `TF_CONFIG`. With NULL it is that variable, and without it all are
  /// workers.
  const char *description;
  /// With `adopts_communicator`, the result of `MPI_Comm_c2f`, in place of the
  /// world. It is duplicated. MPI must run with `MPI_THREAD_MULTIPLE`.
  int64_t communicator;
  int64_t adopts_communicator;
  /// A task that gives no sign of life for so long ends the job. 0 for 60 s.
  int64_t patience_ns;
} pdev_cluster_options_t;

/// Returns once all tasks have called it. `options` may be NULL. Without this
/// call, a context joins when it first names a task's device.
PDEV_CHECKED_API pdev_status_t *
pdev_context_join_cluster(pdev_context_t *context,
                          const pdev_cluster_options_t *options);

/// 0 and 1 outside a cluster.
PDEV_API int32_t pdev_context_get_rank(pdev_context_t *context);
PDEV_API int32_t pdev_context_get_task_count(pdev_context_t *context);
/// Such as `/job:worker/task:1`. NULL outside a cluster, and beyond the last
/// rank.
PDEV_API const char *pdev_context_get_task_name(pdev_context_t *context,
                                                int32_t rank);

/// Brings the tasks back in step, after one has taken another path, as on an
/// error of its own. It returns once all have called it. Until they do, their
/// calls and copies that wait for this task fail. None of this task's
/// asynchronous calls may be pending.
PDEV_CHECKED_API pdev_status_t *
pdev_context_resynchronize(pdev_context_t *context);

/// The other tasks get `reason` as an error when they next wait for this one.
/// It may be NULL. Releasing the context's last object, or the end of MPI, does
/// it too.
PDEV_API void pdev_context_leave_cluster(pdev_context_t *context,
                                         const char *reason);

PDEV_END_C
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_CLUSTER_H

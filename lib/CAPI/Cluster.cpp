//===- Cluster.cpp - Devices in other processes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"

using namespace pd;
using namespace pd::runtime;
using namespace pd::capi;

pdev_status_t *pdev_context_join_cluster(pdev_context_t *context,
                                         const pdev_cluster_options_t *given) {
  return guard([&] {
    pdev_cluster_options_t known = useSized(given, "options");
    ClusterOptions options{known.description ? known.description : ""};
    if (known.adopts_communicator)
      options.communicator = known.communicator;
    if (known.patience_ns < 0)
      reject("options.patience_ns is negative");
    if (known.patience_ns)
      options.patience = std::chrono::nanoseconds(known.patience_ns);
    take(use(context, "context").value.joinCluster(options));
  });
}

static Cluster *findCluster(pdev_context_t *context) {
  return context && !context->isInherited() ? context->value.getCluster()
                                            : nullptr;
}

int32_t pdev_context_get_rank(pdev_context_t *context) {
  Cluster *cluster = findCluster(context);
  return cluster ? cluster->getRank() : 0;
}

int32_t pdev_context_get_task_count(pdev_context_t *context) {
  Cluster *cluster = findCluster(context);
  return cluster ? std::ssize(cluster->getTasks()) : 1;
}

const char *pdev_context_get_task_name(pdev_context_t *context, int32_t rank) {
  Cluster *cluster = findCluster(context);
  return cluster && rank >= 0 && rank < std::ssize(cluster->getTasks())
             ? cluster->getTasks()[rank].label.c_str()
             : nullptr;
}

pdev_status_t *pdev_context_resynchronize(pdev_context_t *context) {
  return guard([&] {
    if (Cluster *cluster = use(context, "context").value.getCluster())
      check(cluster->resynchronize());
  });
}

void pdev_context_leave_cluster(pdev_context_t *context, const char *reason) {
  pdev_status_release(guard([&] {
    if (Cluster *cluster = findCluster(context))
      cluster->leave(reason ? Error{ErrorCode::Cancelled, reason} : Status());
  }));
}

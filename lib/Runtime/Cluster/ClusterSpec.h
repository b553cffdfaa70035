//===- ClusterSpec.h - Which rank is which task ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CLUSTERSPEC_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CLUSTERSPEC_H

#include "ParallelDevice/Support/DeviceName.h"

#include <vector>

namespace pd::runtime {

inline constexpr int maxTaskCount = 1 << 20;

struct ClusterSpec {
  /// Reads `chief=1,worker=2`, the JSON of `TF_CONFIG`, or its `cluster` alone.
  static Result<ClusterSpec> parse(std::string_view text);

  /// `chief=1,worker=2`.
  std::string str() const;

  /// The tasks by rank. `claims` are those that the ranks' descriptions give
  /// them; if all are the same, the ranks follow the jobs in order.
  Result<std::vector<DeviceName>>
  assignRanks(const std::vector<std::string> &claims) const;

  /// Each with its number of tasks. With none, all ranks are workers.
  std::vector<std::pair<std::string, int>> jobs;
  /// The task that `TF_CONFIG` names, or empty.
  std::string claim;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_CLUSTERSPEC_H

//===- Cgroups.h - The CPU quota of a container or a job ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_CGROUPS_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_CGROUPS_H

#include <cstdint>
#include <optional>
#include <string>

namespace pd::runtime {

/// The least CPU quota of this process's cgroup and its ancestors, in whole
/// cores, in either version of cgroups. `root` comes before every path.
std::optional<int64_t> getCpuQuota(const std::string &root = "");

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_CGROUPS_H

//===- Host.h - The machine that we run on --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_HOST_H
#define PARALLELDEVICE_RUNTIME_CORE_HOST_H

#include <cstdint>
#include <string>
#include <string_view>

namespace pd::runtime {

/// As in `pdx::Code::architecture`.
std::string_view getHostArchitecture();

/// The highest `pdx::Code::level` that runs here.
std::string_view getHostLevel();

/// False also for a level that this release does not know.
bool hostSupportsLevel(std::string_view level);

/// Differs between CPUs for which a compiler might choose different code.
std::string getHostCpuIdentity();

/// How many threads can run at once, given the process's affinity and quota.
int getUsableCoreCount();

/// How many forks lie between this process and the one that first asked. What
/// was made under another count has lost its threads, and its locks may be
/// held.
uint64_t getForkCount();

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_HOST_H

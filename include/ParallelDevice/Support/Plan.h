//===- Plan.h - How a program is spread over devices ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_PLAN_H
#define PARALLELDEVICE_SUPPORT_PLAN_H

#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/DeviceName.h"

#include <string>
#include <vector>

namespace pd {

/// The options that pd-compile and pd-run share.
struct Plan {
  /// Empty for the only public function.
  std::string function;
  /// Complete names. Empty for as many CPUs as the program needs.
  std::vector<DeviceName> devices;
  bool replicate = false;
  /// As MeshFlags.h reads them. A shard may also be `auto`.
  std::string mesh;
  std::vector<std::string> shards;
  /// The axis of the stages, or empty.
  std::string pipeline;
  /// As `ArgumentStage` reads them.
  std::vector<std::string> stages;
  /// 0 if the user has not chosen.
  int64_t microbatches = 0;
  /// The arguments whose first dimension is the batch. Empty for the first.
  std::vector<uint32_t> batch;
  /// In bytes for each device; 0 for none.
  int64_t memoryLimit = 0;
  /// The arguments that seldom change, besides variables that are only read.
  std::vector<uint32_t> weights;
  bool oneDevice = false;
  bool ignoreDevices = false;
  bool softPlacement = false;
  bool strict = false;
  /// Empty for the host.
  std::string targetCpu;
  /// Empty for sm_80, and for no PTX in a program that is only simulated.
  std::string gpuArch;
  bool allowTf32 = false;
  /// The types of the custom devices, in upper case.
  std::vector<std::string> deviceTypes;
  /// Paths of shared libraries.
  std::vector<std::string> compilerPlugins;

  /// Declares a flag for each field, and --report.
  static void addOptions(CommandLine &commandLine);

  /// Fails for flags that are malformed or do not go together.
  static Status checkUsage(const CommandLine &commandLine);

  /// Fails for a malformed device name, which is bad input and not bad usage.
  static Result<Plan> fromCommandLine(const CommandLine &commandLine);

  /// The flags that give this plan.
  std::vector<std::string> toArguments() const;
};

/// A list as `--devices` takes it.
Result<std::vector<DeviceName>> parseDevices(std::string_view list);

/// How PJRT calls a program. Donated arguments become variables, which stand
/// for results, and every tensor is on all devices.
struct PjrtRequest {
  /// These would otherwise have uneven pieces, which PJRT cannot describe.
  std::vector<uint32_t> wholeResults;
};

/// What `--verify` has the compiler add to a program.
struct Instrumentation {
  /// Also return the result of every op.
  bool probe = false;
  /// Unseeded random ops draw the same numbers under any plan.
  bool fixedSeeds = false;
  /// Round in another way for each value of a last, added variable.
  bool roundingNoise = false;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_PLAN_H

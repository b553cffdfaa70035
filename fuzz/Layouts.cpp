//===- Layouts.cpp - Fuzzes meshes, layouts, types and flags --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Support/Plan.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <sstream>

using namespace pd;

static Result<Plan> readPlan(const std::vector<std::string> &flags) {
  std::vector<const char *> words(flags.size());
  for (size_t i = 0; i < flags.size(); ++i)
    words[i] = flags[i].c_str();
  CommandLine commandLine("", "", "", "");
  Plan::addOptions(commandLine);
  Status status = commandLine.parseFlags(words);
  if (status)
    status = Plan::checkUsage(commandLine);
  return status ? Plan::fromCommandLine(commandLine) : status.error();
}

void fuzz(std::string_view input) {
  if (Result<MeshShape> mesh = MeshShape::parse(input))
    require(mesh->getDeviceCount() >= 1 &&
            mesh->getDeviceCount() <= maxDeviceCount);
  (void)ArgumentLayout::parse(input);
  if (Result<int64_t> bytes = parseBytes("", input))
    require(*bytes > 0);
  if (Result<TensorSpec> type = TensorSpec::parse(input)) {
    Result<TensorSpec> again = TensorSpec::parse(type->str());
    require(again && *again == *type && type->checkLimits());
  }

  std::vector<std::string> flags;
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);)
    flags.push_back(line);
  // pd-run passes its plan on to the compiler in this way.
  if (Result<Plan> plan = readPlan(flags)) {
    Result<Plan> again = readPlan(plan->toArguments());
    require(again && again->toArguments() == plan->toArguments());
  }
}

//===- Names.cpp - Fuzzes device names and descriptions of clusters -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/ClusterSpec.h"
#include "Fuzzer.h"

using namespace pd;

void fuzz(std::string_view input) {
  if (Result<DeviceName> name = DeviceName::parse(input)) {
    Result<DeviceName> again = DeviceName::parse(name->str());
    require(again && *again == *name && name->matches(name->completed()));
    again = DeviceName::parse(name->completed().shortStr());
    require(again && again->completed() == name->completed());
    (void)checkDeviceExists(name->completed());
  }
  if (Result<runtime::ClusterSpec> spec = runtime::ClusterSpec::parse(input)) {
    Result<runtime::ClusterSpec> again =
        runtime::ClusterSpec::parse(spec->str());
    require(again && again->jobs == spec->jobs);
    (void)spec->assignRanks({spec->claim, "/job:worker/task:0"});
  }
}

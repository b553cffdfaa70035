//===- Outputs.cpp - What a call has left, on the host --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/IO/Outputs.h"

#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::runtime;

static Status addOutputs(const std::string &name,
                         const pdx::Parameter &parameter,
                         const ParallelTensor &value, std::optional<int> rank,
                         std::vector<Output> &outputs) {
  Result<std::vector<Tensor>> pieces = gather(value.unpack(), &parameter, rank);
  if (!pieces)
    return pieces.error();
  if (Cluster *cluster = findCluster(value.unpack());
      cluster && rank && rank != cluster->getRank())
    return {};
  Result<std::vector<HostTensor>> values =
      collect(parameter, ParallelTensor(std::move(*pieces)));
  if (!values)
    return values.error();
  auto getDevice = [](const Tensor &tensor) {
    return tensor.getDevice()->getName().shortStr();
  };
  if (parameter.distribution != pdx::Distribution::PerDevice) {
    outputs.push_back({name, strJoin(value.unpack(), ",", getDevice),
                       std::move(values->front())});
    return {};
  }
  for (size_t i = 0; i < values->size(); ++i)
    outputs.push_back({strCat(name, ".d", i), getDevice(value.unpack()[i]),
                       std::move((*values)[i])});
  return {};
}

Result<std::vector<Output>> runtime::collectOutputs(
    const pdx::File &file, std::span<const ParallelTensor> arguments,
    std::span<const ParallelTensor> results, std::optional<int> rank) {
  std::vector<Output> outputs;
  Status status;
  for (size_t i = 0; status && i < results.size(); ++i)
    status = addOutputs(strCat("result_", i), file.results[i], results[i], rank,
                        outputs);
  for (size_t i = 0; status && i < arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      status = addOutputs(strCat("arg_", i), file.arguments[i], arguments[i],
                          rank, outputs);
  if (!status)
    return status.error();
  return outputs;
}

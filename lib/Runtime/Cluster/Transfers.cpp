//===- Transfers.cpp - Tensors between tasks, outside a call --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Cluster/Transfers.h"

#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <map>

using namespace pd;
using namespace pd::runtime;

static void sendTo(std::span<const int> ranks, const Tensor &source) {
  if (ranks.empty())
    return;
  Result<HostView> value = source.view();
  for (int rank : ranks)
    source.getDevice()->getCluster()->send(rank, value ? Result(value->bytes)
                                                       : value.error());
}

static Result<std::string> receive(const Tensor &source) {
  const Device &device = *source.getDevice();
  Result<std::string> bytes = device.getCluster()->receive(*device.getRank());
  if (bytes && bytes->size() != source.getByteSize())
    return invalidArgument(
        strCat("the tasks differ in a tensor on ", device.getName().shortStr(),
               ": here it is tensor<", source.getType().str(),
               ">, and there it has ", bytes->size(), " bytes"));
  return bytes;
}

/// All ranks, or the one.
static std::vector<int> listRanks(const Cluster &cluster,
                                  std::optional<int> only) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(cluster.getTasks()); ++rank)
    if (only.value_or(rank) == rank)
      ranks.push_back(rank);
  return ranks;
}

Status runtime::transfer(const Tensor &source, const Tensor &target) {
  Device &from = *source.getDevice(), &to = *target.getDevice();
  if (!from.isRemote()) {
    std::vector<int> ranks = listRanks(*from.getCluster(), to.getRank());
    std::erase(ranks, *from.getRank());
    sendTo(ranks, source);
    return to.isRemote() ? Status()
                         : to.pack(target.getData(), from, source.getData(),
                                   source.getByteSize());
  }
  if (to.isRemote())
    return {};
  Result<std::string> bytes = receive(source);
  return bytes ? to.copyIn(target.getData(), bytes->data(), bytes->size())
               : bytes.error();
}

/// The positions of the pieces, with equal ones together.
static std::vector<std::vector<size_t>>
groupCopies(size_t count, const pdx::Parameter *layout) {
  std::vector<std::vector<size_t>> groups;
  std::map<std::pair<std::vector<int64_t>, std::vector<int64_t>>, size_t> boxes;
  for (size_t i = 0; i < count; ++i) {
    size_t group = groups.size();
    if (layout && layout->globalType)
      group = boxes
                  .try_emplace({layout->components[i].offsets,
                                layout->components[i].type.shape},
                               group)
                  .first->second;
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(i);
  }
  return groups;
}

std::vector<Tensor> runtime::preferLocal(std::span<const Tensor> pieces,
                                         const pdx::Parameter &layout) {
  std::vector<Tensor> local(pieces.begin(), pieces.end());
  auto isRemote = [&](size_t i) { return pieces[i].getDevice()->isRemote(); };
  if (!findCluster(pieces))
    return local;
  for (const std::vector<size_t> &copies : groupCopies(pieces.size(), &layout))
    if (auto here = std::ranges::find_if_not(copies, isRemote);
        here != copies.end())
      for (size_t i : copies)
        local[i] = pieces[*here];
  return local;
}

Cluster *runtime::findCluster(std::span<const Tensor> pieces) {
  for (const Tensor &piece : pieces)
    if (Cluster *cluster = piece.getDevice()->getCluster())
      return cluster;
  return nullptr;
}

Result<std::vector<Tensor>> runtime::gather(std::span<const Tensor> pieces,
                                            const pdx::Parameter *layout,
                                            std::optional<int> rank) {
  std::vector<Tensor> local = layout
                                  ? preferLocal(pieces, *layout)
                                  : std::vector(pieces.begin(), pieces.end());
  Cluster *cluster = findCluster(pieces);
  if (!cluster)
    return local;
  // It goes on after a failure, to stay in step with the others.
  Status first;
  for (const std::vector<size_t> &copies : groupCopies(pieces.size(), layout)) {
    std::vector<int> lacking = listRanks(*cluster, rank);
    for (size_t i : copies)
      std::erase_if(lacking, [&](int other) {
        return pieces[i].getDevice()->getRank().value_or(other) == other;
      });
    const Tensor &source = pieces[copies.front()];
    if (!source.getDevice()->isRemote())
      sendTo(lacking, source);
    if (!std::ranges::binary_search(lacking, cluster->getRank()))
      continue;
    Result<std::string> bytes = receive(source);
    Result<Tensor> copy = bytes ? Tensor::fromHost(cluster->getHostDevice(),
                                                   {source.getType(), *bytes})
                                : bytes.error();
    if (!copy && first)
      first = copy.error();
    for (size_t i : copy ? std::span(copies) : std::span<const size_t>())
      local[i] = *copy;
  }
  if (!first)
    return first.error();
  return local;
}

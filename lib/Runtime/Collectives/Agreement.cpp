//===- Agreement.cpp - Whether participants agree, and on what ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Agreement.h"

#include "ParallelDevice/Support/SplitRule.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

namespace {
/// The first respect in which two participants disagree, and their values in
/// it.
struct Difference {
  std::string_view respect;
  std::string first, second;
};
} // namespace

static bool joinsInputs(const pdev_exchange_t &exchange) {
  return exchange.kind == PDEV_EXCHANGE_ALL_GATHER ||
         exchange.kind == PDEV_EXCHANGE_ALL_TO_ALL;
}

static bool copiesOneInput(const pdev_exchange_t &exchange) {
  return exchange.kind == PDEV_EXCHANGE_PERMUTE ||
         exchange.kind == PDEV_EXCHANGE_BROADCAST;
}

static bool shapesAgree(const pdev_exchange_t &exchange, const BufferType &a,
                        const BufferType &b) {
  if (a.rank != b.rank || exchange.kind == PDEV_EXCHANGE_FETCH)
    return a.rank == b.rank;
  for (int32_t dim = 0; dim < a.rank; ++dim)
    if (a.dims[dim] != b.dims[dim] &&
        (!joinsInputs(exchange) || dim != exchange.concat_dim))
      return false;
  return true;
}

static std::optional<Difference>
compare(const Participant &a, const Participant &b, const Groups &groups) {
  const pdev_exchange_t &x = *a.exchange, &y = *b.exchange;
  auto differ = [](std::string_view respect, const auto &first,
                   const auto &second) {
    return Difference{respect, strCat(first), strCat(second)};
  };
  constexpr std::array reductions = {"sum", "prod", "min",
                                     "max", "umin", "umax"};
  constexpr std::array forms = {"listed devices", "a group key"};

  if (x.kind != y.kind)
    return differ("kind", getKindName(x), getKindName(y));
  if (a.isKeyed != b.isKeyed)
    return differ("group", forms[a.isKeyed], forms[b.isKeyed]);
  if (a.order.data() != b.order.data() && !std::ranges::equal(a.order, b.order))
    return differ("the order of ranks", groups.describe(a.order),
                  groups.describe(b.order));
  if (a.keys.group_key != b.keys.group_key)
    return differ("group key", a.keys.group_key, b.keys.group_key);
  if (a.keys.instance_key != b.keys.instance_key)
    return differ("instance key", a.keys.instance_key, b.keys.instance_key);
  if (x.reduction != y.reduction)
    return differ("reduction", reductions[x.reduction],
                  reductions[y.reduction]);
  if (x.tag != y.tag)
    return differ("tag", x.tag, y.tag);
  if (x.split_dim != y.split_dim)
    return differ("the dimension to split", x.split_dim, y.split_dim);
  if (x.concat_dim != y.concat_dim)
    return differ("the dimension to join", x.concat_dim, y.concat_dim);
  if (x.peer != y.peer)
    return differ("the sender's rank", x.peer, y.peer);
  if (x.kind == PDEV_EXCHANGE_PERMUTE && x.sources != y.sources) {
    size_t size = a.order.size();
    std::span first(x.sources, size), second(y.sources, size);
    if (!std::ranges::equal(first, second))
      return differ("sources", strJoin(first, ","), strJoin(second, ","));
  }

  // What is only copied is checked against the output that receives it.
  if (copiesOneInput(x))
    return std::nullopt;
  if (a.inputType.elementType != b.inputType.elementType)
    return differ("element type", a.inputType.str(), b.inputType.str());
  if (!shapesAgree(x, a.inputType, b.inputType))
    return differ("shape", a.inputType.str(), b.inputType.str());
  return std::nullopt;
}

Status runtime::checkAgreement(const Group &group, const Groups &groups,
                               const CallCoordinator &coordinator) {
  const Participant &first = *group.participants[0];
  for (size_t rank = 1; rank < group.participants.size(); ++rank) {
    const Participant &other = *group.participants[rank];
    if (std::optional<Difference> difference = compare(first, other, groups))
      return failedCheck(
          first.exchange->location,
          strCat("collectives differ in ", difference->respect, ": ",
                 coordinator.getLabel(group.devices[0]), " has ",
                 difference->first, at(first.exchange->location), ", and ",
                 coordinator.getLabel(group.devices[rank]), " has ",
                 difference->second, at(other.exchange->location)));
  }
  return {};
}

Result<int32_t> runtime::findSender(const Group &group,
                                    const CallCoordinator &coordinator) {
  auto side = [&](int32_t rank) {
    return coordinator.getLabel(group.devices[rank]) +
           at(group.participants[rank]->exchange->location);
  };
  const Participant &first = *group.participants[0];
  int32_t size = group.participants.size(), sender = -1;
  for (int32_t rank = 0; rank < size; ++rank) {
    if (!group.participants[rank]->hasInput ||
        (!first.isKeyed && rank != first.exchange->peer))
      continue;
    if (sender >= 0)
      return failedCheck(group.participants[sender]->exchange->location,
                         strCat("a broadcast has two senders: ", side(sender),
                                ", and ", side(rank)));
    sender = rank;
  }
  if (sender >= 0)
    return sender;
  return failedCheck(first.exchange->location,
                     strCat("a broadcast has no sender; its receivers include ",
                            side(0), size > 1 ? ", and " + side(1) : ""));
}

BufferType runtime::getResultType(const Group &group, int32_t rank,
                                  int32_t source) {
  const pdev_exchange_t &exchange = *group.participants[rank]->exchange;
  auto getPart = [&](const Participant &participant) {
    BufferType type(participant.input);
    if (exchange.kind == PDEV_EXCHANGE_REDUCE_SCATTER ||
        exchange.kind == PDEV_EXCHANGE_ALL_TO_ALL) {
      int64_t &size = type.dims[exchange.split_dim];
      size = splitInterval({0, size}, group.participants.size(), rank).size;
    }
    return type;
  };
  BufferType type = getPart(*group.participants[source < 0 ? rank : source]);
  if (joinsInputs(exchange)) {
    type.dims[exchange.concat_dim] = 0;
    for (const Participant *participant : group.participants)
      type.dims[exchange.concat_dim] +=
          getPart(*participant).dims[exchange.concat_dim];
  }
  return type;
}

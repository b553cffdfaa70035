//===- Offers.cpp - What the offers of a group amount to ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Offers.h"

#include "ParallelDevice/Support/SplitRule.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

namespace {
/// The first respect in which two offers disagree, and their values in it.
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

static std::optional<Difference> compare(const Offer &a, const Offer &b,
                                         const Groups &groups) {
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
                               const Monitor &monitor) {
  const Offer &first = *group.offers[0];
  for (size_t rank = 1; rank < group.offers.size(); ++rank) {
    const Offer &other = *group.offers[rank];
    if (std::optional<Difference> difference = compare(first, other, groups))
      return failedCheck(
          first.exchange->location,
          strCat("collectives differ in ", difference->respect, ": ",
                 monitor.getLabel(group.devices[0]), " has ", difference->first,
                 at(first.exchange->location), ", and ",
                 monitor.getLabel(group.devices[rank]), " has ",
                 difference->second, at(other.exchange->location)));
  }
  return {};
}

Result<int32_t> runtime::findSender(const Group &group,
                                    const Monitor &monitor) {
  auto side = [&](int32_t rank) {
    return monitor.getLabel(group.devices[rank]) +
           at(group.offers[rank]->exchange->location);
  };
  const Offer &first = *group.offers[0];
  int32_t size = group.offers.size(), sender = -1;
  for (int32_t rank = 0; rank < size; ++rank) {
    if (!group.offers[rank]->hasInput ||
        (!first.isKeyed && rank != first.exchange->peer))
      continue;
    if (sender >= 0)
      return failedCheck(group.offers[sender]->exchange->location,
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
  const pdev_exchange_t &exchange = *group.offers[rank]->exchange;
  auto getPart = [&](const Offer &offer) {
    BufferType type(offer.input);
    if (exchange.kind == PDEV_EXCHANGE_REDUCE_SCATTER ||
        exchange.kind == PDEV_EXCHANGE_ALL_TO_ALL) {
      int64_t &size = type.dims[exchange.split_dim];
      size = getPiece({0, size}, group.offers.size(), rank).size;
    }
    return type;
  };
  BufferType type = getPart(*group.offers[source < 0 ? rank : source]);
  if (joinsInputs(exchange)) {
    type.dims[exchange.concat_dim] = 0;
    for (const Offer *offer : group.offers)
      type.dims[exchange.concat_dim] +=
          getPart(*offer).dims[exchange.concat_dim];
  }
  return type;
}

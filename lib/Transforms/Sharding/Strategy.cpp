//===- Strategy.cpp - How each op runs, given the layouts around it -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Strategy.h"

#include "Sharding/Factors.h"
#include "Sharding/Reshard.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
class StrategyBuilder {
public:
  StrategyBuilder(const Graph &graph, const Layouts &propagated,
                  Strategy &strategy)
      : graph(graph), grid(graph.grid), propagated(propagated),
        strategy(strategy) {}
  void run();

private:
  /// The number of collectives, and then their bytes.
  using Cost = std::pair<int, double>;

  NodeStrategy follow(const Node &node, ArrayRef<size_t> order,
                      const Layouts &results) const;
  Cost getCost(const Node &node, const NodeStrategy &candidate) const;
  NodeStrategy choose(const Node &node) const;
  void keepPartial(const Node &node, NodeStrategy &chosen) const;
  Layout settle(unsigned slot, Layout computed) const;
  void record(const Node &node, const NodeStrategy &chosen);
  /// What the users of a slot need, if they agree.
  const Layout *findWanted(unsigned slot) const;

  const Graph &graph;
  const Grid &grid;
  const Layouts &propagated;
  Strategy &strategy;
};
} // namespace

/// The strategy in which the tensors have their way in this order.
NodeStrategy StrategyBuilder::follow(const Node &node, ArrayRef<size_t> order,
                                     const Layouts &results) const {
  const FactorRule &rule = node.rule;
  auto getKnown = [&](size_t index) -> const Layout & {
    return (index < rule.numOperands ? strategy.held
                                     : results)[node.slots[index]];
  };
  FactorSplits splits(grid, rule);
  for (size_t index : order)
    splits.adopt(rule.tensors[index], getKnown(index));
  for (size_t index : llvm::seq(rule.numOperands))
    splits.rescue(rule.tensors[index], getKnown(index));

  NodeStrategy candidate{
      {}, splits.getNumParts(), splits.getAxes(&Factor::communicates) != 0};
  for (auto [index, tensor] : llvm::enumerate(rule.tensors)) {
    const Layout &layout = candidate.layouts.emplace_back(
        splits.getLayout(tensor, getKnown(index)));
    for (auto [own, split] : llvm::zip_equal(tensor.dims, layout.dims))
      candidate.communicates |= own.isShifted && !split.isWhole();
  }
  return candidate;
}

/// The layout in which a partial result is combined, unless its users want
/// another.
Layout StrategyBuilder::settle(unsigned slot, Layout computed) const {
  AxisSet used = ~std::exchange(computed.partial, 0);
  computed.reduction = Reduction::Sum;
  for (auto [split, goal, size] :
       llvm::zip_equal(computed.dims, propagated[slot].dims,
                       getShape(graph.slots[slot].value.getType())))
    grid.extend(split, goal, size, used);
  return computed;
}

StrategyBuilder::Cost
StrategyBuilder::getCost(const Node &node,
                         const NodeStrategy &candidate) const {
  Cost cost;
  for (auto [tensor, slot, layout] :
       llvm::zip_equal(node.rule.tensors, node.slots, candidate.layouts)) {
    Type type = tensor.value.getType();
    for (const Step &step :
         tensor.use ? planReshard(grid, type, strategy.held[slot], layout)
                    : planReshard(grid, type, layout, propagated[slot])) {
      cost.first += step.communicates() ? 1 : 0;
      cost.second += step.bytes;
    }
  }
  return cost;
}

/// Counting collectives before bytes keeps to the strategy that the layouts
/// stand for: with split data and split weights, it gathers the weights however
/// small the batch is.
NodeStrategy StrategyBuilder::choose(const Node &node) const {
  const FactorRule &rule = node.rule;
  auto order =
      llvm::to_vector(llvm::seq(rule.numOperands, rule.tensors.size()));
  llvm::append_range(order, rankOperands(rule));
  NodeStrategy best = follow(node, order, propagated);
  Cost least = getCost(node, best);
  constexpr size_t maxLeaders = 8;
  order.insert(order.begin(), 0);
  for (size_t leader = 0;
       leader < std::min(rule.numOperands, maxLeaders) && least.first > 0;
       ++leader) {
    if (strategy.held[node.slots[leader]].isWhole())
      continue;
    order.front() = leader;
    NodeStrategy candidate = follow(node, order, propagated);
    if (Cost cost = getCost(node, candidate); cost < least) {
      least = cost;
      best = std::move(candidate);
    }
  }
  return best;
}

/// A sum of partial sums is one, so a single all-reduce serves for all.
void StrategyBuilder::keepPartial(const Node &node,
                                  NodeStrategy &chosen) const {
  AxisSet axes = 0;
  for (auto [tensor, slot, layout] :
       llvm::zip(node.rule.getOperands(), node.slots, chosen.layouts)) {
    if (!tensor.isAddend)
      continue;
    const Layout &computed = strategy.computed[slot];
    if (!computed.partial || computed.reduction != Reduction::Sum ||
        !(tensor.value.hasOneUse() || strategy.held[slot].partial) ||
        (axes && axes != computed.partial) || computed.dims != layout.dims)
      return;
    axes = computed.partial;
  }
  if (!axes)
    return;
  for (auto [tensor, layout] :
       llvm::zip_equal(node.rule.tensors, chosen.layouts))
    if (tensor.isAddend || !tensor.use)
      layout.setPartial(axes, Reduction::Sum);
}

void StrategyBuilder::record(const Node &node, const NodeStrategy &chosen) {
  for (size_t index : llvm::seq(node.rule.numOperands, node.slots.size())) {
    unsigned slot = node.slots[index];
    strategy.computed[slot] = chosen.layouts[index];
    strategy.held[slot] = settle(slot, chosen.layouts[index]);
  }
}

const Layout *StrategyBuilder::findWanted(unsigned slot) const {
  const Layout *wanted = nullptr;
  for (unsigned user : graph.slots[slot].nodes) {
    const Node &node = graph.nodes[user];
    for (size_t index : llvm::seq(node.rule.numOperands)) {
      if (node.slots[index] != slot)
        continue;
      const Layout &layout = strategy.nodes[user].layouts[index];
      if (wanted && *wanted != layout)
        return nullptr;
      wanted = &layout;
    }
  }
  return wanted;
}

void StrategyBuilder::run() {
  auto isFree = [&](const Node &node) {
    return node.kind == Node::Compute &&
           graph.slots[node.slots.back()].isFree &&
           !node.rule.getResults().empty();
  };
  for (auto [node, chosen] : llvm::zip_equal(graph.nodes, strategy.nodes)) {
    if (node.kind != Node::Compute) {
      chosen.layouts.assign(node.slots.size(),
                            strategy.held[node.slots.back()]);
      chosen.layouts.front() = node.getNeeded(chosen.layouts.back());
    } else if (isFree(node)) {
      Layout &layout = strategy.held[node.slots.back()];
      layout = Layout(layout.dims.size());
    } else {
      chosen = choose(node);
      keepPartial(node, chosen);
      record(node, chosen);
    }
  }

  for (auto [node, chosen] :
       llvm::reverse(llvm::zip_equal(graph.nodes, strategy.nodes))) {
    if (!isFree(node))
      continue;
    if (const Layout *wanted = findWanted(node.slots.back()))
      strategy.held[node.slots.back()] = *wanted;
    chosen = follow(node, node.slots.size() - 1, strategy.held);
    record(node, chosen);
  }

  // What the program itself has made partial stays so.
  for (auto [slot, computed] : llvm::enumerate(strategy.computed))
    if (computed.partial && !strategy.held[slot].partial)
      if (const Layout *wanted = findWanted(slot))
        strategy.held[slot] = *wanted;
}

Strategy::Strategy(const Graph &graph, const Layouts &propagated)
    : nodes(graph.nodes.size()), computed(propagated), held(propagated) {
  StrategyBuilder(graph, propagated, *this).run();
}

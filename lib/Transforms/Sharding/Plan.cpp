//===- Plan.cpp - How each op runs, given the layouts around it -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Plan.h"

#include "Sharding/Factors.h"
#include "Sharding/Reshard.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
class Planner {
public:
  Planner(const Graph &graph, const Layouts &propagated, Plan &plan)
      : graph(graph), grid(graph.grid), propagated(propagated), plan(plan) {}
  void run();

private:
  /// The number of collectives, and then their bytes.
  using Cost = std::pair<int, double>;

  NodePlan follow(const Node &node, ArrayRef<size_t> order,
                  const Layouts &results) const;
  Cost getCost(const Node &node, const NodePlan &candidate) const;
  NodePlan choose(const Node &node) const;
  void keepPartial(const Node &node, NodePlan &chosen) const;
  Layout settle(unsigned slot, Layout computed) const;
  void record(const Node &node, const NodePlan &chosen);
  /// What the users of a slot need, if they agree.
  const Layout *findWanted(unsigned slot) const;

  const Graph &graph;
  const Grid &grid;
  const Layouts &propagated;
  Plan &plan;
};
} // namespace

/// The plan in which the tensors have their way in this order.
NodePlan Planner::follow(const Node &node, ArrayRef<size_t> order,
                         const Layouts &results) const {
  const FactorRule &rule = node.rule;
  auto getKnown = [&](size_t index) -> const Layout & {
    return (index < rule.numOperands ? plan.held : results)[node.slots[index]];
  };
  FactorSplits splits(grid, rule);
  for (size_t index : order)
    splits.adopt(rule.tensors[index], getKnown(index));
  for (size_t index : llvm::seq(rule.numOperands))
    splits.rescue(rule.tensors[index], getKnown(index));

  NodePlan candidate{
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
Layout Planner::settle(unsigned slot, Layout computed) const {
  AxisSet used = ~std::exchange(computed.partial, 0);
  computed.reduction = Reduction::Sum;
  for (auto [split, goal, size] :
       llvm::zip_equal(computed.dims, propagated[slot].dims,
                       getShape(graph.slots[slot].value.getType())))
    grid.extend(split, goal, size, used);
  return computed;
}

Planner::Cost Planner::getCost(const Node &node,
                               const NodePlan &candidate) const {
  Cost cost;
  for (auto [tensor, slot, layout] :
       llvm::zip_equal(node.rule.tensors, node.slots, candidate.layouts)) {
    Type type = tensor.value.getType();
    for (const Step &step :
         tensor.use ? planReshard(grid, type, plan.held[slot], layout)
                    : planReshard(grid, type, layout, propagated[slot])) {
      cost.first += step.kind == ReshardStep::Slice ? 0 : 1;
      cost.second += step.bytes;
    }
  }
  return cost;
}

/// Counting collectives before bytes keeps to the strategy that the layouts
/// stand for: with split data and split weights, it gathers the weights however
/// small the batch is.
NodePlan Planner::choose(const Node &node) const {
  const FactorRule &rule = node.rule;
  auto order =
      llvm::to_vector(llvm::seq(rule.numOperands, rule.tensors.size()));
  llvm::append_range(order, rankOperands(rule));
  NodePlan best = follow(node, order, propagated);
  Cost least = getCost(node, best);
  constexpr size_t maxLeaders = 8;
  order.insert(order.begin(), 0);
  for (size_t leader = 0;
       leader < std::min(rule.numOperands, maxLeaders) && least.first > 0;
       ++leader) {
    if (plan.held[node.slots[leader]].isWhole())
      continue;
    order.front() = leader;
    NodePlan candidate = follow(node, order, propagated);
    if (Cost cost = getCost(node, candidate); cost < least) {
      least = cost;
      best = std::move(candidate);
    }
  }
  return best;
}

/// A sum of partial sums is one, so a single all-reduce serves for all.
void Planner::keepPartial(const Node &node, NodePlan &chosen) const {
  AxisSet axes = 0;
  for (auto [tensor, slot, layout] :
       llvm::zip(node.rule.getOperands(), node.slots, chosen.layouts)) {
    if (!tensor.isAddend)
      continue;
    const Layout &computed = plan.computed[slot];
    if (!computed.partial || computed.reduction != Reduction::Sum ||
        !tensor.value.hasOneUse() || (axes && axes != computed.partial) ||
        computed.dims != layout.dims)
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

void Planner::record(const Node &node, const NodePlan &chosen) {
  for (size_t index : llvm::seq(node.rule.numOperands, node.slots.size())) {
    unsigned slot = node.slots[index];
    plan.computed[slot] = chosen.layouts[index];
    plan.held[slot] = settle(slot, chosen.layouts[index]);
  }
}

const Layout *Planner::findWanted(unsigned slot) const {
  const Layout *wanted = nullptr;
  for (unsigned user : graph.slots[slot].nodes) {
    const Node &node = graph.nodes[user];
    for (size_t index : llvm::seq(node.rule.numOperands)) {
      if (node.slots[index] != slot)
        continue;
      const Layout &layout = plan.nodes[user].layouts[index];
      if (wanted && *wanted != layout)
        return nullptr;
      wanted = &layout;
    }
  }
  return wanted;
}

void Planner::run() {
  auto isFree = [&](const Node &node) {
    return node.kind == Node::Compute &&
           graph.slots[node.slots.back()].isFree &&
           !node.rule.getResults().empty();
  };
  for (auto [node, chosen] : llvm::zip_equal(graph.nodes, plan.nodes)) {
    if (node.kind != Node::Compute) {
      chosen.layouts.assign(node.slots.size(), plan.held[node.slots.back()]);
    } else if (isFree(node)) {
      Layout &layout = plan.held[node.slots.back()];
      layout = Layout(layout.dims.size());
    } else {
      chosen = choose(node);
      keepPartial(node, chosen);
      record(node, chosen);
    }
  }

  for (auto [node, chosen] :
       llvm::reverse(llvm::zip_equal(graph.nodes, plan.nodes))) {
    if (!isFree(node))
      continue;
    if (const Layout *wanted = findWanted(node.slots.back()))
      plan.held[node.slots.back()] = *wanted;
    chosen = follow(node, node.slots.size() - 1, plan.held);
    record(node, chosen);
  }

  for (auto [slot, computed] : llvm::enumerate(plan.computed))
    if (const Layout *wanted = computed.partial ? findWanted(slot) : nullptr)
      plan.held[slot] = *wanted;
}

Plan::Plan(const Graph &graph, const Layouts &propagated)
    : nodes(graph.nodes.size()), computed(propagated), held(propagated) {
  Planner(graph, propagated, *this).run();
}

//===- Propagation.cpp - Derives layouts from those that are known --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A dimension only ever gains axes, so each changes at most once per axis.
// Sweeps alternate: all that follows forwards is settled, in program order,
// before anything goes backwards. Data thus reaches an op before the layout of
// its weights can decide its result.
//
//===----------------------------------------------------------------------===//

#include "Sharding/Propagation.h"

#include "Sharding/Factors.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <set>

namespace mlir::pdev {
#define GEN_PASS_DEF_PROPAGATELAYOUTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
class Propagator {
public:
  Propagator(const Graph &graph, Layouts &layouts)
      : graph(graph), layouts(layouts) {}
  void run();

private:
  void touch(unsigned slot) {
    for (unsigned node : graph.slots[slot].nodes) {
      forwards.insert(node);
      backwards.insert(node);
    }
  }
  void carryTerms(unsigned slot);
  void visit(const Node &node, bool isForward);
  void refine(unsigned slot, const TensorRule &tensor,
              const FactorSplits &splits);

  const Graph &graph;
  Layouts &layouts;
  std::set<unsigned> forwards;
  std::set<unsigned, std::greater<>> backwards;
};
} // namespace

void Propagator::refine(unsigned slot, const TensorRule &tensor,
                        const FactorSplits &splits) {
  Layout &layout = layouts[slot];
  AxisSet before = layout.getSplitAxes() | layout.partial |
                   graph.slots[slot].manualAxes,
          used = before;
  for (auto [index, dim, size] :
       llvm::enumerate(tensor.dims, getShape(tensor.value.getType())))
    if (!(graph.slots[slot].closedDims >> (index % 64) & 1))
      graph.grid.extend(layout.dims[index], splits.getSplit(dim, size), size,
                        used);
  if (used != before)
    touch(slot);
}

void Propagator::visit(const Node &node, bool isForward) {
  const FactorRule &rule = node.rule;
  SmallVector<size_t> operands = rankOperands(rule);
  auto results =
      llvm::to_vector(llvm::seq(rule.numOperands, rule.tensors.size()));
  ArrayRef<size_t> sources = isForward ? operands : results,
                   targets = isForward ? results : operands;
  FactorSplits splits(graph.grid, rule);
  for (size_t index : llvm::concat<const size_t>(sources, targets))
    splits.adopt(rule.tensors[index], layouts[node.slots[index]]);
  if (isForward)
    for (size_t index : operands)
      splits.rescue(rule.tensors[index], layouts[node.slots[index]]);
  for (size_t index : targets)
    refine(node.slots[index], rule.tensors[index], splits);
}

/// Control flow keeps a value partial if all that it is given are, in one
/// layout.
void Propagator::carryTerms(unsigned slot) {
  const Layout *given = nullptr;
  for (unsigned index : graph.slots[slot].nodes) {
    const Node &node = graph.nodes[index];
    if (node.kind != Node::Sink || node.slots.back() != slot ||
        node.slots.front() == slot)
      continue;
    const Layout &source = layouts[node.slots.front()];
    if (!isa<scf::SCFDialect>(node.op->getDialect()) || !source.partial ||
        (given && *given != source))
      return;
    given = &source;
  }
  if (given)
    layouts[slot] = *given;
}

void Propagator::run() {
  for (size_t slot : llvm::seq(layouts.size()))
    carryTerms(slot);
  for (auto [slot, layout] : llvm::enumerate(layouts))
    if (!layout.isWhole())
      touch(slot);
  auto sweep = [&](auto &pending, bool isForward) {
    while (!pending.empty())
      visit(graph.nodes[pending.extract(pending.begin()).value()], isForward);
  };
  while (!forwards.empty()) {
    sweep(forwards, /*isForward=*/true);
    sweep(backwards, /*isForward=*/false);
  }
}

void sharding::propagate(const Graph &graph, Layouts &layouts) {
  Propagator(graph, layouts).run();
}

namespace {
struct PropagateLayouts
    : pdev::impl::PropagateLayoutsPassBase<PropagateLayouts> {
  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation())) {
      Graph graph(function);
      Layouts layouts = graph.readLayouts();
      propagate(graph, layouts);
      for (auto [slot, layout] : llvm::zip_equal(graph.slots, layouts))
        graph.grid.setLayout(slot.value, layout);
    }
  }
};
} // namespace

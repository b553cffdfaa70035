//===- Homes.cpp - The stages of what is outside the layers ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Ops are joined into groups along their values, the largest first, as in
// Kruskal's algorithm. What crosses between stages in the end is thus small.
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Homes.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

namespace {

/// The stages are the first nodes, so each leads its group.
class Groups {
public:
  explicit Groups(unsigned numStages)
      : numStages(numStages), count(numStages), classes(numStages) {}

  unsigned add() {
    classes.grow(++count);
    return count - 1;
  }
  unsigned getLeader(unsigned node) const { return classes.findLeader(node); }
  bool isPlaced(unsigned node) const {
    return classes.findLeader(node) < numStages;
  }
  int64_t getStage(unsigned node) const {
    return isPlaced(node) ? classes.findLeader(node) : 0;
  }
  /// Unless that would join two stages.
  void join(unsigned x, unsigned y) {
    if (!isPlaced(x) || !isPlaced(y))
      classes.join(x, y);
  }

private:
  unsigned numStages, count;
  llvm::IntEqClasses classes;
};

struct Edge {
  double bytes;
  size_t number;
  unsigned from, to;
  bool isScalar, touchesLayer;
};

} // namespace

/// Each op that has no stage joins the nearest one that has.
static void spread(Groups &groups, ArrayRef<Edge> edges) {
  DenseMap<unsigned, SmallVector<unsigned, 2>> neighbours;
  SetVector<unsigned> reached;
  for (const Edge &edge : edges) {
    for (auto [own, other] : {std::pair(groups.getLeader(edge.from), edge.to),
                              {groups.getLeader(edge.to), edge.from}}) {
      neighbours[own].push_back(groups.getLeader(other));
      if (groups.isPlaced(own))
        reached.insert(own);
    }
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    unsigned node = reached[next];
    for (unsigned other : neighbours[node]) {
      groups.join(node, other);
      reached.insert(other);
    }
  }
}

static void joinLargestFirst(Groups &groups, MutableArrayRef<Edge> edges) {
  llvm::sort(edges, [](const Edge &x, const Edge &y) {
    return std::pair(y.bytes, x.number) < std::pair(x.bytes, y.number);
  });
  while (!edges.empty()) {
    ArrayRef<Edge> equals = edges.take_while(
        [&](const Edge &edge) { return edge.bytes == edges.front().bytes; });
    edges = edges.drop_front(equals.size());
    // Scalars join each other first, or the terms of a global norm would be
    // added on one stage after another.
    for (const Edge &edge : equals)
      if (edge.isScalar && !groups.isPlaced(edge.from) &&
          !groups.isPlaced(edge.to))
        groups.join(edge.from, edge.to);
    // An update belongs with its weight, wherever the gradient comes from.
    spread(groups, llvm::filter_to_vector(equals, [](const Edge &edge) {
             return !edge.touchesLayer;
           }));
    spread(groups, equals);
    for (const Edge &edge : equals)
      groups.join(edge.from, edge.to);
  }
}

static bool talksToHost(Operation *op) {
  return op
      ->walk([](Operation *nested) {
        return isa<HostCallOp, PrintOp>(nested) ? WalkResult::interrupt()
                                                : WalkResult::advance();
      })
      .wasInterrupted();
}

void pipelining::chooseHomes(func::FuncOp function, const Dataflow &flow,
                             ArrayRef<std::pair<Value, int64_t>> weights,
                             DenseMap<Operation *, int64_t> &stages) {
  Groups groups(getNumStages(function));
  DenseMap<Value, unsigned> nodes;
  for (Value argument : function.getArguments())
    nodes[argument] = groups.add();
  // One stage does all that the host sees, and so keeps its order.
  unsigned host = groups.add();

  std::vector<Edge> edges;
  SmallVector<std::pair<Operation *, unsigned>> outside;
  auto addEdges = [&](Operation *op, unsigned node) {
    for (Value source : flow.getSources(op)) {
      Operation *maker = source.getDefiningOp();
      if (isa<VariableType>(source.getType()))
        groups.join(nodes.at(source), node);
      else if (nodes.contains(source))
        edges.push_back(
            {flow.getBytes(source), edges.size(), nodes.at(source), node,
             isScalar(source),
             stages.contains(op) || (maker && (isMicrobatchLoop(maker) ||
                                               stages.contains(maker)))});
    }
  };
  for (Operation &op : function.front().without_terminator()) {
    if (isMicrobatchLoop(&op)) {
      auto loop = cast<scf::ForOp>(op);
      for (Operation &nested : loop.getOps())
        if (stages.contains(&nested))
          addEdges(&nested, stages.at(&nested));
      for (auto [result, next] :
           llvm::zip_equal(loop.getResults(), loop.getYieldedValues()))
        nodes[result] = stages.lookup(next.getDefiningOp());
    } else if (!flow.isCopied(&op)) {
      unsigned node = groups.add();
      addEdges(&op, node);
      if (talksToHost(&op))
        groups.join(host, node);
      outside.emplace_back(&op, node);
      for (Value result : op.getResults())
        nodes[result] = node;
    }
  }

  for (BlockArgument argument : function.getArguments())
    if (std::optional<int64_t> stage = getArgumentStage(argument))
      groups.join(nodes.at(argument), *stage);
  for (auto [op, node] : outside)
    if (stages.contains(op))
      groups.join(node, stages.at(op));
  for (auto [weight, stage] : weights)
    groups.join(nodes.at(weight), stage);
  joinLargestFirst(groups, edges);

  for (auto [weight, stage] : weights) {
    if (groups.getStage(nodes.at(weight)) == stage)
      continue;
    emitWarning(weight.getLoc(), "this weight is used on stage ")
        << stage << ", but one op updates it together with those of stage "
        << groups.getStage(nodes.at(weight))
        << ", so it lives there and is sent in each call";
    break;
  }
  for (BlockArgument argument : function.getArguments())
    setArgumentStage(argument, groups.getStage(nodes.at(argument)));
  for (auto [op, node] : outside)
    stages[op] = groups.getStage(node);
}

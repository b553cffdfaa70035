//===- OpOrder.cpp - Reordering a block -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/OpOrder.h"

#include "mlir/IR/Operation.h"

#include <queue>

using namespace mlir;
using namespace mlir::pdev;

OpOrder::OpOrder(Block &block) : block(block) {
  for (Operation &op : llvm::drop_end(block)) {
    indices[&op] = ops.size();
    ops.push_back(&op);
  }
  groups.grow(ops.size());
  for (Operation *op : ops) {
    op->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (indices.contains(operand.getDefiningOp()))
          requireBefore(operand.getDefiningOp(), op);
    });
  }
}

void OpOrder::requireBefore(Operation *first, Operation *second) {
  if (first != second)
    edges.emplace_back(indices.at(first), indices.at(second));
}

void OpOrder::join(Operation *lhs, Operation *rhs) {
  groups.join(indices.at(lhs), indices.at(rhs));
}

SmallVector<Operation *> OpOrder::apply() {
  // Each group is a node, numbered in the order of its first op.
  groups.compress();
  struct Node {
    SmallVector<Operation *, 1> members;
    SmallVector<unsigned> successors;
    unsigned waiting = 0;
  };
  std::vector<Node> nodes(groups.getNumClasses());
  for (auto [index, op] : llvm::enumerate(ops))
    nodes[groups[index]].members.push_back(op);
  for (auto [first, second] : edges) {
    nodes[groups[first]].successors.push_back(groups[second]);
    ++nodes[groups[second]].waiting;
  }

  std::priority_queue<unsigned, std::vector<unsigned>, std::greater<>> ready;
  for (auto [index, node] : llvm::enumerate(nodes))
    if (node.waiting == 0)
      ready.push(index);
  SmallVector<Operation *> order;
  while (!ready.empty()) {
    Node &node = nodes[ready.top()];
    ready.pop();
    llvm::append_range(order, node.members);
    for (unsigned successor : node.successors)
      if (--nodes[successor].waiting == 0)
        ready.push(successor);
  }
  if (order.size() == ops.size()) {
    for (Operation *op : order)
      op->moveBefore(&block.back());
    return {};
  }

  // Every waiting node waits for another, so going backwards ends in a cycle.
  DenseMap<unsigned, unsigned> waitsFor;
  unsigned current = 0;
  for (auto [first, second] : edges)
    if (nodes[groups[first]].waiting != 0)
      waitsFor[current = groups[second]] = groups[first];
  DenseSet<unsigned> seen;
  while (seen.insert(current).second)
    current = waitsFor.at(current);
  SmallVector<Operation *> cycle;
  for (; seen.erase(current); current = waitsFor.at(current))
    llvm::append_range(cycle, nodes[current].members);
  llvm::sort(cycle,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return cycle;
}

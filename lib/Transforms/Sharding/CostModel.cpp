//===- CostModel.cpp - What a choice of layouts costs a device ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/CostModel.h"

#include "ParallelDevice/Transforms/Costs.h"
#include "Sharding/Reshard.h"
#include "Sharding/Strategy.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

// A core of a CPU, in round numbers. Only their ratios matter.
constexpr double flopsPerSecond = 1e11, memoryBytesPerSecond = 2e10;
constexpr double linkBytesPerSecond = 5e9, secondsPerCollective = 1e-6;

CostModel::CostModel(const Graph &graph) : graph(graph) {
  for (const Node &node : graph.nodes)
    flops.push_back(node.kind == Node::Compute ? countFlops(node.op) : 0);
}

static double timeReshard(const Grid &grid, Type type, const Layout &from,
                          const Layout &to) {
  double seconds = 0;
  for (const Step &step : planReshard(grid, type, from, to))
    if (step.kind != ReshardStep::Slice)
      seconds += secondsPerCollective + step.bytes / linkBytesPerSecond;
  return seconds;
}

Estimate CostModel::estimate(const Layouts &propagated) const {
  const Grid &grid = graph.grid;
  Strategy strategy(graph, propagated);
  Estimate total;
  auto getHeldBytes = [&](size_t slot) {
    return graph.slots[slot].isFree
               ? 0
               : grid.getBytes(graph.slots[slot].value.getType(),
                               strategy.held[slot]);
  };
  auto isArgument = [&](size_t slot) { return slot < graph.numArgumentSlots; };
  double live = 0;
  for (size_t slot : llvm::seq(graph.numArgumentSlots))
    live += getHeldBytes(slot);
  total.peakBytes = live;
  // By slot: the last layout that it was resharded to, which the next user may
  // find there.
  std::vector<const Layout *> resharded(graph.slots.size());

  for (auto [index, node, chosen] :
       llvm::enumerate(graph.nodes, strategy.nodes)) {
    double seconds = flops[index] / chosen.numParts / flopsPerSecond,
           touched = 0, copies = 0, freed = 0, least = INFINITY;
    for (auto [place, tensor, slot, layout] :
         llvm::enumerate(node.rule.tensors, node.slots, chosen.layouts)) {
      Type type = tensor.value.getType();
      double bytes = grid.getBytes(type, layout);
      touched += graph.slots[slot].isFree ? 0 : bytes;
      least = std::min(least, bytes);
      if (layout != strategy.held[slot]) {
        copies += bytes;
        if (!tensor.use)
          seconds += timeReshard(grid, type, layout, strategy.held[slot]);
        else if (const Layout *last = std::exchange(resharded[slot], &layout);
                 !last || *last != layout)
          seconds += timeReshard(grid, type, strategy.held[slot], layout);
      }
      if (isArgument(slot) ||
          llvm::is_contained(ArrayRef(node.slots).take_front(place), slot))
        continue;
      live += graph.slots[slot].nodes.front() == index ? getHeldBytes(slot) : 0;
      freed +=
          graph.slots[slot].nodes.back() == index && node.kind != Node::Return
              ? getHeldBytes(slot)
              : 0;
    }
    // A slice or a reshape touches no more than its smallest tensor.
    if (node.kind == Node::Compute)
      seconds += (isa<OffsetSizeAndStrideOpInterface>(node.op) ? least
                  : node.rule.getOperands().size() == 1 &&
                          node.rule.tensors.front().isAddend
                      ? 0
                      : touched) /
                 memoryBytesPerSecond;
    if (chosen.communicates)
      seconds += secondsPerCollective + least / linkBytesPerSecond;
    total.seconds += seconds * node.runs;
    total.peakBytes = std::max(total.peakBytes, live + copies);
    live -= freed;
  }
  return total;
}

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
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static double getElementBits(Value value) {
  Type element = getElementTypeOrSelf(getValueType(value.getType()));
  return element.isIntOrFloat() ? std::max(element.getIntOrFloatBitWidth(), 8U)
                                : 64;
}

/// Whether code generation folds the op into the contraction that uses it.
static bool isFoldedView(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
  return structured.getNumDpsInputs() == 1 &&
         structured.getNumDpsInits() == 1 &&
         structured.getNumReductionLoops() == 0 &&
         llvm::all_of(
             structured.getBlock()->without_terminator(), [](Operation &inner) {
               return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                          arith::SIToFPOp, arith::UIToFPOp>(inner);
             });
}

CostModel::CostModel(const Graph &graph)
    : graph(graph), views(graph.slots.size()), storedShare(graph.slots.size()) {
  std::fill_n(storedShare.begin(), graph.numArgumentSlots, 1);
  for (const Node &node : graph.nodes) {
    auto structured = dyn_cast<linalg::LinalgOp>(node.op);
    bool computes = node.kind == Node::Compute,
         sumsProducts =
             structured && linalg::isaContractionOpInterface(structured);
    isContraction.push_back(computes &&
                            (sumsProducts || isa<ConvolutionOp>(node.op)));
    double flops = computes ? countFlops(node.op) : 0;
    // Integers are mostly widened bytes, which multiply four at a time.
    if (sumsProducts && flops == 0 && !structured.hasDynamicShape())
      flops = llvm::product_of(structured.getStaticLoopRanges(), 0.5);
    arithmeticSeconds.push_back(flops / flopsPerSecond);

    if (!computes || node.rule.numOperands == 0 ||
        node.rule.getResults().size() != 1 ||
        storedShare[node.slots.front()] == 0 || !isFoldedView(node.op))
      continue;
    views[node.slots.back()] = &node;
    storedShare[node.slots.back()] =
        storedShare[node.slots.front()] *
        getElementBits(node.rule.tensors.front().value) /
        getElementBits(node.rule.tensors.back().value);
  }
}

static double timeReshard(const Grid &grid, Type type, const Layout &from,
                          const Layout &to) {
  double seconds = 0;
  for (const Step &step : planReshard(grid, type, from, to))
    if (step.communicates())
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
    double seconds = 0, stored = 0, touched = 0, copies = 0, freed = 0,
           least = INFINITY;
    for (auto [place, tensor, slot, layout] :
         llvm::enumerate(node.rule.tensors, node.slots, chosen.layouts)) {
      Type type = tensor.value.getType();
      double bytes = grid.getBytes(type, layout);
      touched += graph.slots[slot].isFree ? 0 : bytes;
      stored += bytes * storedShare[slot];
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
    // A slice or a reshape touches no more than its smallest tensor. Weights
    // arrive from memory while the arithmetic goes on.
    bool isSlice = isa<OffsetSizeAndStrideOpInterface>(node.op);
    if (node.kind == Node::Compute &&
        (node.slots.empty() || views[node.slots.back()] != &node) &&
        (isSlice || node.rule.getOperands().size() != 1 ||
         !node.rule.tensors.front().isAddend))
      seconds += (isSlice ? least : touched) / cacheBytesPerSecond +
                 std::max(arithmeticSeconds[index] / chosen.numParts,
                          (isSlice ? std::min(least, stored) : stored) /
                              memoryBytesPerSecond);
    if (chosen.communicates)
      seconds += secondsPerCollective + least / linkBytesPerSecond;
    total.seconds += seconds * node.runs;
    total.peakBytes = std::max(total.peakBytes, live + copies);
    live -= freed;
  }
  return total;
}

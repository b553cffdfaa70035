//===- ChooseLayouts.cpp - Layouts for the arguments, by their cost -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A greedy search adds one axis to one argument at a time, or to the weights of
// every other layer at once. Each candidate is
// propagated and planned as the later passes will, so the estimate is of the
// program that they produce.
//
//===----------------------------------------------------------------------===//

#include "Sharding/CostModel.h"
#include "Sharding/Propagation.h"
#include "Sharding/Strategy.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
/// An axis for a dimension of an argument.
struct Move {
  unsigned slot;
  size_t dim;
  Axis axis;
};

struct Choice {
  /// By slot: the layouts that were chosen.
  std::map<unsigned, Layout> seeds;
  Layouts layouts;
  Estimate estimate;
};

class Search {
public:
  Search(func::FuncOp function, double memoryLimit);
  Estimate run();
  /// Of the function as it is now, with the layouts that it has.
  Estimate estimate() { return evaluate({}, {}).estimate; }
  /// The values that several ops each fetch a slice of.
  SmallVector<Value> findSlicedValues() const;

private:
  Choice evaluate(const Choice &base, ArrayRef<Move> moves);
  double getExcess(const Choice &choice) const {
    return memoryLimit > 0
               ? std::max(choice.estimate.peakBytes / memoryLimit - 1, 0.0)
               : 0;
  }
  /// The moves that leave no device without a piece of this argument.
  SmallVector<Move> getMoves(unsigned slot) const;
  /// The move that splits the outputs of a layer by way of its weight.
  std::optional<Move> getColumnMove(const Node &node, Axis axis) const;
  /// Tensor parallelism, which no single move leads to.
  SmallVector<Move> getLayerMoves(Axis axis) const;
  /// With `keepsMemory`, no move may go further beyond the limit.
  bool takeBestMove(bool keepsMemory);
  void improveTime(bool keepsMemory) {
    for (int round = 0; round <= 2 * graph.grid.getNumAxes(); ++round)
      if (!takeBestMove(keepsMemory))
        return;
  }
  void fitMemory();

  Graph graph;
  CostModel model;
  Layouts given;
  double memoryLimit;
  /// The slots of the arguments that have no layout, the largest first.
  SmallVector<unsigned> open;
  Choice best;
};
} // namespace

Search::Search(func::FuncOp function, double memoryLimit)
    : graph(function), model(graph), given(graph.readLayouts()),
      memoryLimit(memoryLimit) {
  for (BlockArgument argument : function.getArguments())
    if (hasLayout(argument.getType()) &&
        !graph.slots[graph.getSlot(argument)].closedDims)
      open.push_back(graph.getSlot(argument));
  auto getBytes = [&](unsigned slot) {
    return graph.grid.getBytes(graph.slots[slot].value.getType(), given[slot]);
  };
  llvm::sort(open, [&](unsigned a, unsigned b) {
    return std::pair(getBytes(b), a) < std::pair(getBytes(a), b);
  });
}

Choice Search::evaluate(const Choice &base, ArrayRef<Move> moves) {
  Choice choice{base.seeds, given, {}};
  for (Move move : moves) {
    Split &split = choice.seeds.try_emplace(move.slot, base.layouts[move.slot])
                       .first->second.dims[move.dim];
    split.axes.push_back(move.axis);
    split = graph.grid.normalize(
        split, getShape(graph.slots[move.slot].value.getType())[move.dim]);
  }
  for (unsigned slot : open)
    graph.slots[slot].closedDims =
        choice.seeds.contains(slot) ? ~uint64_t{0} : 0;
  for (const auto &[slot, layout] : choice.seeds)
    choice.layouts[slot] = layout;
  propagate(graph, choice.layouts);
  choice.estimate = model.estimate(choice.layouts);
  return choice;
}

SmallVector<Move> Search::getMoves(unsigned slot) const {
  SmallVector<Move> moves;
  const Layout &layout = best.layouts[slot];
  for (auto [dim, size] :
       llvm::enumerate(getShape(graph.slots[slot].value.getType())))
    for (Axis axis : llvm::seq(graph.grid.getNumAxes()))
      if (!(layout.getSplitAxes() & toSet(axis)) &&
          size > graph.grid.getCount(layout.dims[dim].axes))
        moves.push_back({slot, dim, axis});
  return moves;
}

std::optional<Move> Search::getColumnMove(const Node &node, Axis axis) const {
  auto findDim = [](const TensorRule &tensor,
                    int factor) -> std::optional<size_t> {
    const DimRule *dim = llvm::find_if(
        tensor.dims, [&](DimRule each) { return each.factor == factor; });
    return factor != DimRule::none && dim != tensor.dims.end()
               ? std::optional<size_t>(dim - tensor.dims.begin())
               : std::nullopt;
  };
  // A weight is the second operand, and its first free dimension may be heads.
  for (auto [index, column] : llvm::enumerate(node.rule.tensors[1].dims)) {
    if (!findDim(node.rule.tensors.back(), column.factor) ||
        findDim(node.rule.tensors[0], column.factor) || !column.isTied())
      continue;
    unsigned slot = node.slots[1];
    std::optional<size_t> dim = index;
    for (const Node *view; dim && (view = model.getViewOf(slot));
         slot = view->slots.front())
      dim = findDim(view->rule.tensors.front(),
                    view->rule.tensors.back().dims[*dim].factor);
    if (!dim || slot >= graph.numArgumentSlots)
      continue;
    for (Move move : getMoves(slot))
      if (move.dim == *dim && move.axis == axis)
        return move;
  }
  return std::nullopt;
}

/// A layer whose input is whole gets its outputs split. The next one then finds
/// its inputs split, and adds up to a whole output again.
SmallVector<Move> Search::getLayerMoves(Axis axis) const {
  SmallVector<Move> moves;
  BitVector isSplit(graph.slots.size()), canMove(graph.slots.size());
  for (unsigned slot : open)
    canMove.set(slot);
  for (auto [index, node] : llvm::enumerate(graph.nodes)) {
    ArrayRef<unsigned> operands =
        ArrayRef(node.slots).take_front(node.rule.numOperands);
    bool splits = llvm::any_of(
        operands, [&](unsigned slot) { return isSplit.test(slot); });
    if (std::optional<Move> move = model.multiplies(index)
                                       ? getColumnMove(node, axis)
                                       : std::nullopt) {
      splits = !splits;
      if (splits && canMove.test(move->slot))
        moves.push_back(*move);
      canMove.reset(move->slot);
    } else if (!model.multiplies(index) &&
               llvm::any_of(node.rule.factors, [](const Factor &factor) {
                 return factor.isReduced;
               })) {
      // A statistic of the features, such as a quantization's scale.
      splits = false;
    }
    for (unsigned slot : ArrayRef(node.slots).drop_front(operands.size()))
      isSplit[slot] = splits;
  }
  return moves;
}

bool Search::takeBestMove(bool keepsMemory) {
  // The rows of the inputs come first: they may be small, and still carry all
  // the work.
  SmallVector<Move> moves, others;
  for (unsigned slot : open)
    for (Move move : getMoves(slot))
      (llvm::all_of(
           getShape(graph.slots[slot].value.getType()).take_front(move.dim),
           [](int64_t size) { return size == 1; }) &&
               !isa<VariableType>(graph.slots[slot].value.getType())
           ? moves
           : others)
          .push_back(move);
  // This bounds the time of a round, however large the program is.
  size_t most = std::clamp<size_t>(100'000 / (graph.nodes.size() + 1), 4, 64);
  moves.truncate(std::min(moves.size(), most));
  llvm::append_range(moves, ArrayRef(others).take_front(most));

  // The model is too rough for a smaller gain to be worth a more involved plan.
  constexpr double leastGain = 0.98;
  std::optional<Choice> next;
  auto candidates = llvm::map_to_vector(
      moves, [](Move move) { return SmallVector<Move>{move}; });
  AxisSet used = 0;
  for (const Layout &layout : llvm::make_second_range(best.seeds))
    used |= layout.getSplitAxes();
  for (Axis axis : llvm::seq(graph.grid.getNumAxes()))
    if (SmallVector<Move> layers = getLayerMoves(axis);
        layers.size() > 1 && !(used & toSet(axis)))
      candidates.push_back(layers);
  for (ArrayRef<Move> candidate : candidates)
    if (Choice choice = evaluate(best, candidate);
        choice.estimate.seconds <
            leastGain * (next ? *next : best).estimate.seconds &&
        (!keepsMemory || getExcess(choice) <= getExcess(best)))
      next = std::move(choice);
  if (next)
    best = std::move(*next);
  return next.has_value();
}

/// Splits the largest arguments further, twice as many each time.
void Search::fitMemory() {
  for (size_t first = 0, count = 1; getExcess(best) > 0 && first < open.size();
       first += count, count *= 2) {
    SmallVector<Move> moves;
    for (unsigned slot : ArrayRef(open).drop_front(first).take_front(count)) {
      ArrayRef<int64_t> shape = getShape(graph.slots[slot].value.getType());
      SmallVector<Move> own = getMoves(slot);
      if (own.empty())
        continue;
      size_t longest = llvm::max_element(own, [&](Move a, Move b) {
                         return shape[a.dim] < shape[b.dim];
                       })->dim;
      llvm::copy_if(own, std::back_inserter(moves),
                    [&](Move move) { return move.dim == longest; });
    }
    if (Choice choice = evaluate(best, moves);
        choice.estimate.peakBytes < best.estimate.peakBytes)
      best = std::move(choice);
  }
}

Estimate Search::run() {
  Choice start = best = evaluate(best, {});
  improveTime(/*keepsMemory=*/false);
  if (getExcess(best) > 0) {
    // Splitting the weights of the fastest plan gives sharded data parallelism,
    // and starting from the weights tensor parallelism.
    fitMemory();
    Choice first = std::exchange(best, start);
    fitMemory();
    improveTime(/*keepsMemory=*/true);
    fitMemory();
    auto rank = [&](const Choice &choice) {
      return std::pair(getExcess(choice), choice.estimate.seconds);
    };
    if (rank(first) <= rank(best))
      best = std::move(first);
  }
  for (const auto &[slot, layout] : best.seeds)
    graph.grid.setLayout(graph.slots[slot].value, layout);
  return best.estimate;
}

SmallVector<Value> Search::findSlicedValues() const {
  Strategy strategy(graph, best.layouts);
  llvm::MapVector<Value, unsigned> fetches;
  for (auto [node, chosen] : llvm::zip_equal(graph.nodes, strategy.nodes))
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(node.op);
        slice && chosen.communicates)
      ++fetches[slice.getSource()];
  fetches.remove_if([](auto entry) { return entry.second < 2; });
  return llvm::to_vector(fetches.keys());
}

static void chooseLayouts(func::FuncOp function, double memoryLimit) {
  Search search(function, memoryLimit);
  Estimate chosen = search.run();

  // One all-gather may cost less than a fetch for each slice, as with the gates
  // of a recurrent cell.
  SmallVector<ConstrainOp> gathers;
  for (Value value : search.findSlicedValues()) {
    OpBuilder builder(function);
    builder.setInsertionPointAfterValue(value);
    gathers.push_back(ConstrainOp::create(
        builder, value.getLoc(), value,
        LayoutAttr::get(builder.getContext(), {}), nullptr));
    value.replaceUsesWithIf(gathers.back(), [](OpOperand &use) {
      return isa<tensor::ExtractSliceOp>(use.getOwner());
    });
  }
  if (gathers.empty())
    return;
  if (Estimate other = Search(function, memoryLimit).estimate();
      other.seconds < chosen.seconds &&
      (memoryLimit == 0 || other.peakBytes <= memoryLimit))
    return;
  for (ConstrainOp gather : gathers) {
    gather.replaceAllUsesWith(gather.getInput());
    gather.erase();
  }
}

static bool hasLayouts(func::FuncOp function) {
  return llvm::any_of(llvm::seq(function.getNumArguments()),
                      [&](unsigned index) {
                        return function.getArgAttr(
                                   index, PdevDialect::layoutAttrName) !=
                               nullptr;
                      }) ||
         function
             .walk([](Operation *op) {
               return isa<ConstrainOp, ManualOp>(op) ? WalkResult::interrupt()
                                                     : WalkResult::advance();
             })
             .wasInterrupted();
}

namespace {
struct ChooseLayouts : pdev::impl::ChooseLayoutsPassBase<ChooseLayouts> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      if (always || !hasLayouts(function))
        chooseLayouts(function, static_cast<double>(memoryLimit));
  }
};
} // namespace

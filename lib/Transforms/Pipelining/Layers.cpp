//===- Layers.cpp - The layers of a forward and backward pass -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Nothing in a program says which ops are gradients. Here the forward pass is
// all that leads to the first use of some weight, and each of its ops has a
// position. Every later op takes the position of what it reads from that pass.
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Layers.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Transforms/Costs.h"
#include "Pipelining/BatchAnalysis.h"
#include "Sharding/CostModel.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"
#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

namespace {

class LayerFinder {
public:
  LayerFinder(const Dataflow &flow, const SetVector<Operation *> &ops,
              ValueRange batch)
      : flow(flow), ops(ops), batch(llvm::from_range, batch) {}

  FailureOr<Layers> run();

private:
  bool isInside(Value value) const;
  Value getLargest(ArrayRef<Value> values) const;
  /// The argument, constant or slice of one that `value` is made from without
  /// any data, or null.
  Value getWeight(Value value);
  /// What the sources of `op` stand for: weights, and what the forward pass
  /// has.
  SmallVector<Value> getHeld(Operation *op);

  void findFirstUses();
  LogicalResult orderForward();
  DenseMap<Operation *, int64_t> findLowestPositions();
  void placeBackward(Operation *op, int64_t lowest, bool isLast);
  std::vector<double> countCrossingBytes();
  Layers summarize();

  const Dataflow &flow;
  const SetVector<Operation *> &ops;
  DenseSet<Value> batch;
  DenseMap<Value, Value> weights;
  /// With the weights that each is the first to use.
  DenseMap<Operation *, SmallVector<Value, 1>> firstUses;
  /// Those ops and all that follow from them.
  DenseSet<Operation *> weighted;
  /// The ops that those need, by position.
  std::vector<Operation *> forward;
  DenseMap<Operation *, Place> positions;
  /// The positions that compute or use a value in the forward pass, in order.
  DenseMap<Value, SmallVector<int64_t, 2>> holders;
};

} // namespace

bool LayerFinder::isInside(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument ? batch.contains(value) ||
                        isMicrobatchLoop(argument.getOwner()->getParentOp())
                  : ops.contains(value.getDefiningOp());
}

Value LayerFinder::getLargest(ArrayRef<Value> values) const {
  return *llvm::max_element(values, [&](Value x, Value y) {
    return flow.getBytes(x) < flow.getBytes(y);
  });
}

Value LayerFinder::getWeight(Value value) {
  SmallVector<Value> path;
  while (value && !weights.contains(value) && !isInside(value)) {
    path.push_back(value);
    Operation *op = value.getDefiningOp();
    if (!isLargeEnoughForWeight(value)) {
      value = {};
    } else if (!op || isa<arith::ConstantOp, tensor::ExtractSliceOp>(op)) {
      weights[value] = value;
    } else {
      SmallVector<Value, 2> sources = flow.getSources(op);
      value = sources.empty() ? Value() : getLargest(sources);
    }
  }
  Value weight = weights.lookup(value);
  for (Value step : path)
    weights[step] = weight;
  return weight;
}

SmallVector<Value> LayerFinder::getHeld(Operation *op) {
  SmallVector<Value> held;
  for (Value source : flow.getSources(op))
    if (Value weight = getWeight(source); holders.contains(weight))
      held.push_back(weight);
    else if (holders.contains(source))
      held.push_back(source);
  return held;
}

void LayerFinder::findFirstUses() {
  DenseSet<Value> seen;
  for (Operation *op : ops) {
    SmallVector<Value> own;
    bool hasData = false;
    for (Value source : flow.getSources(op)) {
      if (Value weight = getWeight(source))
        own.push_back(weight);
      else
        hasData |= isInside(source);
      if (weighted.contains(source.getDefiningOp()))
        weighted.insert(op);
    }
    if (hasData) {
      for (Value weight : own) {
        if (seen.insert(weight).second) {
          firstUses[op].push_back(weight);
          weighted.insert(op);
        }
      }
    } else if (!own.empty() && !isa<tensor::ExtractSliceOp>(op)) {
      for (Value result : op->getResults())
        weights[result] = getLargest(own);
    }
  }
}

static std::optional<int64_t> getRequest(Value weight) {
  auto argument = dyn_cast<BlockArgument>(weight);
  return argument ? getArgumentStage(argument) : std::nullopt;
}

/// In the order of the program, except that what the user has put on a later
/// stage goes later.
LogicalResult LayerFinder::orderForward() {
  DenseSet<Operation *> needed(llvm::from_range,
                               llvm::make_first_range(firstUses));
  for (Operation *op : llvm::reverse(ops))
    if (needed.contains(op))
      for (Value source : flow.getSources(op))
        if (weighted.contains(source.getDefiningOp()))
          needed.insert(source.getDefiningOp());

  DenseMap<Operation *, int64_t> earliest;
  for (Operation *op : ops) {
    if (!needed.contains(op))
      continue;
    int64_t stage = 0;
    for (Value source : flow.getSources(op))
      stage = std::max(stage, earliest.lookup(source.getDefiningOp()));
    for (Value weight : firstUses.lookup(op))
      stage = std::max(stage, getRequest(weight).value_or(0));
    for (Value weight : firstUses.lookup(op))
      if (getRequest(weight).value_or(stage) < stage)
        return emitError(op->getLoc(),
                         "stages are consecutive, and this op needs stage ")
               << stage << ", but its argument "
               << cast<BlockArgument>(weight).getArgNumber() << " is on stage "
               << *getRequest(weight);
    earliest[op] = stage;
    forward.push_back(op);
  }
  llvm::sort(forward, [&](Operation *x, Operation *y) {
    return earliest.at(x) != earliest.at(y) ? earliest.at(x) < earliest.at(y)
                                            : x->isBeforeInBlock(y);
  });

  for (auto [position, op] : llvm::enumerate(forward)) {
    auto here = static_cast<int64_t>(position);
    positions[op] = {here, false};
    for (Value source : flow.getSources(op))
      if (Value weight = getWeight(source); weight || isInside(source))
        holders[weight ? weight : source].push_back(here);
    for (Value result : op->getResults())
      holders[result].push_back(here);
  }
  return success();
}

/// A gradient cannot leave a layer while it has yet to meet that layer's
/// weight. That also keeps the second use of a tied weight where its data is.
DenseMap<Operation *, int64_t> LayerFinder::findLowestPositions() {
  DenseMap<Operation *, int64_t> lowest;
  for (Operation *op : llvm::reverse(ops)) {
    int64_t own = lowest.lookup(op);
    for (Value held : getHeld(op))
      if (!isInside(held))
        own = std::max(own, holders[held].front());
    lowest[op] = own;
    for (Value source : flow.getSources(op))
      if (Operation *before = source.getDefiningOp())
        lowest[before] = std::max(lowest.lookup(before), own);
  }
  return lowest;
}

/// It goes to the largest weight or activation that it reads. With neither it
/// stays with its operands, unless it `isLast`, as the gradient of a bias is.
/// Then it joins their other users.
void LayerFinder::placeBackward(Operation *op, int64_t lowest, bool isLast) {
  int64_t highest = std::ssize(forward) - 1;
  std::optional<int64_t> wanted;
  for (Value source : flow.getSources(op)) {
    Place place = positions.lookup(source.getDefiningOp());
    if (!place.isBackward)
      continue;
    highest = std::min(highest, place.index);
    for (Operation *user : source.getUsers())
      if (Place other = positions.lookup(user); isLast && other.isBackward)
        wanted = std::max(wanted.value_or(0), other.index);
  }
  if (SmallVector<Value> held = getHeld(op); !held.empty()) {
    ArrayRef<int64_t> own = holders[getLargest(held)];
    const int64_t *above = llvm::upper_bound(own, highest);
    wanted = above == own.begin() ? highest : above[-1];
  }
  positions[op] = {
      std::min(std::max(wanted.value_or(highest), lowest), highest), true};
}

/// By position: what crosses the border before it. A value that has gone to a
/// position in the forward pass is still there in the backward pass.
std::vector<double> LayerFinder::countCrossingBytes() {
  llvm::MapVector<Value, std::pair<int64_t, int64_t>> spans;
  for (Operation *op : ops) {
    for (Value source : flow.getSources(op)) {
      auto from = positions.find(source.getDefiningOp()),
           to = positions.find(op);
      if (from == positions.end() || to == positions.end())
        continue;
      auto &[low, high] =
          spans.try_emplace(source, from->second.index, from->second.index)
              .first->second;
      low = std::min(low, to->second.index);
      high = std::max(high, to->second.index);
    }
  }
  std::vector<double> bytes(forward.size() + 1);
  for (auto [value, span] : spans) {
    bytes[span.first + 1] += flow.getBytes(value);
    bytes[span.second + 1] -= flow.getBytes(value);
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

static double estimateSeconds(const Dataflow &flow, Operation *op) {
  double bytes = 0, parts = 1;
  for (Value value :
       llvm::concat<Value>(flow.getSources(op), op->getResults())) {
    double own = flow.getBytes(value);
    bytes += own;
    if (own > 0)
      parts = std::max(
          parts, flow.grid.getBytes(value.getType(),
                                    Layout(getShape(value.getType()).size())) /
                     own);
  }
  // A lookup touches little of its table.
  if (isa<GatherOp>(op))
    bytes = 2 * flow.getBytes(op->getResult(0));
  return countFlops(op) / parts / flopsPerSecond + bytes / cacheBytesPerSecond;
}

/// With its gradient and two moments. What is only added, such as labels, may
/// have none, and else is small.
constexpr double copiesOfWeight = 4;

/// A layer starts where the least crosses, since the last one's weight.
Layers LayerFinder::summarize() {
  std::vector<double> crossing = countCrossingBytes();
  Layers found;
  std::vector<int64_t> layerAt(forward.size());
  size_t start = 0;
  for (auto [position, op] : llvm::enumerate(forward)) {
    // Among equals the last, so that an activation stays with its layer.
    if (start > position || crossing[position] <= crossing[start])
      start = position;
    layerAt[position] = std::ssize(found.layers) - 1;
    SmallVector<Value, 1> own = firstUses.lookup(op);
    // A layer that shares its weight can still be on another stage.
    bool isShared = own.empty() && multiplies(op);
    for (Value held : isShared ? getHeld(op) : SmallVector<Value>())
      if (!isInside(held))
        own.push_back(held);
    if (own.empty())
      continue;
    for (size_t at : llvm::seq_inclusive(start, position))
      layerAt[at] = std::ssize(found.layers);
    Layer &layer = found.layers.emplace_back(
        Layer{.weight = own.front(), .crossingBytes = crossing[start]});
    for (Value weight : own) {
      if (isShared)
        break;
      layer.weightBytes +=
          flow.getBytes(weight) *
          (multiplies(op) || isa<GatherOp>(op) ? copiesOfWeight : 1);
      layer.request = layer.request ? layer.request : getRequest(weight);
    }
    start = position + 1;
  }

  DenseSet<Value> kept;
  for (Operation *op : ops) {
    if (!positions.contains(op))
      continue;
    Place place = positions[op];
    place.index = layerAt[place.index];
    found.places[op] = place;
    Layer &layer = found.layers[place.index];
    layer.seconds += estimateSeconds(flow, op);
    for (Value held : getHeld(op))
      if (place.isBackward && isInside(held) && kept.insert(held).second)
        layer.keptBytes += flow.getBytes(held);
  }
  return found;
}

FailureOr<Layers> LayerFinder::run() {
  findFirstUses();
  if (failed(orderForward()))
    return failure();
  DenseMap<Operation *, int64_t> lowest = findLowestPositions();
  SetVector<Operation *> last;
  for (Operation *op : ops) {
    if (!weighted.contains(op) || positions.contains(op))
      continue;
    SmallVector<Value, 2> sources = flow.getSources(op);
    bool sumsRows = lowest[op] == 0 && getHeld(op).empty() &&
                    op->getNumResults() == 1 && sources.size() == 1 &&
                    flow.getBytes(op->getResult(0)) < flow.getBytes(sources[0]);
    if (sumsRows || llvm::any_of(sources, [&](Value source) {
          return last.contains(source.getDefiningOp());
        }))
      last.insert(op);
    else
      placeBackward(op, lowest[op], /*isLast=*/false);
  }
  for (Operation *op : last)
    placeBackward(op, lowest[op], /*isLast=*/true);
  return summarize();
}

FailureOr<Layers> pipelining::findLayers(const Dataflow &flow,
                                         const SetVector<Operation *> &ops,
                                         ValueRange batch) {
  return LayerFinder(flow, ops, batch).run();
}

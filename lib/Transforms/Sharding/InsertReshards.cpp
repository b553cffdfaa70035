//===- InsertReshards.cpp - Gives each op the layouts that it needs -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Reshard.h"
#include "Sharding/Strategy.h"
#include "Utils/PassDetail.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_INSERTRESHARDSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

namespace {
class Inserter {
public:
  explicit Inserter(func::FuncOp function)
      : graph(function), grid(graph.grid),
        strategy(graph, graph.readLayouts()) {}
  /// Returns the number of reshards.
  unsigned run();

private:
  /// A value in one layout.
  struct Version {
    Value value;
    Layout layout;
    /// `gatheredBytes` at its last use.
    double lastUse;
  };

  Value reshard(OpBuilder &builder, Location loc, Value value,
                const Layout &layout, const Twine &cause);
  void provide(const Node &node, const NodeStrategy &chosen, size_t index);
  std::optional<std::string> explainGather(const Node &node,
                                           const NodeStrategy &chosen,
                                           size_t index) const;
  std::string explain(const Node &node, const NodeStrategy &chosen,
                      size_t index) const;
  void combine(const Node &node, size_t index);

  Graph graph;
  const Grid &grid;
  Strategy strategy;
  /// The first is the one that the strategy holds.
  DenseMap<Value, SmallVector<Version, 1>> versions;
  /// The values whose gather has had a warning.
  DenseSet<Value> reported;
  /// Of all gathered arguments so far.
  double gatheredBytes = 0;
  unsigned count = 0;
};
} // namespace

Value Inserter::reshard(OpBuilder &builder, Location loc, Value value,
                        const Layout &layout, const Twine &cause) {
  auto op = ConstrainOp::create(builder, loc, value, grid.write(layout),
                                grid.getMesh().getRef());
  op->setAttr(PdevDialect::causeAttrName, builder.getStringAttr(cause));
  ++count;
  return op;
}

/// Why an operand is gathered, unless the layouts ask for that: a constraint or
/// a variable is whole, or the op stays split as its other tensors are, like a
/// product of split data and split weights.
std::optional<std::string> Inserter::explainGather(const Node &node,
                                                   const NodeStrategy &chosen,
                                                   size_t index) const {
  const TensorRule &tensor = node.rule.tensors[index];
  const Layout &wanted = chosen.layouts[index],
               &held = strategy.held[node.slots[index]];
  if (isa<AssignVariableOp, ConstrainOp, HostCallOp, PrintOp>(node.op) ||
      node.cut || grid.getBytes(tensor.value.getType(), wanted) == 0)
    return std::nullopt;
  bool staysSplit = llvm::any_of(chosen.layouts, [](const Layout &layout) {
    return layout.getSplitAxes() != 0;
  });
  for (auto [dim, own, split] : llvm::enumerate(tensor.dims, held.dims)) {
    AxisSet lost = toSet(split.axes) & ~wanted.getSplitAxes();
    bool mustBeWhole = own.factor == DimRule::none && !own.isShifted;
    if (!lost || (staysSplit && !mustBeWhole))
      continue;
    if (node.kind != Node::Compute)
      return llvm::formatv("control flow carries a value as {0}, so one that "
                           "is split as {1} is gathered",
                           grid.describe(wanted), grid.describe(held));
    bool isDynamic =
        llvm::any_of(node.rule.tensors, [](const TensorRule &other) {
          return ShapedType::isDynamicShape(getShape(other.value.getType()));
        });
    return llvm::formatv("no rule lets {0}{1} keep dimension {2} of its "
                         "operand split, so the operand is gathered",
                         node.op->getName(),
                         isDynamic ? ", whose sizes depend on the data," : "",
                         dim);
  }
  return std::nullopt;
}

std::string Inserter::explain(const Node &node, const NodeStrategy &chosen,
                              size_t index) const {
  StringRef need = node.kind == Node::Compute  ? "the op needs"
                   : node.kind == Node::Return ? "the result has"
                   : node.cut                  ? "the manual computation has"
                   : isa<AssignVariableOp>(node.op)
                       ? "the variable has"
                       : "control flow carries it as";
  return llvm::formatv("an operand is split as {0}, and {1} {2}",
                       grid.describe(strategy.held[node.slots[index]]), need,
                       grid.describe(chosen.layouts[index]));
}

void Inserter::provide(const Node &node, const NodeStrategy &chosen,
                       size_t index) {
  const TensorRule &tensor = node.rule.tensors[index];
  const Layout &wanted = chosen.layouts[index],
               &held = strategy.held[node.slots[index]];
  auto &known = versions[tensor.value];
  if (known.empty())
    known.push_back({tensor.value, held, 0});

  // To keep every gathered weight for its next use would undo what splitting
  // them saves.
  Type type = tensor.value.getType();
  double bytes = grid.getBytes(type, wanted);
  bool isGatheredWeight = node.slots[index] < graph.numArgumentSlots &&
                          bytes > grid.getBytes(type, held);
  Version *best = nullptr;
  double least = INFINITY;
  for (Version &version : known) {
    if (!version.value.getParentRegion()->isAncestor(
            node.op->getParentRegion()) ||
        (isGatheredWeight && &version != known.begin() &&
         gatheredBytes - version.lastUse >= bytes))
      continue;
    double cost = 0;
    for (const Step &step : planReshard(grid, type, version.layout, wanted))
      cost += step.bytes + 1;
    if (cost < least) {
      best = &version;
      least = cost;
    }
  }

  // Also if another op has gathered the value, which it may have done silently.
  std::optional<std::string> gather = explainGather(node, chosen, index);
  if (gather && reported.insert(tensor.value).second)
    emitWarning(node.op->getLoc(), *gather);

  if (best->layout != wanted && !isa<ConstrainOp>(node.op)) {
    // Outside the loops that do not compute the value, but inside a branch,
    // which may not run.
    Operation *before = node.op;
    while (before->getBlock() != best->value.getParentBlock() &&
           isa<LoopLikeOpInterface>(before->getParentOp()))
      before = before->getParentOp();
    OpBuilder builder(before);
    std::string cause = gather ? *gather : explain(node, chosen, index);
    Value value =
        reshard(builder, node.op->getLoc(), best->value, wanted, cause);
    best = &known.emplace_back(Version{value, wanted, 0});
    gatheredBytes += isGatheredWeight ? bytes : 0;
  }
  best->lastUse = gatheredBytes;
  tensor.use->set(best->value);
}

void Inserter::combine(const Node &node, size_t index) {
  Value result = node.rule.tensors[index].value;
  const Layout &computed = strategy.computed[node.slots[index]],
               &held = strategy.held[node.slots[index]];
  grid.setLayout(result, computed);
  if (computed == held || result.use_empty())
    return;
  OpBuilder builder(result.getContext());
  builder.setInsertionPointAfter(node.op);
  std::string cause = llvm::formatv(
      "the op takes a {0} along a dimension that is split over {1}",
      stringifyReduction(computed.reduction),
      grid.describe(toList(computed.partial)));
  versions[result].push_back(
      {reshard(builder, node.op->getLoc(), result, held, cause), held, 0});
}

unsigned Inserter::run() {
  for (auto [node, chosen] : llvm::zip_equal(graph.nodes, strategy.nodes)) {
    for (size_t index : llvm::seq(node.rule.numOperands))
      provide(node, chosen, index);
    if (node.kind == Node::Compute)
      for (size_t index : llvm::seq(node.rule.numOperands, node.slots.size()))
        combine(node, index);
    if (auto constraint = dyn_cast<ConstrainOp>(node.op);
        constraint && !constraint->hasAttr(PdevDialect::causeAttrName))
      constraint->setAttr(
          PdevDialect::causeAttrName,
          StringAttr::get(constraint.getContext(),
                          "the program asks for the layout " +
                              grid.describe(chosen.layouts.front())));
  }
  return count;
}

namespace {
struct InsertReshards : pdev::impl::InsertReshardsPassBase<InsertReshards> {
  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      numReshards += Inserter(function).run();
  }
};
} // namespace

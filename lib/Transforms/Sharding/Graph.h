//===- Graph.h - What ties the layouts of a function together -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GRAPH_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GRAPH_H

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::sharding {

/// The values that must have one layout: a result, a variable and its reads, or
/// what stands for a value that control flow carries.
struct Slot {
  Value value;
  /// A bit for each dimension whose split the program has fixed.
  uint64_t closedDims = 0;
  /// The manual axes, at the border of a `pdev.manual`. They split it only as
  /// that says.
  AxisSet manualAxes = 0;
  /// It is computed from no other value, for one use, and so in any layout that
  /// this wants.
  bool isFree = false;
  SmallVector<unsigned, 2> nodes = {};
};

struct Node {
  enum Kind : uint8_t {
    /// An op, whose results have the layouts that it computes them in.
    Compute,
    /// A value goes to a constraint, a variable or control flow, and must take
    /// its layout.
    Sink,
    /// A result of the function. Unless the function declares its layout, it
    /// has any that is not partial.
    Return,
  };

  Kind kind;
  Operation *op;
  FactorRule rule;
  /// For each tensor of the rule.
  SmallVector<unsigned, 3> slots;
  /// A guess at how often it runs in a call.
  double runs;
  /// For a sink at the border of a `pdev.manual`: how that cuts the whole
  /// tensor. For a result: the layout that the function declares.
  std::optional<Layout> cut = {};

  /// The layout that a sink needs of its operand, given that of its target.
  Layout getNeeded(Layout target) const;
};

/// A layout for each slot.
using Layouts = std::vector<Layout>;

/// The nodes are in the order of the program.
class Graph {
public:
  explicit Graph(func::FuncOp function);

  /// As the function's attributes have them.
  Layouts readLayouts() const;
  unsigned getSlot(Value value) const { return slotOf.at(value); }

  Grid grid;
  /// Those of the arguments come first.
  std::vector<Slot> slots;
  size_t numArgumentSlots;
  std::vector<Node> nodes;

private:
  void addSlot(ArrayRef<Value> values);
  void addNode(Node::Kind kind, Operation *op, FactorRule rule, double runs);
  void addControlFlow(Operation *op, double runs);
  void addBorder(OpOperand &use, Value target, ManualOp op, Attribute layout,
                 double runs);
  void addManual(ManualOp op, double runs);
  void addReturn(func::ReturnOp op);
  void addBlock(Block &block, double runs);

  DenseMap<Value, unsigned> slotOf;
  /// The value that an operand of control flow provides.
  DenseMap<OpOperand *, Value> targets;
};

/// The mesh that `function` is to be partitioned over, or null.
MeshOp getPartitionMesh(func::FuncOp function);

/// The functions of `module` that have one.
SmallVector<func::FuncOp> getPartitionedFunctions(Operation *module);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GRAPH_H

//===- Dataflow.h - What an op needs from other stages --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_DATAFLOW_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_DATAFLOW_H

#include "ParallelDevice/Transforms/Sharding/Layout.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::pipelining {

/// Constants, reshapes, transposes, broadcasts, and what follows from scalars
/// or positions alone, belong to no stage. Each stage that needs one has a
/// copy, which fuses with its user there. So what matters is the *sources* that
/// they are made from.
class Dataflow {
public:
  explicit Dataflow(func::FuncOp function);

  bool isCopied(Operation *op) const { return copied.contains(op); }

  /// Distinct values, none of which is copied or a loop's index.
  SmallVector<Value, 2> getSources(Operation *op) const;
  SmallVector<Value, 2> getSources(Value value) const;

  /// On one device.
  double getBytes(Value value) const;

  const sharding::Grid grid;

private:
  bool canCopy(Operation *op) const;
  void visit(Block &block);

  struct Copied {
    SmallVector<Value, 2> sources;
    /// Of the longest chain of such ops that ends here.
    unsigned length;
  };
  DenseMap<Operation *, Copied> copied;
};

/// Whether it has one element.
bool isScalar(Value value);

/// Whether a tensor is large enough to be a weight, unlike a scale or a key.
bool isLargeEnoughForWeight(Value value);

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_DATAFLOW_H

//===- Variance.h - Which devices agree on a value ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_VARIANCE_H
#define PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_VARIANCE_H

#include "ParallelDevice/Dialect/Mesh.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace mlir::pdev {

/// How a value may differ between the devices of a mesh.
struct Variance {
  /// A partition of the devices into classes that hold equal values; 0 has one
  /// class.
  unsigned partition = 0;
  /// Where the difference comes from.
  Value origin = {};
};

/// The variance of every value in a `pdev.replicate`, and in the functions that
/// it calls.
class VarianceAnalysis {
public:
  explicit VarianceAnalysis(ReplicateOp region);

  Variance get(Value value) const { return known.lookup(value); }
  /// Whether all members of each group of a collective agree.
  bool isUniformIn(Variance variance, Operation *collective);

private:
  /// A class for each position.
  using Partition = std::vector<int64_t>;

  unsigned intern(const Partition &partition);
  Variance join(Variance x, Variance y);
  void raise(Value value, Variance variance);
  DenseIntElementsAttr getGroups(Operation *collective);
  /// The devices of equal rank in their groups agree.
  unsigned partitionByRank(DenseIntElementsAttr groups);
  /// The devices whose groups hold equal values, rank by rank, agree.
  unsigned partitionByGroup(DenseIntElementsAttr groups, unsigned members);
  void addArgument(BlockArgument argument, ParallelTensorType type);
  void visitCall(func::CallOp call, Variance control);
  void visit(Operation *op, Variance control);
  void visit(Region &region, Variance control);

  MeshOp mesh;
  std::vector<Partition> partitions;
  std::map<Partition, unsigned> numbers;
  DenseMap<std::pair<unsigned, unsigned>, unsigned> joins;
  DenseMap<Value, Variance> known;
  DenseSet<Operation *> activeCalls;
  /// The partition in which no two devices agree, and those of the arguments by
  /// their axes.
  unsigned everyDevice;
  DenseMap<Attribute, unsigned> byAxes;
  bool changed = false;
};

/// Null for a function without a body of one block.
func::FuncOp findCallee(func::CallOp call);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_COLLECTIVES_VARIANCE_H

//===- DeviceAnalysis.h - Who holds and runs what -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_OUTLINING_DEVICEANALYSIS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_OUTLINING_DEVICEANALYSIS_H

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Numbers the devices of a placed function, and finds those of its values and
/// its control flow. A name that a mesh repeats gets a number for each time;
/// plain ops run on the first.
class DeviceAnalysis {
public:
  explicit DeviceAnalysis(func::FuncOp function);

  ArrayRef<Attribute> getNames() const { return names; }
  int64_t getIndex(StringAttr name, size_t occurrence = 0);

  /// In the order of the mesh.
  ArrayRef<int64_t> getDevices(FlatSymbolRefAttr mesh);

  /// The devices of a parallel value, or the home of a plain one. Constants and
  /// induction variables have none.
  SmallVector<int64_t> getHolders(Value value);

  /// The devices that take part in a control-flow op, in order.
  SmallVector<int64_t> getParticipants(Operation *op);

private:
  void number(MeshOp mesh, DenseMap<StringAttr, size_t> &occurrences);
  void visit(Block &block);
  void visitControlFlow(Operation *op);

  func::FuncOp function;
  SmallVector<Attribute> names;
  DenseMap<StringAttr, SmallVector<int64_t, 1>> indices;
  DenseMap<Attribute, std::vector<int64_t>> meshes;
  DenseMap<Value, int64_t> homes;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_OUTLINING_DEVICEANALYSIS_H

//===- FunctionImporter.h - Rebuilds one function in linalg ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_FUNCTIONIMPORTER_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_FUNCTIONIMPORTER_H

#include "Common/Evaluator.h"
#include "Meshes.h"
#include "Registry.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::hlo {

/// A tuple stands for the tensors in it, and a token for none.
using Tensors = SmallVector<Tensor>;

/// Whether it is a line of the user's program, and not of the MLIR.
bool isInPython(Location loc);
SmallVector<RankedTensorType> getLeafTypes(TypeRange types);

/// Gives `tensor` in a layout, unless the mesh has one device.
Tensor constrain(ImplicitLocOpBuilder &b, const Tensor &tensor,
                 const Sharding &sharding);

class FunctionImporter {
public:
  FunctionImporter(SymbolTable &symbols, Meshes &meshes)
      : meshes(meshes), symbols(symbols) {}

  /// Builds a region's ops, for these arguments, and gives what it returns.
  FailureOr<Tensors> importRegion(OpBuilder &builder, Region &region,
                                  ArrayRef<Tensor> arguments);
  /// The same for a function's body, whose ops get the caller's name and line.
  FailureOr<Tensors> importCall(OpBuilder &builder, Operation *call,
                                Region &body, ArrayRef<Tensor> arguments);
  /// Null after an error.
  Region *findFunction(Operation *user, Attribute name);
  /// Null if the value is not yet defined.
  const Tensors *find(Value value) const;
  /// Fails unless the region is one block that ends in a return.
  static FailureOr<Operation *> getReturn(Region &region);
  /// For a note that may matter. Each name warns once.
  void warnOfIgnored(StringRef name, Location loc);

  Meshes &meshes;
  Evaluator evaluator;
  /// Where an op has two lowerings, this only decides which is faster.
  bool isForGpus = false;
  /// Set inside a manual computation.
  MergedMesh *manualMesh = nullptr;
  /// The regions that are being imported.
  DenseSet<Region *> active;

private:
  LogicalResult importOp(OpBuilder &builder, Operation *op);
  void define(ValueRange defined, ArrayRef<Tensor> leaves);
  Location locate(Operation *op) const;

  SymbolTable &symbols;
  DenseMap<Value, Tensors> values;
  SmallVector<Location> callers;
  llvm::StringSet<> ignored;
};

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_FUNCTIONIMPORTER_H

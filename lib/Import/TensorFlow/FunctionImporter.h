//===- FunctionImporter.h - Import a function, op by op -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_FUNCTIONIMPORTER_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_FUNCTIONIMPORTER_H

#include "Common/Evaluator.h"
#include "Common/TensorBuilder.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::pdev::tf {

using namespace frontend;

struct ImportSettings {
  /// For the replicas of TPU programs. Empty for CPUs.
  ArrayRef<std::string> devices;
  bool ignoreDevices = false;
};

/// TensorFlow prints variables without their types, so most printed shapes are
/// unknown. A function is therefore rebuilt from its actual argument types, and
/// each lowering infers its results from operands that are already imported. A
/// callee is imported anew at each call.
class FunctionImporter {
public:
  FunctionImporter(func::FuncOp function, SymbolTable &symbols,
                   ImportSettings settings)
      : function(function), symbols(symbols), settings(settings) {}

  LogicalResult run();

  /// Appends the ops of `region` to the builder's block, and returns what its
  /// terminator gives. Ops that name no device get `device`, if that is not
  /// null.
  FailureOr<SmallVector<Tensor>> importRegion(OpBuilder &builder,
                                              Region &region,
                                              ArrayRef<Tensor> arguments,
                                              Attribute device = {});

  /// The body of a function, or null.
  Region *findFunction(FlatSymbolRefAttr name);
  /// The variable with this name, which becomes an argument on first use.
  Value getVariable(StringRef name, DenseElementsAttr initialValue,
                    Location loc);
  /// The mesh for this many replicas.
  FailureOr<MeshOp> getMesh(int64_t size, Location loc);

  /// The mesh that a layout names. Null, after a warning, if there are too few
  /// devices for it.
  MeshOp getLayoutMesh(ArrayRef<StringAttr> axes, ArrayRef<int64_t> sizes,
                       ArrayRef<StringRef> devices, Location loc);

  Evaluator evaluator;
  int64_t loopRetries = 0;
  /// The index of the innermost branch that is being imported.
  size_t branch = 0;
  /// By a result of BroadcastGradientArgs: the sizes that the call may find to
  /// be a stretched 1.
  DenseMap<Value, Sizes> summedSizes;
  /// By the `tensor_name` of a Send.
  llvm::StringMap<Tensor> sent;
  /// By the `_tpu_replicate` attribute of their ops.
  DenseMap<Attribute, MeshOp> clusters;

private:
  LogicalResult importArgument(OpBuilder &builder, BlockArgument argument);
  LogicalResult importOp(OpBuilder &builder, Operation *op);
  LogicalResult cloneOp(OpBuilder &builder, Operation *op);
  /// On `devices` if they are given and allowed, and else on the first ones.
  MeshOp createMesh(StringRef name, ArrayAttr axes, ArrayRef<int64_t> sizes,
                    ArrayRef<StringRef> devices, Location loc);
  /// What `pdev.device` should be; null if it is unplaced.
  FailureOr<Attribute> getDevice(Attribute printed, Location loc) const;
  /// The imported value, with the signedness that `value` has.
  Value getTyped(OpBuilder &builder, Value value);
  void define(OpBuilder &builder, Value value, Value imported);

  func::FuncOp function;
  SymbolTable &symbols;
  ImportSettings settings;
  Region body;
  SmallVector<DictionaryAttr> argumentAttributes;
  DenseMap<Value, Tensor> values;
  llvm::StringMap<Value> variables;
  /// The regions that are being imported.
  DenseSet<Region *> active;
};

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_FUNCTIONIMPORTER_H

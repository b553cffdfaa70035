//===- Specialize.cpp - Apply the actual argument types -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The type of unrelated or partial components that have these inputs.
static FailureOr<Type> refineComponents(BlockArgument argument,
                                        ParallelTensorType type,
                                        ArrayRef<RankedTensorType> inputs) {
  Operation *function = argument.getOwner()->getParentOp();
  MeshOp mesh = getMesh(function, type.getMesh());
  if (inputs.size() != 1 && std::ssize(inputs) != mesh.getSize())
    return emitError(argument.getLoc(), "argument ")
           << argument.getArgNumber() << " has " << mesh.getSize()
           << " components, but got " << inputs.size() << " inputs";
  SmallVector<RankedTensorType> components;
  for (int64_t position : llvm::seq(mesh.getSize())) {
    FailureOr<RankedTensorType> component = refineInputType(
        argument, cast<TensorType>(getLocalType(type, mesh, position)),
        inputs[inputs.size() == 1 ? 0 : position]);
    if (failed(component))
      return failure();
    components.push_back(*component);
  }
  if (!type.getSplits().empty())
    return Type(type);
  if (llvm::all_equal(components))
    return Type(type.withGlobalType(components.front()));
  if (type.getVaryingAxes().empty())
    return emitError(argument.getLoc(), "the inputs of argument ")
           << argument.getArgNumber() << " must have one shape";
  return Type(ParallelTensorType::get(
      type.getContext(), joinShapes(llvm::to_vector_of<TensorType>(components)),
      type.getMesh(), {}, type.getPartialReduction(), type.getPartialAxes(),
      type.getVaryingAxes(), components));
}

static FailureOr<Type> refineValueType(BlockArgument argument, Type type,
                                       ArrayRef<RankedTensorType> inputs) {
  auto parallel = dyn_cast<ParallelTensorType>(type);
  if (parallel && !parallel.isGlobal())
    return refineComponents(argument, parallel, inputs);
  FailureOr<RankedTensorType> refined = refineInputType(
      argument, parallel ? parallel.getGlobalType() : cast<TensorType>(type),
      inputs.front());
  if (failed(refined))
    return failure();
  return parallel ? Type(parallel.withGlobalType(*refined)) : Type(*refined);
}

/// Reports a type that cannot be in the signature of an entry function.
static LogicalResult verifyEntryType(Operation *function, Location loc,
                                     Type type) {
  if (ParallelTensorType parallel = getParallelType(type)) {
    SymbolTableCollection symbols;
    return verifyOnMesh(parallel, function, symbols);
  }
  if (isa<TensorType, VariableType>(type))
    return success();
  return emitError(loc, "an entry function takes and returns tensors and "
                        "scalars, not ")
         << type;
}

static LogicalResult specializeArgument(func::FuncOp function,
                                        BlockArgument argument) {
  Location loc = argument.getLoc();
  Type declared = argument.getType(), type = declared;
  if (type.isIntOrIndexOrFloat())
    type = RankedTensorType::get({}, type);
  if (failed(verifyEntryType(function, loc, type)))
    return failure();

  unsigned index = argument.getArgNumber();
  SmallVector<RankedTensorType> inputs = getInputTypes(function, index);
  function.removeArgAttr(index, PdevDialect::inputAttrName);
  if (!inputs.empty()) {
    FailureOr<Type> refined =
        refineValueType(argument, getValueType(type), inputs);
    if (failed(refined))
      return failure();
    type = withValueType(type, *refined);
  }
  if (type == declared)
    return success();

  argument.setType(type);
  auto builder = OpBuilder::atBlockBegin(&function.front());
  Value old = declared.isIntOrIndexOrFloat()
                  ? unwrapScalar(builder, loc, declared, argument)
                  : castValue(builder, loc, declared, argument);
  argument.replaceAllUsesExcept(old, old.getDefiningOp());
  return success();
}

static LogicalResult specialize(func::FuncOp function) {
  FailureOr<func::ReturnOp> terminator = getReturn(function);
  if (failed(terminator))
    return failure();
  for (BlockArgument argument : function.getArguments())
    if (failed(specializeArgument(function, argument)))
      return failure();
  OpBuilder builder(*terminator);
  for (OpOperand &result : (*terminator)->getOpOperands()) {
    result.set(wrapScalar(builder, terminator->getLoc(), result.get()));
    if (isa<VariableType>(result.get().getType()))
      return terminator->emitError(
          "an entry function cannot return a variable");
    if (failed(verifyEntryType(function, terminator->getLoc(),
                               result.get().getType())))
      return failure();
  }
  updateFunctionType(function);
  return success();
}

namespace {
struct Specialize : pdev::impl::SpecializePassBase<Specialize> {
  void runOnOperation() override {
    for (func::FuncOp function : getPublicFunctions(getOperation()))
      if (failed(specialize(function)))
        return signalPassFailure();
  }
};
} // namespace

//===- MeshOps.cpp - Meshes, and getting on and off them ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "Verifiers.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::pdev;

//===----------------------------------------------------------------------===//
// MeshOp
//===----------------------------------------------------------------------===//

std::optional<size_t> MeshOp::findAxis(StringAttr name) {
  ArrayRef<Attribute> names = getAxisNames().getValue();
  const auto *found = llvm::find(names, name);
  if (found == names.end())
    return std::nullopt;
  return found - names.begin();
}

LogicalResult MeshOp::verify() {
  // C1
  if (getAxisNames().empty() || getAxisNames().size() != getAxisSizes().size())
    return emitOpError("needs at least one axis, and a size for each");
  uint64_t count = 1;
  for (auto [index, name, size] : llvm::enumerate(
           getAxisNames().getAsRange<StringAttr>(), getAxisSizes())) {
    if (findAxis(name) != index)
      return emitOpError("has two axes named ") << name;
    if (size < 1)
      return emitOpError("axis ") << name << " has size " << size;
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
  }
  // C2
  if (count > pd::maxDeviceCount)
    return emitOpError("has more than ") << pd::maxDeviceCount << " devices";
  if (count != getDevices().size())
    return emitOpError("has axes for ")
           << count << " devices, but lists " << getDevices().size();
  // C3
  for (StringAttr name : getDevices().getAsRange<StringAttr>())
    if (failed(verifyDeviceName(*this, name)))
      return failure();
  return success();
}

static LogicalResult verifyUseOnMesh(Operation *user, FlatSymbolRefAttr mesh) {
  bool forwards = isa<CallOpInterface, RegionBranchOpInterface>(user) ||
                  user->hasTrait<OpTrait::IsTerminator>();
  if ((forwards || isa_and_nonnull<PdevDialect>(user->getDialect())) &&
      !user->getParentOfType<LaunchOp>())
    return success();
  return user->emitOpError("runs on one device, but uses a value on ")
         << mesh << "; unpack it explicitly, or use it in 'pdev.replicate'";
}

/// C4. Ops of other dialects cannot check this themselves.
LogicalResult MeshOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FlatSymbolRefAttr self = getRef();
  DenseSet<Type> verified;
  auto verifyValues = [&](Operation *owner, ValueRange values) {
    return llvm::all_of(values, [&](Value value) {
      ParallelTensorType type = getParallelType(value.getType());
      if (!type || type.getMesh() != self)
        return true;
      if (verified.insert(type).second &&
          failed(verifyOnMesh(type, owner, symbols)))
        return false;
      return llvm::all_of(value.getUsers(), [&](Operation *user) {
        return succeeded(verifyUseOnMesh(user, self));
      });
    });
  };
  WalkResult result = (*this)->getParentOp()->walk([&](Block *block) {
    if (!verifyValues(block->getParentOp(), block->getArguments()))
      return WalkResult::interrupt();
    for (Operation &op : *block)
      if (!verifyValues(&op, op.getResults()))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// The mesh of an op that acts on a mesh as a whole.
static FailureOr<MeshOp> verifyMeshUser(Operation *op, ParallelTensorType type,
                                        SymbolTableCollection &symbols) {
  if (failed(verifyOutsideReplicate(op)))
    return failure();
  if (op->getParentOfType<LaunchOp>())
    return op->emitOpError("involves all of ")
           << type.getMesh() << ", so it cannot be inside 'pdev.launch'";
  return verifyOnMesh(type, op, symbols);
}

/// Checks one plain type per device against the components of `parallel`.
static LogicalResult verifyComponents(Operation *op, StringRef role,
                                      TypeRange types, Type parallel,
                                      MeshOp mesh) {
  if (std::ssize(types) != mesh.getSize())
    return op->emitOpError("expected ")
           << mesh.getSize() << " " << role << "s, one for each device of "
           << mesh.getRef() << ", but got " << types.size();
  for (auto [position, type] : llvm::enumerate(types)) {
    Type local = getLocalType(parallel, mesh, position);
    if (!areCompatible(type, local))
      return op->emitOpError()
             << role << " " << type << " does not fit component " << position
             << ", which is " << local;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// PackOp and UnpackOp
//===----------------------------------------------------------------------===//

LogicalResult PackOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<MeshOp> mesh = verifyMeshUser(*this, getType(), symbols);
  if (failed(mesh))
    return failure();
  for (auto [index, type] : llvm::enumerate(getComponents().getTypes())) {
    // C2
    if (ParallelTensorType parallel = getParallelType(type))
      return emitOpError("operand ")
             << index << " is already parallel, on " << parallel.getMesh()
             << "; unpack it first";
    // C3
    if (getElementTypeOrSelf(type) != getType().getElementType())
      return emitOpError("components must all have the element type ")
             << getType().getElementType() << ", but operand " << index
             << " has " << getElementTypeOrSelf(type);
  }
  // C4
  if (getType().getVaryingAxes().size() != mesh->getAxisNames().size())
    return emitOpError("result must be varying over all of ")
           << mesh->getAxisNames();
  // C1, C5
  return verifyComponents(*this, "operand", getOperandTypes(), getType(),
                          *mesh);
}

OpFoldResult PackOp::fold(FoldAdaptor) {
  auto unpack = getComponents().empty()
                    ? nullptr
                    : getOperand(0).getDefiningOp<UnpackOp>();
  if (unpack && unpack.getInput().getType() == getType() &&
      llvm::equal(unpack.getResults(), getComponents()))
    return unpack.getInput();
  return {};
}

void UnpackOp::build(OpBuilder &, OperationState &state, Value input,
                     MeshOp mesh) {
  state.addOperands(input);
  for (int64_t position : llvm::seq(mesh.getSize()))
    state.addTypes(getLocalType(input.getType(), mesh, position));
}

LogicalResult UnpackOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C2
  ParallelTensorType type = getParallelType(getInput().getType());
  if (!type)
    return emitOpError("needs a parallel tensor, but ")
           << getInput().getType() << " is not on a mesh";
  FailureOr<MeshOp> mesh = verifyMeshUser(*this, type, symbols);
  if (failed(mesh))
    return failure();
  // C1, C3
  return verifyComponents(*this, "result", getResultTypes(), type, *mesh);
}

LogicalResult UnpackOp::fold(FoldAdaptor,
                             SmallVectorImpl<OpFoldResult> &results) {
  SmallVector<Value> components;
  if (auto pack = getInput().getDefiningOp<PackOp>())
    components = pack.getComponents();
  else if (auto broadcast = getInput().getDefiningOp<BroadcastOp>())
    components.assign(getNumResults(), broadcast.getInput());
  if (!llvm::equal(ValueRange(components).getTypes(), getResultTypes()))
    return failure();
  llvm::append_range(results, components);
  return success();
}

//===----------------------------------------------------------------------===//
// Ops that keep the global value
//===----------------------------------------------------------------------===//

/// C1 of all of them.
static LogicalResult verifyGlobalType(Operation *op,
                                      ParallelTensorType parallel,
                                      Type expected,
                                      SymbolTableCollection &symbols) {
  if (failed(verifyMeshUser(op, parallel, symbols)))
    return failure();
  if (parallel.getGlobalType() != expected)
    return op->emitOpError("cannot change the shape or element type, but ")
           << parallel << " does not stand for " << expected;
  return success();
}

LogicalResult BroadcastOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C2
  if (!getType().getSplits().empty() || !getType().getPartialAxes().empty())
    return emitOpError("result cannot be split or partial; "
                       "'pdev.distribute' splits a tensor");
  return verifyGlobalType(*this, getType(), getInput().getType(), symbols);
}

LogicalResult DistributeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C2
  if (!getType().isGlobal())
    return emitOpError("result cannot be partial or varying");
  return verifyGlobalType(*this, getType(), getInput().getType(), symbols);
}

LogicalResult AssembleOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C2
  if (!getInput().getType().getVaryingAxes().empty())
    return emitOpError("operand is varying, so it stands for no one tensor; "
                       "'pdev.unpack' gives its components");
  return verifyGlobalType(*this, getInput().getType(), getType(), symbols);
}

OpFoldResult AssembleOp::fold(FoldAdaptor) {
  Operation *source = getInput().getDefiningOp();
  if (isa_and_nonnull<DistributeOp, BroadcastOp>(source))
    return source->getOperand(0);
  return {};
}

LogicalResult ReshardOp::verifySymbolUses(SymbolTableCollection &symbols) {
  ParallelTensorType from = getInput().getType(), to = getType();
  // C2
  if (from.getMesh() != to.getMesh())
    return emitOpError("cannot mix meshes ")
           << from.getMesh() << " and " << to.getMesh();
  if (from.getVaryingAxes() != to.getVaryingAxes() ||
      from.getComponents() != to.getComponents())
    return emitOpError("cannot change how a value varies");
  // C3
  for (StringAttr axis : to.getPartialAxes())
    if (!llvm::is_contained(from.getPartialAxes(), axis) ||
        from.getPartialReduction() != to.getPartialReduction())
      return emitOpError("cannot make a value partial over ") << axis;
  if (failed(verifyOnMesh(from, *this, symbols)))
    return failure();
  return verifyGlobalType(*this, to, from.getGlobalType(), symbols);
}

OpFoldResult ReshardOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto previous = getInput().getDefiningOp<ReshardOp>();
  if (!previous)
    return {};
  getInputMutable().assign(previous.getInput());
  return getResult();
}

//===----------------------------------------------------------------------===//
// CastOp, ToLocalOp and FromLocalOp
//===----------------------------------------------------------------------===//

LogicalResult CastOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Type from = getInput().getType(), to = getType();
  ParallelTensorType source = getParallelType(from);
  ParallelTensorType target = getParallelType(to);
  bool compatible = areCompatible(from, to);
  if (source && target) {
    FailureOr<MeshOp> mesh = verifyMeshUser(*this, source, symbols);
    if (failed(mesh) || failed(verifyOnMesh(target, *this, symbols)))
      return failure();
    compatible =
        source.getMesh() == target.getMesh() &&
        source.getSplits() == target.getSplits() &&
        source.getPartialReduction() == target.getPartialReduction() &&
        source.getPartialAxes() == target.getPartialAxes() &&
        source.getVaryingAxes() == target.getVaryingAxes() &&
        llvm::all_of(llvm::seq(mesh->getSize()), [&](int64_t position) {
          return areCompatible(getLocalType(from, *mesh, position),
                               getLocalType(to, *mesh, position));
        });
  }
  // C1
  if (!compatible)
    return emitOpError("cannot cast ") << from << " to " << to;
  return success();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

/// C1 of both ops.
static LogicalResult verifyLocalView(Operation *op, Type parallel, Type local,
                                     SymbolTableCollection &symbols) {
  ParallelTensorType type = getParallelType(parallel);
  if (!type)
    return op->emitOpError() << parallel << " is not on a mesh";
  FailureOr<MeshOp> mesh = verifyMeshUser(op, type, symbols);
  if (failed(mesh))
    return failure();
  return verifyComponents(op, "type", SmallVector<Type>(mesh->getSize(), local),
                          parallel, *mesh);
}

LogicalResult ToLocalOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyLocalView(*this, getInput().getType(), getType(), symbols);
}

LogicalResult FromLocalOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyLocalView(*this, getType(), getInput().getType(), symbols);
}

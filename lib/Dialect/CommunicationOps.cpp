//===- CommunicationOps.cpp - Copies and collectives ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "Verifiers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::pdev;

//===----------------------------------------------------------------------===//
// Between two devices
//===----------------------------------------------------------------------===//

static LogicalResult verifyPeer(Operation *op, Attribute peer) {
  auto name = dyn_cast<StringAttr>(peer);
  if (name && failed(verifyDeviceName(op, name)))
    return failure();
  if (!isa<FlatSymbolRefAttr>(peer))
    return verifyOutsideReplicate(op);
  if (!op->getParentOfType<ReplicateOp>())
    return op->emitOpError("names a mesh, so it must be in 'pdev.replicate'");
  return success();
}

/// C3
static LogicalResult verifyPeerMesh(Operation *op, Attribute peer,
                                    SymbolTableCollection &symbols) {
  auto name = dyn_cast<FlatSymbolRefAttr>(peer);
  auto region = op->getParentOfType<ReplicateOp>();
  if (!name || !region)
    return success();
  auto own = symbols.lookupNearestSymbolFrom<MeshOp>(op, region.getMeshAttr()),
       other = symbols.lookupNearestSymbolFrom<MeshOp>(op, name);
  if (!own || !other || own == other || own.getSize() != other.getSize())
    return op->emitOpError("needs another mesh of the size of ")
           << region.getMeshAttr() << ", but names " << name;
  return success();
}

LogicalResult SendOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyPeerMesh(*this, getPeer(), symbols);
}

LogicalResult RecvOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyPeerMesh(*this, getPeer(), symbols);
}

LogicalResult CopyOp::verify() { return verifyPeer(*this, getDeviceAttr()); }
LogicalResult SendOp::verify() { return verifyPeer(*this, getPeer()); }
LogicalResult RecvOp::verify() { return verifyPeer(*this, getPeer()); }

/// The device that `value` is known to be on, or null.
static StringAttr getKnownDevice(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Block *block = argument.getOwner();
    auto function = dyn_cast<FunctionOpInterface>(block->getParentOp());
    if (!function || !block->isEntryBlock())
      return {};
    return function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                 PdevDialect::deviceAttrName);
  }
  Operation *op = value.getDefiningOp();
  if (auto copy = dyn_cast<CopyOp>(op))
    return copy.getDeviceAttr();
  if (auto launch = dyn_cast<LaunchOp>(op))
    return launch.getDeviceAttr();
  if (auto unpack = dyn_cast<UnpackOp>(op))
    return getMesh(op, getParallelType(unpack.getInput().getType()).getMesh())
        .getDevice(cast<OpResult>(value).getResultNumber());
  return op->getAttrOfType<StringAttr>(PdevDialect::deviceAttrName);
}

OpFoldResult CopyOp::fold(FoldAdaptor) {
  if (StringAttr source = getKnownDevice(getInput())) {
    // A name without an index may stand for different devices.
    pd::DeviceName from = parseDeviceName(source);
    pd::DeviceName to = parseDeviceName(getDeviceAttr());
    if (from.type && from.index && to.type && to.index &&
        from.completed() == to.completed())
      return getInput();
  }
  auto previous = getInput().getDefiningOp<CopyOp>();
  if (!previous)
    return {};
  getInputMutable().assign(previous.getInput());
  return getResult();
}

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//

/// C1 to C3. Returns the size of a group, or 0 outside `pdev.replicate`, where
/// the mesh is not known yet.
static FailureOr<int64_t> verifyGroups(GroupedOpInterface op,
                                       SymbolTableCollection &symbols) {
  if (op->getParentOfType<LaunchOp>())
    return op.emitOpError("needs a mesh, so it cannot be inside 'pdev.launch'");
  ArrayAttr axes = op.getAxesAttr();
  DenseIntElementsAttr groups = op.getGroupsAttr();
  if (groups && (axes || groups.getType().getRank() != 2 || groups.empty()))
    return op.emitOpError("needs either axes or a table of groups");
  FlatSymbolRefAttr name;
  if (auto manual = op->getParentOfType<ManualOp>())
    name = manual.getMeshAttr();
  else if (auto replicate = op->getParentOfType<ReplicateOp>())
    name = replicate.getMeshAttr();
  else
    return groups ? groups.getType().getDimSize(1) : 0;
  auto mesh = symbols.lookupNearestSymbolFrom<MeshOp>(op, name);
  if (!mesh)
    return op.emitError() << name << " is not a mesh";
  if (groups) {
    auto positions = llvm::to_vector(groups.getValues<int64_t>());
    llvm::sort(positions);
    if (!llvm::equal(positions, llvm::seq(mesh.getSize())))
      return op.emitOpError("groups must hold each position from 0 to ")
             << mesh.getSize() - 1 << " once";
    return groups.getType().getDimSize(1);
  }
  if (!axes)
    return mesh.getSize();
  int64_t size = 1;
  for (StringAttr axis : axes.getAsRange<StringAttr>()) {
    std::optional<size_t> index = mesh.findAxis(axis);
    if (!index)
      return op.emitOpError("runs over ")
             << axis << ", but the axes of " << mesh.getRef() << " are "
             << mesh.getAxisNames();
    if (llvm::count(axes, axis) > 1)
      return op.emitOpError("names axis ") << axis << " twice";
    size *= mesh.getAxisSizes()[*index];
  }
  return size;
}

static LogicalResult verifyReduction(Operation *op, Reduction reduction) {
  Type element = getElementTypeOrSelf(op->getOperand(0));
  bool isUnsigned =
      reduction == Reduction::UMin || reduction == Reduction::UMax;
  if (element.isSignlessIntOrIndex() || (element.isFloat() && !isUnsigned))
    return success();
  return op->emitOpError("cannot take the '")
         << stringifyReduction(reduction) << "' of " << element;
}

/// The operand and the result differ at most in the sizes of `dims`.
static LogicalResult verifyResized(Operation *op, ArrayRef<uint64_t> dims) {
  auto input = cast<RankedTensorType>(op->getOperand(0).getType());
  SmallVector<int64_t> shape(input.getShape());
  for (uint64_t dim : dims) {
    if (dim >= shape.size())
      return op->emitOpError()
             << input << " has no dimension " << static_cast<int64_t>(dim);
    shape[dim] = ShapedType::kDynamic;
  }
  Type result = op->getResult(0).getType();
  if (!areCompatible(input.clone(shape), result))
    return op->emitOpError("result ")
           << result << " does not fit " << input.clone(shape);
  return success();
}

LogicalResult DeviceIdOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyGroups(*this, symbols);
}

LogicalResult AllReduceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(succeeded(verifyGroups(*this, symbols)) &&
                 succeeded(verifyReduction(*this, getReduction())));
}

LogicalResult AllGatherOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(succeeded(verifyGroups(*this, symbols)) &&
                 succeeded(verifyResized(*this, getDim())));
}

LogicalResult
ReduceScatterOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(succeeded(verifyGroups(*this, symbols)) &&
                 succeeded(verifyReduction(*this, getReduction())) &&
                 succeeded(verifyResized(*this, getDim())));
}

LogicalResult AllToAllOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(
      succeeded(verifyGroups(*this, symbols)) &&
      succeeded(verifyResized(*this, {getSplitDim(), getConcatDim()})));
}

LogicalResult PermuteOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<int64_t> size = verifyGroups(*this, symbols);
  if (failed(size))
    return failure();
  // C4
  int64_t count = getSources().size();
  if (*size != 0 && count != *size)
    return emitOpError("has ") << count << " sources for " << *size << " ranks";
  for (int64_t source : getSources())
    if (source < -1 || source >= count)
      return emitOpError("source ") << source << " is neither a rank nor -1";
  return success();
}

LogicalResult
BroadcastFromOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<int64_t> size = verifyGroups(*this, symbols);
  if (failed(size))
    return failure();
  // C4
  int64_t root = getRootAttr().getInt();
  if (root < 0 || (*size != 0 && root >= *size))
    return emitOpError("root ") << root << " is not a rank of the group";
  return success();
}

LogicalResult FetchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C4
  int64_t rank = getType().getRank();
  if (getNumOperands() != 2 + 2 * rank)
    return emitOpError("needs two origins of ") << rank << " entries";
  return verifyGroups(*this, symbols);
}

/// A device that is alone in its group already has the result.
static OpFoldResult foldAlone(GroupedOpInterface op) {
  DenseIntElementsAttr groups = op.getGroupsAttr();
  Value input = op->getOperand(0);
  if (groups && groups.getType().getDimSize(1) == 1 &&
      input.getType() == op->getResult(0).getType())
    return input;
  return {};
}

OpFoldResult AllReduceOp::fold(FoldAdaptor) { return foldAlone(*this); }
OpFoldResult AllGatherOp::fold(FoldAdaptor) { return foldAlone(*this); }
OpFoldResult ReduceScatterOp::fold(FoldAdaptor) { return foldAlone(*this); }
OpFoldResult AllToAllOp::fold(FoldAdaptor) { return foldAlone(*this); }
OpFoldResult BroadcastFromOp::fold(FoldAdaptor) { return foldAlone(*this); }

LogicalResult KeyedAllReduceOp::verify() {
  return verifyReduction(*this, getReduction());
}

LogicalResult KeyedAllGatherOp::verify() { return verifyResized(*this, 0); }

LogicalResult KeyedReduceScatterOp::verify() {
  return success(succeeded(verifyReduction(*this, getReduction())) &&
                 succeeded(verifyResized(*this, 0)));
}

LogicalResult KeyedAllToAllOp::verify() { return verifyResized(*this, 0); }

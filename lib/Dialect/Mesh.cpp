//===- Mesh.cpp - What each device of a mesh holds ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::pdev;

pd::DeviceName pdev::parseDeviceName(StringAttr name) {
  return *pd::DeviceName::parse(name.strref());
}

MeshOp pdev::getMesh(Operation *user, FlatSymbolRefAttr name) {
  return user->getParentOfType<ModuleOp>().lookupSymbol<MeshOp>(name);
}

DenseIntElementsAttr pdev::getGroupsAttr(MLIRContext *context,
                                         ArrayRef<int64_t> devices,
                                         int64_t groupSize) {
  auto type =
      RankedTensorType::get({std::ssize(devices) / groupSize, groupSize},
                            IntegerType::get(context, 64));
  return DenseIntElementsAttr::get(type, devices);
}

DenseIntElementsAttr pdev::getGroups(MeshOp mesh, ArrayAttr axes,
                                     DenseIntElementsAttr groups) {
  if (groups)
    return groups;
  if (!axes)
    axes = mesh.getAxisNames();

  // Making the group's axes the minor ones puts each group in a row.
  SmallVector<int64_t> order;
  for (auto [index, name] : llvm::enumerate(mesh.getAxisNames()))
    if (!llvm::is_contained(axes, name))
      order.push_back(index);
  int64_t groupSize = 1;
  for (StringAttr name : axes.getAsRange<StringAttr>()) {
    order.push_back(*mesh.findAxis(name));
    groupSize *= mesh.getAxisSizes()[order.back()];
  }
  SmallVector<int64_t> meshStrides =
      applyPermutation(computeStrides(mesh.getAxisSizes()), order);
  SmallVector<int64_t> rowStrides =
      computeStrides(applyPermutation(mesh.getAxisSizes(), order));
  SmallVector<int64_t> positions;
  for (int64_t i : llvm::seq(mesh.getSize()))
    positions.push_back(linearize(delinearize(i, rowStrides), meshStrides));
  return getGroupsAttr(mesh.getContext(), positions, groupSize);
}

SmallVector<pd::Interval> pdev::getPieces(ParallelTensorType type, MeshOp mesh,
                                          int64_t position) {
  SmallVector<pd::Interval> pieces;
  for (int64_t size : type.getGlobalType().getShape())
    pieces.push_back({0, size});
  SmallVector<int64_t> coordinates =
      delinearize(position, computeStrides(mesh.getAxisSizes()));
  for (auto [piece, split] : llvm::zip(pieces, type.getSplits())) {
    for (StringAttr name : split.getAxes()) {
      size_t axis = *mesh.findAxis(name);
      piece = pd::splitInterval(piece, mesh.getAxisSizes()[axis],
                                coordinates[axis], split.getBlock());
    }
  }
  return pieces;
}

Type pdev::getLocalType(Type type, MeshOp mesh, int64_t position) {
  ParallelTensorType parallel = getParallelType(type);
  TensorType local = parallel.getGlobalType();
  if (!parallel.getComponents().empty())
    local = parallel.getComponents()[position];
  else if (!parallel.getSplits().empty())
    local = local.clone(
        llvm::map_to_vector(getPieces(parallel, mesh, position),
                            [](pd::Interval piece) { return piece.size; }));
  return withValueType(type, local);
}

Type pdev::getLocalType(Type type, MeshOp mesh) {
  SmallVector<TensorType> locals;
  for (int64_t position : llvm::seq(mesh.getSize()))
    locals.push_back(
        cast<TensorType>(getLocalType(getValueType(type), mesh, position)));
  return withValueType(type, joinShapes(locals));
}

ParallelTensorType pdev::getVaryingType(MeshOp mesh,
                                        ArrayRef<TensorType> components) {
  auto axes = llvm::to_vector(mesh.getAxisNames().getAsRange<StringAttr>());
  llvm::sort(axes, [](StringAttr a, StringAttr b) { return a.compare(b) < 0; });
  SmallVector<RankedTensorType> listed;
  if (!llvm::all_equal(components) &&
      llvm::all_of(components, llvm::IsaPred<RankedTensorType>))
    listed = llvm::map_to_vector(components, llvm::CastTo<RankedTensorType>);
  return ParallelTensorType::get(mesh.getContext(), joinShapes(components),
                                 mesh.getRef(), {}, Reduction::Sum, {}, axes,
                                 listed);
}

SmallVector<StringAttr> pdev::getNamedAxes(ParallelTensorType type) {
  SmallVector<StringAttr> axes(type.getPartialAxes());
  llvm::append_range(axes, type.getVaryingAxes());
  for (SplitAttr split : type.getSplits())
    llvm::append_range(axes, split.getAxes());
  return axes;
}

SmallVector<StringAttr> pdev::getNamedAxes(LayoutAttr layout) {
  SmallVector<StringAttr> axes(layout.getPartialAxes());
  for (SplitAttr split : layout.getSplits())
    llvm::append_range(axes, split.getAxes());
  return axes;
}

FailureOr<MeshOp> pdev::verifyOnMesh(ParallelTensorType type, Operation *user,
                                     SymbolTableCollection &symbols) {
  auto module = user->getParentOfType<ModuleOp>();
  MeshOp mesh =
      module ? symbols.lookupSymbolIn<MeshOp>(module, type.getMesh()) : nullptr;
  if (!mesh)
    return user->emitError() << type.getMesh() << " is not a mesh";

  // C4 of the type.
  for (StringAttr axis : getNamedAxes(type))
    if (!mesh.findAxis(axis))
      return user->emitError()
             << type << " names axis " << axis << ", but the axes of "
             << type.getMesh() << " are " << mesh.getAxisNames();
  int64_t count = type.getComponents().size();
  if (count != 0 && count != mesh.getSize())
    return user->emitError()
           << type << " lists " << count << " components, but "
           << type.getMesh() << " has " << mesh.getSize() << " devices";
  return mesh;
}

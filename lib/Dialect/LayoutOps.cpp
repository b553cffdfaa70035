//===- LayoutOps.cpp - Layouts of plain tensors ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"

using namespace mlir;
using namespace mlir::pdev;

LogicalResult pdev::verifyLayout(function_ref<InFlightDiagnostic()> emitError,
                                 LayoutAttr layout, int64_t rank, MeshOp mesh) {
  // C1
  ArrayRef<SplitAttr> splits = layout.getSplits();
  if (!splits.empty() && std::ssize(splits) != rank)
    return emitError() << "has a layout for " << splits.size()
                       << " dimensions, but the tensor has " << rank;
  // C2
  for (SplitAttr split : splits)
    if (split.getBlock() < 1)
      return emitError() << "has blocks of " << split.getBlock();
  SmallVector<StringAttr> axes = getNamedAxes(layout);
  for (StringAttr axis : axes) {
    if (!mesh)
      return emitError() << "names axis " << axis << ", but no mesh";
    if (!mesh.findAxis(axis))
      return emitError() << "names axis " << axis << ", but the mesh has "
                         << mesh.getAxisNames();
    if (llvm::count(axes, axis) > 1)
      return emitError() << "names axis " << axis << " twice";
  }
  return success();
}

LogicalResult ConstrainOp::verifySymbolUses(SymbolTableCollection &symbols) {
  MeshOp mesh;
  if (FlatSymbolRefAttr name = getMeshAttr()) {
    auto module = (*this)->getParentOfType<ModuleOp>();
    mesh = module ? symbols.lookupSymbolIn<MeshOp>(module, name) : nullptr;
    if (!mesh)
      return emitError() << name << " is not a mesh";
  }
  // C3
  for (int64_t dim : getOpen())
    if (dim < 0 || dim >= getType().getRank())
      return emitOpError() << getType() << " has no dimension " << dim;
  return verifyLayout([&] { return emitOpError(); }, getLayout(),
                      getType().getRank(), mesh);
}

//===- ManualOp.cpp - Regions that are partitioned by hand ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Terms.h"

using namespace mlir;
using namespace mlir::pdev;

/// C2
static LogicalResult verifyPieces(ManualOp op, MeshOp mesh, TypeRange wholes,
                                  ArrayAttr layouts, TypeRange pieces) {
  if (layouts.size() != wholes.size() || pieces.size() != wholes.size())
    return op.emitOpError("has ")
           << wholes.size() << " tensors, " << layouts.size() << " layouts and "
           << pieces.size() << " pieces";
  for (auto [whole, layout, piece] :
       llvm::zip_equal(wholes, layouts.getAsRange<LayoutAttr>(), pieces)) {
    auto type = cast<RankedTensorType>(whole);
    if (failed(verifyLayout([&] { return op.emitOpError(); }, layout,
                            type.getRank(), mesh)))
      return failure();
    SmallVector<int64_t> shape(type.getShape());
    for (StringAttr axis : layout.getPartialAxes())
      if (layout.getPartialReduction() != Reduction::Sum ||
          !llvm::is_contained(op.getAxes(), axis) || !canBeTerm(type))
        return op.emitOpError("can only have partial sums along its own axes, "
                              "of floats or signless integers, but has ")
               << layout << " for " << type;
    bool fits = true;
    for (auto [size, split] : llvm::zip(shape, layout.getSplits())) {
      for (StringAttr axis : split.getAxes()) {
        int64_t count = mesh.getAxisSizes()[*mesh.findAxis(axis)];
        fits &= llvm::is_contained(op.getAxes(), axis) && size % count == 0 &&
                split.getBlock() == 1;
        size /= count;
      }
    }
    if (!fits || type.clone(shape) != piece)
      return op.emitOpError() << layout << " does not cut " << type << " into "
                              << piece << " along " << op.getAxes();
  }
  return success();
}

/// C3 and C4
static LogicalResult verifyInside(ManualOp manual, Operation *op) {
  if (auto constraint = dyn_cast<ConstrainOp>(op);
      constraint && constraint.getMeshAttr() == manual.getMeshAttr())
    for (StringAttr axis : getNamedAxes(constraint.getLayout()))
      if (llvm::is_contained(manual.getAxes(), axis))
        return op->emitOpError("names the manual axis ") << axis;
  auto isDynamic = [](Type type) {
    return isa<ShapedType>(type) && !cast<ShapedType>(type).hasStaticShape();
  };
  if (isa<FetchOp, KeyedOpInterface>(op) ||
      (isa<GroupedOpInterface>(op) &&
       (llvm::any_of(op->getOperandTypes(), isDynamic) ||
        llvm::any_of(op->getResultTypes(), isDynamic))))
    return op->emitOpError("cannot be inside 'pdev.manual' in this form");
  return success();
}

LogicalResult ManualOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto mesh = symbols.lookupNearestSymbolFrom<MeshOp>(*this, getMeshAttr());
  if (!mesh)
    return emitError() << getMeshAttr() << " is not a mesh";
  // C1
  SmallVector<Attribute> axes;
  for (ManualOp op = *this; op; op = op->getParentOfType<ManualOp>()) {
    if (op.getMeshAttr() != getMeshAttr())
      return emitOpError("must be on the mesh of the one around it");
    llvm::append_range(axes, op.getAxes());
  }
  for (StringAttr axis : getAxes().getAsRange<StringAttr>())
    if (!mesh.findAxis(axis) || llvm::count(axes, axis) > 1)
      return emitOpError("needs distinct axes of ")
             << getMeshAttr() << ", unlike " << axis;
  if (failed(verifyPieces(*this, mesh, getInputs().getTypes(),
                          getInputLayouts(), getBody()->getArgumentTypes())) ||
      failed(verifyPieces(*this, mesh, getResultTypes(), getResultLayouts(),
                          getBody()->back().getOperandTypes())))
    return failure();
  return failure(getRegion()
                     .walk([&](Operation *op) {
                       return WalkResult(verifyInside(*this, op));
                     })
                     .wasInterrupted());
}
